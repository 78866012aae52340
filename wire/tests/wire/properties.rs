//! No input makes a reader panic, and what a reader accepts keeps its promises.

use std::fs;
use std::path::Path;

use rehearsal_wire::jsonrpc::{self, Message};
use rehearsal_wire::{byob, shell, synaps};
use serde_json::{Value, json};

use crate::damage::{self, each, file, soup};

fn sample(file: &str) -> Value {
    let plugins = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/plugins");
    serde_json::from_slice(&fs::read(plugins.join(file)).unwrap()).unwrap()
}

#[track_caller]
fn message<T>(sound: Value, read: impl Fn(&Value) -> Result<T, String>) {
    assert_eq!(read(&sound).err(), None);
    each(200, |rng| damage::json(rng, &sound), |it| read(it).is_ok());
}

#[test]
fn a_byob_manifest() {
    let mut sound = sample("byob-tally/byob-plugin.json");
    sound["mcpServers"] = json!({"a": {"command": "a", "args": ["b"], "env": {"C": "d"}}});
    file(&sound, |it| {
        byob::manifest::Manifest::parse(it)
            .map(drop)
            .map_err(|it| it.to_string())
    });
}

#[test]
fn a_synaps_manifest() {
    let mut sound = sample("synaps-tally/.synaps-plugin/plugin.json");
    let tool = json!({"name": "add", "description": "Adds", "input_schema": {"type": "object"}});
    sound["extension"]["deferred"] = json!({"tools": [tool]});
    file(&sound, |it| {
        let manifest = synaps::manifest::Manifest::parse(it, "tally");
        manifest.map(drop).map_err(|it| it.to_string())
    });
}

#[test]
fn what_a_synaps_plugin_sends() {
    let tool = json!({"name": "a", "description": "A", "input_schema": {"type": "object"}});
    let provider =
        json!({"id": "p", "display_name": "P", "description": "P", "models": [{"id": "m"}]});
    let capabilities = json!({"tools": [tool], "providers": [provider]});
    message(
        json!({"protocol_version": 1, "capabilities": capabilities}),
        synaps::handshake::read,
    );
    message(json!({"action": "block", "reason": "no"}), |it| {
        synaps::hook::read("before_tool_call", it)
    });
    let blocks = json!([{"type": "text", "text": "a"}, {"type": "tool_use", "id": "1", "name": "a", "input": {}}]);
    message(
        json!({"content": blocks, "stop_reason": "end_turn", "usage": {}}),
        |it| {
            synaps::provider::check_tool_uses(it)?;
            synaps::provider::read(it, false).map(|completion| completion.text())
        },
    );
    message(
        json!({"args": ["-v"], "language": "en"}),
        synaps::results::read_sidecar_args,
    );
    message(
        json!({"rows": [{"label": "a"}], "cursor": 0}),
        synaps::results::check_render,
    );
    message(
        json!({"build": {"backend": "a", "features": ["b"]}, "models": []}),
        synaps::results::check_info,
    );
    for (method, params) in [
        (
            "provider.stream.event",
            json!({"type": "text", "delta": "a"}),
        ),
        (
            "command.output",
            json!({"request_id": "r", "event": {"kind": "table", "headers": ["a"], "rows": [["b"]]}}),
        ),
        ("task.update", json!({"id": "t", "current": 1, "total": 2})),
    ] {
        message(params, |it| synaps::events::read(method, it));
    }
}

#[test]
fn what_a_byob_backend_sends() {
    let tree = json!({"type": "row", "children": [{"type": "text", "text": "a"}]});
    message(tree.clone(), byob::shapes::tree);
    message(
        json!({"type": "view", "id": "a", "key": "b", "view": tree}),
        |it| byob::shapes::message(it, 1),
    );
    message(json!({"action": "deny", "message": "no"}), |it| {
        byob::shapes::verdict("before_tool_call", it)
    });
}

#[test]
fn a_json_rpc_message_is_read_or_has_a_flaw_and_survives_being_written() {
    let error = json!({"code": -1, "message": "no", "data": [1]});
    for sound in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "a", "params": {"b": 1}}),
        json!({"jsonrpc": "2.0", "id": "a", "result": {"b": 1}}),
        json!({"jsonrpc": "2.0", "id": 1, "error": error}),
    ] {
        let holds = |value: &Value| {
            let mut flaws = Vec::new();
            let Some(message) = jsonrpc::read(value.clone(), &mut flaws) else {
                assert!(!flaws.is_empty());
                return false;
            };
            let written = match message.clone() {
                Message::Call { id, method, params } => jsonrpc::call(id, &method, params),
                Message::Response {
                    outcome: Err(error),
                    ..
                } if error.code.is_none() => return false,
                Message::Response { id, outcome } => jsonrpc::response(id, outcome),
            };
            assert_eq!(jsonrpc::read(written, &mut Vec::new()), Some(message));
            flaws.is_empty()
        };
        each(200, |rng| damage::json(rng, &sound), holds);
    }
}

#[test]
fn text_without_a_known_variable_is_expanded_to_itself() {
    let text = |rng: &mut _| soup(rng, "${A} ${ $ { } A é ␣", 6);
    each(300, text, |text| {
        assert_eq!(shell::expand(text, |_| None), *text);
        shell::expand(text, |name| (name == "A").then(|| "€".into())).contains('€')
    });
}

#[cfg(feature = "lip")]
#[test]
fn any_split_of_a_damaged_grpc_stream_gives_the_same_messages_and_end() {
    use rehearsal_wire::grpc::{Deframer, frame};

    let sound = [frame(b"abc"), frame(b""), frame(&[0; 9])].concat();
    let read = |stream: &[u8], chunk: usize| {
        let (mut deframer, mut messages) = (Deframer::new(9), Vec::new());
        let end = stream.chunks(chunk).try_for_each(|chunk| {
            deframer.push(chunk);
            while let Some(message) = deframer.pop()? {
                messages.push(message);
            }
            Ok(())
        });
        (messages, end.and_then(|()| deframer.finish()))
    };
    let stream = |rng: &mut fastrand::Rng| (damage::bytes(rng, &sound), rng.usize(1..9));
    each(300, stream, |(stream, chunk)| {
        let whole = read(stream, usize::MAX);
        assert_eq!(read(stream, *chunk), whole);
        whole.1.is_ok()
    });
}
