//! What about an event fails the test.

use rehearsal_support::journal::ProblemKind;
use rehearsal_vendors::claude::known_event;

use super::{Fired, HookRun, Skipped};
use crate::base::HostContext;

/// An entry of a plugin's files that Claude Code leaves out, or that can never match.
pub(super) const DROPPED: ProblemKind = ProblemKind {
    noun: "dropped declaration",
    waiver: "allow_no_hooks",
};

/// An event for which Claude Code would run no hook.
pub(super) const UNHEARD: ProblemKind = ProblemKind {
    noun: "unheard event",
    ..DROPPED
};

/// Raises the event's problems, and adds its failed hooks to `failed`.
pub(super) fn record(cx: &HostContext, fired: &Fired, failed: &mut Vec<HookRun>) {
    for hook in &fired.hooks {
        if !hook.verdict.failed_open.is_empty() || !hook.verdict.failed_closed.is_empty() {
            let evidence = format!("for {}, {}", fired.event, hook.summary().join("\n"));
            cx.journal.raise(ProblemKind::FAILED_HOOK, evidence);
            failed.push(hook.clone());
        }
    }
    if let Some(evidence) = unheard(fired) {
        cx.journal.raise(UNHEARD, evidence);
    }
}

fn unheard(fired: &Fired) -> Option<String> {
    let event = &fired.event;
    if let Err(cause) = known_event(event) {
        return Some(format!("{event} {cause}"));
    }
    let mut lines = vec![format!("no hook ran for {event}")];
    lines.extend(fired.skipped.iter().flat_map(Skipped::summary));
    fired.hooks.is_empty().then(|| lines.join("\n"))
}
