//! Good and bad values of all that a plugin sends.

use rehearsal::fakeplugin::{FakePluginBuilder, On};
use serde_json::{Value, json};

use super::Step::*;
use super::{assert_same, fake, giving, list};
use crate::engine::ID;

/// One that sends these, each a method and its params, before its reply.
fn sending(method: &str, notifications: Vec<Value>) -> FakePluginBuilder {
    fake().answer_with(On::method(method), move |call| {
        (notifications.iter()).for_each(|it| call.notify(it[0].as_str().unwrap(), it[1].clone()));
        Ok(json!({"content": []}))
    })
}

#[tokio::test]
async fn results_of_every_shape() {
    let completions = list![
        {"content": []}, {"content": [1], "stop_reason": null, "usage": {"n": 1}}, {}, null,
        {"content": "text"}, {"content": [{}], "stop_reason": 1}, {"content": [{"type": "tool_use"}]},
        [], [[1], "stop"],
    ];
    // The first is for the load.
    let infos = list![
        {}, {}, null, {"build": null}, {"build": {}}, {"build": {"backend": "a", "version": null}},
        {"capabilities": [{"kind": "a", "name": "b", "modes": ["c"]}]}, {"capabilities": null},
        {"models": [{"id": "a", "display_name": null}]}, {"models": [{"id": "a", "installed": 1}]},
        [], {"build": []}, [["a"], [["b", "c"]], [["d", null, true]]], [null, [], [], 1],
    ];
    let sidecars = list![{}, null, {"args": ["a"], "language": "en"}, {"args": [1]}, {"args": null}, [], [["a"], "en"]];
    for (method, step, results) in [
        ("provider.complete", Complete, &completions),
        ("provider.stream", Stream, &completions),
        ("info.get", Info, &infos),
        ("sidecar.spawn_args", Sidecar, &sidecars),
    ] {
        let account =
            assert_same(giving(method, results), |it| it, &vec![step; results.len()]).await;
        assert!(account.iter().any(|it| it[0]["error"] == "unreadable"));
    }
}

#[tokio::test]
async fn stream_events_of_every_shape() {
    let events = list![
        {"type": "text", "delta": "a", "text": "b"}, {"event": {"type": "thinking", "text": "c"}},
        {"type": "text", "delta": 1, "text": "d"}, {"type": "text"}, {"event": null, "type": "done"},
        {"type": "tool_use", "id": "t", "name": "n"}, {"type": "tool_use", "id": "", "name": "n"},
        {"type": "tool_use", "id": "t", "name": "n", "input": null}, {"type": "usage", "n": 1},
        {"type": "error", "message": "e"}, {"type": "error", "message": ""}, {"type": "other"}, [],
        {"type": "done"}, {"type": "done"},
    ];
    let events = events.iter().map(|it| json!(["provider.stream.event", it]));
    let account = assert_same(
        sending("provider.stream", events.collect()),
        |it| it,
        &[Stream],
    )
    .await;
    assert_eq!(account[1][0]["ok"]["events"].as_array().unwrap().len(), 7);
}

#[tokio::test]
async fn command_events_of_every_shape_and_past_each_budget() {
    let output = |event| json!(["command.output", event]);
    let text = |content: String| output(json!({"kind": "text", "content": content}));
    let outputs = list![
        {"kind": "system", "content": ""}, {"event": {"kind": "error", "content": "e"}},
        {"kind": "error", "content": ""}, {"kind": "text", "content": "a", "request_id": "other"},
        {"kind": "table", "headers": ["h"], "rows": [["a"], []]}, {"kind": "table", "headers": []},
        {"kind": "table", "headers": [], "rows": [[1]]}, {"kind": "done"}, {"kind": "done"},
    ];
    let tasks = list![
        ["task.start", {"id": "t", "label": "", "kind": "other"}], ["task.start", {"id": "u", "label": "", "kind": 1}],
        ["task.start", {"id": "v", "label": "", "kind": "odd"}], ["task.start", {"id": "", "label": ""}],
        ["task.update", {"id": "t", "current": -1, "total": 2, "message": 3}], ["task.log", {"id": "t"}],
        ["task.log", {"id": "t", "line": "l"}], ["task.done", {"id": "u", "error": 1}],
        ["task.done", {"id": "u", "error": "e"}], ["task.done", {"id": "u"}],
    ];
    let ends =
        list![["task.done", {"id": "t", "error": ""}], ["task.done", {"id": "never started"}]];
    for middle in [
        vec![],
        vec![text("€".repeat(50_000)); 3],
        vec![text("a".into()); 1100],
    ] {
        let events = [
            Vec::from_iter(outputs.iter().cloned().map(output)),
            tasks.clone(),
            middle,
            ends.clone(),
        ];
        let account = assert_same(
            sending("command.invoke", events.concat()),
            |it| it,
            &[Command],
        )
        .await;
        let kept = account[1][0]["ok"]["events"].as_array().unwrap().len();
        assert!((10..=1025).contains(&kept), "{kept}");
    }
}

#[tokio::test]
async fn the_plugins_requests_with_and_without_their_permissions() {
    let appends = list![
        {"content": "Buy MILK", "tags": ["todo:a"], "meta": {"n": 1}}, {"content": "b", "tags": null, "meta": null},
        {"content": "x".repeat(16 << 10)}, {"content": "x".repeat((16 << 10) + 1)}, {}, {"content": "a", "tags": [1]},
        {"content": "a", "tags": "a"}, {"content": "a", "namespace": "other"}, {"content": "a", "namespace": 1},
    ];
    let queries = list![
        {}, {"content_contains": "milk"}, {"tag_prefix": "todo"}, {"limit": 1}, {"limit": 0}, {"limit": "1"},
        {"since_ms": u64::MAX}, {"until_ms": 1}, {"namespace": "other"},
    ];
    let settings = list![
        {"key": "colour"}, {"key": " size ", "value": " a = b "}, {"key": "size"}, {"key": "a.b", "value": ""},
        {"key": " ", "value": ""}, {"key": "empty", "value": ""}, {"key": "n", "value": 1}, {},
    ];
    let mut steps = vec![
        Ask("config.subscribe", Value::Null),
        Ask("nonsense", Value::Null),
    ];
    for (method, all) in [("memory.append", appends), ("memory.query", queries)] {
        steps.extend(all.into_iter().map(|mut params| {
            params
                .as_object_mut()
                .unwrap()
                .entry("namespace")
                .or_insert(ID.into());
            Ask(method, params)
        }));
    }
    steps.extend(
        settings
            .iter()
            .flat_map(|it| ["config.set", "config.get"].map(|method| Ask(method, it.clone()))),
    );
    let granted = assert_same(fake(), |it| it.setting("colour", "red"), &steps).await;
    let denied = assert_same(
        fake(),
        |it| it.permissions(["tools.register", "providers.register"]),
        &steps,
    )
    .await;
    assert_eq!(granted[1][0], json!({"Ok": {"ok": true}}));
    assert_eq!(denied[1][0]["Err"]["code"], -32602);
}

#[tokio::test]
async fn declarations_of_every_shape() {
    let tool = json!({"name": "t", "description": "d", "input_schema": {}});
    let provider =
        json!({"id": "p", "display_name": "P", "description": "d", "models": [{"id": "m"}]});
    let capability = json!({"kind": "k", "name": "n"});
    let cases = [
        (
            "tools",
            tool,
            list![
                {}, {"name": " t "}, {"name": ""}, {"name": "a b"}, {"name": "a:b"}, {"name": "a\u{7}"},
                {"name": "x".repeat(64)}, {"name": "x".repeat(65)}, {"description": " "}, {"input_schema": []},
            ],
        ),
        (
            "providers",
            provider,
            list![
                {}, {"id": "P"}, {"id": ""}, {"display_name": ""}, {"description": null}, {"models": []},
                {"models": [{"id": "m"}, {"id": " m"}]}, {"models": [{"id": "M/1.5", "capabilities": 1}]},
                {"models": [{"id": "m", "context_window": -1}]}, {"config_schema": null}, {"config_schema": 1},
                {"config_schema": {"required": ["colour"]}}, {"config_schema": {"required": ["absent"]}},
                {"config_schema": {"required": [1]}}, {"config_schema": {"required": "absent"}},
            ],
        ),
        (
            "capabilities",
            capability,
            list![
                {}, {"kind": " "}, {"name": ""}, {"permissions": ["memory.read"]},
                {"permissions": ["audio.input"]}, {"permissions": ["odd"]},
            ],
        ),
    ];
    let mut results = list![
        {"protocol_version": 1}, {}, null, {"protocol_version": "1"}, {"protocol_version": 1.0},
        {"protocol_version": 1, "capabilities": null}, {"protocol_version": 1, "capabilities": {"tools": null}},
        {"protocol_version": 1, "capabilities": []}, {"protocol_version": 1, "capabilities": ["tools"]},
        {"protocol_version": 1, "capabilities": [[], [], [], []]}, [],
        [1, [[["t", "d", {}]], [["p", "P", "d", [["m", "M", null, 8]]]], [["k", "n"]]]],
    ];
    for (key, sound, changes) in cases {
        let declaring = |items| json!({"protocol_version": 1, "capabilities": {key: items}});
        results.push(declaring(json!([sound, sound])));
        for change in changes {
            let mut item = sound.as_object().unwrap().clone();
            item.extend(change.as_object().unwrap().clone());
            results.push(declaring(json!([item])));
        }
    }
    let mut loaded = 0;
    for result in &results {
        println!("{result}");
        let fake = fake().answer(On::handshake(), result.clone());
        let account = assert_same(fake, |it| it.setting("colour", "red"), &[]).await;
        loaded += usize::from(account[0] == "loaded");
    }
    assert_eq!((loaded, results.len()), (14, 46));
}
