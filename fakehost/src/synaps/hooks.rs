//! An event, passed through a plugin's subscriptions.

use rehearsal_wire::synaps::hook;
use serde_json::{Value, json};

use super::extension::{Extension, IfGone};
use super::rules::HOOK_RESULT;
use super::settings::Settings;
use super::shared::Shared;
use super::{HookEvent, HookResult};
use crate::base::{HostErrorKind, excerpt};

const PHASES: &str = "unknown plan execute wrap_up wrapup wrap-up new_task newtask new-task";

/// Asks once for each subscription that wants the event, and joins the answers as Synaps does.
pub(super) async fn emit(extension: &Extension, event: HookEvent, if_gone: IfGone) -> HookResult {
    let plan = &extension.shared.plan;
    let mut event = as_sent(event, &plan.settings);
    let subscriptions = match &plan.hooks {
        Some(hooks) => hooks.iter().map(Some).collect(),
        None => vec![None],
    };
    let (mut was_asked, mut new_input, mut first_phase) = (false, None, None);
    let (mut questions, mut injections) = (Vec::new(), Vec::new());
    for subscription in subscriptions {
        if subscription.is_some_and(|it| !hook::is_wanted(it, &event)) {
            continue;
        }
        was_asked = true;
        match ask(extension, &event, if_gone).await {
            last @ (HookResult::Block { .. } | HookResult::Replace { .. }) => return last,
            HookResult::Confirm { message } => questions.push(message),
            HookResult::Modify { input } if questions.is_empty() => {
                (event.tool_input, new_input) = (Some(input.clone()), Some(input));
            }
            HookResult::Inject { content } => injections.push(content),
            HookResult::ContextPhase { phase } => _ = first_phase.get_or_insert(phase),
            _ => {}
        }
    }
    if !was_asked {
        let note = format!("no subscription in the manifest wants this {}", event.kind);
        extension.shared.cx.note(note);
    }
    if questions.len() > 1 {
        (questions.iter_mut()).for_each(|message| *message = format!("[{}] {message}", plan.id));
    }
    let joined = |parts: Vec<String>| (!parts.is_empty()).then(|| parts.join("\n\n"));
    let (question, injection) = (joined(questions), joined(injections));
    match (new_input, question, injection, first_phase) {
        (Some(input), Some(message), ..) => HookResult::ModifyAndConfirm { input, message },
        (Some(input), ..) => HookResult::Modify { input },
        (_, Some(message), ..) => HookResult::Confirm { message },
        (.., Some(content), _) => HookResult::Inject { content },
        (.., Some(phase)) => HookResult::ContextPhase { phase },
        _ => HookResult::Continue,
    }
}

fn as_sent(mut event: HookEvent, settings: &Settings) -> HookEvent {
    let limit = settings.limits.hook_output_bytes;
    if let Some(output) = event.tool_output.as_mut().filter(|it| it.len() > limit) {
        let kept = &output[..output.floor_char_boundary(limit)];
        *output = format!("{kept}…[truncated, {} total bytes]", output.len());
    }
    let is_about_session = event.kind.starts_with("on_session") || event.kind == "on_compaction";
    (event.session_id).take_if(|_| !settings.sends_session && !is_about_session);
    event
}

async fn ask(extension: &Extension, event: &HookEvent, if_gone: IfGone) -> HookResult {
    let (shared, kind) = (&extension.shared, &event.kind);
    match extension.call("hook.handle", &json!(event), if_gone).await {
        Ok(reply) => judge(shared, kind, &reply.result),
        Err(error) => {
            let why = excerpt(&error.message);
            let evidence = format!("{kind} failed, so the event goes on: {why}");
            // Any other fault of the plugin's has its own violation.
            match error.kind {
                HostErrorKind::Plugin => shared.violation(&HOOK_RESULT, evidence),
                _ => shared.cx.note(evidence),
            }
            HookResult::Continue
        }
    }
}

/// What Synaps makes of a hook's result.
pub(super) fn judge(shared: &Shared, kind: &str, result: &Value) -> HookResult {
    let action = match hook::read(kind, result) {
        Ok(action) => action,
        Err(why) => {
            // An input that nobody has seen must not get through.
            let blocks = kind == "before_tool_call" && result["action"] == "modify";
            let effect = if blocks { "is blocked" } else { "goes on" };
            let evidence = format!("in the result of {kind}, {why}, so the event {effect}");
            shared.violation(&HOOK_RESULT, evidence);
            let reason = "Extension returned malformed modify result".into();
            return if blocks {
                HookResult::Block { reason }
            } else {
                HookResult::Continue
            };
        }
    };
    let needed = match &action {
        HookResult::Replace { .. } => "tools.transform_output",
        HookResult::ContextPhase { phase } => {
            if !(PHASES.split(' ')).any(|known| known.eq_ignore_ascii_case(phase.trim())) {
                let evidence = format!("{kind} named the unknown phase {:?}", excerpt(phase));
                shared.violation(&HOOK_RESULT, evidence);
            }
            "session.lifecycle"
        }
        _ => return action,
    };
    if shared.is_granted(needed) {
        return action;
    }
    let evidence = format!(
        "{kind} returned {}, which needs {needed:?}",
        result["action"]
    );
    shared.lacks(needed, evidence);
    HookResult::Continue
}
