//! What a hook printed, read as Claude Code reads it.

use serde_json::Value;

use super::Decision;
use rehearsal_wire::manifest::{Field, Read};

/// The keys that mean something at the top of an answer.
const KEYS: [&str; 4] = [
    "hookSpecificOutput",
    "decision",
    "continue",
    "systemMessage",
];
/// Those that mean something only inside `hookSpecificOutput`.
const INNER_KEYS: [&str; 3] = ["permissionDecision", "updatedInput", "additionalContext"];

pub(super) enum Printed<'a> {
    /// With why it is not an answer, if it looks meant as one.
    Text(&'a str, Option<&'static str>),
    Json(Answer),
    /// Why Claude Code rejects it.
    Invalid(String),
}

/// An object that passes Claude Code's schema.
#[derive(Default)]
pub(super) struct Answer {
    /// The `decision` at the top.
    pub(super) general: Option<(Decision, Option<String>)>,
    /// What `hookSpecificOutput` says of a permission.
    pub(super) permission: Option<(Decision, Option<String>)>,
    pub(super) updated_input: Option<Value>,
    pub(super) context: Option<String>,
    pub(super) ends_turn: bool,
    pub(super) user_messages: Vec<String>,
    /// A key that has no effect where it is.
    pub(super) misplaced: Option<&'static str>,
}

pub(super) fn read<'a>(event: &str, stdout: &'a str) -> Printed<'a> {
    // JavaScript's `trim` takes a byte order mark too.
    let text = stdout.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if !text.starts_with('{') || !text.ends_with('}') {
        return Printed::Text(text, lost_answer(text));
    }
    let is_a_log = |line| serde_json::from_str(line).is_ok_and(|json| !is_an_answer(&json));
    match serde_json::from_str(text) {
        Ok(json) => match answer(event, &json) {
            Ok(answer) => Printed::Json(answer),
            Err(error) => Printed::Invalid(format!(
                "its answer is rejected: {} {}",
                error.field, error.cause
            )),
        },
        Err(_) if text.lines().all(is_a_log) => Printed::Text(text, None),
        Err(error) => Printed::Invalid(format!("its stdout is not valid JSON: {error}")),
    }
}

fn is_an_answer(json: &Value) -> bool {
    KEYS.iter().any(|key| json.get(key).is_some())
}

fn lost_answer(text: &str) -> Option<&'static str> {
    let starts_an_answer = |(at, _)| {
        let mut values = serde_json::Deserializer::from_str(&text[at..]).into_iter();
        matches!(values.next(), Some(Ok(json)) if is_an_answer(&json))
    };
    // An answer is at one end of a log, and the middle of a long one would cost too much.
    let braces = || text.match_indices('{');
    if (braces().take(16).chain(braces().rev().take(16))).any(starts_an_answer) {
        return Some("its stdout has other text beside the JSON, so all of it is plain text");
    }
    let is_cut = (text.strip_prefix('{')).is_some_and(|rest| rest.trim_start().starts_with('"'));
    is_cut.then_some("its stdout starts as JSON but does not end as JSON, so it is plain text")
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
        misplaced: INNER_KEYS.into_iter().find(|key| top.get(key).is_given()),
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
        _ => {
            let mut keys = INNER_KEYS[..2].iter().copied();
            answer.misplaced = (answer.misplaced).or(keys.find(|key| inner.get(key).is_given()));
            return Ok(());
        }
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
