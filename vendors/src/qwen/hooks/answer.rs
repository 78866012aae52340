//! What Qwen Code makes of a hook that has exited. An answer in JSON decides, whatever the status.

use serde_json::Value;

use crate::base::hooks::{
    Decision, HookOutput, HookStatus, Refusal, Run, Verdict, text_at, trimmed,
};

/// The events at which plain text on stdout is context.
const TAKE_TEXT: [&str; 3] = ["SessionStart", "UserPromptSubmit", "UserPromptExpansion"];
/// Those at which context reaches no model.
const TAKE_NO_CONTEXT: [&str; 3] = ["PreToolUse", "Stop", "SessionEnd"];

/// It reads stderr after status 2, and if there is nothing on stdout. JSON may be written as a string.
pub(super) fn text(output: HookOutput<'_>) -> String {
    let text = match trimmed(output.stdout) {
        text if text.is_empty() || *output.status == HookStatus::Exited(2) => {
            trimmed(output.stderr)
        }
        text => text,
    };
    let inner = serde_json::from_str::<String>(text).ok();
    inner
        .filter(|it| it.starts_with('{'))
        .unwrap_or(text.into())
}

pub(super) fn hear(run: &Run<'_>, verdict: &mut Verdict) -> Result<(), String> {
    let text = &run.answer;
    match run.json() {
        Some(json) => obey(run, &json, verdict),
        None if text.is_empty() => {}
        None if run.code == 2 => verdict.refuse(run.kind, "exit status 2", text),
        None if run.code != 0 || text.starts_with('{') => {}
        None if TAKE_TEXT.contains(&run.kind.name) && !trimmed(run.stdout).is_empty() => {
            verdict.context.push(escaped(text));
        }
        None => verdict.user_messages.push(text.clone()),
    }
    match run.code {
        _ if verdict.decision == Decision::Block || verdict.ends_turn || verdict.has_failed() => {
            Ok(())
        }
        2 if text.is_empty() => {
            Err("it exited with 2 but gave no reason on stderr, so Qwen Code went on".into())
        }
        2 => Err(
            "it exited with 2, but the JSON on its stderr decides, and that does not block".into(),
        ),
        _ if *verdict == Verdict::default() => run.exited_well(),
        _ => Ok(()),
    }
}

fn obey(run: &Run<'_>, json: &Value, verdict: &mut Verdict) {
    let (kind, inner) = (run.kind, &json["hookSpecificOutput"]);
    let reason = text_at(&json["stopReason"])
        .or(text_at(&json["reason"]))
        .unwrap_or_default();
    let (stops, blocks) = (
        json["continue"] == false,
        matches!(json["decision"].as_str(), Some("block" | "deny")),
    );
    verdict
        .user_messages
        .extend(text_at(&json["systemMessage"]));
    match kind.name {
        "PreToolUse" => {
            let reason = text_at(&inner["permissionDecisionReason"]).unwrap_or(reason);
            match permission(inner).or(json["decision"].as_str()) {
                Some("deny" | "block") => verdict.decide(Decision::Block, reason),
                Some("ask") => verdict.decide(Decision::Ask, reason),
                _ if stops => verdict.decide(Decision::Block, reason),
                // The user has been asked by now, so `allow` changes nothing.
                _ => {}
            }
        }
        "PermissionRequest" => {
            let answer = &inner["decision"];
            let message = text_at(&answer["message"]).unwrap_or_default();
            if answer["behavior"] == "deny" {
                verdict.decide(Decision::Block, message);
            } else if answer["behavior"] == "allow" {
                verdict.decide(Decision::Allow, message);
                let input = Some(answer["updatedInput"].clone()).filter(Value::is_object);
                input
                    .into_iter()
                    .for_each(|it| run.update_input(it, verdict));
            }
        }
        // The model gets the reason in place of the result.
        "PostToolUse" if stops => verdict.decide(Decision::Block, reason),
        _ if blocks || (stops && kind.refusal != Refusal::Ignored) => {
            verdict.refuse(kind, "a denial", reason)
        }
        _ => {}
    }
    if !TAKE_NO_CONTEXT.contains(&kind.name) {
        verdict
            .context
            .extend(text_at(&inner["additionalContext"]).as_deref().map(escaped));
    }
}

fn permission(inner: &Value) -> Option<&str> {
    let decision = inner["permissionDecision"].as_str();
    decision.filter(|it| ["allow", "deny", "ask"].contains(it))
}

fn escaped(text: &str) -> String {
    text.replace('<', "&lt;").replace('>', "&gt;")
}

/// It merges the answers before a tool, and the last `permissionDecision` counts over all else.
pub(super) fn overrule(event: &str, runs: &mut [(HookOutput<'_>, &mut Verdict)]) {
    let allows = |(output, _): &(HookOutput<'_>, _)| {
        let json: Value = serde_json::from_str(&text(*output)).ok()?;
        Some(permission(&json["hookSpecificOutput"])? == "allow")
    };
    if event == "PreToolUse" && runs.iter().rev().find_map(allows) == Some(true) {
        for (_, verdict) in runs
            .iter_mut()
            .filter(|it| it.1.decision == Decision::Block)
        {
            verdict.lose_block("the last hook with a `permissionDecision` has allowed the call");
        }
    }
}
