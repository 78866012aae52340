//! What Claude Code does about a hook that has exited.

use serde_json::Value;

use super::answer::{self, Answer};
use super::event::{hears_context, hears_plain_text};
use crate::base::hooks::{
    Decision, EventKind, HookOutput, HookStatus, Refusal, Run, Verdict, trimmed,
};
use crate::base::plugin::Hook;

/// A longer context goes to a file, and the model gets its path and a preview.
const CONTEXT_LIMIT: usize = 10_000;
const PREVIEW: usize = 2_000;

/// What follows a first line by which the hook puts itself in the background.
fn after_async_line(stdout: &str) -> Option<&str> {
    let (first, rest) = stdout.split_once('\n').unwrap_or((stdout, ""));
    let first: Value = serde_json::from_str(first).ok()?;
    (first["async"] == true).then_some(rest)
}

pub(super) fn answer_text(output: HookOutput<'_>) -> String {
    trimmed(after_async_line(output.stdout).unwrap_or(output.stdout)).into()
}

pub(super) fn fails_closed(hook: &Hook, kind: EventKind, _: &HookStatus) -> bool {
    // Only this event has no way to go on without its hook.
    (hook.fails_closed || kind.name == "WorktreeCreate")
        && (kind.can_block() || kind.name == "PermissionRequest")
}

pub(super) fn hear(run: &Run<'_>, verdict: &mut Verdict) -> Result<(), String> {
    let mut has_refused = false;
    match answer::read(run) {
        Ok(Some(answer)) => {
            has_refused = obey(run, answer, verdict);
            if *verdict == Verdict::default() {
                verdict.failed_open.extend(run.exited_well().err());
            }
        }
        _ if run.code == 2 => {}
        Err(why) => return Err(why),
        Ok(None) => {
            run.exited_well()?;
            if hears_plain_text(run.kind) {
                tell(run.answer.clone(), verdict);
            }
        }
    }
    if run.code == 2 && !has_refused {
        verdict.refuse(run.kind, "exit status 2", run.stderr);
    }
    if after_async_line(run.stdout).is_some() {
        verdict.disregard();
    }
    Ok(())
}

/// Says whether the answer is a refusal.
fn obey(run: &Run<'_>, answer: Answer, verdict: &mut Verdict) -> bool {
    let kind = run.kind;
    verdict.ends_turn = answer.ends_turn;
    verdict.user_messages = answer.user_messages;
    if let Some(text) = answer.context.filter(|_| hears_context(kind)) {
        tell(text, verdict);
    }
    if kind.refusal == Refusal::Prolongs && !verdict.context.is_empty() {
        // The model has to get another turn to read it.
        verdict.decision = Decision::Block;
    }
    let [of_any, of_mcp] = answer.updated_outputs;
    if let Some(output) = of_any.or(of_mcp.filter(|_| run.tool().starts_with("mcp__"))) {
        update_output(run, output, verdict);
    }
    match (answer.permission, answer.general) {
        (_, Some((Decision::Block, reason))) => {
            verdict.refuse(kind, r#""decision": "block""#, reason.unwrap_or_default());
            return true;
        }
        (Some((decision, reason)), _) => verdict.decide(decision, reason.unwrap_or_default()),
        (None, Some((decision, reason))) if kind.name == "PreToolUse" => {
            verdict.decide(decision, reason.unwrap_or_default());
        }
        (None, _) => {}
    }
    let has_refused = verdict.decision == Decision::Block && kind.refusal != Refusal::Prolongs;
    if let Some(input) = answer.updated_input.filter(|_| !has_refused) {
        run.update_input(input, verdict);
    }
    has_refused
}

fn tell(text: String, verdict: &mut Verdict) {
    if text.encode_utf16().count() > CONTEXT_LIMIT {
        verdict.tell_part(text.chars().take(PREVIEW).collect(), "10,000 characters");
    } else if !text.is_empty() {
        verdict.context.push(text);
    }
}

/// The result of one of its own tools has to keep its shape.
fn update_output(run: &Run<'_>, output: Value, verdict: &mut Verdict) {
    let tool = run.tool();
    let fits = match &*tool {
        "Bash" => {
            let has_text = output["stdout"].is_string() && output["stderr"].is_string();
            has_text && output["interrupted"].is_boolean()
        }
        _ => output.is_object() || run.rules.tool(&tool).is_none(),
    };
    if fits {
        verdict.updated_output = Some(output);
    } else {
        verdict.failed_open.push(format!(
            "its `updatedToolOutput` lacks the shape of a result of {tool}, so the model gets the real one"
        ));
    }
}
