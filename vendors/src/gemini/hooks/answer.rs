//! What Gemini CLI makes of a hook that has exited. An answer in JSON decides, whatever the status.
//! Plain text is a denial if the status is 2 or more.

use serde_json::Value;

use crate::base::hooks::{Decision, HookOutput, Refusal, Run, Verdict, text_at, trimmed};

/// It reads stderr if there is nothing on stdout, and JSON that is written as a string.
pub(super) fn text(output: HookOutput<'_>) -> String {
    let text = match trimmed(output.stdout) {
        "" => trimmed(output.stderr),
        text => text,
    };
    let inner = serde_json::from_str::<String>(text).ok();
    (inner.filter(|it| it.starts_with('{'))).unwrap_or(text.into())
}

pub(super) fn hear(run: &Run<'_>, verdict: &mut Verdict) -> Result<(), String> {
    let (kind, text, code) = (run.kind, &run.answer, run.code);
    match serde_json::from_str::<Value>(text) {
        Ok(json) => obey(run, &json, verdict),
        Err(_) if text.is_empty() => {}
        Err(_) if code == 0 => verdict.user_messages.push(text.clone()),
        Err(_) if code == 2 => verdict.refuse(kind, "exit status 2", text),
        Err(_) if code > 2 && kind.can_block() => {
            verdict.decide(Decision::Block, text);
            let why = format!("it exited with {code}, and any status above 1 blocks");
            verdict.failed_closed.push(why);
        }
        Err(_) => {}
    }
    let has_refused = verdict.decision == Decision::Block || verdict.ends_turn;
    match code {
        _ if has_refused || verdict.has_failed() => Ok(()),
        2 if text.is_empty() => {
            Err("it exited with 2 but gave no reason, so Gemini CLI went on".into())
        }
        2 => Err("it exited with 2, but its JSON decides, and that does not block".into()),
        _ if *verdict == Verdict::default() => run.exited_well(),
        _ => Ok(()),
    }
}

fn obey(run: &Run<'_>, json: &Value, verdict: &mut Verdict) {
    let (kind, inner) = (run.kind, &json["hookSpecificOutput"]);
    let reason = text_at(&json["reason"]).unwrap_or_default();
    verdict
        .user_messages
        .extend(text_at(&json["systemMessage"]));
    match json["decision"].as_str() {
        _ if json["continue"] == false && kind.can_block() => {
            verdict.ends_turn = true;
            let reason = text_at(&json["stopReason"]).unwrap_or(reason);
            if kind.refusal == Refusal::Blocks {
                return verdict.decide(Decision::Block, reason);
            }
            return (verdict.user_messages).extend(Some(reason).filter(|it| !it.is_empty()));
        }
        Some("block" | "deny") => return verdict.refuse(kind, "a denial", reason),
        Some("ask") if kind.name == "BeforeTool" => verdict.decide(Decision::Ask, reason),
        // Even `allow` leaves the question to the user's policy.
        _ => {}
    }
    let object = |key: &str| Some(inner[key].clone()).filter(Value::is_object);
    match kind.name {
        "BeforeTool" => {
            (object("tool_input").into_iter()).for_each(|it| run.update_input(it, verdict))
        }
        "BeforeModel" => verdict.updated_input = object("llm_request"),
        "BeforeToolSelection" => verdict.updated_input = object("toolConfig"),
        "AfterModel" => verdict.updated_output = object("llm_response"),
        "SessionStart" | "BeforeAgent" | "AfterTool" => {
            let escaped = |text: String| text.replace('<', "&lt;").replace('>', "&gt;");
            (verdict.context).extend(text_at(&inner["additionalContext"]).map(escaped));
        }
        _ => {}
    }
}
