//! Each notification that the engine hears from a plugin.

use agent_engine::extensions::commands::CommandOutputEvent as Line;
use agent_engine::extensions::runtime::InvokeCommandEvent::{Output, Task};
use agent_engine::extensions::runtime::process::ProviderStreamEvent as Event;
use agent_engine::extensions::settings_editor::parse_inbound;
use agent_engine::extensions::tasks::{TaskEvent, TaskKind};
use agent_engine::extensions::widgets::{WidgetEvent, parse_widget_event};
use rehearsal::fakeplugin::{FakePlugin, Mode, On};
use serde_json::{Value, json};

use crate::engine::{Engine, text_delta};

/// A fake that sends these during `method`, and the events expected of those that are not skipped.
fn sending<T>(method: &str, cases: Vec<(&'static str, Value, Option<T>)>) -> (FakePlugin, Vec<T>) {
    let (sent, expected): (Vec<_>, Vec<_>) = cases
        .into_iter()
        .map(|(method, params, event)| ((method, params), event))
        .unzip();
    let builder = FakePlugin::synaps().answer_with(On::method(method), move |call| {
        sent.iter()
            .for_each(|(method, params)| call.notify(method, params.clone()));
        Ok(json!({"content": []}))
    });
    (builder.start(), expected.into_iter().flatten().collect())
}

#[tokio::test]
async fn stream_events() {
    let tool_use = Event::ToolUse {
        id: "t1".into(),
        name: "add".into(),
        input: json!({"n": 1}),
    };
    let cases = [
        (json!({"type": "text", "delta": "a"}), Some(text_delta("a"))),
        (
            json!({"event": {"type": "text", "text": "b"}}),
            Some(text_delta("b")),
        ),
        (
            json!({"type": "thinking", "delta": "hm"}),
            Some(Event::ThinkingDelta { text: "hm".into() }),
        ),
        (
            json!({"type": "tool_use", "id": "t1", "name": "add", "input": {"n": 1}}),
            Some(tool_use),
        ),
        (
            json!({"type": "usage", "tokens": 2}),
            Some(Event::Usage {
                usage: json!({"tokens": 2}),
            }),
        ),
        (
            json!({"type": "error", "message": "oops"}),
            Some(Event::Error {
                message: "oops".into(),
            }),
        ),
        (json!({"type": "text"}), None),
        (json!({"type": "done"}), Some(Event::Done)),
        (
            json!({"type": "text", "delta": "after"}),
            Some(text_delta("after")),
        ),
    ];
    let cases = cases.map(|(params, event)| ("provider.stream.event", params, event));
    let (plugin, expected) = sending("provider.stream", cases.into());
    let (result, events) = Engine::load(&plugin).await.stream().await;
    assert_eq!((result.unwrap().content, events), (vec![], expected));
}

#[tokio::test]
async fn command_output() {
    let content = || "a".to_owned();
    let table = Line::Table {
        headers: vec!["h".into()],
        rows: vec![vec!["r".into()]],
    };
    let cases = [
        (
            json!({"kind": "text", "content": "a"}),
            Some(Line::Text { content: content() }),
        ),
        (
            json!({"event": {"kind": "system", "content": "a"}}),
            Some(Line::System { content: content() }),
        ),
        (
            json!({"kind": "error", "content": "a"}),
            Some(Line::Error { content: content() }),
        ),
        (
            json!({"kind": "table", "headers": ["h"], "rows": [["r"]]}),
            Some(table),
        ),
        (
            json!({"kind": "text", "content": "a", "request_id": "another"}),
            None,
        ),
        (json!({"kind": "error", "content": ""}), None),
        (json!({"kind": "done"}), Some(Line::Done)),
    ];
    let cases = cases.map(|(params, line)| ("command.output", params, line.map(Output)));
    let (plugin, expected) = sending("command.invoke", cases.into());
    assert_eq!(Engine::load(&plugin).await.command().await.1, expected);
}

#[tokio::test]
async fn tasks() {
    let id = || "t".to_owned();
    let start = TaskEvent::Start {
        id: id(),
        label: "Get".into(),
        kind: TaskKind::Download,
    };
    let update = TaskEvent::Update {
        id: id(),
        current: Some(1),
        total: Some(2),
        message: None,
    };
    let cases = [
        (
            "task.start",
            json!({"id": "t", "label": "Get", "kind": "download"}),
            Some(start),
        ),
        (
            "task.update",
            json!({"id": "t", "current": 1, "total": 2}),
            Some(update),
        ),
        (
            "task.log",
            json!({"id": "t", "line": "a"}),
            Some(TaskEvent::Log {
                id: id(),
                line: "a".into(),
            }),
        ),
        ("task.log", json!({"id": "", "line": "a"}), None),
        (
            "task.done",
            json!({"id": "t"}),
            Some(TaskEvent::Done {
                id: id(),
                error: None,
            }),
        ),
    ];
    let cases = cases.map(|(method, params, event)| (method, params, event.map(Task)));
    let (plugin, expected) = sending("command.invoke", cases.into());
    assert_eq!(Engine::load(&plugin).await.command().await.1, expected);
}

#[tokio::test]
async fn widgets_and_editor_frames_while_no_call_is_open() {
    let plugin = FakePlugin::synaps().start();
    let engine = Engine::load(&plugin).await;
    let (_, mut heard) = engine.extension().subscribe_notifications().await;
    let mut push = async |method, params| {
        plugin.notify(method, params);
        heard.recv().await.unwrap()
    };

    let frame = push(
        "widget.upsert",
        json!({"id": "w", "lines": ["a"], "position": "center"}),
    )
    .await;
    let upsert = parse_widget_event(&frame.method, &frame.params);
    assert!(
        matches!(upsert, Ok(WidgetEvent::Upsert { lines, position, .. })
        if lines == ["a"] && position == "center")
    );
    let frame = push("widget.dismiss", json!({"id": "w"})).await;
    assert_eq!(
        parse_widget_event(&frame.method, &frame.params),
        Ok(WidgetEvent::Dismiss { id: "w".into() })
    );

    for (method, params) in [
        ("settings.editor.render", json!({"rows": [{"label": "a"}]})),
        ("settings.editor.commit", json!({"value": 1})),
        ("settings.editor.close", json!({})),
    ] {
        let frame = push(method, params).await;
        assert_eq!(frame.method, method);
        parse_inbound(method, frame.params).unwrap();
    }
}

#[tokio::test]
async fn a_flood_is_of_widgets_that_the_engine_can_read() {
    let plugin = FakePlugin::synaps().mode(Mode::NotificationFlood).start();
    let engine = Engine::load(&plugin).await;
    let (_, mut heard) = engine.extension().subscribe_notifications().await;
    let drain = async {
        for _ in 0..1000 {
            let frame = heard.recv().await.unwrap();
            parse_widget_event(&frame.method, &frame.params).unwrap();
        }
    };
    assert_eq!(
        tokio::join!(engine.echo("first"), drain).0,
        Ok(json!("first"))
    );
    assert!(heard.is_empty());
}
