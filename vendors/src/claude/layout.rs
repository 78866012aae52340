//! Whether a folder is a plugin, and what in it is out of place.

use std::path::Path;

use super::{HOOKS_FILE, MANIFEST_FILE, Plugin, SERVERS_FILE, known_event};

/// The files that [`is_a_plugin`] looks for, for a person to read.
pub const PLUGIN_MARKS: &str = ".claude-plugin/plugin.json or hooks/hooks.json";

/// Where authors put a part by mistake, and where it belongs.
const STRAYS: [(&str, &str); 9] = [
    ("plugin.json", MANIFEST_FILE),
    ("hooks.json", HOOKS_FILE),
    ("mcp.json", SERVERS_FILE),
    (".claude-plugin/hooks.json", HOOKS_FILE),
    (".claude-plugin/hooks/hooks.json", HOOKS_FILE),
    (".claude-plugin/.mcp.json", SERVERS_FILE),
    (".claude-plugin/skills", "skills"),
    (".claude-plugin/commands", "commands"),
    (".claude-plugin/agents", "agents"),
];

/// A link to nothing is there too, and an error to read.
fn has(root: &Path, file: &str) -> bool {
    root.join(file).symlink_metadata().is_ok()
}

/// Whether it has a manifest or hooks that Claude Code would read.
pub fn is_a_plugin(root: &Path) -> bool {
    has(root, MANIFEST_FILE) || has(root, HOOKS_FILE)
}

/// Whether its author wrote it for Claude Code, whatever other manifest it has. One in the place
/// of a stray may be a mistake, and then the events of its hooks decide.
pub fn is_meant_for_it(root: &Path, limit: usize) -> bool {
    let has_a_stray = |(stray, home): &(&str, &str)| *home == MANIFEST_FILE && has(root, stray);
    let hooks = || Plugin::read(root, limit).hooks;
    has(root, MANIFEST_FILE)
        || STRAYS.iter().any(has_a_stray) && hooks().iter().any(|it| known_event(&it.event).is_ok())
}

impl Plugin {
    /// Says what its author has put where Claude Code does not look.
    pub fn strays(&self, root: &Path) -> impl Iterator<Item = String> {
        // The manifest may name it, or it may be another agent's.
        let is_provided = move |home| match home {
            HOOKS_FILE => !self.hooks.is_empty(),
            SERVERS_FILE => !self.servers.is_empty(),
            _ => self.components.iter().any(|(kind, _)| *kind == home),
        };
        (STRAYS.into_iter())
            .filter(move |(stray, home)| !is_provided(home) && has(root, stray) && !has(root, home))
            .map(|(stray, home)| format!("{stray} is not read; move it to {home}"))
    }
}
