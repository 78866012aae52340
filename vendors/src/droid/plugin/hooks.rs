//! The hooks that a plugin declares.

use std::time::Duration;

use rehearsal_wire::manifest::{Field, Read};

use super::super::hooks::HOOKS;
use super::READER;
use crate::base::plugin::{
    Action, Effect, Folder, Hook, HookForm, Part, Syntax, duration, matcher, not_a_pattern,
};

/// Only the first that is there is read.
pub(super) const FILES: [&str; 2] = ["hooks/hooks.json", "hooks.json"];

const RULES: HookForm = HookForm {
    events: HOOKS.events,
    settings: &["hooksDisabled", "showHookOutput", "description", "$schema"],
    of_a_bad_event: Effect::Dropped,
    of_a_bad_hook: Effect::Dropped,
    // The first item decides for the whole list.
    is_ungrouped: |list, _| {
        let has = |key| list.at(0).get(key).is_given();
        has("type") && has("command") && !has("hooks")
    },
    hook,
};

const RENAMED: [(&str, &str); 3] = [
    ("Bash", "Execute"),
    ("Write", "Create"),
    ("WebFetch", "FetchUrl"),
];

pub(super) fn read(folder: &mut Folder<'_>) {
    let file = folder.first(&FILES).unwrap_or(FILES[0]);
    if let Some(source) = folder.object(Part::Hooks, Effect::Unread, file, Syntax::Json) {
        let events = source.top().get("hooks").optional(Field::object);
        let mut notes = folder.notes(Part::Hooks, &source);
        if let Some(events) = notes.keep(Effect::Unread, events) {
            notes.hooks(&events.unwrap_or(source.top()), &RULES);
        }
    }
    folder.unused(Effect::Unread, FILES[1], "", &format!(", since {file} is"));
    folder.check_hook_types(&[]);
    folder.check_matchers(refusal, &RENAMED);
    folder.check_hook_roots(READER.roots);
}

/// Whatever has a command is run, whichever type it says that it is.
fn hook(event: &str, group: Option<&Field<'_>>, entry: &Field<'_>) -> Read<Hook> {
    let action = match (entry.get("command").string(), entry.get("type").string()) {
        (Err(_), Ok(kind)) if kind != "command" => Action::Other(kind),
        (line, _) => Action::Shell {
            shell: "/bin/sh",
            line: line?,
        },
    };
    let second = Duration::from_secs(1);
    let timeout = duration(&entry.get("timeout"), second).unwrap_or((HOOKS.timeout)(event));
    Ok(Hook {
        matcher: matcher(group)?,
        condition: group.and_then(|it| it.get("commandRegex").string().ok()),
        ..Hook::new(event, action, timeout)
    })
}

fn refusal(hook: &Hook) -> Option<String> {
    let is_matched = HOOKS.kind(&hook.event).matched_field.is_some();
    not_a_pattern(&hook.matcher).filter(|_| is_matched && hook.matcher != "*")
}
