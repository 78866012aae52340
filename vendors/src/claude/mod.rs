//! Claude Code's plugin folders, the payloads of its hooks, and what it makes of their answers.
//! These follow Claude Code 2.1.358.

mod answer;
#[cfg(feature = "matcher")]
mod condition;
#[cfg(feature = "matcher")]
mod doubts;
mod event;
mod hooks;
mod layout;
mod manifest;
#[cfg(feature = "matcher")]
mod matcher;
mod payload;
mod plugin;
mod problem;
mod requests;
mod servers;
mod spelling;
mod variables;
mod verdict;

pub use event::{EventKind, known_event};
pub use hooks::{Action, HOOKS_FILE, Hook};
pub use layout::{PLUGIN_MARKS, is_a_plugin, is_meant_for_it};
pub use manifest::MANIFEST_FILE;
#[cfg(feature = "matcher")]
pub use matcher::{Matcher, is_a_pattern};
pub use payload::{Session, payload};
pub use plugin::Plugin;
pub use problem::{Effect, Part, Problem};
pub(crate) use requests::REQUESTS;
pub use servers::{SERVERS_FILE, Server, Servers, servers};
pub use spelling::check_spelling;
pub use variables::{OPTION, PLACEHOLDERS, ROOT, option_variable, passes};
pub use verdict::{Decision, HookOutput, HookStatus, Verdict, combine};

use crate::base::{HookEnd, PluginRules, Vendor};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "claude-code",
    binary: "claude",
    title: "Claude Code",
    config_variables: &["CLAUDE_CONFIG_DIR"],
};

pub(crate) static PLUGINS: PluginRules = PluginRules {
    marks: &[
        HOOKS_FILE,
        SERVERS_FILE,
        "skills",
        "commands",
        "agents",
        "SKILL.md",
    ],
    has_hook_args: true,
    takes_event: |name| known_event(name).is_ok(),
    async_events: &["InstructionsLoaded", "Notification", "StopFailure"],
    new_manifest: |name| {
        let mut manifest = (PluginRules::USUAL.new_manifest)(name);
        manifest["author"] = serde_json::json!({"name": "rehearsal"});
        manifest
    },
    hook_failure,
    problems: |root, limit| {
        let problems = Plugin::read(root, limit).problems.into_iter();
        let serious = problems.filter(|problem| problem.effect != Effect::Advice);
        serious.map(|problem| problem.text).collect()
    },
    ..PluginRules::USUAL
};

fn hook_failure(end: &HookEnd<'_>) -> Option<String> {
    let hook = Hook::new(end.event, Action::Exec(vec![end.command.into()]));
    let verdict = hook.verdict(HookOutput {
        status: &HookStatus::Exited(end.code),
        stdout: end.stdout,
        stderr: end.stderr,
    });
    Some(verdict.failed_open.join("; ")).filter(|why| !why.is_empty())
}
