//! When faults fire, and which are refused.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rehearsal::fakeplugin::lip::{FakeBackend, Mode, Reply};
use rehearsal::fakeplugin::{FakePlugin, Fault, On, Protocol};
use serde_json::json;
use tonic::Code;

use crate::client::Client;
use crate::launch::launch;
use crate::{Session, assert_status, faulty};

fn error() -> Fault {
    Fault::Error(10, "aimed".into())
}

fn verdict(backend: FakeBackend) -> String {
    let panic = catch_unwind(AssertUnwindSafe(|| drop(backend))).unwrap_err();
    *panic.downcast().unwrap()
}

/// Launches it twice and executes twice in each launch. Says which of the four failed.
async fn failures(on: On) -> Vec<bool> {
    let (backend, mut failed) = (faulty(on, error()), Vec::new());
    for _ in 0..2 {
        let (_plugin, socket) = launch(backend.path());
        let client = Client::over(socket).await;
        client.handshake("fake").await.unwrap();
        for _ in 0..2 {
            failed.push(client.complete().await.1.is_some());
        }
    }
    assert_eq!(
        backend.fired(),
        vec![error(); failed.iter().filter(|&&is| is).count()]
    );
    failed
}

#[tokio::test]
async fn counts_run_on_across_restarts() {
    assert_eq!(
        failures(On::any_tool().nth(3)).await,
        [false, false, true, false]
    );
    assert_eq!(
        failures(On::method("Execute").times(3)).await,
        [true, true, true, false]
    );
    assert_eq!(
        failures(On::any_tool().in_launch(2)).await,
        [false, false, true, true]
    );
    assert_eq!(
        failures(On::any_call().nth(7)).await,
        [false, false, true, false]
    );
}

#[tokio::test]
async fn a_predicate_sees_the_request() {
    let second_hi = On::from_fn(|call| {
        let parts = &call.params["invocation"]["messages"][0]["parts"];
        call.number == 4 && call.params["instance_id"] == "i1" && *parts == json!([{"text": "hi"}])
    });
    assert_eq!(failures(second_hi).await, [false, true, false, true]);

    let of_kind = On::from_fn(|call| call.params["kind"] == "other");
    let session = Session::launch(faulty(of_kind, error())).await;
    assert_status(
        session.client.handshake("other").await.err(),
        Code::Aborted,
        "aimed",
    );
    session.client.handshake("fake").await.unwrap();
}

#[tokio::test]
async fn a_fault_that_replaces_the_reply_leaves_the_script_for_the_retry() {
    let backend = FakeBackend::builder()
        .fault(On::any_tool().once(), error())
        .reply(Reply::text("retried"));
    let session = Session::configured(backend.start()).await;
    assert_status(session.client.complete().await.1, Code::Aborted, "aimed");
    assert!(session.client.complete().await.0[3].ends_with(b"retried"));
}

#[tokio::test]
async fn every_mode_fires_for_a_host_that_configures_and_executes() {
    for mode in Mode::all(Protocol::Lip).into_iter().skip(1) {
        // Dropping it checks that each of the mode's faults fired.
        let backend = FakeBackend::start(mode);
        let faults = match mode {
            Mode::CutFrame | Mode::LeavesChild | Mode::IgnoresShutdown | Mode::IgnoresSigterm => 2,
            _ => 1,
        };
        let (_plugin, socket) = launch(backend.path());
        let host = async {
            if let Ok(client) = Client::try_over(socket).await {
                let _however_it_goes = (client.handshake("fake").await, client.complete().await);
            }
            std::future::pending().await
        };
        tokio::select! {
            () = host => {}
            fired = async { backend.wait_fired(faults).await } => assert_eq!(fired.len(), faults, "{mode}"),
        }
    }
}

#[tokio::test]
async fn a_port_commits_all_but_the_faults_that_need_a_process() {
    let backend = FakeBackend::builder()
        .fault(On::handshake(), Fault::Signal(9))
        .fault(On::handshake(), error())
        .start();
    let client = Client::dial(backend.listen()).await;
    assert_status(
        client.replay("Negotiate").await.err(),
        Code::Aborted,
        "aimed",
    );
    let text = verdict(backend);
    assert!(
        text.contains("the fault Signal(9) for On::handshake() never fired"),
        "{text}"
    );
    assert!(
        text.contains("#1 fires the fault Error(10, \"aimed\")"),
        "{text}"
    );
}

#[tokio::test]
async fn a_size_that_cannot_be_had_or_a_predicate_that_panics_fails_the_test() {
    for (on, fault, problem) in [
        (
            On::method("Configure"),
            Fault::Size(1),
            "a reply of 4 bytes cannot be padded to 1",
        ),
        (
            On::any_tool(),
            Fault::Size(63),
            "a frame counts as 64 bytes or more, so none has 63",
        ),
        (
            On::from_fn(|_| panic!("oops")),
            Fault::NoReply,
            "a predicate panicked: oops",
        ),
    ] {
        let backend = faulty(on, fault);
        let client = Client::dial(backend.listen()).await;
        let _however_it_goes = (client.handshake("fake").await, client.complete().await);
        let text = verdict(backend);
        assert!(text.contains(problem), "{text}");
    }
}

#[test]
fn what_cannot_happen_is_refused_with_its_reason() {
    let only_execute = "for lip it can only be part of the reply to Execute";
    for (on, fault, why) in [
        (
            On::any_tool(),
            Fault::Bom,
            "it cannot apply to lip: its messages are not text",
        ),
        (
            On::any_tool(),
            Fault::WrongId,
            "it cannot apply to lip: its replies have no ids",
        ),
        (
            On::any_tool(),
            Fault::Batch,
            "it cannot apply to lip: its messages are not JSON; see `Body`",
        ),
        (
            On::any_tool(),
            Fault::MissingLength,
            "it cannot apply to lip: a length is always four bytes; see `WrongLength`",
        ),
        (
            On::launch(),
            Fault::Noise(vec![]),
            "it cannot apply to lip: its messages do not travel on stdout; see `Body`",
        ),
        (
            On::any_tool(),
            Fault::EndlessCursor,
            "it cannot apply to lip: it has no paging",
        ),
        (
            On::any_call(),
            Fault::ReplyToNotification,
            "it cannot apply to lip: its host sends no notifications",
        ),
        (On::handshake(), Fault::Flood(1), only_execute),
        (On::launch(), Fault::Flood(1), only_execute),
        (On::any_tool().after_reply(), Fault::Flood(1), only_execute),
        (
            On::any_tool(),
            Fault::WrongVersion,
            "for lip it can only be part of the reply to Negotiate or Describe",
        ),
        (
            On::tool("echo"),
            Fault::NoReply,
            "the protocol has no named tools; `On::any_tool()` aims at Execute",
        ),
        (
            On::method("configure"),
            Fault::NoReply,
            "the service has no such method; they are spelt like `Configure`",
        ),
    ] {
        let expected =
            format!("LIP backend `fake`: the fault {fault} for {on:?} is refused: {why}");
        let refusal = FakeBackend::builder().fault(on, fault).try_start();
        assert_eq!(refusal.unwrap_err().to_string(), expected);
    }
}

#[test]
fn the_modes_and_faults_of_one_protocol_are_refused_by_another() {
    for (refusal, why) in [
        (
            FakeBackend::try_start(Mode::Banner).err(),
            "unknown mode \"banner\"; the modes are valid, malformed_frame,",
        ),
        (
            FakePlugin::mcp().mode(Mode::Shutdown).try_start().err(),
            "unknown mode \"shutdown\"; the modes are valid, banner,",
        ),
        (
            FakePlugin::mcp()
                .fault(On::any_tool(), Fault::LeakSecrets)
                .try_start()
                .err(),
            "it cannot apply to mcp: it is an event of LIP's Execute",
        ),
    ] {
        let text = refusal.unwrap().to_string();
        assert!(text.contains(why), "{text}");
    }
}
