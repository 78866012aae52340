//! What byob sends to a backend, with made-up values in the fields that a test does not give.

use std::path::Path;

use serde_json::{Value, json};

use super::manifest::{EVENTS, Manifest, View};

/// The longest line either way, without its LF.
pub const MAX_LINE: usize = 1 << 20;

const CHAT: &str = "chat-1";
const CLIENT: u64 = 1;

/// The first message of a backend that is a global plugin, without `restart` and `secrets`.
pub fn init(manifest: Option<&Manifest>, dir: &Path, settings: Value) -> Value {
    let views = manifest.into_iter().flat_map(|manifest| &manifest.views);
    let views = views.map(|view| json!({"id": view.id, "site": view.site, "title": view.title}));
    json!({
        "type": "init", "v": 1, "byob": "0.3.3",
        "plugin": manifest.map_or("plugin", |it| &it.id),
        "name": manifest.map_or("Plugin", |it| &it.name),
        "version": manifest.map_or("0.0.0", |it| &it.version),
        "caps": ["event", "request", "reply", "view", "notify", "notice", "log", "fault", "web"],
        "events": EVENTS, "settings": settings, "dir": dir.to_string_lossy(),
        "scope": "global", "chat": null, "workspace": null, "views": Value::from_iter(views),
    })
}

/// `base` with the members of `given` added or replaced.
pub fn merged(mut base: Value, given: Value) -> Value {
    if let (Some(base), Value::Object(given)) = (base.as_object_mut(), given) {
        base.extend(given);
    }
    base
}

fn in_a_chat(workspace: &Path, fields: Value) -> Value {
    let place = json!({"chat": CHAT, "workspace": workspace.to_string_lossy()});
    merged(place, fields)
}

/// A whole `event` message.
pub fn event(name: &str, workspace: &Path, given: Value) -> Value {
    let placed = |fields| in_a_chat(workspace, fields);
    let usual = match name {
        "client" => json!({"client": CLIENT, "chat": CHAT, "msg": null}),
        "web" => json!({"view": "pane", "key": "", "client": CLIENT, "chat": CHAT, "msg": {}}),
        "view" => placed(json!({
            "view": "pane", "site": "pane", "key": "", "client": CLIENT, "action": "", "values": {},
        })),
        "chat_opened" => placed(json!({"client": CLIENT})),
        "turn_started" => placed(json!({"entry": 1})),
        "turn_finished" => placed(json!({"entry": 1, "error": null, "stopped": false})),
        "step_done" => placed(json!({
            "entry": 1, "step": 0, "tool": "read_file", "status": "done", "title": "Read notes.md",
        })),
        "artifact_updated" => placed(json!({
            "artifact": "notes", "title": "Notes", "content_type": "text/markdown", "version": 1,
        })),
        _ => json!({}),
    };
    merged(
        merged(usual, given),
        json!({"type": "event", "event": name}),
    )
}

/// The params of a `tool` request. Arguments that are not an object become `{}`.
pub fn tool(name: &str, workspace: &Path, args: Value) -> Value {
    let args = merged(json!({}), args);
    in_a_chat(workspace, json!({"name": name, "args": args}))
}

/// The params of a `view` request.
pub fn view(view: &View, workspace: &Path) -> Value {
    let fields = json!({"site": view.site, "view": view.id, "key": "", "client": CLIENT});
    in_a_chat(workspace, fields)
}

/// The params of a `hook` request.
pub fn hook(event: &str, workspace: &Path, given: Value) -> Value {
    let placed = |fields| in_a_chat(workspace, fields);
    let call = |more| {
        placed(merged(
            json!({"tool": "read_file", "args": {}, "child": false}),
            more,
        ))
    };
    let usual = match event {
        "before_prompt" => placed(json!({"sections": [{"id": "base", "text": "Be helpful."}]})),
        "before_request" => json!({
            "entry": 1, "round": 0, "child": false, "tools": [],
            "messages": [{"role": "user", "content": "Hello"}],
            "estimated_tokens": 8, "context_window": 128_000,
        }),
        "before_tool_call" => call(json!({"access": "read"})),
        "after_tool_call" => call(json!({"result": "Done.", "failed": false})),
        "on_turn_end" => {
            placed(json!({"entry": 1, "answer": "Done.", "error": null, "stopped": false}))
        }
        _ => json!({}),
    };
    merged(merged(usual, given), json!({"event": event}))
}
