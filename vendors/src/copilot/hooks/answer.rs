//! What Copilot CLI makes of a hook that has exited. It takes the fields that it knows, and passes
//! over the rest.

use serde_json::{Value, json};

use crate::base::hooks::{
    Decision, HookOutput, HookStatus, Refusal, Run, Verdict, merged, text_at, trimmed,
};

/// Its limit on the context after a tool.
const CONTEXT_BYTES: usize = 10 << 10;

/// Lines that tell of the hook's progress are no part of its answer.
pub(super) fn text(output: HookOutput<'_>) -> String {
    let is_progress = |line: &&str| {
        let json: Value = serde_json::from_str(line).unwrap_or_default();
        json["type"] == "progress" && json["message"].is_string()
    };
    let lines = output.stdout.split_inclusive('\n');
    trimmed(&String::from_iter(lines.filter(|it| !is_progress(it)))).into()
}

pub(super) fn hear(run: &Run<'_>, verdict: &mut Verdict) -> Result<(), String> {
    let (event, json) = (run.kind.name, run.json().unwrap_or_default());
    if !matches!(run.code, 0 | 2) {
        return Err(format!("it exited with {}", run.code));
    }
    match event {
        "preToolUse" => before_tool(run, json, verdict),
        "permissionRequest" => permission(run, &json, verdict),
        "postToolUseFailure" if run.code == 2 => verdict.context.push(run.answer.clone()),
        _ => {
            obey(run, &json, verdict);
            if run.code == 2 && *verdict == Verdict::default() {
                return Err(format!("exit status 2 is only a warning on {event}"));
            }
        }
    }
    Ok(())
}

fn before_tool(run: &Run<'_>, mut json: Value, verdict: &mut Verdict) {
    if run.hook.event != run.kind.name && json["hookSpecificOutput"].is_object() {
        if run.code == 2 {
            return verdict.decide(Decision::Block, "");
        }
        let mut inner = json["hookSpecificOutput"].clone();
        if let Some(input) = inner.get("updatedInput").cloned() {
            inner["modifiedArgs"] = input;
        }
        json = merged([json, inner]);
    }
    let reason = text_at(&json["permissionDecisionReason"]).unwrap_or_default();
    verdict.context.extend(text_at(&json["additionalContext"]));
    match json["permissionDecision"].as_str() {
        // The model never gets its stderr.
        it if run.code == 2 || it == Some("deny") => {
            return verdict.decide(Decision::Block, reason);
        }
        Some("ask") => verdict.decide(Decision::Ask, reason),
        Some("allow") => verdict.decide(Decision::Allow, reason),
        _ => {}
    }
    match &json["modifiedArgs"] {
        Value::Null => {}
        Value::String(text) => {
            run.update_input(serde_json::from_str(text).unwrap_or(json!(text)), verdict);
        }
        input => run.update_input(input.clone(), verdict),
    }
}

fn permission(run: &Run<'_>, json: &Value, verdict: &mut Verdict) {
    if run.code == 2 || json["behavior"] == "deny" {
        let message = text_at(&json["message"]).unwrap_or_default();
        verdict.decide(Decision::Block, message);
        verdict.ends_turn = json["interrupt"] == true;
    } else if json["behavior"] == "allow" {
        verdict.decide(Decision::Allow, "");
    }
}

fn obey(run: &Run<'_>, json: &Value, verdict: &mut Verdict) {
    let kind = run.kind;
    let reason = text_at(&json["reason"]).filter(|_| json["decision"] == "block");
    if let Some(reason) = reason.filter(|_| kind.can_block()) {
        return verdict.decide(Decision::Block, reason);
    }
    let given = |key: &str| Some(json[key].clone()).filter(|it| !it.is_null());
    let as_input = |key: &str, field: &str| text_at(&json[key]).map(|text| json!({field: text}));
    match kind.name {
        "postToolUse" => verdict.updated_output = given("modifiedResult"),
        "subagentStop" => verdict.updated_output = given("modifiedResponse"),
        "userPromptSubmitted" => verdict.updated_input = as_input("modifiedPrompt", "prompt"),
        "userPromptTransformed" => {
            verdict.updated_input = as_input("modifiedTransformedPrompt", "transformedPrompt");
        }
        // The turn ends anyway.
        "agentStop" => verdict.ends_turn = json["continue"] == false,
        _ => {}
    }
    let is_heard = kind.name.ends_with("Start")
        || kind.name == "notification"
        || kind.is_about_a_tool()
        || kind.refusal == Refusal::DropsPrompt;
    match text_at(&json["additionalContext"]).filter(|_| is_heard) {
        Some(text) if kind.name == "postToolUse" && text.len() > CONTEXT_BYTES => {
            let kept = &text[..text.floor_char_boundary(CONTEXT_BYTES)];
            verdict.tell_part(kept.into(), "10 KiB");
        }
        context => verdict.context.extend(context),
    }
}

/// At a prompt and at the end of a turn, a field of a later answer replaces that of an earlier one.
pub(super) fn overrule(event: &str, runs: &mut [(HookOutput<'_>, &mut Verdict)]) {
    if !["userPromptSubmitted", "agentStop", "subagentStop"].contains(&event) {
        return;
    }
    let mut last = Value::Null;
    for (output, verdict) in runs.iter_mut().rev() {
        if verdict.decision == Decision::Block && last == "block" {
            verdict.reason.clear();
        } else if verdict.decision == Decision::Block && !last.is_null() {
            verdict.lose_block("a later hook has another `decision`");
        } else if last.is_null() && matches!(output.status, HookStatus::Exited(0 | 2)) {
            let json: Value = serde_json::from_str(&text(*output)).unwrap_or_default();
            last = json["decision"].clone();
        }
    }
    Verdict::keep_one_context("last", runs.iter_mut().rev().map(|it| &mut *it.1));
}
