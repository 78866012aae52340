//! Defects and hazards of this release of the engine, each brought out by a fake. The inner timeout
//! that cuts longer ones short is in `timeouts`.

use std::pin::pin;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use agent_engine::extensions::hooks::events::{HookEvent, HookResult};
use agent_engine::extensions::runtime::process::ProcessExtension;
use agent_engine::extensions::runtime::{ExtensionHandler, ExtensionHealth};
use rehearsal::fakeplugin::{FakePlugin, Fault, Mode, On, Record, ViolationKind};
use rehearsal::staging::synaps::{Plugin, Root};
use rehearsal::{Ending, eventually};
use serde_json::{Value, json};

use crate::clock::{Frozen, assert_pending, expire, run_until};
use crate::engine::{Engine, ID, TOOL_TIMEOUT, assert_says, text_delta};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// For what the manager does not offer. The engine is for its environment.
async fn spawn_directly(plugin: &FakePlugin) -> (ProcessExtension, Engine) {
    let engine = Engine::staging(plugin);
    let extension = ProcessExtension::spawn(ID, plugin.path().to_str().unwrap(), &[])
        .await
        .unwrap();
    extension.initialize(None, json!({})).await.unwrap();
    (extension, engine)
}

#[tokio::test]
async fn the_first_handshake_has_no_timeout_and_holds_up_later_plugins() {
    let silent = FakePlugin::synaps()
        .fault(On::handshake(), Fault::NoReply)
        .start();
    let later = FakePlugin::synaps().start();
    let root = Root::builder()
        .plugin(Plugin::new("a").fake(&silent))
        .plugin(Plugin::new("b").fake(&later));
    let mut engine = Engine::new(root.build());
    let (clock, mut loading) = (Frozen::new(), pin!(engine.discover()));
    assert_eq!(
        run_until(loading.as_mut(), silent.wait_fired(1)).await,
        [Fault::NoReply]
    );
    clock.advance(DAY).await;
    assert_pending(loading.as_mut()).await;
    assert_eq!(later.launches(), []);

    // An engine that had given up would not take this.
    silent.send(json!({"id": 1, "result": {"protocol_version": 1}}));
    assert_eq!(loading.await.0, ["a", "b"]);
}

#[tokio::test]
async fn a_tool_runs_twice_if_the_plugin_exits_after_getting_the_call() {
    let plugin = FakePlugin::synaps()
        .fault(On::any_tool().once(), Fault::Exit(1))
        .start();
    assert_eq!(
        Engine::load(&plugin).await.echo("pay").await,
        Ok(json!("pay"))
    );
    let calls = plugin.calls("echo");
    assert_eq!(Vec::from_iter(calls.iter().map(|call| call.launch)), [1, 2]);
    assert_eq!(calls[0].params, calls[1].params);
    assert_ne!(calls[0].id, calls[1].id);
    assert_eq!(plugin.fired(), [Fault::Exit(1)]);
}

#[tokio::test]
async fn a_restarted_stream_has_the_dead_deltas_and_none_of_the_new() {
    let event =
        json!({"method": "provider.stream.event", "params": {"type": "text", "delta": "dead"}});
    let faults = [Fault::Send(event), Fault::Exit(1)];
    let plugin = FakePlugin::synaps().start();
    for fault in faults.clone() {
        plugin.fault(On::method("provider.stream").once(), fault);
    }
    let (result, events) = Engine::load(&plugin).await.stream().await;
    assert_eq!(result.unwrap().content[0]["text"], "fake reply");
    assert_eq!(events, [text_delta("dead")]);
    assert!(plugin.journal().iter().any(|record| matches!(record,
        Record::Sent { launch: 2, message, .. } if message["params"]["delta"] == "fake reply")));
    assert_eq!(plugin.fired(), faults);
}

#[tokio::test]
async fn a_queued_stream_gets_the_deltas_of_the_running_one() {
    let plugin = FakePlugin::synaps()
        .answer(On::method("provider.stream"), json!({"content": []}))
        .start();
    let engine = Engine::load(&plugin).await;
    let hold = plugin.hold(On::method("provider.stream").once());
    let (mut running, mut queued) = (pin!(engine.stream()), pin!(engine.stream()));
    run_until(running.as_mut(), hold.wait_held(1)).await;
    assert_pending(queued.as_mut()).await;
    plugin.notify(
        "provider.stream.event",
        json!({"type": "text", "delta": "private"}),
    );
    hold.release();
    for (result, events) in <[_; 2]>::from(tokio::join!(running, queued)) {
        assert!(result.is_ok());
        assert_eq!(events, [text_delta("private")]);
    }
}

#[tokio::test]
async fn either_shutdown_waits_for_a_call_in_flight() {
    for is_forced in [true, false] {
        let plugin = FakePlugin::synaps().start();
        let (extension, _engine) = spawn_directly(&plugin).await;
        let hold = plugin.hold(On::any_tool());
        let (clock, mut call) = (
            Frozen::new(),
            pin!(extension.call_tool("echo", json!("slow"))),
        );
        run_until(call.as_mut(), hold.wait_held(1)).await;
        let mut shutdown = pin!(async {
            if is_forced {
                extension.force_shutdown().await
            } else {
                extension.shutdown().await
            }
        });
        for _ in 0..3 {
            assert_pending(shutdown.as_mut()).await;
            clock.advance(Duration::from_secs(10)).await;
        }
        hold.release();
        assert_eq!(run_until(shutdown.as_mut(), call).await, Ok(json!("slow")));
        shutdown.await;
        assert_eq!(plugin.wait_gone(1).await, [Ending::Killed]);
    }
}

#[tokio::test]
async fn a_timeout_in_a_blocked_write_corrupts_the_next_frame() {
    // The fake reads nothing while a predicate runs, so this pause ends on cue and not by a timer.
    let (resume, resumed) = mpsc::channel::<()>();
    let resumed = Mutex::new(resumed);
    let pause = On::from_fn(move |message| {
        message.tool.is_some() && resumed.lock().unwrap().recv().is_err()
    });
    let plugin = FakePlugin::synaps().answer(pause, Value::Null).start();
    let (engine, resume) = (Engine::load(&plugin).await, resume);
    let paused = expire(120, engine.echo("pause"), plugin.wait_calls("echo", 1)).await;
    assert_eq!(paused, Err(TOOL_TIMEOUT.into()));

    let more_than_a_pipe_holds = "x".repeat(2 << 20);
    let (extension, event) = (
        engine.extension(),
        HookEvent::before_message(&more_than_a_pipe_holds),
    );
    assert_eq!(
        expire(5, extension.handle(&event), async {}).await,
        HookResult::Continue
    );
    drop(resume);

    let watched = plugin.clone();
    let garbled = eventually("a garbled frame", move || !watched.violations().is_empty());
    let next = expire(120, engine.echo(&more_than_a_pipe_holds), garbled).await;
    assert_eq!(next, Err(TOOL_TIMEOUT.into()));
    assert_eq!(plugin.violations()[0].kind, ViolationKind::Malformed);
    assert_eq!(plugin.calls("echo").len(), 1);
    assert_eq!(extension.health().await, ExtensionHealth::Running);
}

#[tokio::test]
async fn a_process_whose_second_handshake_failed_still_serves() {
    let cases = [
        (Fault::WrongVersion, "unsupported protocol_version 999"),
        (Fault::NoReply, "initialize timed out after 10s"),
    ];
    for (fault, words) in cases {
        let plugin = FakePlugin::synaps()
            .fault(On::any_tool().once(), Fault::Exit(1))
            .fault(On::handshake().in_launch(2), fault.clone())
            .start();
        let engine = Engine::load(&plugin).await;
        let mut call = pin!(engine.echo("first"));
        if fault == Fault::NoReply {
            run_until(call.as_mut(), plugin.wait_fired(2)).await;
            Frozen::new().advance(Duration::from_secs(11)).await;
        }
        assert_says(&call.await.unwrap_err(), words);
        assert_eq!(engine.echo("second").await, Ok(json!("second")));
        assert_eq!(plugin.calls("echo")[1].launch, 2);
        assert_eq!(plugin.fired(), [Fault::Exit(1), fault]);
    }
}

#[tokio::test]
async fn a_hook_behind_a_slow_tool_is_let_through_unasked() {
    let block = json!({"action": "block", "reason": "never"});
    let plugin = FakePlugin::synaps()
        .answer(On::hook("before_tool_call"), block)
        .start();
    let engine = Engine::load(&plugin).await;
    let (hooks, event) = (
        engine.manager.hook_bus(),
        HookEvent::before_tool_call("bash", json!({})),
    );
    let (hold, mut slow) = (plugin.hold(On::any_tool()), pin!(engine.echo("slow")));
    run_until(slow.as_mut(), hold.wait_held(1)).await;
    assert_eq!(
        expire(5, hooks.emit(&event), async {}).await,
        HookResult::Continue
    );
    hold.release();
    assert_eq!(slow.await, Ok(json!("slow")));

    assert!(matches!(hooks.emit(&event).await, HookResult::Block { .. }));
    assert_eq!(plugin.calls("before_tool_call").len(), 1);
}

#[tokio::test]
async fn an_exit_goes_unnoticed_while_a_child_holds_stdout() {
    let plugin = FakePlugin::synaps().mode(Mode::LeavesChild).start();
    let engine = Engine::load(&plugin).await;
    let extension = engine.extension();
    let is_dead = move || {
        extension
            .lifecycle_snapshot()
            .is_some_and(|now| now.health == ExtensionHealth::Failed)
    };
    let outcome = expire(120, engine.echo("first"), eventually("the exit", is_dead)).await;
    assert_eq!(outcome, Err(TOOL_TIMEOUT.into()));
    assert_eq!(engine.extension().health().await, ExtensionHealth::Running);
    assert_eq!(plugin.fired(), [Fault::LeaveChild, Fault::Exit(3)]);
}

#[tokio::test]
async fn a_newline_in_a_setting_writes_a_second_key() {
    let plugin = FakePlugin::synaps().start();
    let _engine = Engine::load(&plugin).await;
    let two_lines = json!({"key": "name", "value": "one\nadmin = yes"});
    plugin.request("config.set", two_lines).await.unwrap();
    for (key, value) in [("name", "one"), ("admin", "yes")] {
        assert_eq!(
            plugin.request("config.get", json!({"key": key})).await,
            Ok(json!({"value": value}))
        );
    }
}

#[tokio::test]
async fn initialize_after_shutdown_starts_a_new_process() {
    let plugin = FakePlugin::synaps().start();
    let (extension, _engine) = spawn_directly(&plugin).await;
    extension.shutdown().await;
    assert_says(
        &extension.call_tool("echo", json!(1)).await.unwrap_err(),
        "not respawning it",
    );
    assert_eq!(plugin.launches().len(), 1);
    extension.initialize(None, json!({})).await.unwrap();
    assert_eq!(plugin.launches().len(), 2);
}
