//! Hooks that have failed although their own runs do not show it: the agent has killed one before
//! it could be recorded, or has stopped listening to it.

use std::collections::BTreeMap;

use rehearsal_support::journal::ProblemKind;
use rehearsal_vendors::PluginRules;

use super::event::Event;
use super::hooks::DeclaredHook;
use super::state::SessionState;
use super::{HookRun, HookTimeout};

/// An agent allows more blocks in a row than this before it overrides one.
const FEWEST_BLOCKS: usize = 3;

impl SessionState {
    /// A short timeout can pass before the recorder has started, or after the hook has ended and
    /// before the agent has heard of that. So each that the agent tells of needs a failed run.
    pub(super) fn record_timeouts(&self) {
        let texts = self.complaint_texts();
        let mut told = self.state().timeouts.clone();
        told.extend(
            texts
                .iter()
                .flat_map(|it| (self.launch.spec.log.timeouts)(it)),
        );
        if told.is_empty() {
            return;
        }
        let mut runs = self.hooks_from(0).0;
        runs.retain(|run| run.failure.is_some() || run.exit_code.is_none());
        let mut failed = runs.clone();
        for timeout in told {
            match runs
                .iter()
                .position(|it| it.event.eq_ignore_ascii_case(&timeout.event))
            {
                Some(recorded) => drop(runs.swap_remove(recorded)),
                None => {
                    let run = killed_run(&self.launch.hooks, &failed, timeout);
                    Event::record_hook(&self.journal, failed.push_mut(run).clone());
                }
            }
        }
    }

    /// For a turn that has ended in the usual way, and whose hooks start at this place in the journal.
    pub(super) fn record_overridden_blocks(&self, start: usize) {
        let Some(rules) = self.launch.spec.rules() else {
            return;
        };
        let found = self.journal.read(|events| {
            let runs = (start..)
                .zip(&events[start..])
                .filter_map(|(at, event)| match event {
                    Event::Hook(run, _) => Some((at, &**run)),
                    _ => None,
                });
            overridden(rules, &Vec::from_iter(runs))
        });
        for (at, run) in found {
            let problem = self.journal.raise(ProblemKind::FAILED_HOOK, run.evidence());
            (self.journal).push(Event::Failure(at, run.failure.unwrap_or_default(), problem));
        }
    }
}

/// The agent may name several hooks at once. It is then the one with the fewest `failed` runs.
fn killed_run(declared: &[DeclaredHook], failed: &[HookRun], told: HookTimeout) -> HookRun {
    let HookTimeout { event, hook } = told;
    let of_event = (declared.iter()).filter(|it| it.event.eq_ignore_ascii_case(&event));
    let is_only = of_event.clone().count() == 1;
    let named = of_event
        .filter(|it| is_only || it.is_named_in(&hook))
        .min_by_key(|it| failed.iter().filter(|run| it.is(run)).count());
    HookRun {
        command: named.map_or(hook, |it| it.command.clone()),
        event,
        failure: Some("the agent says that it killed it at its timeout".into()),
        ..HookRun::default()
    }
}

/// A block that the agent heeds leads to another run of the hook. So if its last run still blocks,
/// the agent has overridden it, whether or not it says so. Gives those runs, as failed.
fn overridden(rules: &PluginRules, runs: &[(usize, &HookRun)]) -> Vec<(usize, HookRun)> {
    if runs
        .iter()
        .filter_map(|it| it.1.end())
        .any(|it| it.ends_turn(rules))
    {
        return Vec::new();
    }
    let mut last = BTreeMap::new();
    for &(at, run) in runs
        .iter()
        .filter(|it| it.1.input["stop_hook_active"].is_boolean())
    {
        let blocks = run.end().is_some_and(|it| it.blocks(rules));
        let whose = ["agent_id", "sessionId"].map(|key| run.input[key].as_str());
        let entry = last
            .entry((&run.event, &run.command, whose))
            .or_insert((0, at, run));
        *entry = (if blocks { entry.0 + 1 } else { 0 }, at, run);
    }
    let is_overridden = |(blocks, _, run): &(usize, usize, &HookRun)| {
        *blocks > FEWEST_BLOCKS && run.input["stop_hook_active"] == true && run.failure.is_none()
    };
    let failed = |(blocks, at, run): (usize, usize, &HookRun)| {
        let failure = Some(format!(
            "it blocked {blocks} times in a row, until the agent overrode it; \
            it has to let the agent stop once `stop_hook_active` is true"
        ));
        (
            at,
            HookRun {
                failure,
                ..run.clone()
            },
        )
    };
    last.into_values()
        .filter(is_overridden)
        .map(failed)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each letter is a run: `b` blocks by JSON, `2` by its status, `.` lets the agent stop, and `x`
    /// is another hook's, which ends the turn.
    fn overridden_at(letters: &str) -> Vec<usize> {
        let run = |(at, letter)| HookRun {
            event: "Stop".into(),
            command: if letter == 'x' { "other" } else { "mine" }.into(),
            input: json!({"stop_hook_active": at > 0}),
            exit_code: Some(if letter == '2' { 2 } else { 0 }),
            stdout: match letter {
                'b' => json!({"decision": "block", "reason": "No."}).to_string(),
                'x' => json!({"continue": false}).to_string(),
                _ => String::new(),
            },
            ..HookRun::default()
        };
        let runs = Vec::from_iter(letters.chars().enumerate().map(run));
        let found = overridden(
            crate::claude().0.rules().unwrap(),
            &Vec::from_iter(runs.iter().enumerate()),
        );
        found.into_iter().map(|(at, _)| at).collect()
    }

    #[test]
    fn a_timeout_without_a_run_goes_to_the_named_hook_that_lacks_one() {
        let declared = ["sh fine '${root}'", "exec sleep 1", "exec sleep 10"]
            .map(|it| DeclaredHook::new("Stop", "command", &json!({"command": it})));
        let told = || HookTimeout {
            event: "Stop".into(),
            hook: "r -c 'exec sleep 1', r -c 'exec sleep 10'".into(),
        };
        let first = killed_run(&declared, &[], told());
        assert_eq!(first.command, "exec sleep 1");
        let second = killed_run(&declared, &[first], told());
        assert_eq!(second.command, "exec sleep 10");
    }

    #[test]
    fn only_a_hook_that_still_blocks_at_the_end_was_overridden() {
        assert_eq!(overridden_at("bbbb2bbbb"), [8]);
        for letters in ["b", "bbbbbbbb.", "bbbb.b", "bbbbbx"] {
            assert_eq!(overridden_at(letters), [0; 0], "{letters}");
        }
    }
}
