//! Fakes and fixtures for people who write plugins, and plugin hosts, for coding agents.
//!
//! A test gets real sockets, real processes and a real terminal. It needs no network and no key,
//! says what went wrong, and leaves nothing behind, even when it is killed.
//!
//! ```
//! use rehearsal::agents::Terminal;
//!
//! let shell = Terminal::command("sh").env("PS1", "ready> ").start();
//! shell.wait_for("ready> ").block();
//! shell.send("echo $((6 * 7))");
//! shell.wait_for("(?m)^42$").block();
//! ```
//!
//! | To test | Use |
//! |---|---|
//! | A plugin, by a scenario file | `scenario::run` |
//! | A plugin, without its host | `fakehost::check`, and the `Host` of its protocol there |
//! | A plugin inside a real agent | `agents::claude()` and its like, with a `fakemodel::FakeModel` |
//! | A program that posts to a Claude Code session | `fakesock::Inbox` |
//! | A host of MCP servers, Synaps extensions or byob backends | `fakeplugin::FakePlugin`, and `staging` |
//! | A host of LIP backend plugins | `fakeplugin::lip::FakeBackend` in a `staging::lip::Root` |
//! | An interactive program | `agents::Terminal` |
//! | A program that runs other commands | `StandIn` |
//!
//! All of them follow the same rules.
//!
//! - Set-up panics at your line, and has a `try_` form. What the code under test did is a value.
//! - Whatever waits for the other side returns a `Wait`: finish it with `.block()` or `.await`.
//! - Handles are `Send + Sync`. Dropping one cleans up, and fails the test if a fault that it was
//!   given never fired. A test that panics prints what each of its fakes saw.
//!
//! To fake an HTTP API, `wiremock` fits better. On Windows this crate is empty.

#![cfg(unix)]

#[cfg(feature = "support")]
pub use rehearsal_support::{
    Ending, Error, ErrorKind, Gate, Launch, Process, Scratch, Slot, StandIn, Stream, Wait,
    eventually,
};

#[cfg(feature = "agents")]
pub mod agents;
#[cfg(feature = "fakehost")]
pub mod fakehost;
#[cfg(feature = "fakemodel")]
pub mod fakemodel;
#[cfg(feature = "fakeplugin")]
pub mod fakeplugin;
#[cfg(feature = "fakesock")]
pub mod fakesock;
#[cfg(feature = "insta")]
pub mod insta;
#[cfg(feature = "rstest")]
pub mod rstest;
#[cfg(feature = "scenario")]
pub mod scenario;
#[cfg(feature = "staging")]
pub mod staging;
#[cfg(feature = "wire")]
pub mod wire;

/// Runs the examples of the manual as doctests.
#[cfg(all(doctest, feature = "default"))]
mod manual {
    macro_rules! pages {
        ($($name:ident $path:literal)*) => { $(#[doc = include_str!($path)] mod $name {})* };
    }
    #[cfg(all(feature = "insta", feature = "rstest"))]
    pages! { ecosystem "../docs/ecosystem.md" }
    pages! {
        readme "../README.md"
        agents "../docs/agents.md"
        agents_live "../docs/agents-live.md"
        agents_parts "../docs/agents-parts.md"
        agents_safety "../docs/agents-safety.md"
        builtin_agents "../docs/builtin-agents.md"
        byob_host "../docs/byob-host.md"
        checks "../docs/checks.md"
        hooks "../docs/hooks.md"
        lip_host "../docs/lip-host.md"
        plugin_authors "../docs/plugin-authors.md"
        mcp_host "../docs/mcp-host.md"
        model "../docs/model.md"
        model_rules "../docs/model-rules.md"
        synaps_host "../docs/synaps-host.md"
        basics "../docs/basics.md"
        fake_plugins "../docs/fake-plugins.md"
        faults "../docs/faults.md"
        host_authors "../docs/host-authors.md"
        lip_backend "../docs/lip-backend.md"
        staging_lip "../docs/staging-lip.md"
        inbox "../docs/inbox.md"
        testing "../docs/testing.md"
        staging "../docs/staging.md"
        terminal "../docs/terminal.md"
    }
}
