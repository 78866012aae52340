use std::fs;

use rehearsal_fakehost::hooks::{Event, Host};
use serde_json::{Value, json};

use super::sh;
use crate::fixture;

/// `value` with each scalar replaced by its kind, and each list by its first item.
fn shape(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, it)| (key.clone(), shape(it)))
            .collect(),
        Value::Array(items) => items.iter().take(1).map(shape).collect(),
        Value::String(_) => "text".into(),
        Value::Number(_) => "number".into(),
        Value::Bool(_) => "flag".into(),
        Value::Null => Value::Null,
    }
}

fn read(host: &Host, event: Event) -> Value {
    let fired = host.fire(event).block();
    let line = &fired.hooks[0].stdout;
    assert_eq!(line.find('\n'), Some(line.len() - 1));
    assert_eq!(serde_json::from_str::<Value>(line).unwrap(), fired.input);
    fired.input
}

#[test]
fn each_payload_has_the_shape_of_the_captured_one() {
    let host = Host::spawn(sh("cat")).block().unwrap();
    let files = Vec::from_iter(fs::read_dir(fixture("claude/hooks")).unwrap());
    assert_eq!(files.len(), 22);
    for file in files {
        let real = fs::read(file.unwrap().path()).unwrap();
        let mut real: Value = serde_json::from_slice(&real).unwrap();
        let name = real["hook_event_name"].as_str().unwrap().to_owned();
        let mut event = Event::new(&name);
        if let Some(tool) = real["tool_name"].as_str() {
            event = event.tool(tool, real["tool_input"].clone());
        } else if real["source"] == "resume" {
            event = event.field("source", "resume");
        } else if name == "SubagentStop" {
            real["background_tasks"] = json!([]);
        } else if let Some(calls) = real.get_mut("tool_calls") {
            calls.as_array_mut().unwrap().reverse();
        }
        let ours = read(&host, event);
        assert_eq!(shape(&ours), shape(&real), "{name}");
        assert_eq!(ours["mcp_server"], real["mcp_server"]);
    }
}

#[test]
fn any_event_and_any_field_can_be_given() {
    let host = Host::spawn(sh("cat")).block().unwrap();
    let event = Event::new("Tomorrow")
        .field("session_id", 7)
        .field("new", json!([null]));
    let input = read(&host, event);
    let fields = ["hook_event_name", "session_id", "new"].map(|key| &input[key]);
    assert_eq!(json!(fields), json!(["Tomorrow", 7, [null]]));
    let shown = host.fire("preToolUse").block().to_string();
    assert!(
        shown.contains("preToolUse is not an event; PreToolUse is"),
        "{shown}"
    );
}

#[test]
fn a_file_path_is_absolute_and_an_input_suggests_its_tool() {
    let host = Host::spawn(sh("cat")).block().unwrap();
    let given = json!({"file_path": "./a/../b.txt", "content": ""});
    let input = read(&host, Event::new("PreToolUse").field("tool_input", given));
    assert_eq!(input["tool_name"], "Write");
    assert_eq!(
        input["tool_input"]["file_path"],
        json!(host.dir().join("b.txt"))
    );
}
