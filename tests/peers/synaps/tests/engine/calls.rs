//! Each method that the engine calls: what the fake gets, and what the engine makes of the answer.

use std::pin::pin;

use agent_engine::extensions::commands::CommandOutputEvent;
use agent_engine::extensions::hooks::events::{HookEvent, HookResult};
use agent_engine::extensions::runtime::InvokeCommandEvent::Output;
use agent_engine::extensions::runtime::process::ProviderStreamEvent;
use agent_engine::extensions::settings_editor::SettingsEditorRenderParams;
use rehearsal::Ending;
use rehearsal::fakeplugin::{FakePlugin, On};
use rehearsal::staging::synaps::{Plugin, Root};
use serde_json::{Value, json};

use crate::clock::{Frozen, run_until};
use crate::engine::{Engine, ID, text_delta};

/// The params of the latest call of that name.
fn params(plugin: &FakePlugin, name: &str) -> Value {
    assert_eq!(plugin.violations(), []);
    plugin.calls(name).pop().unwrap().params
}

#[tokio::test]
async fn loading_registers_all_that_the_fake_declares() {
    let schema = json!({"type": "object", "required": ["n"]});
    let plugin = FakePlugin::synaps()
        .describe_tool("add", "Adds", schema.clone())
        .provider("lab", ["tiny", "huge"])
        .start();
    let root = Root::builder().plugin(Plugin::new(ID).fake(&plugin).setting("colour", "red"));
    let engine = Engine::new(root.build()).loaded().await;

    let tools = engine.manager.tools_shared().unwrap();
    let tool = tools.read().await.get("fake:add").unwrap().clone();
    assert_eq!((tool.description(), tool.parameters()), ("Adds", schema));
    let models = &engine.manager.provider("fake:lab").unwrap().spec.models;
    assert_eq!(
        Vec::from_iter(models.iter().map(|model| &*model.id)),
        ["tiny", "huge"]
    );
    let info = engine.manager.plugin_info(ID).unwrap();
    assert_eq!(info.build.as_ref().unwrap().backend, "fake");

    let folder = engine.root.plugin_dir();
    let expected = json!({
        "synaps_version": "0.11.1", "extension_protocol_version": 1,
        "plugin_id": ID, "plugin_root": folder, "config": {"colour": "red"},
    });
    assert_eq!(params(&plugin, "initialize"), expected);
    assert_eq!(params(&plugin, "info.get"), Value::Null);
    let launch = &plugin.launches()[0];
    assert_eq!(launch.dir, folder);
    assert_eq!(Vec::from_iter(launch.env.keys()), ["HOME"]);
}

#[tokio::test]
async fn tools() {
    let plugin = FakePlugin::synaps()
        .tool("double", |input| {
            Ok(json!(input["n"].as_i64().ok_or("no n")? * 2))
        })
        .start();
    let engine = Engine::load(&plugin).await;
    let extension = engine.extension();
    let doubled = extension
        .call_tool_for("double", json!({"n": 21}), Some("s1"))
        .await;
    assert_eq!(doubled, Ok(json!(42)));
    let expected = json!({"name": "double", "input": {"n": 21}, "session_id": "s1"});
    assert_eq!(params(&plugin, "tool.call"), expected);
    for (tool, words) in [("double", "no n"), ("absent", "unknown tool: absent")] {
        assert_eq!(
            extension.call_tool(tool, json!({})).await,
            Err(format!("Extension error: {words}"))
        );
    }
}

#[tokio::test]
async fn every_hook_with_every_action() {
    let before_tool = || HookEvent::before_tool_call("bash", json!({"command": "ls"}));
    let after_tool = HookEvent::after_tool_call("bash", json!({}), "secret".into());
    let inject = || json!({"action": "inject", "content": "be brief"});
    let proceed = || json!({"action": "continue"});
    let cases = [
        (before_tool(), json!({"action": "block", "reason": "no"})),
        (
            before_tool(),
            json!({"action": "confirm", "message": "sure?"}),
        ),
        (
            before_tool(),
            json!({"action": "modify", "input": {"command": "true"}}),
        ),
        (after_tool, json!({"action": "replace", "output": "hidden"})),
        (HookEvent::before_message("hi"), inject()),
        (
            HookEvent::on_message_complete("bye", json!({})),
            json!({"action": "context_phase", "phase": "plan"}),
        ),
        (
            HookEvent::on_compaction("s1", "s2", "summary", 3, json!({})),
            proceed(),
        ),
        (HookEvent::on_session_start("s1"), inject()),
        (HookEvent::on_session_end("s1", None), proceed()),
    ];
    for (event, action) in cases {
        // Aiming an answer at a hook is all it takes for the root to subscribe and grant.
        let kind = event.kind.as_str();
        let plugin = FakePlugin::synaps()
            .answer(On::hook(kind), action.clone())
            .start();
        let engine = Engine::load(&plugin).await;
        assert_eq!(json!(engine.manager.hook_bus().emit(&event).await), action);
        assert_eq!(params(&plugin, kind), json!(event));
    }
}

#[tokio::test]
async fn a_hook_without_an_answer_continues() {
    let plugin = FakePlugin::synaps().start();
    let hook = json!({"hook": "before_tool_call", "tool": "bash"});
    let root = Root::builder().plugin(Plugin::new(ID).fake(&plugin).hook(hook));
    let engine = Engine::new(root.build()).loaded().await;
    for tool in ["bash", "read"] {
        let event = HookEvent::before_tool_call(tool, json!({}));
        assert_eq!(
            engine.manager.hook_bus().emit(&event).await,
            HookResult::Continue
        );
    }
    assert_eq!(params(&plugin, "hook.handle")["tool_name"], "bash");
}

#[tokio::test]
async fn providers() {
    let plugin = FakePlugin::synaps().provider("lab", ["tiny"]).start();
    let engine = Engine::load(&plugin).await;
    let completion = engine.complete().await.unwrap();
    assert_eq!(
        completion.content,
        [json!({"type": "text", "text": "fake reply"})]
    );
    assert_eq!(completion.stop_reason.as_deref(), Some("end_turn"));
    let events = vec![text_delta("fake reply"), ProviderStreamEvent::Done];
    assert_eq!(engine.stream().await, (Ok(completion), events));
    for method in ["provider.complete", "provider.stream"] {
        assert_eq!(params(&plugin, method)["messages"][0]["content"], "hi");
    }
}

#[tokio::test]
async fn commands() {
    let plugin = FakePlugin::synaps().command("count").start();
    let content = "count one two".into();
    let events = [
        CommandOutputEvent::Text { content },
        CommandOutputEvent::Done,
    ]
    .map(Output);
    assert_eq!(
        Engine::load(&plugin).await.command().await,
        (Ok(json!({"ok": true})), events.into())
    );
    let expected = json!({"command": "count", "args": ["one", "two"], "request_id": "r1"});
    assert_eq!(params(&plugin, "command.invoke"), expected);
}

#[tokio::test]
async fn sidecar_arguments() {
    let plugin = FakePlugin::synaps()
        .answer(
            On::method("sidecar.spawn_args").nth(2),
            json!({"args": ["-v"]}),
        )
        .start();
    let engine = Engine::load(&plugin).await;
    for args in [&[][..], &["-v"]] {
        assert_eq!(
            engine.manager.sidecar_spawn_args(ID).await.unwrap().args,
            args
        );
    }
    assert_eq!(params(&plugin, "sidecar.spawn_args"), Value::Null);
}

#[tokio::test]
async fn the_settings_editor() {
    let plugin = FakePlugin::synaps().start();
    let engine = Engine::load(&plugin).await;
    let extension = engine.extension();
    let opened = extension.settings_editor_open("c", "f").await;
    let pressed = extension.settings_editor_key("c", "f", "Down").await;
    for mut result in [opened.unwrap(), pressed.unwrap()] {
        let render: SettingsEditorRenderParams =
            serde_json::from_value(result["render"].take()).unwrap();
        assert_eq!(
            render.rows[render.cursor.unwrap()].data,
            Some(json!("fake"))
        );
    }
    let committed = extension
        .settings_editor_commit("c", "f", json!("red"))
        .await;
    assert_eq!(committed, Ok(json!({"ok": true, "value": "red"})));
    assert_eq!(
        params(&plugin, "settings.editor.key"),
        json!({"category": "c", "field": "f", "key": "Down"})
    );
}

#[tokio::test]
async fn shutdown() {
    let plugin = FakePlugin::synaps().start();
    let mut engine = Engine::load(&plugin).await;
    let (clock, mut shutdown) = (Frozen::new(), pin!(engine.manager.shutdown_all()));
    assert_eq!(
        run_until(shutdown.as_mut(), plugin.wait_gone(1)).await,
        [Ending::Exited(0)]
    );
    drop(clock);
    shutdown.await;
    assert_eq!(params(&plugin, "shutdown"), Value::Null);
}
