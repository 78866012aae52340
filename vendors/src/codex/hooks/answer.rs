//! What Codex makes of a hook that has exited. It drops the whole of an answer in which anything
//! is unknown or unsupported.

use rehearsal_wire::manifest::{Field, Read};
use serde_json::Value;

use crate::base::hooks::{Decision, Refusal, Run, Verdict, text_at};

/// Its default limit on a context.
const CONTEXT_TOKENS: u64 = 2_500;

pub(super) fn hear(run: &Run<'_>, verdict: &mut Verdict) -> Result<(), String> {
    let (kind, text) = (run.kind, &*run.answer);
    run.exited_well()?;
    if run.code == 2 {
        if run.stderr.is_empty() && kind.can_block() {
            return Err("it exited with 2 but gave no reason on stderr, so Codex went on".into());
        }
        verdict.refuse(kind, "exit status 2", run.stderr);
    } else if text.is_empty() || kind.name == "SessionEnd" {
        return Ok(());
    } else if let Some(json) = run.json() {
        check_shape(run, &json)
            .map_err(|it| format!("its answer is invalid: {} {}", it.field, it.cause))?;
        obey(run, &json, verdict)?;
    } else if text.starts_with(['{', '[']) {
        return Err("its stdout starts as JSON, but is not one valid JSON object".into());
    } else if kind.refusal == Refusal::Prolongs || kind.name == "Interrupt" {
        return Err(format!("its stdout on {} has to be JSON", kind.name));
    } else if kind.name.ends_with("Start") || kind.refusal == Refusal::DropsPrompt {
        tell(run, text, verdict);
    }
    Ok(())
}

fn check_shape(run: &Run<'_>, json: &Value) -> Read<()> {
    let (event, top) = (run.kind.name, Field::top("", json)?);
    let inner_keys = match event {
        "PreToolUse" => {
            "additionalContext permissionDecision permissionDecisionReason updatedInput"
        }
        "PostToolUse" => "additionalContext updatedMCPToolOutput",
        "PermissionRequest" => "decision",
        "SessionStart" | "SubagentStart" | "UserPromptSubmit" => "additionalContext",
        _ => "",
    };
    let mut keys = String::from("systemMessage");
    if event != "Interrupt" {
        keys += " continue stopReason suppressOutput";
    }
    if run.kind.can_block() && event != "PermissionRequest" {
        keys += " decision reason";
    }
    if !inner_keys.is_empty() {
        keys += " hookSpecificOutput";
    }
    check_fields(&top, &keys)?;
    let decisions = &["block", "approve"][..if event == "PreToolUse" { 2 } else { 1 }];
    top.get("decision").nullable(|it| it.one_of(decisions))?;
    let Some(inner) = top.get("hookSpecificOutput").nullable(Field::object)? else {
        return Ok(());
    };
    check_fields(&inner, &format!("hookEventName {inner_keys}"))?;
    // It does not ask that this be the event at hand.
    let is_an_event = |name: &str| run.rules.event(name).is_ok();
    (inner.get("hookEventName")).string_that(format!("{event:?}"), is_an_event)?;
    (inner.get("permissionDecision")).nullable(|it| it.one_of(&["allow", "deny", "ask"]))?;
    if let Some(decision) = inner.get("decision").nullable(Field::object)? {
        let keys = "behavior message interrupt updatedInput updatedPermissions";
        check_fields(&decision, keys)?;
        decision.get("behavior").one_of(&["allow", "deny"])?;
    }
    Ok(())
}

fn check_fields(object: &Field<'_>, known: &str) -> Read<()> {
    let members = object.value.and_then(Value::as_object);
    for key in members.into_iter().flat_map(|it| it.keys()) {
        let field = object.get(key);
        match &**key {
            key if known.split(' ').all(|it| it != key) => field.fail("is an unknown field")?,
            "continue" | "suppressOutput" | "interrupt" => drop(field.flag()?),
            "stopReason"
            | "systemMessage"
            | "reason"
            | "message"
            | "additionalContext"
            | "permissionDecisionReason" => drop(field.nullable(Field::string)?),
            _ => {}
        }
    }
    Ok(())
}

fn obey(run: &Run<'_>, json: &Value, verdict: &mut Verdict) -> Result<(), String> {
    let (kind, inner) = (run.kind, &json["hookSpecificOutput"]);
    verdict
        .user_messages
        .extend(text_at(&json["systemMessage"]));
    if let Some(what) = unsupported(kind.name, json) {
        return Err(format!(
            "its answer is invalid: Codex does not support {what} on {}",
            kind.name
        ));
    }
    let reason = |value: &Value| {
        let text = value.as_str().map(str::trim).filter(|it| !it.is_empty());
        (text.map(String::from)).ok_or("its answer is invalid: it refuses without a reason")
    };
    let stop_reason = text_at(&json["stopReason"]);
    match inner["permissionDecision"].as_str() {
        Some("deny") => {
            verdict.decide(Decision::Block, reason(&inner["permissionDecisionReason"])?)
        }
        Some(_) => run.update_input(inner["updatedInput"].clone(), verdict),
        // Here it stops only the result, or the compaction.
        None if json["continue"] == false && ["PostToolUse", "PreCompact"].contains(&kind.name) => {
            let reason = text_at(&json["reason"]).or(stop_reason);
            verdict.decide(Decision::Block, reason.unwrap_or_default());
        }
        None if json["continue"] == false && kind.name != "SubagentStart" => {
            verdict.ends_turn = true;
            verdict.user_messages.extend(stop_reason);
        }
        None if json["decision"] == "block" => {
            verdict.decide(Decision::Block, reason(&json["reason"])?);
        }
        None => {}
    }
    let message = text_at(&inner["decision"]["message"]).unwrap_or_default();
    match inner["decision"]["behavior"].as_str() {
        Some("deny") => verdict.decide(Decision::Block, message),
        Some(_) => verdict.decide(Decision::Allow, ""),
        None => {}
    }
    if let Some(context) = text_at(&inner["additionalContext"]) {
        tell(run, &context, verdict);
    }
    Ok(())
}

/// What its schema has a place for, but it does not do.
fn unsupported(event: &str, json: &Value) -> Option<&'static str> {
    let (inner, has) = (&json["hookSpecificOutput"], |it: &Value| !it.is_null());
    let (permission, asked) = (&inner["permissionDecision"], &inner["decision"]);
    let is_before = ["PreToolUse", "PermissionRequest"].contains(&event);
    let is_about_a_tool = is_before || event == "PostToolUse";
    let is_bare_reason = has(&json["reason"]) && !has(&json["decision"]);
    let ways = [
        (is_before && json["continue"] == false, "`continue: false`"),
        (is_before && has(&json["stopReason"]), "`stopReason`"),
        (
            is_about_a_tool && json["suppressOutput"] == true,
            "`suppressOutput`",
        ),
        (permission == "ask", "the decision `ask`"),
        (
            permission == "allow" && !has(&inner["updatedInput"]),
            "`allow` without `updatedInput`",
        ),
        (
            permission != "allow" && has(&inner["updatedInput"]),
            "`updatedInput` without `allow`",
        ),
        (
            !has(permission) && json["decision"] == "approve",
            "the decision `approve`",
        ),
        (
            !has(permission) && has(&inner["permissionDecisionReason"]),
            "a reason without a decision",
        ),
        (
            is_about_a_tool && is_bare_reason && !has(permission) && json["continue"] != false,
            "a reason without a decision",
        ),
        (
            has(&inner["updatedMCPToolOutput"]),
            "`updatedMCPToolOutput`",
        ),
        (has(&asked["updatedInput"]), "`updatedInput`"),
        (has(&asked["updatedPermissions"]), "`updatedPermissions`"),
        (asked["interrupt"] == true, "`interrupt`"),
    ];
    ways.into_iter().find(|it| it.0).map(|it| it.1)
}

/// Of a long context, the model gets both ends and the path of a file that has it all.
fn tell(run: &Run<'_>, text: &str, verdict: &mut Verdict) {
    let limit = run
        .hook
        .context_limit
        .unwrap_or(super::context_bytes(CONTEXT_TOKENS));
    if text.len() <= limit {
        return verdict.context.push(text.into());
    }
    let each = limit * 9 / 20;
    let head = &text[..text.floor_char_boundary(each)];
    let tail = &text[text.ceil_char_boundary(text.len() - each)..];
    verdict.tell_part(format!("{head}…{tail}"), &format!("{limit} bytes"));
}
