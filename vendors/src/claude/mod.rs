//! Claude Code's plugin folders, the payloads of its hooks, and what it makes of their answers.
//! These follow Claude Code 2.1.358.

#[cfg(feature = "plugins")]
mod answer;
#[cfg(feature = "plugins")]
mod condition;
#[cfg(feature = "plugins")]
mod event;
#[cfg(feature = "plugins")]
mod matcher;
#[cfg(feature = "plugins")]
mod payload;
#[cfg(feature = "plugins")]
mod plugin;
mod requests;
#[cfg(feature = "plugins")]
mod spelling;
#[cfg(feature = "plugins")]
mod variables;
#[cfg(feature = "plugins")]
mod verdict;

#[cfg(feature = "plugins")]
pub use self::{
    event::{EventKind, known_event},
    matcher::{Matcher, is_a_pattern},
    payload::{Session, payload},
    plugin::{HOOKS_FILE, MANIFEST_FILE, SERVERS, SERVERS_FILE},
    spelling::check_spelling,
    variables::{OPTION, PLACEHOLDERS, ROOT, option_variable, passes},
    verdict::{Decision, HookOutput, HookStatus, Verdict, combine},
};
#[cfg(feature = "plugins")]
pub(crate) use plugin::{PROJECT, READER};
pub(crate) use requests::REQUESTS;
#[cfg(feature = "plugins")]
use variables::PROJECT_DIR;

#[cfg(feature = "plugins")]
use crate::base::{
    HookEnd,
    plugin::{Action, Hook},
};
use crate::base::{PluginRules, Vendor};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "claude-code",
    binary: "claude",
    title: "Claude Code",
    config_variables: &["CLAUDE_CONFIG_DIR"],
};

pub(crate) static PLUGINS: PluginRules = PluginRules {
    marks: &[
        "hooks/hooks.json",
        ".mcp.json",
        "skills",
        "commands",
        "agents",
        "SKILL.md",
    ],
    has_hook_args: true,
    #[cfg(feature = "plugins")]
    takes_event: |name| known_event(name).is_ok(),
    async_events: &["InstructionsLoaded", "Notification", "StopFailure"],
    new_manifest: |name| {
        let mut manifest = (PluginRules::USUAL.new_manifest)(name);
        manifest["author"] = serde_json::json!({"name": "rehearsal"});
        manifest
    },
    #[cfg(feature = "plugins")]
    hook_failure,
    ..PluginRules::USUAL
};

#[cfg(feature = "plugins")]
fn hook_failure(end: &HookEnd<'_>) -> Option<String> {
    let hook = Hook::new(
        end.event,
        Action::Exec(vec![end.command.into()]),
        std::time::Duration::MAX,
    );
    let verdict = hook.verdict(HookOutput {
        status: &HookStatus::Exited(end.code),
        stdout: end.stdout,
        stderr: end.stderr,
    });
    Some(verdict.failed_open.join("; ")).filter(|why| !why.is_empty())
}
