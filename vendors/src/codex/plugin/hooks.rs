//! The hooks that a plugin declares.

use rehearsal_wire::manifest::{Field, Read};

use super::super::hooks::{HOOKS, context_bytes, not_a_matcher, timeout};
use super::{READER, manifest};
use crate::base::plugin::{
    Action, Effect, Hook, HookForm, Notes, Part, Shape, Syntax, matcher, one_or_more, only, shaped,
};

pub(super) const FILE: &str = "hooks/hooks.json";

const RULES: HookForm = HookForm {
    events: HOOKS.events,
    settings: &[],
    of_a_bad_event: Effect::Unread,
    of_a_bad_hook: Effect::Unread,
    is_ungrouped: |_, _| false,
    hook,
};

/// `declared` is the manifest's field, which takes the place of the usual file.
pub(super) fn read(declared: &Field<'_>, notes: &mut Notes<'_, '_>) {
    let inline = one_or_more(declared);
    if inline.first().is_some_and(|it| it.object().is_ok()) {
        (inline.iter()).for_each(|it| whole(it, &mut notes.of(Part::Hooks)));
    } else {
        for file in manifest::paths(declared, FILE, notes) {
            let folder = &mut *notes.folder;
            if let Some(source) = folder.object(Part::Hooks, Effect::Unread, &file, Syntax::Json) {
                whole(&source.top(), &mut folder.notes(Part::Hooks, &source));
            }
        }
    }
    notes.folder.check_hook_types(&["mcp_tool"]);
    notes.folder.check_matchers(refusal, &[]);
    notes.folder.check_hook_roots(READER.roots);
}

fn whole(top: &Field<'_>, notes: &mut Notes<'_, '_>) {
    let events =
        only(top, "description hooks").and_then(|it| it.get("hooks").optional(Field::object));
    if let Some(events) = notes.keep(Effect::Unread, events).flatten() {
        notes.hooks(&events, &RULES);
    }
}

fn hook(event: &str, group: Option<&Field<'_>>, entry: &Field<'_>) -> Read<Hook> {
    let kind = (entry.get("type")).one_of(&["command", "mcp_tool", "prompt", "agent"])?;
    if kind != "command" {
        let hook = Hook::new(event, Action::Other(kind), timeout(event, None));
        return Ok(Hook {
            matcher: matcher(group)?,
            ..hook
        });
    }
    shaped(entry, &[("async", Shape::Flag)])?;
    let (shell, line) = ("bash", entry.get("command").string()?);
    let seconds = (entry.get("timeout")).nullable(|it| it.integer(0..=i32::MAX.into()))?;
    let tokens = entry
        .get("additionalContextLimit")
        .value
        .and_then(|it| it.as_u64());
    Ok(Hook {
        matcher: matcher(group)?,
        context_limit: tokens.map(context_bytes),
        is_async: entry.get("async").flag() == Ok(true),
        ..Hook::new(
            event,
            Action::Shell { shell, line },
            timeout(event, seconds),
        )
    })
}

fn refusal(hook: &Hook) -> Option<String> {
    HOOKS.kind(&hook.event).matched_field?;
    not_a_matcher(&hook.matcher).map(|why| format!("is not a valid pattern in Codex: {why}"))
}
