//! The fake in front of a real plugin, which here is our own executable.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;

use rehearsal_fakeplugin::lip::{
    EXIT_CODE, FakeBackend, FakeBackendBuilder, Mode, Record, Reply, code,
};
use rehearsal_fakeplugin::{Fault, On, Protocol};
use rehearsal_support::Ending;
use rehearsal_wire::lip::proto::{
    ClientFrameKind, ExecuteClientFrame, ExecuteServerFrame, Protobuf, ServerFrameKind,
};
use rehearsal_wire::lip::{CancelReason, Method};

use crate::client::Client;
use crate::launch::{Launched, launch};
use crate::replay::{decode, start};

fn wrapping(mode: Mode) -> FakeBackendBuilder {
    let mut real = Command::new(env!("CARGO_BIN_EXE_lip-backendplugin-fake"));
    FakeBackend::wrap(real.args(["-mode", mode.name()]))
}

async fn connect(backend: &FakeBackend) -> (Launched, Client) {
    let (plugin, socket) = launch(backend.path());
    (plugin, Client::over(socket).await)
}

async fn configured(backend: &FakeBackend) -> (Launched, Client) {
    let (plugin, client) = connect(backend).await;
    client.handshake("fake").await.unwrap();
    (plugin, client)
}

#[tokio::test]
async fn the_host_sees_and_the_journal_holds_the_same_as_without_the_wrapper() {
    // The other two wait, or lose the connection.
    let ends_by_itself = |mode: &Mode| ![Mode::BlockedCancel, Mode::ProcessExit].contains(mode);
    for mode in Mode::all(Protocol::Lip)
        .into_iter()
        .take(13)
        .filter(ends_by_itself)
    {
        let mut runs = Vec::new();
        for backend in [FakeBackend::start(mode), wrapping(mode).start()] {
            let (_plugin, client) = connect(&backend).await;
            let refusal = client.handshake("fake").await.err();
            let (frames, status) = client.complete().await;
            let statuses = [refusal, status]
                .map(|status| status.map(|status| (status.code(), status.message().to_owned())));
            let mut journal = backend.journal();
            journal.retain(|record| {
                !matches!(
                    record,
                    Record::Launched(_) | Record::ModeFault { .. } | Record::Note { .. }
                )
            });
            runs.push((frames, statuses, journal));
        }
        assert!(runs[0] == runs[1], "{mode}: {:.4000}", format!("{runs:?}"));
    }
}

#[tokio::test]
async fn frames_that_faults_add_are_numbered_along_with_the_real_ones() {
    let faults = [Fault::Flood(2), Fault::CommitOutput, Fault::Duplicate];
    let add =
        |builder: FakeBackendBuilder, fault: &Fault| builder.fault(On::any_tool(), fault.clone());
    let mut runs = Vec::new();
    for builder in [FakeBackend::builder(), wrapping(Mode::Valid)] {
        let backend = faults.iter().fold(builder, add).start();
        let (_plugin, client) = configured(&backend).await;
        let (frames, _) = client.complete().await;
        runs.push(Vec::from_iter(
            frames
                .iter()
                .map(|frame| decode::<ExecuteServerFrame>(frame)),
        ));
        assert_eq!(backend.fired(), faults);
    }
    assert_eq!(runs[0], runs[1]);
    assert!(runs[1].iter().map(|frame| frame.sequence).eq(0..14));
    assert_eq!(runs[1][12].kind(), ServerFrameKind::Terminal);
}

#[tokio::test]
async fn faults_and_scripted_replies_come_before_the_real_plugin() {
    let backend = wrapping(Mode::CommitThenFail)
        .fault(On::handshake().once(), Fault::WrongVersion)
        .fault(On::any_tool().once(), Fault::Error(14, "100% né".into()))
        .reply(Reply::text("scripted"))
        .start();
    let (_plugin, client) = connect(&backend).await;
    assert_eq!(client.negotiate().await.plugin_major, 99);
    client.handshake("fake").await.unwrap();
    assert_eq!(client.complete().await.1.unwrap().message(), "100% né");
    assert!(client.complete().await.0[3].ends_with(b"scripted"));
    assert_eq!(
        client.complete().await.1.unwrap().message(),
        code::COMMIT_THEN_FAIL
    );
}

#[tokio::test]
async fn a_cancel_the_end_of_input_and_a_reset_reach_the_real_plugin() {
    let backend = wrapping(Mode::BlockedCancel).start();
    let (_plugin, client) = configured(&backend).await;
    let cancel = ExecuteClientFrame {
        kind: ClientFrameKind::Cancel.into(),
        instance_id: "i1".into(),
        cancel_reason: CancelReason::Host as i32,
        ..Default::default()
    };
    let cancelled = client.execute(&start()).await.unwrap();
    cancelled.send(&cancel.encode_to_vec());
    assert_eq!(
        cancelled.rest().await.1.unwrap().message(),
        code::BLOCKED_CANCEL
    );
    let is_cancel = |record: &Record| matches!(record, Record::CancelRequested { rpc: 3, .. });
    assert!(backend.journal().iter().any(is_cancel));

    let mut ended = client.execute(&start()).await.unwrap();
    ended.end_input();
    assert_eq!(
        ended.rest().await.1.unwrap().message(),
        code::BLOCKED_CANCEL
    );

    let reset = client.execute(&start()).await.unwrap();
    reset.reset();
    backend.wait_finished(Method::Execute, 3).await;
    // The real plugin closes an instance only when it has no call in flight.
    client.replay("CloseInstance").await.unwrap();
}

#[tokio::test]
async fn it_ends_as_the_real_plugin_does_once_all_that_it_sent_is_out() {
    for (mode, frames, ending) in [
        (Mode::ProcessExit, 0, Ending::Exited(EXIT_CODE)),
        (Mode::ExitWhenIdle, 10, Ending::Exited(0)),
        (Mode::Killed, 0, Ending::Signalled(9)),
    ] {
        let backend = wrapping(mode).start();
        let (_plugin, client) = configured(&backend).await;
        let (seen, status) = client.complete().await;
        // Only a status that tonic made up, from a broken connection, has a source.
        let is_lost = status.map(|status| std::error::Error::source(&status).is_some());
        assert_eq!(
            (seen.len(), is_lost),
            (frames, (frames == 0).then_some(true)),
            "{mode}"
        );
        assert_eq!(backend.wait_gone(1).await, [ending]);
    }
}

#[tokio::test]
async fn a_hang_up_reaches_the_real_plugin() {
    let backend = wrapping(Mode::Valid).start();
    let (plugin, client) = configured(&backend).await;
    drop(client);
    assert_eq!(plugin.wait_exit().await.code(), Some(0));
}

#[tokio::test]
async fn the_real_plugin_is_gone_once_the_fake_is_dropped() {
    let backend = wrapping(Mode::IgnoresSigterm).start();
    let _running = configured(&backend).await;
    let note = backend.journal()[1].to_string();
    let (_, pid) = note.split_once("runs the real plugin as pid ").unwrap();
    let process = Path::new("/proc").join(pid);
    assert!(process.exists());
    drop(backend);
    assert!(!process.exists());
}

#[test]
fn a_command_that_cannot_run_fails_the_test() {
    let backend = FakeBackend::wrap(Command::new("/no/such/plugin")).start();
    let (plugin, _socket) = launch(backend.path());
    assert_eq!(plugin.wait_exit().block().code(), Some(127));
    let panic = catch_unwind(AssertUnwindSafe(|| drop(backend))).unwrap_err();
    let text: String = *panic.downcast().unwrap();
    assert!(text.contains("/no/such/plugin"), "{text}");
}

#[test]
fn what_is_up_to_the_real_plugin_is_refused() {
    assert_eq!(
        wrapping(Mode::Valid)
            .feature("a")
            .try_start()
            .unwrap_err()
            .to_string(),
        "LIP backend `fake`: the version and the features are up to the real plugin"
    );
    let backend = wrapping(Mode::Valid).start();
    let only_launched =
        "a fake that wraps a real plugin has to be launched, from its executable or a staged root";
    assert_eq!(backend.try_listen().unwrap_err().to_string(), only_launched);
    assert_eq!(
        backend.configure("fake", "").unwrap_err().message,
        only_launched
    );
}
