//! What Droid makes of a hook that has exited. It reads an answer whatever the status, and status 3
//! ends the turn.

use serde_json::{Value, json};

use crate::base::hooks::{
    Decision, HookOutput, HookStatus, Refusal, Run, Verdict, merged, text_at,
};

/// An object with none of these is plain text.
const KEYS: &str =
    "continue stopReason suppressOutput systemMessage decision reason hookSpecificOutput";

pub(super) fn hear(run: &Run<'_>, verdict: &mut Verdict) -> Result<(), String> {
    let (kind, json) = (run.kind, run.json().unwrap_or_default());
    let is_in_a_turn = kind.refusal != Refusal::Ignored && kind.name != "PreCompact";
    if is_in_a_turn && (json["continue"] == false || run.code == 3) {
        let reason = text_at(&json["stopReason"]).unwrap_or(run.stderr.into());
        verdict.ends_turn = true;
        if kind.name == "PreToolUse" {
            verdict.decide(Decision::Block, reason);
        } else {
            (verdict.user_messages).extend(Some(reason).filter(|it| !it.is_empty()));
        }
        return Ok(());
    }
    obey(run, &json, verdict);
    let is_refusal = run.code == 2 || (run.code == 3 && kind.name == "PreCompact");
    if is_refusal && verdict.decision != Decision::Block {
        verdict.refuse(kind, "exit status 2", run.stderr);
    }
    if *verdict != Verdict::default() {
        return Ok(());
    } else if run.code == 1 && kind.name == "PreToolUse" && !run.stderr.is_empty() {
        // It puts this warning in the tool's result.
        verdict.context.push(run.stderr.into());
    }
    run.exited_well()
}

fn obey(run: &Run<'_>, json: &Value, verdict: &mut Verdict) {
    let inner = &json["hookSpecificOutput"];
    let context = text_at(&inner["additionalContext"]);
    match run.kind.name {
        "PreToolUse" => {
            let reason = text_at(&inner["permissionDecisionReason"]).unwrap_or_default();
            match inner["permissionDecision"].as_str() {
                Some("deny") => return verdict.decide(Decision::Block, reason),
                Some("allow") => verdict.decide(Decision::Allow, reason),
                _ => {}
            }
            if inner["updatedInput"].is_object() {
                let inputs = [&run.payload["tool_input"], &inner["updatedInput"]];
                run.update_input(merged(inputs.map(Value::clone)), verdict);
            }
        }
        "SessionStart" | "UserPromptSubmit" if run.code == 0 => {
            let is_an_answer = KEYS.split(' ').any(|key| json.get(key).is_some());
            let plain = (!is_an_answer && !run.answer.is_empty()).then(|| run.answer.clone());
            verdict.context.extend(context.or(plain));
            let prompt = text_at(&inner["updatedInput"]["prompt"]);
            let prompt = prompt.filter(|_| run.kind.can_block());
            verdict.updated_input = prompt.map(|it| json!({"prompt": it}));
        }
        "PostToolUse" | "Stop" => {
            verdict
                .user_messages
                .extend(text_at(&json["systemMessage"]));
            let reason = text_at(&json["reason"]).filter(|_| json["decision"] == "block");
            if run.kind.is_about_a_tool() {
                verdict.context.extend(context);
            } else if let Some(reason) = reason {
                verdict.decide(Decision::Block, reason);
            }
        }
        _ => {}
    }
}

/// Of several answers of one kind, it takes the first.
pub(super) fn overrule(event: &str, runs: &mut [(HookOutput<'_>, &mut Verdict)]) {
    let is_an_answer = |(output, verdict): &&mut (HookOutput<'_>, &mut Verdict)| {
        *output.status != HookStatus::Exited(2) && !verdict.ends_turn
    };
    let answers = runs.iter_mut().filter(is_an_answer).map(|it| &mut *it.1);
    if event == "PostToolUse" || event == "UserPromptSubmit" {
        Verdict::keep_one_context("first", answers);
    } else if event == "PreToolUse" {
        let mut decided = answers.filter(|it| it.decision != Decision::Proceed);
        if decided
            .next()
            .is_some_and(|it| it.decision == Decision::Allow)
        {
            for verdict in decided.filter(|it| it.decision == Decision::Block) {
                verdict.lose_block("an earlier hook has allowed the call");
            }
        }
    }
}
