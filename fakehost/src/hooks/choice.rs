//! Which of the declared hooks run for an event.

use std::sync::Arc;
use std::time::Duration;

use rehearsal_support::{Error, ErrorKind, wait};
use rehearsal_vendors::plugins::{Action, Hook, Part, READERS};
use serde_json::Value;

use super::Skipped;
use crate::base::HostContext;
use crate::plugin::rules;

/// A sound matcher takes microseconds.
const MATCH_LIMIT: Duration = Duration::from_secs(3);

/// Parts an event's hooks into those that run and those that do not.
pub(super) fn choose(
    cx: &HostContext,
    declared: Vec<Hook>,
    input: &Value,
) -> Result<(Vec<Hook>, Vec<Skipped>), Error> {
    let (mut chosen, mut skipped) = (Vec::<Hook>::new(), Vec::new());
    let input = Arc::new(input.clone());
    for hook in declared {
        let is_the_same = |it: &Hook| it.action == hook.action && it.condition == hook.condition;
        let runs = applies(cx, &hook, &input)?.and_then(|()| match &hook.action {
            Action::Other(kind) => Err(format!("only Claude Code can run a {kind} hook")),
            _ if chosen.iter().any(is_the_same) => Err("the same hook runs already".into()),
            _ => Ok(()),
        });
        match runs {
            Ok(()) => chosen.push(hook),
            Err(reason) => skipped.push(Skipped {
                command: hook.action.to_string(),
                reason,
            }),
        }
    }
    Ok((chosen, skipped))
}

/// The inner error says why not. The engine of JavaScript's patterns can neither count its steps
/// nor be interrupted, so it runs on a thread that can be left behind.
fn applies(cx: &HostContext, hook: &Hook, input: &Arc<Value>) -> Result<Result<(), String>, Error> {
    let (own, input) = (hook.clone(), input.clone());
    let matching = wait::on_thread(
        |limit| format!("its matcher or `if` still backtracked after {limit:?}, and was cut off"),
        move |_| Some(Ok(own.applies(&input))),
    );
    match matching.within(MATCH_LIMIT).fallible().block() {
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            cx.violation(
                rules::of(READERS[0], Part::Matchers),
                format!("{}: {error}", hook.place),
            );
            Ok(Err(error.to_string()))
        }
        outcome => outcome,
    }
}
