//! How long the engine waits for each method of a plugin that hangs.

use agent_engine::extensions::hooks::events::{HookEvent, HookResult};
use agent_engine::extensions::runtime::ExtensionHealth;
use rehearsal::fakeplugin::{FakePlugin, Fault, On};
use serde_json::json;

use crate::clock::expire;
use crate::engine::{Engine, assert_says};

async fn hang<T>(method: &str, seconds: u64, call: impl AsyncFnOnce(&Engine) -> T) -> T {
    let plugin = FakePlugin::synaps().start();
    let engine = Engine::load(&plugin).await;
    plugin.fault(On::method(method), Fault::NoReply);
    let outcome = expire(seconds, call(&engine), plugin.wait_fired(1)).await;
    assert_eq!(engine.echo("next").await, Ok(json!("next")));
    assert_eq!(engine.extension().health().await, ExtensionHealth::Running);
    assert_eq!(plugin.fired(), [Fault::NoReply]);
    outcome
}

macro_rules! timeouts {
    ($($name:ident: $method:literal, $seconds:literal, $words:literal, $call:expr;)+) => {$(
        #[tokio::test]
        async fn $name() {
            let error = hang($method, $seconds, $call).await.unwrap_err();
            assert_says(&error, $method);
            assert_says(&error, $words);
        }
    )+};
}

timeouts! {
    // The engine's own limits for these three are 60 and 120 s, but an inner one comes first.
    completion: "provider.complete", 30, "timed out after 30s", async |engine| engine.complete().await;
    stream: "provider.stream", 30, "timed out after 30s", async |engine| engine.stream().await.0;
    command: "command.invoke", 30, "timed out after 30s", async |engine| engine.command().await.0;

    info: "info.get", 5, "timed out", async |engine| engine.extension().get_info().await;
    sidecar: "sidecar.spawn_args", 5, "timed out",
        async |engine| engine.extension().sidecar_spawn_args().await;
    editor_open: "settings.editor.open", 5, "timed out",
        async |engine| engine.extension().settings_editor_open("c", "f").await;
    editor_key: "settings.editor.key", 5, "timed out",
        async |engine| engine.extension().settings_editor_key("c", "f", "Up").await;
    editor_commit: "settings.editor.commit", 5, "timed out",
        async |engine| engine.extension().settings_editor_commit("c", "f", json!(1)).await;
}

#[tokio::test]
async fn a_hook_fails_open() {
    let event = HookEvent::before_message("hi");
    let result = hang("hook.handle", 5, async |engine| {
        engine.extension().handle(&event).await
    });
    assert_eq!(result.await, HookResult::Continue);
}
