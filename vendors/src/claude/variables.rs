//! The variables and placeholders that Claude Code gives a hook or an MCP server.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Session;
use crate::base::plugin::{Action, Hook};

/// The variable that holds the plugin's folder.
pub const ROOT: &str = "CLAUDE_PLUGIN_ROOT";
const DATA: &str = "CLAUDE_PLUGIN_DATA";
pub(super) const PROJECT_DIR: &str = "CLAUDE_PROJECT_DIR";
/// The variables that are filled in where a hook has `args`.
pub const PLACEHOLDERS: [&str; 3] = [ROOT, DATA, PROJECT_DIR];
/// What the placeholder of an option starts with.
pub const OPTION: &str = "user_config.";

/// Whether a hook or a server inherits this variable of the test.
/// The test may itself run under an agent, whose credential and inbox are not for the plugin.
pub fn passes(name: &str) -> bool {
    !name.starts_with("CLAUDE") && !name.starts_with("ANTHROPIC") && name != "AI_AGENT"
}

/// The variable that holds this option of a plugin's `userConfig`.
pub fn option_variable(key: &str) -> String {
    let name = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("CLAUDE_PLUGIN_OPTION_{}", name.to_ascii_uppercase())
}

impl Session {
    /// Its variables, given the folder of its config and that of the plugin's data.
    pub fn variables(&self, config: &Path, data: &Path) -> [(&'static str, OsString); 7] {
        [
            ("CLAUDECODE", "1".into()),
            ("CLAUDE_CODE_SESSION_ID", (&self.id).into()),
            ("CLAUDE_CONFIG_DIR", config.into()),
            ("CLAUDE_PID", std::process::id().to_string().into()),
            (DATA, data.into()),
            (PROJECT_DIR, (&self.cwd).into()),
            ("PWD", (&self.cwd).into()),
        ]
    }

    /// The file in which a hook of this event may leave variables, and the one that names it.
    pub fn env_file(&self, event: &str) -> Option<(&'static str, PathBuf)> {
        let has_one = ["Setup", "SessionStart", "CwdChanged", "FileChanged"].contains(&event);
        has_one.then(|| ("CLAUDE_ENV_FILE", self.transcript.with_extension("env")))
    }
}

impl Hook {
    /// Why Claude Code will not fill in its placeholders, if so.
    pub fn refusal(&self) -> Option<String> {
        let option = format!("${{{OPTION}");
        matches!(&self.action, Action::Shell { line, .. } if line.contains(&option))
            .then(|| format!("Claude Code refuses {option}…}} in a hook without `args`"))
    }
}
