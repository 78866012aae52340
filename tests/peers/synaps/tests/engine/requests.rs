//! Each request that a plugin can make of the engine.

use rehearsal::fakeplugin::{FakePlugin, On};
use rehearsal::staging::synaps::{Plugin, Root};
use serde_json::json;

use crate::engine::{Engine, ID, assert_says};

#[tokio::test]
async fn memory() {
    let plugin = FakePlugin::synaps().start();
    let _engine = Engine::load(&plugin).await;
    for content in ["Buy milk", "Sell bread"] {
        let record = json!({"namespace": ID, "content": content, "tags": ["todo"]});
        assert_eq!(
            plugin.request("memory.append", record).await.unwrap()["ok"],
            true
        );
    }
    let query = json!({"namespace": ID, "content_contains": "MILK"});
    let found = plugin.request("memory.query", query).await.unwrap();
    let records = found["records"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(records.iter().map(|record| &record["content"])),
        ["Buy milk"]
    );
    assert_eq!(plugin.violations(), []);
}

#[tokio::test]
async fn config() {
    let plugin = FakePlugin::synaps().start();
    let root = Root::builder().plugin(Plugin::new(ID).fake(&plugin).setting("colour", "red"));
    let _engine = Engine::new(root.build()).loaded().await;
    for (method, params, result) in [
        (
            "config.get",
            json!({"key": "colour"}),
            json!({"value": "red"}),
        ),
        (
            "config.get",
            json!({"key": "unset"}),
            json!({"value": null}),
        ),
        ("config.subscribe", json!({}), json!({"ok": true})),
        (
            "config.set",
            json!({"key": "colour", "value": "blue"}),
            json!({"ok": true}),
        ),
        (
            "config.get",
            json!({"key": "colour"}),
            json!({"value": "blue"}),
        ),
    ] {
        assert_eq!(plugin.request(method, params).await, Ok(result), "{method}");
    }
}

#[tokio::test]
async fn bad_requests() {
    let plugin = FakePlugin::synaps().start();
    let _engine = Engine::load(&plugin).await;
    let too_large = json!({"namespace": ID, "content": "x".repeat((16 << 10) + 1)});
    for (method, params, code, words) in [
        ("nonsense", json!({}), -32601, "method not found: nonsense"),
        ("config.get", json!({}), -32602, "missing or invalid 'key'"),
        (
            "memory.query",
            json!({"namespace": "other"}),
            -32602,
            "namespace must equal",
        ),
        ("memory.append", too_large, -32000, "too large"),
    ] {
        let error = plugin.request(method, params).await.unwrap_err();
        assert_eq!(error.code, Some(code), "{method}");
        assert_says(&error.message, words);
    }
}

#[tokio::test]
async fn requests_without_their_permission() {
    let plugin = FakePlugin::synaps().start();
    let root = Root::builder().plugin(
        Plugin::new(ID)
            .fake(&plugin)
            .permissions(["tools.register"]),
    );
    let _engine = Engine::new(root.build()).loaded().await;
    for (method, permission) in [
        ("memory.append", "memory.write"),
        ("memory.query", "memory.read"),
        ("config.set", "config.write"),
        ("config.subscribe", "config.subscribe"),
    ] {
        let error = plugin.request(method, json!({})).await.unwrap_err();
        assert_eq!(error.code, Some(-32602));
        assert_eq!(
            error.message,
            format!("permission denied: {permission} required")
        );
    }
}

/// The fake's first id is 1, which is also that of the open `initialize`.
#[tokio::test]
async fn requests_during_the_handshake_and_during_a_call() {
    let plugin = FakePlugin::synaps()
        .answer_with(On::handshake(), |call| {
            call.request("config.set", json!({"key": "stage", "value": "ready"}))?;
            Ok(json!({"protocol_version": 1}))
        })
        .answer_with(On::tool("echo"), |call| {
            call.request("config.get", json!({"key": "stage"}))
        })
        .start();
    assert_eq!(
        Engine::load(&plugin).await.echo("").await,
        Ok(json!({"value": "ready"}))
    );
    assert_eq!(plugin.violations(), []);
}
