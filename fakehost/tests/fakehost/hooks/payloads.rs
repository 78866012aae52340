use std::fs;

use rehearsal_fakehost::hooks::{Event, Host};
use rehearsal_support::ErrorKind;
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
    let host = Host::builder()
        .allow_no_hooks()
        .spawn(sh("cat"))
        .block()
        .unwrap();
    let event = Event::new("Tomorrow")
        .field("session_id", 7)
        .field("new", json!([null]));
    let input = read(&host, event);
    let fields = ["hook_event_name", "session_id", "new"].map(|key| &input[key]);
    assert_eq!(json!(fields), json!(["Tomorrow", 7, [null]]));
}

#[test]
fn a_name_that_is_all_but_right_is_refused_before_any_hook_runs() {
    let host = Host::spawn(sh("cat")).block().unwrap();
    let pre = || Event::new("PreToolUse");
    for (event, why) in [
        (Event::new("stop"), "stop is not an event; Stop is"),
        (Event::new("pre_tool_use"), "; PreToolUse is"),
        (Event::new("PreToolsUse"), "; PreToolUse is"),
        (Event::new("SessionStrat"), "; SessionStart is"),
        (
            pre().field("toolInput", json!({})),
            "toolInput is not a field of PreToolUse; tool_input is",
        ),
        (pre().field("tool_nam", "Bash"), "; tool_name is"),
        (
            Event::new("UserPromptSubmit").field("Prompt", ""),
            "; prompt is",
        ),
        (
            Event::new("FileChanged").field("filePath", ""),
            "; file_path is",
        ),
        (
            pre().tool("Bash", json!({"comand": "ls"})),
            "of the tool's input; command is",
        ),
        (
            pre().field("tool_input", json!({"filePath": "a"})),
            "; file_path is",
        ),
    ] {
        let error = host.fire(event).fallible().block().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Setup);
        assert!(error.to_string().ends_with(why), "{error}");
    }
    assert_eq!(host.journal(), []);
    for event in [
        pre().tool("mcp__files__read", json!({"filePath": "a"})),
        pre().field("model", "a").field("mode", "b"),
        Event::new("Elicitation").field("mode", "form"),
    ] {
        assert_eq!(host.fire(event).block().hooks.len(), 1);
    }
}

#[test]
fn each_captured_payload_can_be_given_whole() {
    let host = Host::spawn(sh("cat")).block().unwrap();
    for file in fs::read_dir(fixture("claude/hooks")).unwrap() {
        let real: Value = serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap();
        let event = Event::new(real["hook_event_name"].as_str().unwrap());
        let fields = real.as_object().unwrap().clone().into_iter();
        let event = fields.fold(event, |event, (name, value)| event.field(name, value));
        assert_eq!(read(&host, event)["session_id"], real["session_id"]);
    }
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
