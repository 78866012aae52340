//! The list of hooks in a manifest.

use std::time::Duration;

use rehearsal_wire::manifest::{Field, Read};

use super::super::hooks::{HOOKS, ROOT};
use crate::base::plugin::{
    Action, Effect, Hook, Notes, Part, items, matcher, not_a_pattern, only, words,
};

pub(super) fn read(list: &Field<'_>, notes: &mut Notes<'_, '_>) {
    if !list.is_given() {
        return;
    }
    for entry in notes.keep(Effect::Dropped, items(list)).unwrap_or_default() {
        // Its schema has the events, so a hook of any other is refused.
        let event = entry.get("event");
        let known = event.optional(|it| it.one_of(&Vec::from_iter(HOOKS.event_names())));
        if notes
            .of(Part::HookEvents)
            .keep(Effect::Dropped, known)
            .is_some()
            && let Some(hook) = notes.keep(Effect::Dropped, hook(&entry))
        {
            notes.hook(&entry, hook);
        }
    }
    notes.folder.check_matchers(refusal, &[]);
    notes.folder.check_hook_roots(&[ROOT]);
}

fn hook(entry: &Field<'_>) -> Read<Hook> {
    let event = only(entry, "event matcher command timeout")?
        .get("event")
        .string()?;
    let action = Action::Shell {
        shell: "/bin/sh",
        line: words(&entry.get("command"))?,
    };
    let seconds = entry.get("timeout").optional(|it| it.integer(1..=600))?;
    let timeout = seconds.map_or((HOOKS.timeout)(&event), |it| {
        Duration::from_secs(it.unsigned_abs())
    });
    Ok(Hook {
        matcher: matcher(Some(entry))?,
        dir: Some(format!("${{{ROOT}}}")),
        ..Hook::new(&event, action, timeout)
    })
}

fn refusal(hook: &Hook) -> Option<String> {
    let is_empty = ["Stop", "Interrupt", "SessionHeartbeat"].contains(&&*hook.event);
    let misses = is_empty && crate::base::hooks::finds(&hook.matcher, "") == Ok(false);
    not_a_pattern(&hook.matcher)
        .or(misses.then(|| format!("never fits, since {} has nothing to match", hook.event)))
}
