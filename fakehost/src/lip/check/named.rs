//! The probes that may reach a provider, and so cost money. They run only for a kind that the user
//! names as a call.

use rehearsal_wire::lip::{Event, TerminalStatus};
use serde::Deserialize;
use serde_json::Value;

use super::trial::{Over, Trial};
use crate::base::{HostError, HostErrorKind, Rule, Run, ensure};
use crate::lip::execution::{Order, execute};
use crate::lip::rules::*;
use crate::lip::session::Session;
use crate::lip::{Answer, Failure};

const OF_THE_CALLS: &[&Rule] = &[&INVENTORY, &ACCOUNTING, &NAMED_CALLS];
/// Those that every Execute is watched for.
const OF_A_STREAM: &[&Rule] = &[
    &FRAME_ORDER,
    &FRAME_SHAPE,
    &FRAME_SIZE,
    &TERMINAL,
    &CLEAN_END,
    &EVENTS,
    &EVENT_ORDER,
    &PROMPT_CACHE,
    &NO_SECRETS,
];
const OF_A_GOOD_REPLY: &[&Rule] = &[&USAGE, &SHOWS_CAPABILITIES, &HALF_CLOSE, &SURVIVES_RESET];
/// That of upstream's suite.
const SAMPLE_MODEL: &str = "fake-model";

/// The arguments of a named call.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    config: Option<Value>,
    model: Option<String>,
    prompt: Option<String>,
    offline: Option<bool>,
}

impl Arguments {
    fn read(given: &Value) -> Result<Self, String> {
        let arguments = match given {
            Value::Null => Self::default(),
            Value::Object(_) => Self::deserialize(given).map_err(|why| why.to_string())?,
            _ => return Err("they must be an object".into()),
        };
        let is_blank = |text: &Option<String>| text.as_ref().is_some_and(|it| it.trim().is_empty());
        let has_a_blank = is_blank(&arguments.model) || is_blank(&arguments.prompt);
        ensure(!has_a_blank, || "a model or a prompt must not be empty")?;
        Ok(arguments)
    }
}

#[derive(Debug)]
pub(super) struct Named {
    pub(super) config: Option<String>,
    pub(super) reaches_provider: bool,
    model: Option<String>,
    prompt: String,
}

impl Named {
    /// Arguments that make no sense fail the check, and the kind counts as not named.
    pub(super) fn read(run: &Run, kind: &str, arguments: &Value) -> Option<Self> {
        let arguments = Arguments::read(arguments).inspect_err(|why| {
            run.fail(&NAMED_CALLS, format!("the arguments for {kind:?}: {why}"));
        });
        let arguments = arguments.ok()?;
        Some(Self {
            // JSON is YAML.
            config: arguments.config.map(|config| match config {
                Value::String(yaml) => yaml,
                other => other.to_string(),
            }),
            reaches_provider: arguments.offline != Some(true),
            model: arguments.model,
            prompt: arguments.prompt.unwrap_or_else(|| "hi".into()),
        })
    }
}

pub(super) fn skip(run: &Run, kind: &str) {
    let why = format!("it may reach a provider; name {kind:?} as a call to allow that");
    for rules in [OF_THE_CALLS, OF_A_STREAM, OF_A_GOOD_REPLY] {
        run.skip_all(rules, &why);
    }
}

pub(super) async fn probe(
    trial: &Trial<'_>,
    session: &mut Session,
    named: &Named,
) -> Result<(), Over> {
    let (run, profile) = (trial.run, session.profile.clone());
    let mut model = named.model.clone();
    if profile.supports_dynamic_inventory {
        let listed = session.list_models(1).await;
        let listed = trial.step(session, &INVENTORY, listed).await?;
        let first = listed.and_then(|inventory| inventory.models.into_iter().next());
        let first = first.map(|it| it.native_id);
        model = model.or(first.filter(|id| !id.trim().is_empty()));
    }
    let model = model.unwrap_or_else(|| SAMPLE_MODEL.into());
    let [first, second, third] =
        [1, 2, 3].map(|number| session.invocation(number, &model, named.prompt.clone()));

    let for_model = session.resolve(Some(model)).await;
    trial.step(session, &PROFILE, for_model).await?;
    if profile.supports_count_tokens {
        let counted = session.count_tokens(first.clone()).await;
        trial.step(session, &ACCOUNTING, counted).await?;
    }
    let executed = execute(session, first.clone(), None).await;
    if has_terminal(&executed) {
        run.pass_all(OF_A_STREAM);
    } else {
        run.skip_all(OF_A_STREAM, "the reply broke off");
    }
    let answer = trial.step(session, &NAMED_CALLS, whole(executed)).await?;
    if profile.supports_finalize_billing {
        let billed = session.finalize_billing(first).await;
        trial.step(session, &ACCOUNTING, billed).await?;
    }
    let Some(answer) = answer else {
        run.skip_all(OF_A_GOOD_REPLY, "the first Execute failed");
        return Ok(());
    };
    judge_content(trial, &session.row.kind, &answer);

    let half_closed = execute(session, second, Some(Order::EndInput)).await;
    trial.step(session, &HALF_CLOSE, whole(half_closed)).await?;

    let reset = execute(session, third, Some(Order::ResetWhenAccepted)).await;
    let survived = match reset.map_err(HostError::from) {
        Err(error) if error.kind != HostErrorKind::Cancelled => Err(error),
        _ => session.resolve(None).await,
    };
    let survived = survived.map_err(|error| error.during("after a reset"));
    trial
        .step(session, &SURVIVES_RESET, survived)
        .await
        .map(drop)
}

fn has_terminal(executed: &Result<Answer, Failure>) -> bool {
    let answer = executed.as_ref().unwrap_or_else(|failure| &failure.partial);
    answer.status.is_some()
}

/// Also fails what the real host's adapter takes for a clean end, but its client would not.
fn whole(executed: Result<Answer, Failure>) -> Result<Answer, HostError> {
    let answer = executed.map_err(|failure| match failure.cause.kind {
        HostErrorKind::Plugin => failure.cause.during(failure.code),
        _ => *failure.cause,
    })?;
    let problem = match (answer.events.last(), answer.status) {
        (Some(Event::Error(error)), _) => format!("an error event: {}", error.message),
        (_, Some(status)) if status != TerminalStatus::Success => format!("the status {status:?}"),
        _ => return Ok(answer),
    };
    Err(HostErrorKind::Plugin.because(format!("Execute ended with {problem}")))
}

fn judge_content(trial: &Trial<'_>, kind: &str, answer: &Answer) {
    let no_usage = || format!("the reply of {kind:?} has no usage_delta");
    let run = trial.run;
    run.judge(&USAGE, ensure(answer.usage().is_some(), no_usage));
    let Some(factory) = trial.factory(kind) else {
        return;
    };
    let shown = answer.events.iter().filter_map(|event| match event {
        Event::TextDelta(_) => Some("streaming"),
        Event::ReasoningDelta(_) => Some("reasoning"),
        Event::ToolCallStarted { .. } => Some("tools"),
        Event::AssistantImageRef(_) => Some("vision"),
        _ => None,
    });
    let mut unshown = vec!["streaming", "reasoning", "tools", "vision"];
    unshown.retain(|name| {
        factory.capabilities.iter().any(|it| it == name) && !shown.clone().any(|it| it == *name)
    });
    let unshown = unshown.join(", ");
    let evidence = || format!("the reply of {kind:?} shows nothing of {unshown}");
    run.judge(&SHOWS_CAPABILITIES, ensure(unshown.is_empty(), evidence));
}
