use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{Mutex, mpsc};

use rehearsal_fakehost::HostErrorKind::{Panicked, Plugin, Refused, Spawn};
use rehearsal_fakehost::byob::{Host, HostBuilder, NativeBackend, Out, Outbox, serve_stdio};
use serde_json::{Value, json};

use super::{assert_fails, patient, violated};

/// Sends each item of a request's params, and tells the test what it is called for.
#[derive(Default)]
struct Relay(Option<mpsc::Sender<Outbox>>);

impl NativeBackend for Relay {
    fn request(&mut self, method: &str, params: &Value, out: &Outbox) -> Result<Value, String> {
        (params.as_array().into_iter().flatten()).for_each(|it| out.send(it.clone()));
        match method {
            "refuse" => Err("no".into()),
            "panic" => std::panic::panic_any(7),
            "large" => Ok("x".repeat(2000).into()),
            "lend" => Ok(self.0.as_ref().unwrap().send(out.clone()).is_ok().into()),
            _ => Ok(Value::Null),
        }
    }

    fn after_request(&mut self, method: &str, out: &Outbox) {
        if method == "refuse" {
            out.notice("after", "info");
        }
    }

    fn shutdown(&mut self) {
        self.0.take().map(|it| it.send(Outbox::new(drop)));
    }
}

fn relaying(builder: HostBuilder) -> (Host, mpsc::Receiver<Outbox>) {
    let (sender, receiver) = mpsc::channel();
    let host = builder.native(move || Relay(Some(sender.clone())));
    (host.block().unwrap(), receiver)
}

#[test]
fn each_kind_of_message_goes_where_byob_puts_it() {
    let (host, _) = relaying(patient().subscribe("step_done"));
    let (news, view) = (
        json!({"type": "news"}),
        json!({"type": "view", "id": "a", "patch": []}),
    );
    let unsubscribe = json!({"type": "unsubscribe", "events": ["step_done"]});
    let messages = json!([{"type": "log", "text": "hi"}, unsubscribe, view, news, 7]);
    assert!(host.event("step_done", json!({})).is_ok());
    assert_fails(host.request("refuse", messages).block(), Plugin, "no");
    let after = host.wait_messages("notice", 1).block().remove(0);
    assert_eq!(host.sink()[1..], [view, news, after].map(Out::Message));
    assert_eq!(host.stderr(), "(log) hi\n");
    assert_eq!(violated(&host), ["byob.messages"; 2]);
    assert_fails(
        host.event("step_done", json!({})),
        Refused,
        "not subscribed",
    );
}

#[test]
fn the_newest_faults_are_kept_and_a_burst_reaches_the_sink_as_one() {
    let (host, _) = relaying(patient());
    let texts = (1..=10)
        .map(Value::from)
        .chain(["é".repeat(3000).into(), "last".into()]);
    let faults = texts.map(|text| json!({"type": "fault", "text": text}));
    host.request("", faults.collect()).block().unwrap();
    let faults = host.status().faults;
    assert_eq!(
        (faults.len(), &*faults[0], faults[6].chars().count()),
        (8, "5", 2000)
    );
    let handed_on = host.wait_messages("fault", 2).block();
    assert_eq!(
        [&handed_on[0]["text"], &handed_on[1]["text"]],
        ["1", "last (10 more)"]
    );
}

#[test]
fn the_line_limit_holds_both_ways() {
    let (host, _) = relaying(patient().line_limit(1000));
    let large = json!("x".repeat(1000));
    assert_fails(
        host.request("", large.clone()).block(),
        Refused,
        "over 1000 bytes",
    );
    assert_fails(
        host.event("client", json!({"msg": large})),
        Refused,
        "over 1000 bytes",
    );
    let _unanswered = host.request("large", json!({}));
    host.request("", json!({})).block().unwrap();
    assert_eq!(violated(&host), ["byob.line_limit"]);
}

#[test]
fn a_crashed_backend_is_not_heard_and_not_shut_down() {
    let (host, outboxes) = relaying(patient());
    host.request("lend", json!({})).block().unwrap();
    let old = outboxes.recv().unwrap();
    old.log("alive");
    assert_fails(
        host.request("panic", json!({})).block(),
        Panicked,
        "it panicked: (no message)",
    );
    host.start().block().unwrap();
    old.log("dead");
    assert_eq!(host.stderr(), "(log) alive\n(panic) (no message)\n");
    assert_eq!(outboxes.try_iter().count(), 0);
    host.stop().block();
    assert_eq!(outboxes.try_iter().count(), 1);
}

#[test]
fn dropping_the_host_shuts_it_down() {
    let (host, shutdowns) = relaying(patient());
    host.start().block().unwrap();
    drop(host);
    assert_eq!(shutdowns.try_iter().count(), 1);
}

#[test]
fn a_backend_that_cannot_be_made_fails_its_start() {
    let host = Host::native::<Relay>(|| panic!("no luck")).block().unwrap();
    assert_fails(host.start().block(), Spawn, "panicked: no luck");
}

#[test]
fn a_stuck_backend_takes_only_so_many_messages() {
    struct Stuck(mpsc::Receiver<()>);
    impl NativeBackend for Stuck {
        fn init(&mut self, _: &Value, out: &Outbox) {
            out.notify(json!("stuck"), None);
            let _ = self.0.recv();
        }

        fn request(&mut self, _: &str, _: &Value, _: &Outbox) -> Result<Value, String> {
            Ok(Value::Null)
        }
    }
    let (release, held) = mpsc::channel();
    let held = Mutex::new(Some(held));
    let host = Host::native(move || Stuck(held.lock().unwrap().take().unwrap()));
    let host = host.block().unwrap();
    host.start().block().unwrap();
    host.wait_messages("notify", 1).block();
    let taken = std::iter::repeat_with(|| host.event("client", json!({}))).take(1000);
    assert_eq!(taken.take_while(Result::is_ok).count(), 258);
    assert!(host.status().faults[0].contains("isn't reading its input"));
    drop(release);
    assert_eq!(violated(&host), ["byob.answers"]);
}

#[test]
#[ignore = "it is the process of the next test"]
fn as_a_process() {
    if std::env::var_os("SERVES").is_some() {
        serve_stdio(Box::new(Relay::default())).unwrap();
    }
}

#[test]
fn the_same_backend_serves_on_stdio_until_shutdown() {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args([
        "--ignored",
        "--exact",
        "--quiet",
        "byob::native::as_a_process",
    ]);
    child
        .env("SERVES", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = child.spawn().unwrap();
    let request = json!({"type": "request", "id": 4, "method": "refuse"});
    let input = format!("nope\n[]\n{request}\n{{\"type\":\"shutdown\"}}\n{request}\n");
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let stdout = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    // The other lines are the test harness's.
    let messages = stdout
        .lines()
        .filter_map(|it| serde_json::from_str::<Value>(it).ok());
    let reply = json!({"type": "reply", "id": 4, "error": "no"});
    let notice = json!({"type": "notice", "text": "after", "level": "info"});
    assert_eq!(Vec::from_iter(messages), [reply, notice]);
}
