//! What about an event fails the test.

use rehearsal_support::journal::ProblemKind;
use rehearsal_vendors::hooks::{Decision, HookRules};

use super::{Fired, HookRun, Skipped};
use crate::base::HostContext;

/// An entry of a plugin's files that the agent leaves out, or that can never match.
pub(super) const DROPPED: ProblemKind = ProblemKind {
    noun: "dropped declaration",
    waiver: "allow_no_hooks",
};

/// An event for which the agent would run no hook.
pub(super) const UNHEARD: ProblemKind = ProblemKind {
    noun: "unheard event",
    ..DROPPED
};

/// A hook that would have had a say, and that only the agent can run.
pub(super) const LEFT_OUT: ProblemKind = ProblemKind {
    noun: "skipped hook",
    waiver: "allow_skipped_hooks",
};

/// Raises the event's problems, and adds its failed hooks to `failed`.
pub(super) fn record(
    cx: &HostContext,
    rules: &HookRules,
    fired: &Fired,
    failed: &mut Vec<HookRun>,
) {
    for hook in &fired.hooks {
        if hook.verdict.has_failed() {
            let evidence = format!("for {}, {}", fired.event, hook.summary().join("\n"));
            cx.journal.raise(ProblemKind::FAILED_HOOK, evidence);
            failed.push(hook.clone());
        }
    }
    // No other hook can take a block back.
    if fired.verdict.decision != Decision::Block {
        for hook in fired.skipped.iter().filter(|it| it.needs_agent) {
            let evidence = format!("for {}, {}", fired.event, hook.summary().join("\n"));
            cx.journal.raise(LEFT_OUT, evidence);
        }
    }
    if let Some(evidence) = unheard(rules, fired) {
        cx.journal.raise(UNHEARD, evidence);
    }
}

fn unheard(rules: &HookRules, fired: &Fired) -> Option<String> {
    let event = &fired.event;
    if let Err(cause) = rules.event(event) {
        return Some(format!("{event} {cause}"));
    }
    let mut lines = vec![format!("no hook ran for {event}")];
    lines.extend(fired.skipped.iter().flat_map(Skipped::summary));
    fired.hooks.is_empty().then(|| lines.join("\n"))
}
