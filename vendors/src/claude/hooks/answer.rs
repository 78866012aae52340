//! What a hook printed, read as Claude Code reads it.

use rehearsal_wire::manifest::{Field, Read};
use serde_json::Value;

use crate::base::hooks::{Decision, Run};

/// An object that passes Claude Code's schema.
#[derive(Default)]
pub(super) struct Answer {
    /// The `decision` at the top.
    pub(super) general: Option<(Decision, Option<String>)>,
    /// What `hookSpecificOutput` says of a permission.
    pub(super) permission: Option<(Decision, Option<String>)>,
    pub(super) updated_input: Option<Value>,
    /// What is to stand for any tool's result, and for an MCP tool's.
    pub(super) updated_outputs: [Option<Value>; 2],
    pub(super) context: Option<String>,
    pub(super) ends_turn: bool,
    pub(super) user_messages: Vec<String>,
}

/// Its answer, unless that is plain text. The error says why Claude Code rejects it.
pub(super) fn read(run: &Run<'_>) -> Result<Option<Answer>, String> {
    if !run.answer.starts_with('{') || !run.answer.ends_with('}') {
        return Ok(None);
    }
    match serde_json::from_str(&run.answer) {
        Ok(json) => answer(&run.hook.event, &json)
            .map(Some)
            .map_err(|it| format!("its answer is rejected: {} {}", it.field, it.cause)),
        Err(_) if run.is_a_log() => Ok(None),
        Err(error) => Err(format!("its stdout is not valid JSON: {error}")),
    }
}

fn answer(event: &str, json: &Value) -> Read<Answer> {
    let top = Field::top("", json)?;
    let text = |key| top.get(key).optional(Field::string);
    top.get("suppressOutput").optional(Field::flag)?;
    let ends_turn = top.get("continue").optional(Field::flag)? == Some(false);
    let stop_reason = text("stopReason")?.filter(|_| ends_turn);
    let names = [("approve", Decision::Allow), ("block", Decision::Block)];
    let general = top.get("decision").optional(|it| decision(it, &names))?;
    let reason = text("reason")?;
    let mut answer = Answer {
        general: general.map(|decision| (decision, reason)),
        ends_turn,
        user_messages: text("systemMessage")?
            .into_iter()
            .chain(stop_reason)
            .collect(),
        ..Answer::default()
    };
    if let Some(inner) = top.get("hookSpecificOutput").optional(Field::object)? {
        specific(event, &inner, &mut answer)?;
    }
    Ok(answer)
}

fn specific(event: &str, inner: &Field<'_>, answer: &mut Answer) -> Read<()> {
    const PERMISSIONS: [(&str, Decision); 4] = [
        ("allow", Decision::Allow),
        ("deny", Decision::Block),
        ("ask", Decision::Ask),
        ("defer", Decision::Defer),
    ];
    inner.get("hookEventName").one_of(&[event])?;
    answer.context = inner.get("additionalContext").optional(Field::string)?;
    let (holder, decided, reason) = match event {
        "PermissionRequest" if inner.get("decision").is_given() => {
            let holder = inner.get("decision").object()?;
            let decided = decision(&holder.get("behavior"), &PERMISSIONS[..2])?;
            (holder, Some(decided), "message")
        }
        "PreToolUse" => {
            let decided = inner.get("permissionDecision");
            let decided = decided.optional(|it| decision(it, &PERMISSIONS))?;
            (inner.clone(), decided, "permissionDecisionReason")
        }
        "PostToolUse" => {
            let keys = ["updatedToolOutput", "updatedMCPToolOutput"];
            answer.updated_outputs = keys.map(|key| inner.get(key).value.cloned());
            return Ok(());
        }
        _ => return Ok(()),
    };
    let reason = holder.get(reason).optional(Field::string)?;
    answer.permission = decided.map(|decided| (decided, reason));
    answer.updated_input = holder.get("updatedInput").optional(Field::schema)?;
    Ok(())
}

fn decision(field: &Field<'_>, choices: &[(&str, Decision)]) -> Read<Decision> {
    let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
    let name = field.one_of(&names)?;
    let chosen = choices.iter().find(|(known, _)| *known == name);
    Ok(chosen.map_or(Decision::Proceed, |(_, decision)| *decision))
}
