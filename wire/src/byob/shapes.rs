//! What byob expects of a backend's messages and results. Each error says what is wrong.

use serde_json::Value;

use super::manifest::View;
use crate::manifest::excerpt;

/// The most that is passed on to a UI client.
const CLIENT_BYTES: usize = 256 << 10;
const TREE_DEPTH: usize = 32;
const TREE_NODES: usize = 20_000;

/// Any message of `size` bytes but a reply.
pub fn message(message: &Value, size: usize) -> Result<(), String> {
    let shown = || excerpt(&message.to_string());
    let Some(kind) = message["type"].as_str() else {
        return Err(format!("a message has no `type`: {}", shown()));
    };
    let needs = |key: &str, what: &str, fits: fn(&Value) -> bool| match message.get(key) {
        Some(value) if fits(value) => Ok(()),
        _ => Err(format!("a {kind} needs {what} as `{key}`: {}", shown())),
    };
    let is_names = |it: &Value| {
        it.as_array()
            .is_some_and(|it| it.iter().all(Value::is_string))
    };
    match kind {
        "notify" | "web" if size > CLIENT_BYTES => Err(format!(
            "a {kind} of {size} bytes is over the limit of {CLIENT_BYTES} for a client"
        )),
        "notify" => needs("msg", "a value", |_| true),
        "web" => needs("view", "a string", Value::is_string).and(needs("msg", "a value", |_| true)),
        "notice" | "log" => needs("text", "a string", Value::is_string),
        "fault" => needs("text", "a value", |_| true),
        "subscribe" | "unsubscribe" => needs("events", "a list of names", is_names),
        "artifact" => needs("chat", "a value", |it| !it.is_null()).and(needs(
            "file",
            "a string",
            Value::is_string,
        )),
        "view" if message.get("view").is_some() => tree(&message["view"]),
        "view" if message.get("patch").is_some() => Ok(()),
        "view" => needs("values", "an object", Value::is_object).or(tree(&Value::Null)),
        "channel_status" | "inbound" | "pair_claim" => Ok(()),
        _ => Err(format!("byob ignores this type of message: {}", shown())),
    }
}

/// Whether a `view` message is for one of the `declared` views, if those are known.
pub fn addressed_view(message: &Value, declared: Option<&[View]>) -> Result<(), String> {
    let Some(declared) = declared else {
        return Ok(());
    };
    let is_declared = match message["id"].as_str() {
        Some(id) => declared.iter().any(|view| view.id == id),
        None => declared.len() == 1 || declared.iter().any(|view| message["site"] == *view.site),
    };
    let ids = Vec::from_iter(declared.iter().map(|view| &view.id));
    let shown = || excerpt(&message.to_string());
    (is_declared.then_some(()))
        .ok_or_else(|| format!("a view message is for none of {ids:?}: {}", shown()))
}

/// A view's tree. Its nodes' own fields are not looked into.
pub fn tree(tree: &Value) -> Result<(), String> {
    if !tree["type"].is_string() {
        let shown = excerpt(&tree.to_string());
        return Err(format!("a tree is an object with a `type`, not {shown}"));
    }
    let (mut level, mut nodes) = (vec![tree], 0);
    for _ in 0..TREE_DEPTH {
        nodes += level.len();
        let children = level.iter().filter_map(|node| node["children"].as_array());
        level = children.flatten().collect();
    }
    match (level.is_empty(), nodes <= TREE_NODES) {
        (false, _) => Err(format!("a tree is more than {TREE_DEPTH} deep")),
        (_, false) => Err(format!("a tree has more than {TREE_NODES} nodes")),
        _ => Ok(()),
    }
}

/// The result of a hook of `event`: an object, the name of an action alone, or null.
pub fn verdict(event: &str, verdict: &Value) -> Result<(), String> {
    let action = match verdict {
        Value::Null => Some("continue"),
        Value::Object(_) => verdict["action"].as_str().or(Some("modify")),
        _ => verdict.as_str(),
    };
    match action {
        _ if event == "on_turn_end" => Ok(()),
        Some("continue" | "stop") => Ok(()),
        Some("modify") => changes(event, verdict),
        Some("allow" | "deny" | "ask") if event == "before_tool_call" => Ok(()),
        _ => Err(format!(
            "{} is no verdict of {event}",
            excerpt(&verdict.to_string())
        )),
    }
}

/// byob leaves out a change of the wrong shape, and goes on.
fn changes(event: &str, verdict: &Value) -> Result<(), String> {
    let given = |key: &str, what: &str, fits: fn(&Value) -> bool| match verdict.get(key) {
        Some(value) if !fits(value) => {
            let shown = excerpt(&value.to_string());
            Err(format!(
                "the `{key}` of {event} must be {what}, not {shown}"
            ))
        }
        _ => Ok(()),
    };
    let has_items = |it: &Value| it.is_null() || it.as_array().is_some_and(|it| !it.is_empty());
    match event {
        "before_prompt" => given("sections", "a list", Value::is_array),
        "before_request" => given("messages", "a list of at least one", has_items).and(given(
            "tools",
            "a list",
            Value::is_array,
        )),
        "before_tool_call" => given("args", "an object", Value::is_object),
        "after_tool_call" if verdict["card"].is_object() => tree(&verdict["card"]),
        _ => Ok(()),
    }
}
