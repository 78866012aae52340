//! The variables and placeholders that Claude Code gives a hook or an MCP server.

use rehearsal_wire::shell::expand;
use serde_json::Value;

use crate::base::hooks::{Session, ValueOf, Variables, variables};
use crate::base::plugin::Action;

/// The variable that holds the plugin's folder.
pub(crate) const ROOT: &str = "CLAUDE_PLUGIN_ROOT";
const DATA: &str = "CLAUDE_PLUGIN_DATA";
pub(in crate::claude) const PROJECT_DIR: &str = "CLAUDE_PROJECT_DIR";
/// What the placeholder of an option starts with.
pub(in crate::claude) const OPTION: &str = "user_config.";

/// The variable that holds this option of a plugin's `userConfig`.
pub(in crate::claude) fn option_variable(key: &str) -> String {
    let name = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("CLAUDE_PLUGIN_OPTION_{}", name.to_ascii_uppercase())
}

pub(in crate::claude) fn session_variables(session: &Session) -> Variables {
    [
        variables(&["CLAUDECODE"], Some("1")),
        variables(&["CLAUDE_CODE_SESSION_ID"], Some(&session.id)),
        variables(&["CLAUDE_CONFIG_DIR"], Some(&session.config)),
        variables(&["CLAUDE_PID"], Some(std::process::id().to_string())),
        variables(&[DATA], Some(&session.data)),
        variables(&[PROJECT_DIR, "PWD"], Some(&session.cwd)),
        variables(&[ROOT], session.root.as_ref()),
    ]
    .concat()
}

/// A hook of some events may leave variables in a file.
pub(super) fn of_hook(session: &Session, payload: &Value) -> Variables {
    let events = ["Setup", "SessionStart", "CwdChanged", "FileChanged"];
    let has_one = events.iter().any(|it| payload["hook_event_name"] == *it);
    let file = has_one.then(|| session.transcript.with_extension("env"));
    [
        session_variables(session),
        variables(&["CLAUDE_ENV_FILE"], file),
    ]
    .concat()
}

/// Why Claude Code will not fill in its placeholders, if so.
pub(in crate::claude) fn refusal(action: &Action) -> Option<String> {
    let option = format!("${{{OPTION}");
    matches!(action, Action::Shell { line, .. } if line.contains(&option))
        .then(|| format!("Claude Code refuses {option}…}} in a hook without `args`"))
}

/// A shell does that for its own line. Here an option's default does not count.
pub(super) fn fill(action: &Action, _: &Session, value_of: ValueOf<'_>) -> Result<Action, String> {
    if matches!(action, Action::Shell { .. }) {
        return refusal(action).map_or(Ok(action.clone()), Err);
    }
    let mut unset = None;
    let filled = action.map(|word| {
        expand(word, |name| match name.strip_prefix(OPTION) {
            Some(key) => value_of(&option_variable(key)).or_else(|| {
                unset = Some(format!("the option {key} is not set"));
                None
            }),
            None => value_of(name).filter(|_| [ROOT, DATA, PROJECT_DIR].contains(&name)),
        })
    });
    unset.map_or(Ok(filled), Err)
}
