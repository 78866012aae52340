use std::process::Command;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use rehearsal_fakehost::HostErrorKind::{Cancelled, Exited, Refused, Spawn, Stopped, TimedOut};
use rehearsal_fakehost::Record;
use rehearsal_fakehost::byob::{Host, HostBuilder, Out, Phase};
use rehearsal_fakeplugin::{FakePlugin, Fault, Mode, On};
use rehearsal_support::{Ending, ErrorKind};
use serde_json::{Value, json};

use super::{assert_fails, echo, hosting, patient, violated};

const BRIEF: Duration = Duration::from_millis(1);

fn fake(mode: Mode) -> FakePlugin {
    FakePlugin::byob().mode(mode).start()
}

/// The host stays in `starting` until the sender is dropped.
fn held(builder: HostBuilder) -> (HostBuilder, mpsc::Sender<()>) {
    let (release, held) = mpsc::channel();
    let held = Mutex::new(held);
    let builder = builder.prepare(move || {
        let _ = held.lock().unwrap().recv();
        Ok(())
    });
    (builder, release)
}

fn sent(host: &Host) -> Vec<String> {
    let brief = |record| match record {
        Record::Sent { message, .. } => {
            Some(format!("{} {}", message["type"].as_str()?, message["id"]))
        }
        _ => None,
    };
    host.journal().into_iter().filter_map(brief).collect()
}

#[test]
fn a_crash_loop_backs_off_and_fails_at_the_fifth() {
    let plugin = fake(Mode::CrashLoop);
    let host = hosting(patient().backoff(BRIEF), &plugin);
    host.start().block().unwrap();
    assert_eq!(
        host.wait_exits(5).block()[0],
        "the backend exited (exit code 3)"
    );
    let status = host.status();
    assert_eq!(
        (status.phase, status.starts, status.crashes),
        (Phase::Failed, 5, 5)
    );
    assert_fails(echo(&host), Exited, "5 times in a row");
    assert_fails(host.event("client", json!({})), Exited, "5 times in a row");
    let journal = String::from_iter(host.journal().iter().map(|it| format!("{it}\n")));
    let pauses = journal
        .lines()
        .filter_map(|it| it.strip_prefix("it starts again in "));
    assert_eq!(
        Vec::from_iter(pauses.map(|it| &it[..3])),
        ["1ms", "2ms", "4ms", "8ms"]
    );
    let never = host.wait_starts(6).fallible().block().unwrap_err();
    assert_eq!(
        (never.kind(), plugin.launches().len()),
        (ErrorKind::Impossible, 5)
    );
}

#[test]
fn an_exit_with_0_is_a_crash_and_the_restart_is_unprompted() {
    let plugin = fake(Mode::ExitWhenIdle);
    let host = hosting(Host::builder(), &plugin);
    let before = std::time::Instant::now();
    echo(&host).unwrap();
    let inits = plugin.wait_calls("init", 2).block();
    assert!(before.elapsed() >= Duration::from_millis(500));
    assert_eq!(
        [&inits[0].params["restart"], &inits[1].params["restart"]],
        [0, 1]
    );
    let exited = Out::Exited("the backend exited (exit code 0)".into());
    assert_eq!(host.sink(), [Out::Started, exited, Out::Started]);
}

#[test]
fn a_crash_fails_all_open_requests_and_ids_run_on() {
    let plugin = FakePlugin::byob().fault(On::method("a"), Fault::NoReply);
    let plugin = plugin.mode(Mode::CrashOnce).start();
    let host = hosting(patient(), &plugin);
    let open = host.request("a", json!({}));
    assert_fails(echo(&host), Exited, "exit code 3");
    assert_fails(open.block(), Exited, "exit code 3");
    echo(&host).unwrap();
    assert_eq!(
        sent(&host),
        [
            "init null",
            "request 1",
            "request 2",
            "init null",
            "request 3"
        ]
    );
    assert_eq!((host.status().crashes, plugin.violations()), (1, vec![]));
}

#[test]
fn a_long_run_resets_the_count_of_crashes() {
    let plugin = fake(Mode::ProcessExit);
    let host = hosting(
        patient().crash_limit(2).stable_after(Duration::ZERO),
        &plugin,
    );
    (0..3).for_each(|_| assert_fails(echo(&host), Exited, "exit code 3"));
    assert_eq!(
        (host.status().phase, host.status().crashes),
        (Phase::Crashed, 1)
    );
}

#[test]
fn a_failed_start_is_final() {
    let missing = Host::spawn(Command::new("/no/such/backend"))
        .block()
        .unwrap();
    let unprepared = Host::builder().prepare(|| Err("no venv".into()));
    let unprepared = unprepared.spawn(Command::new("cat")).block().unwrap();
    for (host, cause) in [(missing, "/no/such/backend"), (unprepared, "no venv")] {
        assert_fails(echo(&host), Spawn, cause);
        assert_fails(host.start().block(), Spawn, cause);
        assert_eq!(
            (host.status().phase, host.status().starts),
            (Phase::Failed, 0)
        );
        assert!(matches!(&*host.sink(), [Out::Exited(why)] if why.contains(cause)));
    }
}

#[test]
fn a_full_start_queue_drops_its_oldest() {
    let (plugin, (builder, release)) = (fake(Mode::Valid), held(patient()));
    let host = hosting(builder, &plugin);
    let oldest = host.request("oldest", json!({}));
    (0..256).for_each(|n| host.event("client", json!({"msg": n})).unwrap());
    assert_fails(oldest.block(), Refused, "slow to start");
    assert_eq!(
        (host.status().phase, host.status().faults.len()),
        (Phase::Starting, 0)
    );
    drop(release);
    let events = plugin.wait_calls("client", 256).block();
    assert!((events.iter().enumerate()).all(|(n, event)| event.params["msg"] == n));
    assert_eq!(plugin.calls("oldest"), []);
}

#[test]
fn a_request_cancelled_while_starting_is_still_sent_before_its_cancel() {
    let (plugin, (builder, release)) = (fake(Mode::Valid), held(patient()));
    let host = hosting(builder, &plugin);
    let call = host.call_tool("echo", json!({}));
    host.cancel();
    assert_fails(call.block(), Cancelled, "Stopped by the user");
    drop(release);
    host.start().block().unwrap();
    assert_eq!(sent(&host), ["init null", "request 1", "cancel 1"]);
}

#[test]
fn a_stop_while_starting_launches_nothing() {
    let (plugin, (builder, release)) = (fake(Mode::Valid), held(patient()));
    let host = hosting(builder, &plugin);
    let (call, gone) = (host.call_tool("echo", json!({})), host.stop());
    assert_fails(call.block(), Stopped, "stopped");
    drop(release);
    gone.block();
    assert_eq!((plugin.launches().len(), host.sink().len()), (0, 0));
}

#[test]
fn a_timeout_sends_cancel_and_a_late_reply_is_no_fault() {
    let plugin = FakePlugin::byob().fault(On::hook("on_turn_end"), Fault::ReplyAfterCancel);
    let plugin = plugin.start();
    let host = hosting(patient().hook_timeout(BRIEF), &plugin);
    assert_fails(
        host.hook("on_turn_end", json!({})).block(),
        TimedOut,
        "didn't answer within 1ms",
    );
    assert_eq!(plugin.wait_calls("cancel", 1).block()[0].params["id"], 1);
    echo(&host).unwrap();
    let status = host.status();
    assert_eq!(
        (status.phase, status.starts, violated(&host)),
        (Phase::Running, 1, vec![])
    );
    assert!(status.faults[0].starts_with("the hook on_turn_end failed"));
}

#[test]
fn many_replies_in_any_order_find_their_callers() {
    let plugin = fake(Mode::Reorder);
    let host = hosting(patient().queue_limit(300), &plugin);
    let calls = Vec::from_iter((0..300).map(|n| host.call_tool("echo", json!({"n": n}))));
    let results = calls.into_iter().map(|call| call.block().unwrap());
    assert!(results.eq((0..300).map(|n| json!({"n": n}))));
}

#[test]
fn a_process_that_does_not_read_is_refused_more_once_pipe_and_queue_are_full() {
    let mut deaf = Command::new("sleep");
    let host = Host::builder()
        .grace(BRIEF)
        .queue_limit(4)
        .spawn(&*deaf.arg("60"))
        .block()
        .unwrap();
    host.start().block().unwrap();
    // A pipe takes none of these whole, or up to 15 where pages are large.
    let large = json!({"msg": "x".repeat(70_000)});
    let events = std::iter::repeat_with(|| host.event("client", large.clone()));
    let taken = events.take(40).take_while(Result::is_ok).count();
    assert!((6..6 + 16).contains(&taken), "{taken}");
    assert_fails(echo(&host), Refused, "isn't reading its input");
    assert_eq!(violated(&host), ["byob.answers"; 2]);
}

#[test]
fn a_stop_fails_open_requests_and_sends_shutdown() {
    let plugin = fake(Mode::NoReply);
    let host = hosting(patient(), &plugin);
    let call = host.call_tool("echo", Value::Null);
    assert_eq!(
        plugin.wait_calls("echo", 1).block()[0].params["args"],
        json!({})
    );
    host.stop().block();
    assert_fails(call.block(), Stopped, "stopped");
    assert_eq!(plugin.wait_gone(1).block(), [Ending::Exited(0)]);
    assert_eq!(
        (plugin.calls("shutdown").len(), host.sink()),
        (1, vec![Out::Started])
    );
    assert_eq!(violated(&host), [""; 0]);
}
