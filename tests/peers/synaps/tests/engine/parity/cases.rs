//! Plugins beyond the tables of `faults` and `modes`, whose rows are all compared too.

use std::path::Path;

use rehearsal::fakehost::synaps::{HookEvent, Host};
use rehearsal::fakeplugin::{Builder, FakePlugin, Fault, On, Protocol};
use rehearsal::staging::synaps::{Defect, Plugin, Root};
use serde_json::{Value, json};

use super::Step::*;
use super::{assert_same, echo};
use crate::engine::{Engine, ID};

/// The items of a JSON list.
macro_rules! list {
    ($($json:tt)*) => { serde_json::from_value::<Vec<Value>>(json!([$($json)*])).unwrap() };
}

fn fake() -> Builder {
    FakePlugin::synaps().provider("lab", &["tiny"])
}

/// One that gives these results, one after another.
fn giving(method: &str, results: &[Value]) -> Builder {
    (results.iter().zip(1..)).fold(fake(), |fake, (result, n)| {
        fake.answer(On::method(method).nth(n), result.clone())
    })
}

/// One that sends these, each a method and its params, before its reply.
fn sending(method: &str, notifications: Vec<Value>) -> Builder {
    fake().answer_with(On::method(method), move |call| {
        (notifications.iter()).for_each(|it| call.notify(it[0].as_str().unwrap(), it[1].clone()));
        Ok(json!({"content": []}))
    })
}

fn every_event() -> Vec<HookEvent> {
    vec![
        HookEvent::before_tool_call("bash", json!({"command": "ls"})),
        HookEvent::after_tool_call("bash", json!({}), "out"),
        HookEvent::before_message("hi"),
        HookEvent::on_message_complete("bye"),
        HookEvent::on_compaction("summary"),
        HookEvent::on_session_start(),
        HookEvent::on_session_end(None),
    ]
}

#[tokio::test]
async fn every_method_of_a_plugin_that_behaves() {
    let steps = [
        echo(),
        Tool("absent", json!({})),
        Complete,
        Stream,
        Command,
        Info,
        Sidecar,
        Editor,
        Shutdown,
        echo(),
    ];
    let stage = |it: Plugin| {
        let config = list![
            {"key": "size", "default": 3}, {"key": "unset"}, {"key": "home", "secret_env": "NO_SUCH"},
        ];
        let extension = json!({"args": ["data", "absent"], "config": config});
        let it = it
            .file("data", "")
            .file("config", "# size = 1\nhome=a = b\nhome = c");
        it.manifest(json!({"extension": extension}))
    };
    let account = assert_same(fake(), stage, &steps).await;
    assert_eq!(account[10][0]["error"], "stopped");
}

#[tokio::test]
async fn the_sample() {
    let folder =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../fixtures/plugins/synaps-tally");
    let mut command = std::process::Command::new("python3");
    command
        .arg(folder.join("tally.py"))
        .env("PATH", std::env::var_os("PATH").unwrap());
    let expr = HookEvent::before_tool_call("bash", json!({"command": "expr 1"}));
    let add = |n| Tool("add", json!({"n": n}));
    let steps = [
        add(2),
        add(3),
        add(100),
        Command,
        Hook(expr),
        Info,
        Shutdown,
    ];
    let stage = |it: Plugin| {
        let granted = [
            "tools.register",
            "tools.intercept",
            "memory.read",
            "memory.write",
        ];
        it.hook("before_tool_call").permissions(granted)
    };
    let account = assert_same(FakePlugin::wrap(Protocol::Synaps, &command), stage, &steps).await;
    assert_eq!(account[2][0], json!({"ok": 5}));

    let mut engine = Engine::new(Root::builder().folder(folder).build());
    assert_eq!(
        engine.discover().await,
        (vec!["synaps-tally".into()], vec![])
    );
}

#[tokio::test]
async fn restarts_until_the_plugin_is_given_up() {
    let fake = fake().fault(On::any_tool(), Fault::Exit(1));
    let account = assert_same(fake, |it| it, &vec![echo(); 5]).await;
    assert_eq!(account[5][0]["error"], "given up");
}

#[tokio::test]
async fn an_error_renews_the_restarts_only_on_a_first_try() {
    let fake = (1..=3).fold(fake(), |fake, n| {
        fake.fault(
            On::any_tool().in_launch(n).once(),
            Fault::Error(1, "no".into()),
        )
    });
    let fake = fake
        .fault(On::any_tool().nth(2), Fault::Exit(1))
        .fault(On::any_tool().nth(4), Fault::Exit(1));
    let account = assert_same(fake, |it| it, &vec![echo(); 4]).await;
    assert_eq!(account[2][0], json!({"error": "no", "was_retried": true}));
}

#[tokio::test]
async fn a_hook_restarts_a_dead_plugin_unless_it_may_not_spawn() {
    let event = || HookEvent::before_message("hi");
    let fake = (fake().fault(On::hook("before_message").nth(2), Fault::Exit(1))).answer(
        On::hook("before_message"),
        json!({"action": "inject", "content": "a"}),
    );
    let steps = [
        HookNoSpawn(event()),
        HookNoSpawn(event()),
        HookNoSpawn(event()),
        Hook(event()),
    ];
    let account = assert_same(fake, |it| it, &steps).await;
    assert_eq!((&account[3][2], &account[4][2]), (&json!(0), &json!(1)));
}

#[tokio::test]
async fn every_action_from_every_hook_with_and_without_its_permission() {
    let results = list![
        {"action": "continue"}, {"action": "block", "reason": "no"}, {"action": "block"},
        {"action": "confirm", "message": "sure?"}, {"action": "modify", "input": null},
        {"action": "modify"}, {"action": "replace", "output": "new"}, {"action": "replace", "output": 1},
        {"action": "inject", "content": ""}, {"action": "context_phase", "phase": "odd"},
        {"action": "Block", "reason": "no"}, {}, null, "continue",
    ];
    let needed = [
        "tools.register",
        "providers.register",
        "tools.intercept",
        "privacy.llm_content",
    ];
    for more in [&["tools.transform_output", "session.lifecycle"][..], &[]] {
        let events = &every_event()[..if more.is_empty() { 5 } else { 7 }];
        let steps = Vec::from_iter(
            events
                .iter()
                .flat_map(|event| vec![Hook(event.clone()); results.len()]),
        );
        let fake = giving("hook.handle", &vec![results.clone(); events.len()].concat());
        let stage = |it: Plugin| {
            let it = events.iter().fold(it, |it, event| it.hook(&*event.kind));
            it.permissions([&needed, more].concat())
        };
        assert_eq!(
            assert_same(fake, stage, &steps).await[2][0]["action"],
            "block"
        );
    }
}

#[tokio::test]
async fn filters_and_chains_of_subscriptions() {
    let (confirm, inject) = (
        json!({"action": "confirm", "message": "m"}),
        json!({"action": "inject", "content": "c"}),
    );
    let modify = |input| json!({"action": "modify", "input": input});
    let results = [
        modify("rm"),
        confirm.clone(),
        confirm.clone(),
        modify("late"),
        confirm.clone(),
        confirm,
        modify("exact"),
        modify("last"),
        inject.clone(),
        inject,
    ];
    let hooks = list![
        {"hook": "before_tool_call", "tool": "edit"},
        {"hook": "before_tool_call", "match": {"input_contains": "rm"}},
        {"hook": "before_tool_call", "tool": "a:b"},
        {"hook": "before_tool_call", "tool": "a_b", "match": {"input_equals": "exact"}},
        {"hook": "before_message"}, {"hook": "before_message"},
    ];
    let calls = [
        ("multi_edit", "ls"),
        ("edit", "rm"),
        ("a:b", "rm"),
        ("a:b", "ls"),
        ("bash", "ls"),
    ];
    let events = calls.map(|(tool, input)| HookEvent::before_tool_call(tool, json!(input)));
    let steps = Vec::from_iter(
        events
            .into_iter()
            .chain([HookEvent::before_message("hi")])
            .map(Hook),
    );
    let stage = |it| hooks.iter().cloned().fold(it, Plugin::hook);
    let account = assert_same(giving("hook.handle", &results), stage, &steps).await;
    assert_eq!(account[1][0]["action"], "modify_and_confirm");
    assert_eq!(account[6][0]["content"], "c\n\nc");
}

#[tokio::test]
async fn results_of_every_shape() {
    let completions = list![
        {"content": []}, {"content": [1], "stop_reason": null, "usage": {"n": 1}}, {}, null,
        {"content": "text"}, {"content": [{}], "stop_reason": 1}, {"content": [{"type": "tool_use"}]},
    ];
    // The first is for the load.
    let infos = list![
        {}, {}, null, {"build": null}, {"build": {}}, {"build": {"backend": "a", "version": null}},
        {"capabilities": [{"kind": "a", "name": "b", "modes": ["c"]}]}, {"capabilities": null},
        {"models": [{"id": "a", "display_name": null}]}, {"models": [{"id": "a", "installed": 1}]},
    ];
    let sidecars =
        list![{}, null, {"args": ["a"], "language": "en"}, {"args": [1]}, {"args": null}];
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
    assert_eq!((loaded, results.len()), (12, 41));
}

#[tokio::test]
async fn declarations_without_their_permission() {
    for granted in ["tools.register", "providers.register"] {
        let account = assert_same(fake(), |it| it.permissions([granted]), &[]).await;
        assert_eq!(account[0], "not loaded");
    }
}

#[tokio::test]
async fn every_broken_folder() {
    // That one is in the host's own config, which ours has none of.
    for defect in Defect::all()
        .into_iter()
        .filter(|it| *it != Defect::Disabled)
    {
        let root = Root::builder().fake(&fake().start()).broken(defect).build();
        let is_loaded = Host::load(root.plugin_dir()).await.is_ok();
        let (loaded, _) = Engine::new(root).discover().await;
        assert_eq!(is_loaded, !loaded.is_empty(), "{defect}");
    }
}
