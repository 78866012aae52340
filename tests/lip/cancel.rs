//! The three ways in which a host stops a call: a frame, the end of its input, and a reset.

use std::time::Duration;

use rehearsal::fakeplugin::lip::{FakeBackend, FakeBackendBuilder, Mode, Record, Reply, code};
use rehearsal::wire::grpc;
use rehearsal::wire::lip::{CancelReason, Method};
use rehearsal_wire::lip::proto::{ExecuteClientFrame, ExecuteServerFrame};
use tonic::Code;

use crate::client::Execute;
use crate::replay::{all_captured, captured, decode, edited, start};
use crate::{Session, assert_status, logged};

fn cancel() -> Vec<u8> {
    captured("fake-blocked_cancel", "ExecuteClientFrame")
}

fn blocked() -> FakeBackendBuilder {
    FakeBackend::builder().mode(Mode::BlockedCancel)
}

fn slow() -> FakeBackendBuilder {
    FakeBackend::builder()
        .mode(Mode::SlowOutput)
        .slow_wait(Duration::MAX)
}

fn scripted(reply: Reply) -> FakeBackendBuilder {
    FakeBackend::builder().reply(reply)
}

/// A call that the plugin has accepted.
async fn accepted(builder: FakeBackendBuilder) -> (Session, Execute) {
    let session = Session::configured(builder.allow_violations().start()).await;
    let mut execute = session.client.execute(&start()).await.unwrap();
    assert_eq!(
        execute.next().await.unwrap(),
        Some(captured("localstub", "ExecuteServerFrame"))
    );
    (session, execute)
}

#[tokio::test]
async fn a_stalled_mode_answers_a_cancel_with_its_code_and_no_frame() {
    for (builder, code) in [
        (blocked(), code::BLOCKED_CANCEL),
        (slow(), code::SLOW_OUTPUT),
    ] {
        let (session, execute) = accepted(builder).await;
        execute.send(&cancel());
        let (frames, status) = execute.rest().await;
        assert!(frames.is_empty());
        assert_status(status, Code::Unknown, code);
        let is_cancel = |record: &Record| {
            matches!(
                record,
                Record::CancelRequested {
                    reason: CancelReason::Host,
                    ..
                }
            )
        };
        assert!(session.backend.journal().iter().any(is_cancel));
    }
}

#[tokio::test]
async fn a_scripted_wait_acknowledges_a_cancel() {
    for reply in [
        Reply::new().until_cancelled(),
        Reply::new().pause(Duration::MAX).diagnostic("never sent"),
    ] {
        let (_session, execute) = accepted(scripted(reply)).await;
        execute.send(&cancel());
        let (frames, status) = execute.rest().await;
        assert!(status.is_none(), "{status:?}");
        assert_eq!(frames, all_captured("cancel-reply", "ExecuteServerFrame"));
    }
}

#[tokio::test]
async fn the_end_of_input_stops_what_waits_to_be_cancelled() {
    let (_session, mut execute) = accepted(blocked()).await;
    execute.end_input();
    assert_status(execute.rest().await.1, Code::Unknown, code::BLOCKED_CANCEL);

    let (_session, mut execute) = accepted(scripted(Reply::new().until_cancelled())).await;
    execute.end_input();
    let terminal: ExecuteServerFrame = decode(&execute.rest().await.0.concat());
    assert_eq!(
        (terminal.sequence, terminal.terminal.unwrap().status),
        (1, 3)
    );
}

#[tokio::test]
async fn the_end_of_input_does_not_cut_a_pause_short() {
    let (length, started) = (Duration::from_millis(400), std::time::Instant::now());
    let reply = Reply::new().pause(length).diagnostic("after");
    let (_session, mut execute) = accepted(scripted(reply)).await;
    execute.end_input();
    assert_eq!(
        decode::<ExecuteServerFrame>(&execute.rest().await.0[0]).diagnostic,
        "after"
    );
    assert!(started.elapsed() >= length);
}

#[tokio::test]
async fn a_reset_ends_the_call_and_spares_the_plugin() {
    let paused = scripted(Reply::new().pause(Duration::MAX));
    for (builder, code) in [
        (blocked(), grpc::Code::Cancelled),
        (paused, grpc::Code::Cancelled),
        (slow(), grpc::Code::Unknown),
    ] {
        let (session, execute) = accepted(builder).await;
        execute.reset();
        let outcomes = session.backend.wait_finished(Method::Execute, 1).await;
        assert_eq!(outcomes[0].as_ref().unwrap_err().code, code);
        session.client.replay("CloseInstance").await.unwrap();
    }
}

#[tokio::test]
async fn a_cancel_without_an_instance_is_refused() {
    let (_session, execute) = accepted(blocked()).await;
    execute.send(&edited(&cancel(), |frame: &mut ExecuteClientFrame| {
        frame.instance_id.clear()
    }));
    let problem = "backendplugin: invalid frame payload: Cancel has no instance_id";
    assert_status(execute.rest().await.1, Code::InvalidArgument, problem);
}

#[tokio::test]
async fn closing_an_instance_waits_for_its_call_and_refuses_new_ones() {
    let (session, execute) = accepted(blocked()).await;
    let client = &session.client;
    let meanwhile = async {
        logged(&session.backend, "#4 waits for 1 call in flight", 1).await;
        let refusal = client.replay("ResolveProfile").await.err();
        assert_status(
            refusal,
            Code::FailedPrecondition,
            "backendplugin: instance has active execute leases",
        );
        execute.send(&cancel());
    };
    let (closed, ()) = tokio::join!(client.replay("CloseInstance"), meanwhile);
    closed.unwrap();
    let last_two = session
        .backend
        .journal()
        .into_iter()
        .rev()
        .filter_map(|record| match record {
            Record::Finished { method, .. } => Some(method),
            _ => None,
        });
    assert_eq!(
        last_two.take(2).collect::<Vec<_>>(),
        [Method::CloseInstance, Method::Execute]
    );
}

#[tokio::test]
async fn a_close_that_runs_out_of_time_leaves_the_instance_open() {
    let (session, _execute) = accepted(blocked()).await;
    let mut close = tonic::Request::new(captured("localstub", "CloseInstanceRequest"));
    close.set_timeout(Duration::from_millis(1));
    let expired = session.client.call_with("CloseInstance", close).await;
    assert_status(
        expired.err(),
        Code::DeadlineExceeded,
        "the call's deadline passed",
    );
    session.client.replay("ResolveProfile").await.unwrap();
}
