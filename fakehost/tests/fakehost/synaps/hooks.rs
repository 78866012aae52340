//! Hooks, and how they fail open.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rehearsal_fakehost::synaps::{HookEvent, HookResult};
use rehearsal_fakeplugin::{FakePlugin, Fault, On};
use serde_json::{Value, json};

use super::*;

fn hook() -> On {
    On::method("hook.handle")
}

fn bash() -> HookEvent {
    HookEvent::before_tool_call("bash", json!({"command": "ls"}))
}

fn blocking() -> FakePlugin {
    answering(hook(), json!({"action": "block", "reason": "no"}))
}

#[test]
fn each_failure_continues_and_leaves_a_violation() {
    let result = |result| Fault::Set("/result".into(), result);
    for (fault, rule) in [
        (Fault::Error(-32000, "no".into()), "hook_result"),
        (result(json!({"action": "explode"})), "hook_result"),
        (result(json!({"action": "block"})), "hook_result"),
        (
            result(json!({"action": "inject", "content": "a"})),
            "hook_result",
        ),
        (result(Value::Null), "hook_result"),
        (Fault::NoReply, "answers"),
        (Fault::Exit(1), "stays_up"),
    ] {
        let plugin = faulty(hook(), fault.clone());
        let host = match fault {
            Fault::NoReply => start(builder().method_timeout("hook.handle", SHORT), &plugin),
            _ => spawn(&plugin),
        };
        assert_eq!(host.hook(bash()).block(), HookResult::Continue, "{fault}");
        assert_eq!(broken(&host), [rule], "{fault}");
        plugin.wait_fired(1).block();
    }
}

#[test]
fn a_malformed_modify_blocks() {
    let plugin = answering(hook(), json!({"action": "modify"}));
    let host = spawn(&plugin);
    assert!(matches!(
        host.hook(bash()).block(),
        HookResult::Block { .. }
    ));
    assert_says(&host.violations()[0].detail, "`input` is missing");
}

#[test]
fn an_action_without_its_permission_is_ignored() {
    let plugin = answering(hook(), json!({"action": "replace", "output": "new"}));
    let host = spawn(&plugin);
    let after = || (host.hook(HookEvent::after_tool_call("bash", json!({}), "old"))).block();
    assert_eq!(
        after(),
        HookResult::Replace {
            output: "new".into()
        }
    );
    host.set_permissions(["tools.intercept"]);
    assert_eq!(after(), HookResult::Continue);
    assert_eq!(broken(&host), ["permissions"]);
}

#[test]
fn only_the_events_that_the_manifest_subscribes_to_are_sent() {
    let plugin = blocking();
    let matcher = json!({"input_contains": "rm"});
    let subscription = json!({"hook": "before_tool_call", "tool": "a:b", "match": matcher});
    let root = stage(&plugin, |it| it.hook(subscription));
    let host = Host::load(root.plugin_dir()).block().unwrap();
    for (event, is_sent) in [
        (HookEvent::before_tool_call("a:b", json!("rm")), true),
        (HookEvent::before_tool_call("a:b", json!("ls")), false),
        (HookEvent::before_tool_call("bash", json!("rm")), false),
        (HookEvent::before_message("rm"), false),
    ] {
        assert_eq!(host.hook(event).block() != HookResult::Continue, is_sent);
    }
    assert_eq!(plugin.calls("hook.handle").len(), 1);
    assert_eq!(params(&plugin, "hook.handle")["tool_name"], "a_b");
}

#[test]
fn a_long_output_is_cut_and_the_session_can_be_withheld() {
    let plugin = FakePlugin::synaps().start();
    let builder = builder().env("SYNAPS_HOOK_SESSION_ID", "0");
    let host = start(builder.hook_output_limit(4), &plugin);
    host.hook(HookEvent::after_tool_call("bash", json!({}), "€€"))
        .block();
    let sent = params(&plugin, "hook.handle");
    assert_eq!(sent["tool_output"], "€…[truncated, 6 total bytes]");
    assert_eq!(sent["session_id"], Value::Null);
    host.hook(HookEvent::on_session_start().session("s"))
        .block();
    assert_eq!(params(&plugin, "hook.handle")["session_id"], "s");
}

#[test]
fn the_no_spawn_form_never_restarts() {
    let plugin = blocking();
    let host = spawn(&plugin);
    assert_ne!(host.hook_no_spawn(bash()).block(), HookResult::Continue);
    plugin.fault(hook().once(), Fault::Exit(1));
    for _ in 0..2 {
        assert_eq!(host.hook_no_spawn(bash()).block(), HookResult::Continue);
    }
    assert_eq!((host.restart_count(), plugin.launches().len()), (0, 1));
    assert_ne!(host.hook(bash()).block(), HookResult::Continue);
}

#[test]
fn a_hook_outlasts_a_slow_tool_but_another_call_does_not() {
    let (plugin, is_slow) = (blocking(), Arc::new(AtomicBool::new(true)));
    let is_still_slow = is_slow.clone();
    let _expiry = never_once(&["hook.handle", "sidecar.spawn_args"], move |_| {
        is_still_slow.load(SeqCst)
    });
    let host = spawn(&plugin);
    let hold = plugin.hold(On::any_tool());
    let (slow, hook) = (host.call_tool("echo", json!(1)), host.hook(bash()));
    assert_says(host.sidecar_args().block().unwrap_err(), "was never sent");
    is_slow.store(false, SeqCst);
    hold.release();
    slow.block().unwrap();
    assert_eq!(
        hook.block(),
        HookResult::Block {
            reason: "no".into()
        }
    );
    assert_eq!(host.violations(), []);
}
