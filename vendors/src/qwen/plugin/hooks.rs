//! The hooks that an extension declares.

use std::time::Duration;

use rehearsal_wire::manifest::{Field, Read};

use super::super::hooks::{HOOKS, ROOT};
use super::with_slashes;
use crate::base::plugin::{
    Action, Effect, Folder, Hook, HookForm, Notes, Part, Syntax, duration, matcher, members,
    not_a_pattern, scalar, words,
};

pub(super) const FILE: &str = "hooks/hooks.json";

const RULES: HookForm = HookForm {
    events: HOOKS.events,
    settings: &[
        "enabled",
        "disabled",
        "notifications",
        "description",
        "$schema",
    ],
    of_a_bad_event: Effect::Dropped,
    of_a_bad_hook: Effect::Dropped,
    is_ungrouped: |_, _| false,
    hook,
};

/// `declared` is the manifest's field, which takes the place of the usual file.
pub(super) fn read(declared: &Field<'_>, notes: &mut Notes<'_, '_>) {
    if declared.object().is_ok() {
        notes.of(Part::Hooks).hooks(declared, &RULES);
        // The manifest has placeholders that a file of hooks lacks.
        let alike = [
            ("${extensionPath}", ROOT),
            ("${workspacePath}", "QWEN_PROJECT_DIR"),
        ];
        let alike = alike.map(|(mark, name)| (mark.to_owned(), format!("${{{name}}}")));
        for hook in &mut notes.folder.plugin.hooks {
            hook.action = hook.action.map(with_slashes).replaced(alike.clone());
        }
    } else {
        let path = declared
            .string()
            .ok()
            .and_then(|it| notes.file(declared, &it));
        of_file(notes.folder, path.as_deref().unwrap_or(FILE));
    }
    let folder = &mut *notes.folder;
    folder.unused(Effect::Unread, FILE, "", ", since the manifest has `hooks`");
    folder.check_hook_types(&["http", "prompt"]);
    folder.check_matchers(refusal, &[]);
    folder.check_hook_roots(&[ROOT]);
    for hook in folder.plugin.hooks.clone() {
        if hook
            .action
            .to_string()
            .replace('"', "")
            .contains(&format!("${ROOT}/"))
        {
            let cause = format!("uses ${ROOT}, which is not set; only ${{{ROOT}}} is replaced");
            folder.add(Part::HookScripts, Effect::Dropped, hook.place, cause);
        }
    }
}

fn of_file(folder: &mut Folder<'_>, file: &str) {
    if let Some(source) = folder.object(Part::Hooks, Effect::Unread, file, Syntax::Json) {
        let events = source.top().get("hooks").object().unwrap_or(source.top());
        folder.notes(Part::Hooks, &source).hooks(&events, &RULES);
    }
}

fn hook(event: &str, group: Option<&Field<'_>>, entry: &Field<'_>) -> Read<Hook> {
    let kind = entry
        .get("type")
        .string_that(r#""command""#, |it| !it.is_empty())?;
    let action = match &*kind {
        "command" => Action::Shell {
            shell: "bash",
            line: words(&entry.get("command"))?,
        },
        "http" => words(&entry.get("url")).map(|_| Action::Other(kind))?,
        "prompt" => words(&entry.get("prompt")).map(|_| Action::Other(kind))?,
        _ => Action::Other(kind),
    };
    // A timeout is in seconds, but from 1000 on in milliseconds.
    let in_seconds = duration(&entry.get("timeout"), Duration::from_secs(1));
    let timeout = in_seconds.map(|it| if it.as_secs() < 1000 { it } else { it / 1000 });
    let env = members(&entry.get("env")).into_iter();
    Ok(Hook {
        matcher: matcher(group)?,
        name: entry.get("name").string().unwrap_or_default(),
        is_async: entry.get("async").flag() == Ok(true),
        is_sequential: group.is_some_and(|it| it.get("sequential").flag() == Ok(true)),
        env: Vec::from_iter(env.filter_map(|(name, it)| Some((name.into(), scalar(&it).ok()?)))),
        ..Hook::new(event, action, timeout.unwrap_or((HOOKS.timeout)(event)))
    })
}

fn refusal(hook: &Hook) -> Option<String> {
    let is_matched = HOOKS.kind(&hook.event).matched_field.is_some();
    let fits_all = hook.matcher.split('|').any(|it| it.trim() == "*");
    not_a_pattern(hook.matcher.trim()).filter(|_| is_matched && !fits_all)
}
