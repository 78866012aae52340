//! Restarts, health, and the two shutdowns.

use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use rehearsal_fakehost::HostErrorKind::{Exited, Protocol, Refused, Stopped, TimedOut};
use rehearsal_fakehost::synaps::{Health, HookEvent, RestartPolicy};
use rehearsal_fakeplugin::{FakePlugin, Fault, Mode, On};
use rehearsal_support::Ending;
use serde_json::json;

use super::*;

/// Its `$0` is a reply to `initialize`.
fn shell(script: &str) -> Command {
    let reply = r#"{"jsonrpc":"2.0","id":1,"result":{"protocol_version":1}}"#;
    let mut command = Command::new("sh");
    command.args(["-c", script, reply]);
    command
}

fn snapshot(host: &Host) -> (u64, Health) {
    (host.lifecycle().generation, host.lifecycle().health)
}

#[test]
fn the_pauses_grow_to_their_cap_and_end_with_the_attempts() {
    let millis = |policy: RestartPolicy| {
        Vec::from_iter((0..5).map(|n| policy.delay(n).map(|delay| delay.as_millis())))
    };
    let policy = RestartPolicy::default();
    assert_eq!(
        millis(policy),
        [None, Some(250), Some(500), Some(1000), None]
    );
    let steep = policy.max_attempts(4).multiplier(1e300);
    let capped = millis(steep.max_delay(Duration::from_secs(2)));
    assert_eq!(
        capped,
        [None, Some(250), Some(2000), Some(2000), Some(2000)]
    );
}

#[test]
fn a_call_that_loses_the_process_is_sent_again_after_the_pause() {
    let plugin = faulty(On::any_tool().once(), Fault::Exit(1));
    let host = start(Host::builder(), &plugin);
    assert_eq!(
        (host.health(), snapshot(&host)),
        (Health::Running, (2, Health::Running))
    );
    let started = Instant::now();
    assert_eq!(echo(&host, "a"), Ok(json!("a")));
    assert!(started.elapsed() >= Duration::from_millis(250));
    assert_eq!(
        (host.health(), snapshot(&host)),
        (Health::Degraded, (4, Health::Degraded))
    );
    assert_eq!((host.restart_count(), plugin.calls("echo").len()), (1, 2));
    let evidence = "during tool.call: the plugin exited with 1";
    assert_eq!(host.violations()[0].detail, evidence);
}

#[test]
fn past_its_restarts_a_plugin_is_given_up_and_each_error_has_its_status() {
    let plugin = faulty(On::any_tool(), Fault::Exit(7));
    let policy = RestartPolicy::default().base_delay(Duration::ZERO);
    let host = start(builder().restart_policy(policy.max_attempts(1)), &plugin);
    for (kind, words) in [
        (
            Exited,
            "; retry after restart failed: the plugin exited with 7",
        ),
        (Exited, "exited with 7; exceeded restart limit (1)"),
        (Refused, "exceeded restart limit (1)"),
    ] {
        let error = echo(&host, "a").unwrap_err();
        assert_eq!((error.kind, error.ending), (kind, Some(Ending::Exited(7))));
        assert_says(error, words);
    }
    assert_eq!(
        (host.health(), host.restart_count(), host.pid()),
        (Health::Failed, 3, None)
    );
    assert_eq!(plugin.launches().len(), 2);
}

#[test]
fn a_plugin_that_closes_its_input_is_lost() {
    let script =
        r#"read -r _; exec <&-; printf 'Content-Length: %s\n\n%s' ${#0} "$0"; exec sleep 60"#;
    let builder = builder().restart_policy(RestartPolicy::default().max_attempts(0));
    let host = builder.spawn(shell(script)).block().unwrap();
    assert_says(
        echo(&host, "a").unwrap_err(),
        "closed its input, and runs on; exceeded",
    );
    assert_eq!(broken(&host), ["stays_up"]);
}

#[test]
fn a_served_call_renews_the_restarts() {
    let plugin = FakePlugin::synaps().mode(Mode::ExitWhenIdle).start();
    let host = spawn(&plugin);
    for _ in 0..5 {
        let heard = host.subscribe();
        echo(&host, "a").unwrap();
        assert_eq!(heard.next().block(), None);
    }
    assert_eq!((host.health(), host.restart_count()), (Health::Degraded, 4));
    assert_eq!(snapshot(&host), (11, Health::Failed));
}

#[test]
fn a_process_whose_restart_handshake_failed_serves_nothing() {
    let plugin = faulty(On::any_tool().once(), Fault::Exit(1));
    plugin.fault(On::handshake().in_launch(2), Fault::WrongVersion);
    let host = spawn(&plugin);
    assert_eq!(echo(&host, "a").unwrap_err().kind, Protocol);
    assert_eq!(echo(&host, "b"), Ok(json!("b")));
    assert_eq!(plugin.calls("echo")[1].launch, 3);
}

#[test]
fn nor_does_one_whose_handshake_was_cut_short() {
    let plugin = faulty(On::any_tool().once(), Fault::Exit(1));
    plugin.fault(On::handshake().in_launch(2), Fault::NoReply);
    let host = spawn(&plugin);
    let call = host.call_tool("echo", json!("a"));
    plugin.wait_fired(2).block();
    host.force_shutdown().block();
    assert_eq!(call.block().unwrap_err().kind, Stopped);
    assert_eq!(echo(&host, "b"), Ok(json!("b")));
    assert_eq!(plugin.calls("echo")[1].launch, 3);
}

#[test]
fn a_timeout_in_a_blocked_write_spoils_no_later_frame() {
    // The fake reads nothing while a predicate runs.
    let (resume, resumed) = mpsc::channel::<()>();
    let resumed = Mutex::new(resumed);
    let pause = On::from_fn(move |it| it.hook.is_some() && resumed.lock().unwrap().recv().is_err());
    let plugin = answering(pause, json!({"action": "continue"}));
    let host = start(builder().method_timeout("hook.handle", SHORT), &plugin);
    for message in ["pause".into(), "x".repeat(300_000)] {
        host.hook(HookEvent::before_message(message)).block();
    }
    drop(resume);
    assert_eq!(echo(&host, "a"), Ok(json!("a")));
    assert_eq!(
        (plugin.violations(), broken(&host)),
        (vec![], vec!["answers"])
    );
}

#[test]
fn a_timeout_keeps_the_process_and_says_how_far_a_frame_has_come() {
    // One write, so the part of a frame has come when the handshake's reply has.
    let script =
        r#"read -r _; printf 'Content-Length: %s\n\n%s' ${#0} "$0" 42 '{"id"'; exec sleep 60"#;
    let _expiry = never(&["tool.call"]);
    let host = builder().spawn(shell(script)).block().unwrap();
    let error = echo(&host, "a").unwrap_err();
    assert_eq!((error.kind, host.health()), (TimedOut, Health::Running));
    assert_says(
        error,
        "timed out after 120s; 5 of a frame's 42 bytes have come",
    );
    assert_eq!(broken(&host), ["answers"]);
}

#[test]
fn shutdown_is_final_and_ends_as_soon_as_the_plugin_does() {
    let plugin = FakePlugin::synaps().start();
    let host = start(
        builder().method_timeout("shutdown", Duration::from_secs(600)),
        &plugin,
    );
    let shutdown = host.shutdown().within(Duration::from_secs(10));
    assert_eq!(shutdown.block(), Ending::Exited(0));
    assert_says(echo(&host, "a").unwrap_err(), "not respawning it");
    assert_eq!(
        host.initialize(None, json!({})).block().unwrap_err().kind,
        Stopped
    );
    assert_eq!(
        (host.health(), snapshot(&host)),
        (Health::Running, (3, Health::Failed))
    );
    assert_eq!((plugin.launches().len(), broken(&host)), (1, vec![]));
}

#[test]
fn a_plugin_that_ignores_shutdown_is_killed() {
    let plugin = FakePlugin::synaps().mode(Mode::IgnoresShutdown).start();
    let _expiry = never(&["shutdown", "synaps.shutdown"]);
    let host = spawn(&plugin);
    assert!(!matches!(host.shutdown().block(), Ending::Exited(_)));
    assert_eq!(broken(&host), ["shutdown"]);
    plugin.wait_gone(1).block();
}

#[test]
fn either_shutdown_releases_every_blocked_call() {
    let _expiry = never(&["shutdown", "synaps.shutdown"]);
    for is_forced in [true, false] {
        let plugin = FakePlugin::synaps().start();
        let (host, hold) = (spawn(&plugin), plugin.hold(On::any_tool().once()));
        let calls = [(); 3].map(|()| host.call_tool("echo", json!(1)));
        hold.wait_held(1).block();
        if is_forced {
            host.force_shutdown().block()
        } else {
            host.shutdown().block()
        };
        for call in calls {
            let call = call.within(Duration::from_secs(10));
            assert_eq!(call.block().unwrap_err().kind, Stopped);
        }
        assert_eq!(
            (plugin.launches().len(), plugin.calls("echo").len()),
            (1, 1)
        );
        assert_eq!((host.pid(), broken(&host)), (None, vec![]));
    }
}

#[test]
fn after_a_forced_shutdown_the_next_call_restarts_the_plugin() {
    let plugin = FakePlugin::synaps().start();
    let host = spawn(&plugin);
    drop(host.force_shutdown());
    assert_eq!(echo(&host, "a"), Ok(json!("a")));
    assert_eq!(
        (host.restart_count(), plugin.calls("shutdown").len()),
        (1, 0)
    );
    host.force_shutdown().block();
    assert_eq!(host.health(), Health::Restarting);
}

#[test]
fn dropping_the_host_ends_the_plugin_its_children_and_its_calls() {
    let plugin = faulty(On::any_tool(), Fault::LeaveChild);
    plugin.fault(On::any_tool(), Fault::NoReply);
    let host = spawn(&plugin);
    let call = host.call_tool("echo", json!(1));
    plugin.wait_fired(2).block();
    drop(host);
    assert_eq!(call.block().unwrap_err().kind, Stopped);
    assert_eq!(plugin.wait_gone(1).block().len(), 1);
}
