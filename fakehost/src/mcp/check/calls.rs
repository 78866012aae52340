//! The probes that call the tools that the user named.

use std::time::{Duration, Instant};

use rehearsal_support::lock;
use rehearsal_wire::jsonrpc::INVALID_PARAMS;
use serde_json::{Value, json};

use super::probe::{Miss, Probe, Step, fence, refused};
use crate::base::{DOES_NOT_APPLY, HostErrorKind, Rule, Unfit, answered, ensure, excerpt, schema};
use crate::mcp::host::named;
use crate::mcp::requests::{cancelled, default_meta};
use crate::mcp::session::Session;
use crate::mcp::{Tool, ToolResult, rules};

const CALL: &str = "tools/call";
/// A call that takes less may be answered before its cancellation is read.
const SLOW: Duration = Duration::from_millis(200);

const OF_CALLS: [&Rule; 6] = [
    &rules::NAMED_CALLS,
    &rules::VALIDATES_INPUT,
    &rules::STRUCTURED_OUTPUT,
    &rules::UNKNOWN_TOOL,
    &rules::PROGRESS,
    &rules::CANCEL,
];

pub(super) async fn all(probe: &mut Probe<'_>, tools: &[Tool]) {
    let run = probe.run;
    let calls = run.calls(tools.iter().map(|tool| &tool.name));
    if calls.is_empty() {
        return run.skip_all(&OF_CALLS, "no tool was named");
    }
    for (name, arguments) in calls {
        let Some(tool) = tools.iter().find(|tool| tool.name == name) else {
            continue;
        };
        if probe.session.is_some() {
            run.mark_judged(&name);
            probe.has_called = true;
        }
        let params = named(&name, arguments);
        let given = params.get("arguments").cloned().unwrap_or(json!({}));
        match schema::judge(&tool.input_schema, Some(&given)) {
            Err(Unfit::Wrong(why)) => {
                let step = async |session: &Session| unfit(session, &params, &why).await;
                probe.step(&rules::VALIDATES_INPUT, step).await;
            }
            Err(Unfit::Unknown(why)) => {
                run.skip(&rules::VALIDATES_INPUT, why);
                fitting(probe, tool, params).await;
            }
            // Without a validator, nobody can say whether a result or a refusal is due.
            Err(Unfit::NoValidator) => {
                for rule in [&rules::NAMED_CALLS, &rules::VALIDATES_INPUT] {
                    run.lacks_validator(rule);
                }
            }
            Ok(()) => fitting(probe, tool, params).await,
        }
    }
    // Only now, since a server with one tool may run it whatever the name.
    probe.step(&rules::UNKNOWN_TOOL, unknown_tool).await;
    let why = "no named call has arguments that break its schema";
    run.skip_unjudged(&[&rules::VALIDATES_INPUT], why);
    run.skip_unjudged(&OF_CALLS, "no named call could show it");
}

/// Calls it without a progress token and with one, and then, if it is slow, to cancel it.
async fn fitting(probe: &mut Probe<'_>, tool: &Tool, params: Value) {
    let (run, mut with_token) = (probe.run, params.clone());
    default_meta(&mut with_token, "progressToken", "rehearsal".into());
    let (mut quickest, mut lag) = (Duration::MAX, Duration::ZERO);
    for params in [&params, &with_token] {
        let step = async |session: &Session| {
            let started = Instant::now();
            let outcome = session.request(CALL, params.clone()).await;
            run.keep_result(&tool.name, &params["arguments"], &outcome);
            let result = match outcome {
                Err(error) if error.kind == HostErrorKind::Refused => {
                    Err(Miss::Doubt(error.message))
                }
                outcome => Ok(outcome.map_err(|error| error.during(format!("`{}`", tool.name)))?),
            }?;
            let took = started.elapsed();
            // What follows the reply, and an exit after it, belong to this step.
            let lag = timed_fence(session).await?;
            run.pass(&rules::PROGRESS);
            if let Some(schema) = tool.json.get("outputSchema") {
                match session.judge_output(&tool.name, schema, &result) {
                    Ok(()) => run.pass(&rules::STRUCTURED_OUTPUT),
                    Err(why) => run.skip(&rules::STRUCTURED_OUTPUT, why),
                }
            }
            let ToolResult { is_error, text, .. } = ToolResult::read(result);
            let evidence = || format!("`{}` failed: {}", tool.name, excerpt(Value::from(text)));
            ensure(!is_error, evidence).map_err(Miss::Broke)?;
            Ok((took, lag))
        };
        let Some((took, its_lag)) = probe.step(&rules::NAMED_CALLS, step).await else {
            return;
        };
        (quickest, lag) = (quickest.min(took), lag.max(its_lag));
    }
    // Closing the stream is the notice there, and nothing can come after it.
    if (probe.session.iter()).any(|it| it.is_modern() && it.transport.http().is_some()) {
        return run.skip(&rules::CANCEL, DOES_NOT_APPLY);
    } else if quickest < SLOW {
        return run.skip(&rules::CANCEL, format!("no named call takes {SLOW:?}"));
    }
    let step = async |session: &Session| cancel(session, params, quickest, lag).await;
    probe.step(&rules::CANCEL, step).await;
}

async fn unfit(session: &Session, params: &Value, why: &str) -> Step {
    let answer = answered(session.request(CALL, params.clone()).await)?;
    let is_refused = answer.ok().is_none_or(|result| result["isError"] == true);
    let evidence = || format!("{} was served, though it is wrong {why}", excerpt(params));
    ensure(is_refused, evidence).map_err(Miss::Broke)
}

async fn unknown_tool(session: &Session) -> Step {
    let outcome = session.request(CALL, named("rehearsal_no_such_tool", json!({})));
    refused("a call of an unknown tool", INVALID_PARAMS, outcome.await).map(drop)
}

async fn timed_fence(session: &Session) -> Result<Duration, Miss> {
    let started = Instant::now();
    fence(session).await.map(|()| started.elapsed())
}

/// Silence can only be seen by outlasting the call, which takes about `usual`. `lag` is the longest
/// that a request without work has taken.
async fn cancel(session: &Session, params: Value, usual: Duration, lag: Duration) -> Step {
    let started = tokio::time::Instant::now();
    let sent = session.send(session.new_id(), CALL, session.in_era(params))?;
    let key = sent.id.to_string();
    let is_answered = || !lock(&session.watch).is_unanswered(&key);
    // Some SDKs lose a notice that overtakes the start of the handler.
    fence(session).await?;
    let (was_read_late, took) = (is_answered(), started.elapsed());
    if !was_read_late {
        session.cancel(&sent.id, cancelled());
    }
    let lag = lag.max(timed_fence(session).await?);
    let evidence = format!("it answered a call that was cancelled, and takes {usual:.0?}");
    // A reply that has come by now may have crossed the notice, which only the times can tell.
    let could_cross = is_answered() && started.elapsed() > usual / 2;
    if is_answered() && (usual < lag * 4 || was_read_late && took < usual / 2) {
        return Err(Miss::Untried(
            "the machine was slow, and not the call".into(),
        ));
    } else if was_read_late {
        return Err(Miss::Doubt("it reads nothing while a tool runs".into()));
    }
    tokio::time::sleep_until(started + usual * 3 / 2).await;
    fence(session).await?;
    let is_certain = !could_cross && session.is_modern();
    let miss = if is_certain { Miss::Broke } else { Miss::Doubt };
    ensure(!is_answered(), || miss(evidence))
}
