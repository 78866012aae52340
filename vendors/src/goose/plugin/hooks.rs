//! The hooks that a plugin declares.

use std::time::Duration;

use rehearsal_wire::manifest::{Field, Read};

use super::super::hooks::{HOOKS, ROOT};
use crate::base::plugin::{Action, Effect, Folder, Hook, HookForm, Part, Syntax, matcher};

pub(super) const FILE: &str = "hooks/hooks.json";

const RULES: HookForm = HookForm {
    events: HOOKS.events,
    settings: &[],
    of_a_bad_event: Effect::Unread,
    of_a_bad_hook: Effect::Unread,
    // It passes over what has no list of hooks, and keeps the rest of the file.
    is_ungrouped: |_, item| item.object().is_ok() && !item.get("hooks").is_given(),
    hook,
};

/// Stands for the type of a hook that it passes over.
const NO_COMMAND: &str = "no command in a group";

const RENAMED: [(&str, &str); 4] = [
    ("Bash", "shell"),
    ("developer__shell", "shell"),
    ("Write", "write"),
    ("Edit", "edit"),
];

pub(super) fn read(folder: &mut Folder<'_>) {
    let Some(source) = folder.object(Part::Hooks, Effect::Unread, FILE, Syntax::Json) else {
        return;
    };
    let mut notes = folder.notes(Part::Hooks, &source);
    if let Some(events) = notes.keep(Effect::Unread, source.top().get("hooks").object()) {
        notes.hooks(&events, &RULES);
    }
    for hook in folder.plugin.hooks.clone() {
        if hook.action == Action::Other(NO_COMMAND.into()) {
            folder.never_runs(
                Part::Hooks,
                &hook,
                "has to have a `command`, and to be in a group's `hooks`".into(),
            );
        } else if let Some(cause) = refusal(&hook) {
            folder.never_runs(
                Part::Matchers,
                &hook,
                format!("has the matcher {:?}, which {cause}", hook.matcher),
            );
        }
    }
    folder.check_hook_types(&[]);
    folder.check_matchers(|_| None, &RENAMED);
    folder.check_hook_roots(&[ROOT]);
}

fn hook(event: &str, group: Option<&Field<'_>>, entry: &Field<'_>) -> Read<Hook> {
    let (kind, usual) = (
        entry.get("type").nullable(Field::string)?,
        (HOOKS.timeout)(event),
    );
    if let Some(kind) = kind.filter(|it| it != "command") {
        return Ok(Hook::new(event, Action::Other(kind), usual));
    }
    let Some(line) = entry
        .get("command")
        .nullable(Field::string)?
        .filter(|_| group.is_some())
    else {
        return Ok(Hook::new(event, Action::Other(NO_COMMAND.into()), usual));
    };
    let seconds = entry
        .get("timeout")
        .nullable(|it| it.integer(0..=i64::MAX))?;
    let timeout = seconds.map_or(usual, |it| Duration::from_secs(it.unsigned_abs()));
    let on_failure = || {
        entry
            .get("on_failure")
            .optional(|it| it.one_of(&["allow", "block"]))
    };
    Ok(Hook {
        matcher: matcher(group)?,
        fails_closed: event == "PreToolUse" && on_failure()?.as_deref() == Some("block"),
        ..Hook::new(event, Action::Shell { shell: "sh", line }, timeout)
    })
}

fn refusal(hook: &Hook) -> Option<String> {
    let has_nothing = HOOKS.kind(&hook.event).matched_field == Some("event");
    match regex_lite::Regex::new(&hook.matcher) {
        // Our engine lacks the classes of Unicode, which Goose's has.
        Err(_) if hook.matcher.to_lowercase().contains(r"\p") => None,
        Err(why) => Some(format!("is not a valid pattern: {why}")),
        Ok(pattern) => (has_nothing && !pattern.is_match(""))
            .then(|| format!("never fits, since {} has nothing to match", hook.event)),
    }
}
