//! Plugins beyond the tables of `faults` and `modes`, whose rows are all compared too.

use std::path::Path;

use rehearsal::fakehost::synaps::{HookEvent, Host};
use rehearsal::fakeplugin::{FakePlugin, Fault, On, Protocol};
use rehearsal::staging::synaps::{Defect, Plugin, Root};
use serde_json::{Value, json};

use super::Step::*;
use super::{assert_same, echo, fake, giving, list};
use crate::engine::Engine;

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
