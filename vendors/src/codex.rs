//! OpenAI's Codex CLI.

use crate::base::{PluginRules, Vendor};

/// Its names.
pub static VENDOR: Vendor = Vendor {
    name: "codex",
    binary: "codex",
    title: "Codex",
    config_variables: &["CODEX_HOME"],
};

pub(crate) static PLUGINS: PluginRules = PluginRules {
    manifest: ".codex-plugin/plugin.json",
    other_manifests: &[PluginRules::USUAL.manifest],
    new_command: |_, _| None,
    hook_failure: |end| end.failure_needing_reason(&[end.stderr]),
    ..PluginRules::USUAL
};
