//! What byob expects of a backend's messages and results. Each error says what is wrong.

use serde_json::Value;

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
        "view" if !message["site"].is_string() && !message["id"].is_string() => {
            needs("id", "a string", Value::is_string)
        }
        "view" if message.get("patch").is_some() => Ok(()),
        "view" => tree(&message["view"]),
        "channel_status" | "inbound" | "pair_claim" => Ok(()),
        _ => Err(format!("byob ignores this type of message: {}", shown())),
    }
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

/// The result of a hook of `event`.
pub fn verdict(event: &str, verdict: &Value) -> Result<(), String> {
    let is_about_a_call = event == "before_tool_call";
    match verdict.get("action").map(Value::as_str) {
        _ if event == "on_turn_end" => Ok(()),
        None if verdict.is_null() || verdict.is_object() => Ok(()),
        Some(Some("continue" | "modify" | "stop")) => Ok(()),
        Some(Some("allow" | "deny" | "ask")) if is_about_a_call => Ok(()),
        _ => Err(format!(
            "{} is no verdict of {event}",
            excerpt(&verdict.to_string())
        )),
    }
}
