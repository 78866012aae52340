//! One life, lived by a process and by native code.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rehearsal_fakehost::byob::{Host, HostBuilder, NativeBackend, Out, Outbox, Phase};
use rehearsal_fakehost::{HostError, HostErrorKind, Record};
use rehearsal_support::{Ending, Wait};
use serde_json::{Value, json};

use super::{assert_fails, patient, violated};

#[derive(Default)]
struct Native {
    restart: Value,
    calls: u32,
}

impl NativeBackend for Native {
    fn init(&mut self, init: &Value, out: &Outbox) {
        self.restart = init["restart"].clone();
        out.subscribe(["turn_finished", "tea_time"]);
    }

    fn event(&mut self, event: &Value, out: &Outbox) {
        out.notify(json!([event["event"], self.restart]), None);
    }

    fn request(&mut self, method: &str, _: &Value, _: &Outbox) -> Result<Value, String> {
        assert!(method != "break", "as asked");
        self.calls += 1;
        Ok(json!({"calls": self.calls, "restart": self.restart}))
    }
}

const SCRIPT: &str = r#"
import json, sys
def send(**message): print(json.dumps(message))
calls = 0
for message in map(json.loads, sys.stdin):
    if message["type"] == "init":
        restart = message["restart"]
        send(type="subscribe", events=["turn_finished", "tea_time"])
    elif message["type"] == "event":
        send(type="notify", msg=[message["event"], restart], client=None)
    elif message["type"] == "request":
        if message["method"] == "break": sys.exit("as asked")
        calls += 1
        send(type="reply", id=message["id"], result={"calls": calls, "restart": restart})
"#;

/// Gives the error of the call that broke it, and the host once it is stopped.
fn live(
    has_pid: bool,
    make: impl FnOnce(HostBuilder) -> Wait<Result<Host, HostError>>,
) -> (HostError, Host) {
    let prepared = Arc::new(AtomicUsize::new(0));
    let counter = prepared.clone();
    let builder = patient().prepare(move || {
        counter.fetch_add(1, SeqCst);
        Ok(())
    });
    let host = make(builder).block().unwrap();
    let ask = |method| host.request(method, json!({})).block();
    assert_eq!(
        (host.status().phase, prepared.load(SeqCst)),
        (Phase::Idle, 0)
    );

    host.event("client", json!({})).unwrap();
    let notified = json!({"type": "notify", "msg": ["client", 0], "client": null});
    assert_eq!(host.wait_messages("notify", 1).block(), [notified]);
    let sent = host
        .journal()
        .into_iter()
        .filter_map(|record| match record {
            Record::Sent { message, .. } => Some(message["type"].clone()),
            _ => None,
        });
    assert_eq!(Vec::from_iter(sent), ["init", "event"]);
    assert_eq!(host.sink()[0], Out::Started);

    let status = host.status();
    assert_eq!(
        (status.phase, status.pid.is_some()),
        (Phase::Running, has_pid)
    );
    assert_eq!(status.subscribed, ["turn_finished"]);
    assert!(host.wants("turn_finished") && !host.wants("tea_time"));
    assert!(matches!(&*status.faults, [only] if only.contains("no such engine events: tea_time")));
    assert_eq!(violated(&host), ["byob.subscriptions"]);
    assert_eq!(ask("count").unwrap(), json!({"calls": 1, "restart": 0}));

    let broke = ask("break").unwrap_err();
    let status = host.status();
    assert_eq!(
        (status.phase, status.pid, status.crashes),
        (Phase::Crashed, None, 1)
    );
    assert!(status.error.unwrap().starts_with(&broke.message));
    assert!(host.wait_exits(1).block()[0].starts_with(&broke.message));

    assert_eq!(ask("count").unwrap(), json!({"calls": 1, "restart": 1}));
    let status = host.status();
    assert_eq!(
        (status.starts, status.error, prepared.load(SeqCst)),
        (2, None, 2)
    );

    host.stop().block();
    assert_eq!((host.status().phase, host.pid()), (Phase::Stopped, None));
    for outcome in [
        ask("count").map(drop),
        host.call_tool("a", json!({})).block().map(drop),
        host.hook("on_turn_end", json!({})).block().map(drop),
        host.view("a").block().map(drop),
        host.start().block(),
        host.event("client", json!({})),
        host.event("step_done", json!({})),
    ] {
        assert_fails(outcome, HostErrorKind::Stopped, "stopped");
    }
    assert_eq!(host.wait_exits(1).block().len(), 1);
    assert_eq!(violated(&host), ["byob.subscriptions"; 2]);
    (broke, host)
}

#[test]
fn as_native_code() {
    let (broke, host) = live(false, |builder| builder.native(Native::default));
    assert_fails::<()>(Err(broke), HostErrorKind::Panicked, "it panicked: as asked");
    let status = host.status();
    assert_eq!(status.faults[1], "the native backend panicked: as asked");
    assert_eq!(status.stderr, "(panic) as asked\n");
}

#[test]
fn as_a_process() {
    let mut command = Command::new("python3");
    command.args(["-c", SCRIPT]);
    let (broke, host) = live(true, |builder| builder.spawn(command));
    assert_eq!(
        (broke.ending, &*broke.stderr),
        (Some(Ending::Exited(1)), "as asked\n")
    );
    assert_fails::<()>(
        Err(broke),
        HostErrorKind::Exited,
        "the backend exited (exit code 1)",
    );
    assert_eq!(host.stderr(), "as asked\n");
}
