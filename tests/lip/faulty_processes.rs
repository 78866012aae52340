//! The catalogue's faults of the process, as a host sees them.

use std::io::{Read, Write};
use std::time::Duration;

use rehearsal::Ending;
use rehearsal::fakeplugin::lip::{EXIT_CODE, FakeBackend, Mode, Record, Reply};
use rehearsal::fakeplugin::{Fault, On};
use rehearsal::wire::lip::Method;

use crate::client::Client;
use crate::launch::launch;
use crate::replay::start;
use crate::{Session, assert_lost, faulty, logged};

const SIGTERM: i32 = 15;

fn calls(backend: &FakeBackend) -> usize {
    let is_call = |record: &&Record| matches!(record, Record::Called { .. });
    backend.journal().iter().filter(is_call).count()
}

#[tokio::test]
async fn it_exits_or_dies_in_the_call_that_is_aimed_at() {
    for (fault, ending) in [
        (Fault::Exit(7), Ending::Exited(7)),
        (Fault::Signal(9), Ending::Signalled(9)),
    ] {
        let session = Session::launch(faulty(On::method("Configure"), fault.clone())).await;
        assert_lost(session.client.handshake("fake").await.err());
        assert_eq!(session.backend.wait_gone(1).await, [ending]);
        assert_eq!(
            (session.backend.fired(), calls(&session.backend)),
            (vec![fault], 2)
        );
    }
}

#[tokio::test]
async fn the_whole_reply_is_out_before_an_end_that_comes_after_it() {
    for fault in [Fault::Exit(0), Fault::Signal(9), Fault::CloseStdout] {
        let backend = FakeBackend::builder()
            .fault(On::any_tool(), Fault::Size(200_000))
            .fault(On::any_tool().after_reply(), fault.clone())
            .start();
        for round in 1..=3 {
            let (_plugin, socket) = launch(backend.path());
            let client = Client::over(socket).await;
            client.handshake("fake").await.unwrap();
            let (frames, status) = client.complete().await;
            assert_eq!(
                (frames.len(), status.map(|status| status.to_string())),
                (11, None)
            );
            assert_eq!(backend.wait_fired(2 * round).await.last(), Some(&fault));
        }
    }
}

#[tokio::test]
async fn a_fault_after_the_reply_counts_as_reached_before_the_host_can_have_that() {
    let backend = FakeBackend::builder()
        .reply(Reply::new().until_cancelled())
        .mode(Mode::ExitWhenIdle);
    let session = Session::configured(backend.start()).await;
    let _accepted = session.client.execute(&start()).await.unwrap();
    assert_eq!(session.backend.fired(), []);
    session.backend.verify();
}

#[tokio::test]
async fn a_crash_loop_ends_when_its_count_does() {
    let backend = faulty(On::launch().times(2), Fault::Exit(1));
    for _ in 0..2 {
        let (plugin, _socket) = launch(backend.path());
        assert_eq!(plugin.wait_exit().await.code(), Some(1));
    }
    let session = Session::configured(backend).await;
    assert_eq!(session.backend.fired(), [Fault::Exit(1), Fault::Exit(1)]);
}

#[tokio::test]
async fn a_slow_start_or_a_pause_in_reading_only_makes_it_late() {
    let length = Duration::from_millis(400);
    for fault in [Fault::Delay(length), Fault::PauseReading(length)] {
        let started = std::time::Instant::now();
        let session = Session::configured(faulty(On::launch(), fault.clone())).await;
        assert!(started.elapsed() >= length, "{fault:?}");
        assert_eq!(session.backend.fired(), [fault]);
    }
}

#[tokio::test]
async fn while_it_does_not_read_no_call_reaches_it() {
    let forever = Duration::from_hours(1);
    for (on, fault, calls_read) in [
        (On::launch(), Fault::Delay(forever), 0),
        (On::handshake(), Fault::StopReading, 1),
        (On::handshake(), Fault::PauseReading(forever), 1),
    ] {
        let session = Session::launch(faulty(on, fault.clone())).await;
        let is_answered = async { session.client.handshake("fake").await.is_ok() };
        let give_up = async {
            assert_eq!(session.backend.wait_fired(1).await, [fault]);
            if calls_read > 0 {
                session.backend.wait_finished(Method::Negotiate, 1).await;
            }
            // Nothing can fence a plugin that does not read, so this takes a quiet period.
            session.backend.wait_quiet(Duration::from_millis(100)).await;
            session.plugin.kill();
        };
        assert!(!tokio::join!(is_answered, give_up).0);
        assert_eq!(calls(&session.backend), calls_read);
    }
}

#[tokio::test]
async fn with_its_channel_closed_it_lives_on() {
    let session = Session::configured(FakeBackend::start(Mode::ClosedStdout)).await;
    assert_lost(session.client.complete().await.1);
    assert_eq!(session.backend.fired(), [Fault::CloseStdout]);
    session.plugin.kill();
    assert_eq!(session.backend.wait_gone(1).await, [Ending::Killed]);
}

#[tokio::test]
async fn a_flood_of_stderr_holds_the_reply_until_the_host_reads_it() {
    let session = Session::configured(FakeBackend::start(Mode::StderrFlood)).await;
    let drain = async {
        let fired = session.backend.wait_fired(1).await;
        let [Fault::StderrFlood { bytes, .. }] = fired[..] else {
            panic!("{fired:?}")
        };
        session.client.call("Health", &[]).await.unwrap();
        assert_eq!(session.backend.execute_count(), 0);
        let mut flood = vec![0; bytes];
        session.plugin.stderr().read_exact(&mut flood).unwrap();
        assert!(flood.iter().all(|&byte| byte == b'e'));
    };
    let ((frames, _), ()) = tokio::join!(session.client.complete(), drain);
    assert_eq!(frames.len(), 10);
}

#[tokio::test]
async fn it_can_survive_sigterm() {
    let session = Session::configured(faulty(On::launch(), Fault::IgnoreSigterm)).await;
    session.plugin.signal(SIGTERM);
    logged(&session.backend, "got SIGTERM", 1).await;
    let is_caught = |record: &Record| {
        matches!(
            record,
            Record::Caught {
                signal: SIGTERM,
                ..
            }
        )
    };
    assert!(session.backend.journal().iter().any(is_caught));
    assert_eq!(session.client.complete().await.0.len(), 10);
    assert_eq!(session.backend.fired(), [Fault::IgnoreSigterm]);
}

#[tokio::test]
async fn it_can_ignore_both_requests_to_shut_down() {
    let Session {
        client,
        backend,
        plugin: _plugin,
        root: _root,
    } = Session::configured(faulty(On::launch(), Fault::IgnoreShutdown)).await;
    tokio::select! {
        closed = client.replay("CloseInstance") => panic!("{closed:?}"),
        shut = client.call("GracefulShutdown", &[]) => panic!("{shut:?}"),
        () = async { logged(&backend, "ignores the request to shut down", 2).await } => {}
    }
    assert_eq!(client.call("Health", &[]).await.unwrap(), [0x08, 1]);
    assert_eq!(client.complete().await.0.len(), 10);
    assert!(backend.wait_finished(Method::CloseInstance, 1).await[0].is_err());
}

#[tokio::test]
async fn a_launch_is_not_gone_while_the_child_that_it_left_holds_its_channel() {
    let session = Session::configured(FakeBackend::start(Mode::LeavesChild)).await;
    let host = async {
        assert_eq!(session.plugin.wait_exit().await.code(), Some(EXIT_CODE));
        let early = session
            .backend
            .wait_gone(1)
            .within(Duration::from_millis(50));
        let error = early.fallible().await.unwrap_err().to_string();
        assert!(error.contains("wanted 1 finished launch"), "{error}");
    };
    tokio::select! {
        biased;
        ended = session.client.complete() => panic!("the channel closed: {ended:?}"),
        () = host => session.plugin.kill(),
    }
    assert_eq!(
        session.backend.wait_gone(1).await,
        [Ending::Exited(EXIT_CODE)]
    );
    assert_eq!(
        session.backend.fired(),
        [Fault::LeaveChild, Fault::Exit(EXIT_CODE)]
    );
}

#[tokio::test]
async fn a_hang_up_and_bytes_that_are_not_http2_are_moments_of_their_own() {
    let backend = FakeBackend::builder()
        .fault(On::eof(), Fault::Exit(4))
        .fault(On::bad_input(), Fault::Exit(5))
        .allow_violations()
        .start();
    let (plugin, mut socket) = launch(backend.path());
    socket
        .write_all(b"GET / HTTP/1.1\r\nHost: plugin\r\n\r\n")
        .unwrap();
    assert_eq!(plugin.wait_exit().await.code(), Some(5));
    let session = Session::configured(backend).await;
    drop(session.client);
    assert_eq!(session.plugin.wait_exit().await.code(), Some(4));
}
