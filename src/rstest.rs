//! Fixtures for [rstest](https://docs.rs/rstest), and [`each_mode!`] for a test a mode.
//!
//! Import a fixture, and name a test's argument after it. `#[with(…)]` gives it an argument.
//!
//! ```
//! use rehearsal::fakemodel::{FakeModel, Reply};
//! use rehearsal::fakesock::Inbox;
//! use rehearsal::rstest::{inbox, model};
//!
//! #[rstest::rstest]
//! fn my_tool_asks_and_posts(inbox: Inbox, #[with([Reply::text("Done.")])] model: FakeModel) {
//!     let mut tool = std::process::Command::new("my-tool");
//!     assert!(tool.envs(inbox.env()).envs(model.env()).status().unwrap().success());
//!     assert_eq!(inbox.frames(), ["Done."]);
//! }
//! ```

use rstest::fixture;

use crate::Scratch;
#[cfg(feature = "fakemodel")]
use crate::fakemodel::{FakeModel, Reply};
#[cfg(all(feature = "fakeplugin", feature = "lip"))]
use crate::fakeplugin::lip::FakeBackend;
#[cfg(feature = "fakeplugin")]
use crate::fakeplugin::{FakePlugin, Mode};
#[cfg(feature = "fakesock")]
use crate::fakesock::{Inbox, Profile};

/// An empty directory, which is gone when the test is.
#[fixture]
pub fn scratch() -> Scratch {
    Scratch::new("test")
}

/// An inbox, by default a strict one.
#[cfg(feature = "fakesock")]
#[fixture]
pub fn inbox(#[default(Profile::Strict)] profile: Profile) -> Inbox {
    Inbox::builder().profile(profile).start()
}

/// A scripted model. By default it has no replies, until the test [adds](FakeModel::add) them.
#[cfg(feature = "fakemodel")]
#[fixture]
pub fn model(#[default([])] replies: impl IntoIterator<Item = Reply>) -> FakeModel {
    FakeModel::start(replies)
}

/// An MCP server with the tool `echo`, which by default behaves well.
#[cfg(feature = "fakeplugin")]
#[fixture]
pub fn mcp_plugin(#[default(Mode::Valid)] mode: Mode) -> FakePlugin {
    FakePlugin::mcp().mode(mode).start()
}

/// A Synaps extension with the tool `echo`, which by default behaves well.
#[cfg(feature = "fakeplugin")]
#[fixture]
pub fn synaps_plugin(#[default(Mode::Valid)] mode: Mode) -> FakePlugin {
    FakePlugin::synaps().mode(mode).start()
}

/// A byob backend with the tool `echo`, which by default behaves well.
#[cfg(feature = "fakeplugin")]
#[fixture]
pub fn byob_plugin(#[default(Mode::Valid)] mode: Mode) -> FakePlugin {
    FakePlugin::byob().mode(mode).start()
}

/// A LIP backend, which by default behaves well.
#[cfg(all(feature = "fakeplugin", feature = "lip"))]
#[fixture]
pub fn lip_backend(#[default(Mode::Valid)] mode: Mode) -> FakeBackend {
    FakeBackend::start(mode)
}

/// Makes a test of each mode of `Mcp`, `Synaps`, `Byob` or `Lip`, named after the mode.
///
/// It goes in place of `#[rstest]`, around a function with one `#[case]` argument. Fixtures and
/// the attributes of async tests work as they do there. A release that adds a mode adds a test.
///
/// ```
/// use rehearsal::fakeplugin::{FakePlugin, Mode};
/// use rehearsal::rstest::{each_mode, mcp_plugin};
///
/// each_mode!(Mcp, fn my_host_survives(#[case] mode: Mode, #[with(mode)] mcp_plugin: FakePlugin) {
///     let mut host = std::process::Command::new("my-host");
///     assert!(host.arg(mcp_plugin.path()).status().unwrap().success(), "in {mode}");
/// });
/// ```
#[cfg(feature = "fakeplugin")]
#[doc(inline)]
pub use crate::__each_mode as each_mode;

// rstest needs its cases at compile time. A test holds these lists to `Mode::all`.
#[cfg(feature = "fakeplugin")]
#[doc(hidden)]
#[macro_export]
macro_rules! __each_mode {
    (Mcp, $($test:tt)+) => {
        $crate::__each_mode! { @stdio [
            crlf blocked_cancel wrong_version endless_cursor
        ] $($test)+ }
    };
    (Synaps, $($test:tt)+) => {
        $crate::__each_mode! { @stdio [
            bare_lf wrong_length missing_length unframed at_limit oversize wrong_version
            ignores_shutdown
        ] $($test)+ }
    };
    (Byob, $($test:tt)+) => {
        $crate::__each_mode! { @stdio [
            crlf at_limit oversize blocked_cancel ignores_shutdown
        ] $($test)+ }
    };
    (Lip, $($test:tt)+) => {
        $crate::__each_mode! { @any [
            blocked_cancel commit_then_fail duplicate_terminal oversize shutdown unknown_event_kind
            secret_terminal exact_reasoning_event unauthorized_peer wrong_length at_limit
            wrong_version ignores_shutdown
        ] $($test)+ }
    };
    (@stdio [$($own:ident)*] $($test:tt)+) => {
        $crate::__each_mode! { @any [
            banner bom split_write endless_line wrong_id retyped_id early_notification $($own)*
        ] $($test)+ }
    };
    (@any [$($own:ident)*] $($test:tt)+) => {
        $crate::__each_mode! { @cases [
            valid drip invalid_utf8 malformed_frame cut_frame large_reply error no_reply slow_output
            duplicate_reply reorder notification_flood slow_start process_exit crash_once crash_loop
            exit_when_idle killed closed_stdout stops_reading stderr_flood ignores_eof
            ignores_sigterm leaves_child $($own)*
        ] $($test)+ }
    };
    (@cases [$($mode:ident)*] $($test:tt)+) => {
        #[::rstest::rstest]
        $(#[case::$mode(::core::stringify!($mode).parse::<$crate::fakeplugin::Mode>().unwrap())])*
        $($test)+
    };
}
