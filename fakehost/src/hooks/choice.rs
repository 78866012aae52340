//! Which of the declared hooks run for an event.

use std::sync::Arc;
use std::time::Duration;

use rehearsal_support::{Error, ErrorKind, wait};
use rehearsal_vendors::plugins::{Action, Hook, Part, Plugin, Reader};
use serde_json::Value;

use super::{SessionEnv, Skipped};
use crate::base::HostContext;
use crate::plugin::rules;

/// A sound matcher takes microseconds.
const MATCH_LIMIT: Duration = Duration::from_secs(3);

/// Parts a plugin's hooks of `event` into those that run and those that do not.
pub(super) fn choose(
    cx: &HostContext,
    env: &Arc<SessionEnv>,
    (reader, plugin): (&Reader, &Plugin),
    event: &str,
    input: &Value,
) -> Result<(Vec<Hook>, Vec<Skipped>), Error> {
    let (mut chosen, mut skipped) = (Vec::<Hook>::new(), Vec::new());
    let (agent, input) = (env.rules, Arc::new(input.clone()));
    let is_for_it = |hook: &&Hook| agent.own_name(&hook.event) == agent.own_name(event);
    for hook in plugin.hooks.iter().filter(is_for_it) {
        let (action, title) = (&hook.action, agent.title);
        let is_a_repeat = || chosen.iter().any(|it| (agent.is_repeat)(it, hook));
        let left_out = match (applies(cx, env, reader, hook, &input)?, action, &hook.owner) {
            (Err(why), ..) => Skipped::by_rule(action, why),
            (_, _, Some(owner)) => {
                let why = format!("it runs while {owner} is in use, which only {title} can tell");
                Skipped::for_agent(action, why)
            }
            (_, Action::Other(kind), _) => {
                Skipped::for_agent(action, format!("only {title} can run a {kind} hook"))
            }
            _ if is_a_repeat() => Skipped::by_rule(action, "the same hook runs already".into()),
            _ => {
                chosen.push(hook.clone());
                continue;
            }
        };
        skipped.push(left_out);
    }
    // Which events a module listens to shows only when it is loaded.
    let modules = plugin.programs.iter().filter(|it| it.part == Part::Modules);
    let why = format!("only {} can load a module of hooks", agent.title);
    skipped.extend(modules.map(|it| Skipped::for_agent(&it.action, why.clone())));
    Ok((chosen, skipped))
}

/// The inner error says why not. The engine of JavaScript's patterns can neither count its steps
/// nor be interrupted, so it runs on a thread that can be left behind.
fn applies(
    cx: &HostContext,
    env: &Arc<SessionEnv>,
    reader: &Reader,
    hook: &Hook,
    input: &Arc<Value>,
) -> Result<Result<(), String>, Error> {
    let (own, input, env) = (hook.clone(), input.clone(), env.clone());
    let matching = wait::on_thread(
        |limit| format!("its matcher or `if` still backtracked after {limit:?}, and was cut off"),
        move |_| Some(Ok(env.rules.applies(&own, &input, &env.session))),
    );
    match matching.within(MATCH_LIMIT).fallible().block() {
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            let rule = rules::of(reader, Part::Matchers);
            cx.violation(rule, format!("{}: {error}", hook.place));
            Ok(Err(error.to_string()))
        }
        outcome => outcome,
    }
}
