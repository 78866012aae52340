//! Claude Code's plugin folders, the payloads of its hooks, and what it makes of their answers.
//! These follow Claude Code 2.1.358.

#[cfg(feature = "plugins")]
mod hooks;
#[cfg(feature = "plugins")]
mod plugin;
mod requests;
mod tools;

#[cfg(feature = "plugins")]
pub use plugin::{HOOKS_FILE, MANIFEST_FILE, SERVERS, SERVERS_FILE};
#[cfg(feature = "plugins")]
pub(crate) use plugin::{PROJECT, READER};
pub(crate) use requests::REQUESTS;

use crate::base::{PluginRules, Vendor};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "claude-code",
    binary: "claude",
    title: "Claude Code",
    config_variables: &["CLAUDE_CONFIG_DIR"],
};

pub(crate) static PLUGINS: PluginRules = PluginRules {
    has_hook_args: true,
    async_events: &["InstructionsLoaded", "Notification", "StopFailure"],
    new_manifest: |name| {
        let mut manifest = (PluginRules::USUAL.new_manifest)(name);
        manifest["author"] = serde_json::json!({"name": "rehearsal"});
        manifest
    },
    #[cfg(feature = "plugins")]
    hooks: Some(&hooks::HOOKS),
    ..PluginRules::USUAL
};
