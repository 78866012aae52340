//! Each mode's own fault, as a host sees it.

use rehearsal::Ending;
use rehearsal::fakeplugin::lip::{EXIT_CODE, FakeBackend, Mode, Reply, code};
use rehearsal::wire::lip::{ErrorCode, Event, PluginError};
use rehearsal_wire::lip::proto::{ExecuteServerFrame, Protobuf};
use tonic::{Code, Status};

use crate::client::Client;
use crate::launch::launch;
use crate::replay::{all_captured, captured, decode, start};
use crate::{Session, assert_lost, assert_status};

/// The frames after the one that accepts, and the status if the call fails.
async fn after_accepting(backend: FakeBackend) -> (Vec<Vec<u8>>, Option<Status>) {
    let session = Session::configured(backend).await;
    let (mut frames, status) = session.client.complete().await;
    assert_eq!(
        frames.remove(0),
        captured("localstub", "ExecuteServerFrame")
    );
    assert_eq!(session.backend.execute_count(), 1);
    (frames, status)
}

/// The one frame that a mode sends before it fails with its code.
async fn faulty_frame(mode: Mode) -> Vec<u8> {
    let (mut frames, status) = after_accepting(FakeBackend::start(mode)).await;
    assert_status(status, Code::Unknown, &format!("fake:{mode}"));
    assert_eq!(frames.len(), 1);
    frames.remove(0)
}

#[tokio::test]
async fn four_modes_send_the_frames_that_upstreams_fake_did() {
    for (mode, failure) in [
        (Mode::CommitThenFail, Some(code::COMMIT_THEN_FAIL)),
        (Mode::DuplicateTerminal, Some(code::DUPLICATE_TERMINAL)),
        (Mode::SecretTerminal, None),
        (Mode::ExactReasoningEvent, None),
    ] {
        let mut expected = all_captured(&format!("fake-{mode}"), "ExecuteServerFrame");
        if mode == Mode::ExactReasoningEvent {
            // Its terminal frame is listed only where it first appeared.
            expected.push(all_captured("fake-duplicate_terminal", "ExecuteServerFrame").remove(1));
        }
        let (frames, status) = after_accepting(FakeBackend::start(mode)).await;
        assert_eq!(frames, expected, "{mode}");
        let status = status
            .as_ref()
            .map(|status| (status.code(), status.message()));
        assert_eq!(status, failure.map(|code| (Code::Unknown, code)));
    }
}

#[tokio::test]
async fn malformed_frame_sends_bytes_that_are_not_protobuf() {
    let junk = faulty_frame(Mode::MalformedFrame).await;
    assert!(
        ExecuteServerFrame::decode(&*junk)
            .unwrap_err()
            .to_string()
            .contains("invalid varint")
    );
}

#[tokio::test]
async fn unknown_event_kind_sends_kind_99() {
    assert_eq!(
        faulty_frame(Mode::UnknownEventKind).await,
        [0x08, 2, 0x10, 1, 0x1a, 2, 0x08, 99]
    );
}

#[tokio::test]
async fn oversize_sends_a_frame_over_the_limit_in_a_message_that_grpc_allows() {
    let frame: ExecuteServerFrame = decode(&faulty_frame(Mode::Oversize).await);
    assert_eq!(
        (frame.sequence, frame.event.unwrap().delta().len()),
        (1, 1_048_577)
    );
}

#[tokio::test]
async fn oversize_is_over_a_limit_that_the_host_raised() {
    let session = Session::launch(FakeBackend::start(Mode::Oversize)).await;
    let token = session.client.negotiate().await.negotiation_token;
    let raised = session.client.configure(&token, |request| {
        request
            .runtime_policy
            .as_mut()
            .unwrap()
            .max_stream_frame_bytes = 2_000_000;
    });
    raised.await.unwrap();
    let frame: ExecuteServerFrame = decode(&session.client.complete().await.0[1]);
    assert_eq!(frame.event.unwrap().delta().len(), 2_000_001);
}

#[tokio::test]
async fn slow_output_sends_nothing_and_fails() {
    let (frames, status) = after_accepting(FakeBackend::start(Mode::SlowOutput)).await;
    assert!(frames.is_empty());
    assert_status(status, Code::Unknown, code::SLOW_OUTPUT);
}

#[tokio::test]
async fn process_exit_really_exits_before_any_frame() {
    let session = Session::configured(FakeBackend::start(Mode::ProcessExit)).await;
    let lost = session.client.execute(&start()).await.unwrap_err();
    assert_lost(lost);
    assert_eq!(session.plugin.wait_exit().await.code(), Some(EXIT_CODE));
    assert_eq!(
        session.backend.wait_gone(1).await,
        [Ending::Exited(EXIT_CODE)]
    );
    assert_eq!(session.backend.execute_count(), 0);
}

#[tokio::test]
async fn process_exit_is_an_exit_however_quickly_the_host_kills_a_plugin_that_it_lost() {
    let backend = FakeBackend::start(Mode::ProcessExit);
    for _ in 0..8 {
        let (plugin, socket) = launch(backend.path());
        let client = Client::over(socket).await;
        client.handshake("fake").await.unwrap();
        client.execute(&start()).await.unwrap_err();
        plugin.kill();
    }
    assert_eq!(backend.wait_gone(8).await, [Ending::Exited(EXIT_CODE); 8]);
}

#[tokio::test]
async fn two_modes_negotiate_and_then_fail_configure() {
    for (mode, code) in [
        (Mode::Shutdown, code::SHUTDOWN),
        (Mode::UnauthorizedPeer, code::UNAUTHORIZED_PEER),
    ] {
        let session = Session::launch(FakeBackend::start(mode)).await;
        assert_status(
            session.client.handshake("fake").await.err(),
            Code::Unknown,
            code,
        );
    }
}

#[tokio::test]
async fn a_scripted_reply_travels_event_by_event() {
    let error = PluginError::new(ErrorCode::ProviderTransient, "e").retryable();
    let reply = Reply::new()
        .event(Event::ReasoningSignatureDelta("s".into()))
        .event(Event::ReasoningOpaqueDelta(vec![0xff]))
        .event(Event::Warning("w".into()))
        .event(Event::AssistantFileRef("f".into()))
        .event(Event::Error(error))
        .diagnostic("d");
    let (frames, status) = after_accepting(FakeBackend::builder().reply(reply).start()).await;
    assert!(status.is_none(), "{status:?}");
    // Worked out from the field numbers, since upstream's plugins were not seen to send these.
    let expected: [&[u8]; 7] = [
        b"\x08\x02\x10\x01\x1a\x05\x08\x05\x22\x01s",
        b"\x08\x02\x10\x02\x1a\x05\x08\x06\x2a\x01\xff",
        b"\x08\x02\x10\x03\x1a\x05\x08\x0b\x4a\x01w",
        b"\x08\x02\x10\x04\x1a\x05\x08\x0f\x62\x01f",
        b"\x08\x02\x10\x05\x1a\x0b\x08\x0c\x52\x07\x08\x0a\x12\x01e\x18\x01",
        b"\x08\x03\x10\x06\x22\x01d",
        b"\x08\x05\x10\x07\x32\x02\x08\x01",
    ];
    assert_eq!(frames, expected);
}
