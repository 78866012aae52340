//! The placeholders in what a plugin runs.

use rehearsal_wire::manifest::{Field, Read};
use rehearsal_wire::shell::expand;

use super::Launch;

/// What one agent or another calls a plugin's folder.
const ROOTS: [&str; 7] = [
    "CLAUDE_PLUGIN_ROOT",
    "CODEX_PLUGIN_ROOT",
    "COPILOT_PLUGIN_ROOT",
    "DROID_PLUGIN_ROOT",
    "KIMI_PLUGIN_ROOT",
    "PLUGIN_ROOT",
    "extensionPath",
];

/// The first name for a plugin's folder that starts a path in `text`, with no default.
pub(crate) fn root_in(text: &str) -> Option<&'static str> {
    let text = text.replace('"', "") + "/";
    let starts_a_path = |name: &&str| {
        text.contains(&format!("${{{name}}}/")) || text.contains(&format!("${name}/"))
    };
    ROOTS.into_iter().find(starts_a_path)
}

/// Like [`expand`], which it is too for a `$NAME` without braces.
pub(crate) fn expand_bare(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let mut pieces = text.split('$');
    let mut braced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (name, rest) = piece.split_at(end.unwrap_or(piece.len()));
        braced += &match value_of(name) {
            Some(_) => format!("${{{name}}}{rest}"),
            None => format!("${piece}"),
        };
    }
    expand(&braced, value_of)
}

/// With the placeholders for the `/` of a path filled in.
pub(crate) fn with_slashes(text: &str) -> String {
    text.replace("${/}", "/").replace("${pathSeparator}", "/")
}

impl Launch {
    /// Refuses a command that names the plugin's folder by none of the names that are `replaced`.
    pub(crate) fn refuse_roots(
        self,
        server: &Field<'_>,
        replaced: &[&str],
        hint: &str,
    ) -> Read<Self> {
        let dir = self.dir.iter().filter_map(|it| it.to_str());
        let texts = self.argv.iter().map(String::as_str).chain(dir);
        let unknown = texts.filter_map(root_in).find(|it| !replaced.contains(it));
        match unknown {
            Some(name) => server.fail(format!("uses ${{{name}}}, which is not replaced; {hint}")),
            None => Ok(self),
        }
    }
}
