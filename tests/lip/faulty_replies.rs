//! The catalogue's faults of bytes and messages, as a host sees them.

use std::time::Duration;

use rehearsal::fakeplugin::lip::{FakeBackend, Record};
use rehearsal::fakeplugin::{Fault, On};
use rehearsal::wire::lip::Method;
use rehearsal_wire::lip::proto::{self, ExecuteServerFrame, Protobuf, ServerFrameKind};
use tonic::{Code, Status};

use crate::replay::{decode, start};
use crate::{Session, assert_lost, assert_status, faulty};

const WHOLE_REPLY: usize = 10;
const MOMENT: Duration = Duration::from_millis(1);
const FOREVER: Duration = Duration::from_hours(1);

async fn execute_with(fault: Fault) -> (Vec<Vec<u8>>, Option<Status>) {
    let session = Session::configured(faulty(On::any_tool(), fault.clone())).await;
    let outcome = session.client.complete().await;
    assert_eq!(session.backend.fired(), [fault]);
    outcome
}

/// The frames of an Execute that ends without a status.
async fn frames_with(fault: Fault) -> Vec<ExecuteServerFrame> {
    let (frames, status) = execute_with(fault).await;
    assert!(status.is_none(), "{status:?}");
    frames.iter().map(|frame| decode(frame)).collect()
}

async fn negotiate_with(fault: Fault) -> Result<Vec<u8>, Status> {
    let session = Session::launch(faulty(On::handshake(), fault.clone())).await;
    let outcome = session.client.replay("Negotiate").await;
    assert_eq!(session.backend.fired(), [fault]);
    outcome
}

#[tokio::test]
async fn an_error_is_a_status_with_its_code_or_else_unknown() {
    let unavailable = negotiate_with(Fault::Error(14, "later".into())).await;
    assert_status(unavailable.err(), Code::Unavailable, "later");
    let (frames, status) = execute_with(Fault::Error(-32603, "broken".into())).await;
    assert_eq!(frames.len(), 1);
    assert_status(status, Code::Unknown, "broken");
}

#[tokio::test]
async fn a_call_that_is_unanswered_or_late_stays_open_while_others_are_served() {
    for fault in [Fault::NoReply, Fault::Delay(FOREVER)] {
        for method in [Method::ResolveProfile, Method::Execute] {
            let on = On::method(format!("{method:?}"));
            let Session {
                client,
                backend,
                plugin: _plugin,
                root: _root,
            } = Session::configured(faulty(on, fault.clone())).await;
            let held = async {
                match method {
                    Method::Execute => drop(client.complete().await),
                    _ => drop(client.replay("ResolveProfile").await),
                }
            };
            let others = async {
                assert_eq!(backend.wait_fired(1).await, std::slice::from_ref(&fault));
                client.call("Health", &[]).await.unwrap();
            };
            tokio::select! {
                biased;
                () = held => panic!("{method:?} was answered in spite of {fault}"),
                () = others => drop(client),
            }
            let ending = backend.wait_finished(method, 1).await.remove(0);
            assert_eq!(ending.unwrap_err().message, "the peer cancelled the call");
        }
    }
}

#[tokio::test]
async fn a_slow_reply_arrives_whole() {
    let drip = Fault::Drip {
        bytes: 3,
        pause: MOMENT,
    };
    for fault in [Fault::Delay(MOMENT), Fault::Split(MOMENT), drip] {
        let response = negotiate_with(fault.clone()).await.unwrap();
        assert!(decode::<proto::NegotiateResponse>(&response).compatible);
        assert_eq!(frames_with(fault).await.len(), WHOLE_REPLY);
    }
}

#[tokio::test]
async fn a_split_or_dripped_frame_is_unfinished_during_its_pause() {
    for fault in [
        Fault::Split(FOREVER),
        Fault::Drip {
            bytes: 3,
            pause: FOREVER,
        },
    ] {
        let backend = FakeBackend::builder()
            .fault(On::any_tool(), fault)
            .fault(On::method("Health"), Fault::Exit(0));
        let session = Session::configured(backend.start()).await;
        let mut execute = session.client.execute(&start()).await.unwrap();
        for _ in 1..WHOLE_REPLY {
            execute.next().await.unwrap().unwrap();
        }
        assert_lost(session.client.call("Health", &[]).await.err());
        assert_lost(execute.next().await.err());
    }
}

#[tokio::test]
async fn a_reply_after_cancel_waits_for_the_end_of_input() {
    let session = Session::configured(faulty(On::any_call(), Fault::ReplyAfterCancel)).await;
    let mut execute = session.client.execute(&start()).await.unwrap();
    session.client.call("Health", &[]).await.unwrap();
    let is_sent = |record: &&Record| matches!(record, Record::Sent { .. });
    assert_eq!(session.backend.journal().iter().filter(is_sent).count(), 1);
    execute.end_input();
    assert_eq!(execute.rest().await.0.len(), WHOLE_REPLY);
    assert_eq!(session.backend.fired(), [Fault::ReplyAfterCancel]);
}

#[tokio::test]
async fn a_reordered_reply_comes_after_the_next() {
    for method in [Method::ResolveProfile, Method::Execute] {
        let on = On::method(format!("{method:?}"));
        let Session {
            client, backend, ..
        } = &Session::configured(faulty(on, Fault::Reorder)).await;
        let first = async {
            match method {
                Method::Execute => assert_eq!(client.complete().await.0.len(), WHOLE_REPLY),
                _ => drop(client.replay("ResolveProfile").await.unwrap()),
            }
        };
        tokio::join!(first, async {
            assert_eq!(backend.wait_fired(1).await, [Fault::Reorder]);
            client.call("Health", &[]).await.unwrap();
        });
        let finished = backend
            .journal()
            .into_iter()
            .filter_map(|record| match record {
                Record::Finished { method, .. } => Some(method),
                _ => None,
            });
        assert_eq!(Vec::from_iter(finished.skip(2)), [Method::Health, method]);
    }
}

#[tokio::test]
async fn a_duplicate_is_a_second_terminal_frame_or_a_second_message() {
    let frames = frames_with(Fault::Duplicate).await;
    let last = frames[WHOLE_REPLY - 1..]
        .iter()
        .map(|frame| (frame.kind(), frame.sequence));
    let terminal = ServerFrameKind::Terminal;
    assert_eq!(Vec::from_iter(last), [(terminal, 9), (terminal, 10)]);

    let session = Session::launch(faulty(On::method("Health"), Fault::Duplicate)).await;
    assert_eq!(
        session.client.call_for_all("Health", &[]).await,
        [[0x08, 1]; 2]
    );
}

#[tokio::test]
async fn a_body_takes_the_place_of_the_reply() {
    let junk = Fault::Body("junk".into());
    assert_eq!(negotiate_with(junk.clone()).await.unwrap(), b"junk");
    let (frames, status) = execute_with(junk).await;
    assert_eq!(
        (&frames[1..], status.is_none()),
        (&[b"junk".to_vec()][..], true)
    );
}

#[tokio::test]
async fn invalid_utf8_makes_the_terminal_frame_unreadable() {
    let (frames, _) = execute_with(Fault::InvalidUtf8).await;
    let error = ExecuteServerFrame::decode(&*frames[WHOLE_REPLY - 1]).unwrap_err();
    assert!(error.to_string().contains("not UTF-8"), "{error}");
}

#[tokio::test]
async fn a_cut_frame_or_a_length_too_great_leaves_the_host_short_of_bytes() {
    const SHORT: &str = "Unexpected EOF decoding stream.";
    for fault in [Fault::CutFrame, Fault::WrongLength(1)] {
        assert_status(
            negotiate_with(fault.clone()).await.err(),
            Code::Internal,
            SHORT,
        );
        let (frames, status) = execute_with(fault).await;
        assert_eq!(frames.len(), WHOLE_REPLY - 1);
        assert_status(status, Code::Internal, SHORT);
    }
}

#[tokio::test]
async fn a_length_too_small_cuts_the_terminal_frame() {
    let (frames, _) = execute_with(Fault::WrongLength(-1)).await;
    assert_eq!(frames[WHOLE_REPLY - 1], b"\x08\x05\x10\x09\x32\x02\x08");
}

#[tokio::test]
async fn a_padded_message_means_the_same_up_to_the_limit_of_grpc() {
    for (fault, size) in [(Fault::Size(300), 300), (Fault::AtLimit, 4_194_304)] {
        let response = negotiate_with(fault).await.unwrap();
        assert_eq!(response.len(), size);
        assert!(decode::<proto::NegotiateResponse>(&response).compatible);
    }
    let over = negotiate_with(Fault::OverLimit).await.unwrap_err();
    assert!(over.message().contains("found 4194305 bytes"), "{over:?}");
}

#[tokio::test]
async fn added_text_follows_the_opening_events_and_has_the_size_that_the_host_measures() {
    for (fault, length) in [
        (Fault::Size(100), 36),
        (Fault::AtLimit, 1_048_512),
        (Fault::OverLimit, 1_048_513),
        (Fault::OversizeDelta, 1_048_577),
        (Fault::CommitOutput, "committed".len()),
    ] {
        let mut frames = frames_with(fault).await;
        assert_eq!(frames.remove(3).event.unwrap().delta().len(), length);
        assert_eq!(frames.len(), WHOLE_REPLY);
    }
}

#[tokio::test]
async fn the_faults_of_upstreams_modes_can_be_aimed_alone() {
    let unknown = frames_with(Fault::UnknownEvent).await.remove(3);
    assert_eq!(unknown.event.unwrap().kind, 99);
    let leak = frames_with(Fault::LeakSecrets).await.remove(1);
    assert!(
        leak.terminal
            .unwrap()
            .error
            .unwrap()
            .message
            .contains("sk-ant-")
    );
    let reasoning = frames_with(Fault::ExactReasoning).await.remove(1);
    assert_eq!(
        reasoning.event.unwrap().kind(),
        proto::EventKind::ReasoningPart
    );
}

#[tokio::test]
async fn a_wrong_version_is_claimed_only_where_a_version_is() {
    let session = Session::configured(faulty(On::any_call(), Fault::WrongVersion)).await;
    assert_eq!(session.client.negotiate().await.plugin_major, 99);
    let described: proto::DescribeResponse =
        decode(&session.client.call("Describe", &[]).await.unwrap());
    assert_eq!(described.descriptor.unwrap().protocol_major, 99);
    assert_eq!(session.backend.fired(), [const { Fault::WrongVersion }; 3]);
}

#[tokio::test]
async fn a_flood_is_diagnostics_in_sequence_before_the_reply() {
    let frames = frames_with(Fault::Flood(1000)).await;
    assert!(
        frames[1..=1000]
            .iter()
            .all(|frame| frame.kind() == ServerFrameKind::Diagnostic)
    );
    assert!(frames.iter().map(|frame| frame.sequence).eq(0..1010));
}
