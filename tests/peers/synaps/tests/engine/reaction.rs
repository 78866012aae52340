//! The few ways in which the engine reacts to a plugin that it loads and whose tool it calls.

use agent_engine::extensions::runtime::ExtensionHealth::{self, Degraded, Running};
use rehearsal::fakeplugin::{FakePlugin, Fault, On};
use serde_json::json;

use crate::clock::expire;
use crate::engine::{Engine, TOOL_TIMEOUT, assert_says};

#[derive(Clone, Copy)]
pub enum Reaction {
    /// This call and the next are served by the one process.
    Served,
    /// The call fails with exactly these words, and the process is kept.
    Refused(&'static str),
    /// The engine reads all that was written, finds no reply in it, and times out.
    Unanswered,
    /// The call fails with these words, and again after one restart.
    Fatal(&'static str),
    /// The call is served by a second process.
    Retried,
    /// The call is served; then the transport is lost, and the next call restarts the plugin.
    LostAfterwards,
    /// The load fails with these words, and is not tried again.
    NotLoaded(&'static str),
}

/// Follows the reply, so the engine has read the reply once it has heard this.
pub fn fence() -> Fault {
    Fault::Send(json!({"method": "fence"}))
}

/// The faults that have fired, each once, in the order that they first did.
pub fn distinct_fired(plugin: &FakePlugin) -> Vec<Fault> {
    let mut distinct = Vec::new();
    for fault in plugin.fired() {
        if fault != fence() && !distinct.contains(&fault) {
            distinct.push(fault);
        }
    }
    distinct
}

pub async fn assert_reaction(plugin: &FakePlugin, reaction: Reaction) {
    let mut engine = Engine::staging(plugin);
    let launches = match reaction {
        Reaction::NotLoaded(words) => {
            let (loaded, reasons) = engine.discover().await;
            assert_eq!((loaded.len(), reasons.len()), (0, 1));
            assert_says(&reasons[0], words);
            1
        }
        _ => {
            let engine = engine.loaded().await;
            let (health, launches) = call(&engine, plugin, reaction).await;
            assert_eq!(engine.extension().health().await, health);
            launches
        }
    };
    assert_eq!(plugin.wait_launches(launches).await.len(), launches);
    assert_eq!(plugin.violations(), []);
}

/// Gives the health and the number of launches that go with `reaction`.
async fn call(
    engine: &Engine,
    plugin: &FakePlugin,
    reaction: Reaction,
) -> (ExtensionHealth, usize) {
    let served = async |input| assert_eq!(engine.echo(input).await, Ok(json!(input)));
    match reaction {
        Reaction::Served => {
            served("first").await;
            served("second").await;
            (Running, 1)
        }
        Reaction::Refused(words) => {
            assert_eq!(engine.echo("first").await, Err(words.into()));
            (Running, 1)
        }
        Reaction::Unanswered => {
            plugin.fault(On::any_tool().after_reply(), fence());
            let (_, mut heard) = engine.extension().subscribe_notifications().await;
            let read = async { assert_eq!(heard.recv().await.unwrap().method, "fence") };
            assert_eq!(
                expire(120, engine.echo("first"), read).await,
                Err(TOOL_TIMEOUT.into())
            );
            (Running, 1)
        }
        Reaction::Fatal(words) => {
            let error = engine.echo("first").await.unwrap_err();
            let (first, second) = error
                .split_once("; retry after restart failed: ")
                .expect(&error);
            assert_says(first, words);
            assert_says(second, words);
            (Degraded, 2)
        }
        Reaction::Retried => {
            served("first").await;
            (Degraded, 2)
        }
        Reaction::LostAfterwards => {
            let (_, mut heard) = engine.extension().subscribe_notifications().await;
            served("first").await;
            assert!(
                heard.recv().await.is_none(),
                "losing the transport ends subscriptions"
            );
            assert_eq!(engine.extension().restart_count().await, 0);
            served("second").await;
            (Degraded, 2)
        }
        Reaction::NotLoaded(_) => unreachable!("there is nothing to call"),
    }
}
