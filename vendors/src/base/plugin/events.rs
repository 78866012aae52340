//! Reading an object that lists hooks by their events.

use std::time::Duration;

use rehearsal_wire::manifest::{Field, Read};
use serde_json::Value;

use super::{Action, Effect, Folder, Hook, Notes, Part, items, members};
use crate::base::hooks::EventKind;

/// How one agent reads its hooks.
#[derive(Debug)]
pub(crate) struct HookForm {
    /// The events that it fires.
    pub(crate) events: &'static [EventKind],
    /// The keys beside those that are settings.
    pub(crate) settings: &'static [&'static str],
    /// What comes of an event that has no list.
    pub(crate) of_a_bad_event: Effect,
    /// What comes of a group or a hook that is not well declared.
    pub(crate) of_a_bad_hook: Effect,
    /// Whether, in this event's list, this item is a hook rather than a group of them.
    pub(crate) is_ungrouped: fn(&Field<'_>, &Field<'_>) -> bool,
    /// Is given the event, the group if there is one, and the hook.
    pub(crate) hook: fn(&str, Option<&Field<'_>>, &Field<'_>) -> Read<Hook>,
}

impl Notes<'_, '_> {
    /// Reads the hooks of each event. One fault that leaves the file unread takes all of them.
    pub(crate) fn hooks(&mut self, events: &Field<'_>, rules: &HookForm) {
        let plugin = &self.folder.plugin;
        let (hooks, problems) = (plugin.hooks.len(), plugin.problems.len());
        for (event, list) in members(events) {
            if event == "hooks" {
                let cause = "is one level too deep; the events go right here";
                self.add(Effect::Dropped, &list, cause);
            } else if !rules.settings.contains(&event)
                && self.event(&list, event, rules.events.iter().flat_map(|it| it.names()))
            {
                self.hooks_of(event, &list, rules);
            }
        }
        let plugin = &mut self.folder.plugin;
        for problem in &mut plugin.problems[problems..] {
            if problem.effect == Effect::Unread {
                problem.cause += " (so no hook of this file loads)";
                plugin.hooks.truncate(hooks);
            }
        }
    }

    fn hooks_of(&mut self, event: &str, list: &Field<'_>, rules: &HookForm) {
        let listed = self.keep(rules.of_a_bad_event, items(list));
        for item in listed.unwrap_or_default() {
            let group = Some(&item).filter(|it| !(rules.is_ungrouped)(list, it));
            let entries = group.map_or(Ok(vec![item.clone()]), |it| {
                items(&it.object()?.get("hooks"))
            });
            for entry in self.keep(rules.of_a_bad_hook, entries).unwrap_or_default() {
                let hook = (entry.object()).and_then(|it| (rules.hook)(event, group, &it));
                let Some(hook) = self.keep(rules.of_a_bad_hook, hook) else {
                    continue;
                };
                let args = entry.get("args");
                if args.is_given() && matches!(hook.action, Action::Shell { .. }) {
                    self.add(Effect::Advice, &args, "is ignored; put them in the command");
                }
                self.hook(&entry, hook);
            }
        }
    }
}

impl Folder<'_> {
    /// Notes a hook that this agent never runs. That is no fault if another agent does.
    pub(crate) fn never_runs(&mut self, part: Part, hook: &Hook, cause: String) {
        let key = hook.place.key();
        self.plugin.used.remove(&key);
        self.plugin.hooks.retain(|it| it.place != hook.place);
        (self.add(part, Effect::Dropped, hook.place.clone(), cause)).unless_used = Some(key);
    }

    /// Finds the hooks that have no command, for an agent that runs only the types `also` beside.
    pub(crate) fn check_hook_types(&mut self, also: &[&str]) {
        for hook in self.plugin.hooks.clone() {
            if let Action::Other(kind) = &hook.action
                && !also.contains(&&**kind)
            {
                let cause = format!("is of the type {kind}, which is never run");
                self.never_runs(Part::Hooks, &hook, cause);
            }
        }
    }

    /// Finds the hooks that name the plugin's folder as only another agent does.
    pub(crate) fn check_hook_roots(&mut self, own: &[&str]) {
        for hook in self.plugin.hooks.clone() {
            let line = hook.action.to_string();
            if let Some(name) = super::root_in(&line)
                .filter(|it| !own.contains(it) && !line.contains(&format!("{it}=")))
            {
                let has_a_fallback = ["||", "[ ", ":-"].iter().any(|it| line.contains(it));
                let effect = if has_a_fallback {
                    Effect::Advice
                } else {
                    Effect::Dropped
                };
                let cause = format!("uses ${{{name}}}, which is not set; use ${{{}}}", own[0]);
                self.add(Part::HookScripts, effect, hook.place, cause);
            }
        }
    }
}

/// A number of `unit`s above 0, if that is what the field has.
pub(crate) fn duration(field: &Field<'_>, unit: Duration) -> Option<Duration> {
    let count = field.value.and_then(Value::as_f64).filter(|it| *it > 0.0)?;
    Some(Duration::try_from_secs_f64(count * unit.as_secs_f64()).unwrap_or(Duration::MAX))
}

/// The text of `holder`'s matcher, which may be absent.
pub(crate) fn matcher(holder: Option<&Field<'_>>) -> Read<String> {
    let text = holder.map(|it| it.get("matcher").nullable(Field::string));
    Ok(text.transpose()?.flatten().unwrap_or_default())
}
