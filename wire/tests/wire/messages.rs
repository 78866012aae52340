use rehearsal_wire::lip::proto::{self, ClientFrameKind, Protobuf};
use rehearsal_wire::lip::{
    CancelReason, ErrorCode, Event, Frame, HostFrame, MAX_FRAME_BYTES, PluginError, Reasoning,
    TerminalStatus, Usage, canonical_call, check_cache_request, check_configure, decode_descriptor,
    decode_frame, decode_host_frame, encode_frame,
};

use crate::call::prompt;

/// The type and bytes of each message that upstream's host and plugins were seen to send.
fn captured() -> Vec<(&'static str, Vec<u8>)> {
    let rows = include_str!("../../../fixtures/lip/wire.tsv")
        .lines()
        .skip(1);
    let parse = |row: &'static str| {
        let columns: Vec<_> = row.split('\t').collect();
        let bytes = columns[3].as_bytes().chunks_exact(2);
        (
            columns[2],
            bytes
                .map(|pair| u8::from_str_radix(str::from_utf8(pair).unwrap(), 16).unwrap())
                .collect(),
        )
    };
    rows.map(parse).collect()
}

/// A wrong field number or type would drop or change bytes.
#[test]
fn every_captured_message_encodes_back_to_its_bytes() {
    let rows = captured();
    assert_eq!(rows.len(), 53);
    for (name, bytes) in rows {
        macro_rules! again {
            ($($message:ident)*) => {
                match name {
                    $(stringify!($message) => proto::$message::decode(&*bytes).unwrap().encode_to_vec(),)*
                    _ => proto::Empty::decode(&*bytes).unwrap().encode_to_vec(),
                }
            };
        }
        let again = again! {
            NegotiateRequest NegotiateResponse ConfigureRequest ConfigureResponse ResolveProfileRequest
            ResolveProfileResponse ListModelsRequest ListModelsResponse FinalizeBillingRequest FinalizeBillingResponse
            ExecuteClientFrame ExecuteServerFrame CloseInstanceRequest DescribeResponse CountTokensRequest
            CountTokensResponse HealthResponse GracefulShutdownRequest GracefulShutdownResponse
        };
        assert_eq!(again, bytes, "{name}");
    }
}

#[test]
fn a_damaged_frame_is_refused_or_read_but_never_panics() {
    let start = start(crate::call::with_every_item()).encode_to_vec();
    let mut random = fastrand::Rng::with_seed(5);
    let (mut misshapen, mut invalid, mut valid) = (0, 0, 0);
    for _ in 0..1000 {
        let mut bytes = start.clone();
        for _ in 0..random.usize(1..3) {
            bytes[random.usize(..start.len())] = random.u8(..128);
        }
        match decode_host_frame(&bytes) {
            Ok(HostFrame::Start { invocation, .. }) if canonical_call(&invocation).is_ok() => {
                valid += 1
            }
            Ok(_) => invalid += 1,
            Err(_) => misshapen += 1,
        }
    }
    assert!(
        misshapen.min(invalid).min(valid) > 20,
        "{misshapen}, {invalid}, {valid}"
    );
}

fn start(invocation: proto::Invocation) -> proto::ExecuteClientFrame {
    proto::ExecuteClientFrame {
        invocation: Some(invocation),
        ..bare(ClientFrameKind::Start)
    }
}

fn bare(kind: ClientFrameKind) -> proto::ExecuteClientFrame {
    proto::ExecuteClientFrame {
        kind: kind.into(),
        instance_id: "i1".into(),
        ..Default::default()
    }
}

#[test]
fn a_hosts_frame_carries_only_its_own_payload() {
    use ClientFrameKind::{Cancel, CloseInput, Start, Unspecified};
    use proto::ExecuteClientFrame as Frame;
    let read = |frame: Frame| decode_host_frame(&frame.encode_to_vec());
    assert_eq!(
        read(Frame {
            cancel_reason: 3,
            ..bare(Cancel)
        }),
        Ok(HostFrame::Cancel(CancelReason::Deadline))
    );
    assert_eq!(read(bare(CloseInput)), Ok(HostFrame::CloseInput));
    for (frame, problem) in [
        (bare(Unspecified), "unknown frame kind 0"),
        (
            Frame {
                kind: 9,
                ..bare(Start)
            },
            "unknown frame kind 9",
        ),
        (bare(Start), "Start has no invocation"),
        (
            Frame {
                instance_id: String::new(),
                ..start(prompt())
            },
            "Start has no instance_id",
        ),
        (
            Frame {
                cancel_deadline_unix_ms: 1,
                ..start(prompt())
            },
            "Start has the fields of a Cancel",
        ),
        (
            Frame {
                cancel_reason: 1,
                ..bare(CloseInput)
            },
            "CloseInput has the fields of a Cancel",
        ),
        (
            Frame {
                kind: Cancel.into(),
                cancel_reason: 1,
                ..start(prompt())
            },
            "Cancel has an invocation",
        ),
        (bare(Cancel), "cancel_reason 0"),
    ] {
        let message = read(frame).unwrap_err().message;
        assert!(message.ends_with(problem), "{message}");
    }
}

#[test]
fn a_hosts_frame_may_fill_its_limit() {
    let of_length = |length: usize| {
        // The kind takes two bytes; the id's tag and length take four.
        let frame = proto::ExecuteClientFrame {
            instance_id: "x".repeat(length - 6),
            ..bare(ClientFrameKind::CloseInput)
        };
        assert_eq!(frame.encoded_len(), length);
        decode_host_frame(&frame.encode_to_vec())
    };
    assert_eq!(of_length(MAX_FRAME_BYTES), Ok(HostFrame::CloseInput));
    assert!(
        of_length(MAX_FRAME_BYTES + 1)
            .unwrap_err()
            .message
            .ends_with("1048577 bytes of 1048576")
    );
}

#[test]
fn configure_needs_names_a_small_config_and_a_sane_policy() {
    let check =
        |kind: &str, config_bytes, no_retries, max_request_bytes, max_stream_frame_bytes| {
            let policy = proto::RuntimePolicy {
                disable_transport_retries: no_retries,
                max_request_bytes,
                max_stream_frame_bytes,
                ..Default::default()
            };
            let request = proto::ConfigureRequest {
                instance_id: "i1".into(),
                factory_kind: kind.into(),
                config_yaml: vec![b' '; config_bytes],
                runtime_policy: Some(policy),
                ..Default::default()
            };
            check_configure(&request).map_err(|status| status.message)
        };
    assert_eq!(check("k", 1 << 20, true, 0, 0), Ok(1 << 20));
    assert_eq!(check("k", 0, true, 0, 4 << 20), Ok(4 << 20));
    for (refused, problem) in [
        (check(" ", 0, true, 0, 0), "factory_kind must not be blank"),
        (
            check("k", (1 << 20) + 1, true, 0, 0),
            "config_yaml has 1048577 bytes of 1048576",
        ),
        (check("k", 0, false, 0, 0), "retries must be disabled"),
        (
            check("k", 0, true, 0, (4 << 20) + 1),
            "frames of 4194305, requests of 4194304",
        ),
        (
            check("k", 0, true, 1000, 0),
            "frames of 1048576, requests of 1000",
        ),
    ] {
        assert!(
            refused
                .as_ref()
                .is_err_and(|message| message.ends_with(problem)),
            "{refused:?}"
        );
    }
}

#[test]
fn cache_handles_and_operations_have_1_to_256_bytes() {
    let fits = |handle, operation| {
        check_cache_request(&vec![1; handle], Some(&"o".repeat(operation))).is_ok()
    };
    assert_eq!(
        [0, 1, 256, 257].map(|length| fits(length, 1)),
        [false, true, true, false]
    );
    assert_eq!(
        [0, 1, 256, 257].map(|length| fits(1, length)),
        [false, true, true, false]
    );
}

#[test]
fn a_descriptor_is_checked_as_it_is_read() {
    let (_, bytes) = captured()
        .into_iter()
        .find(|(name, _)| *name == "DescribeResponse")
        .unwrap();
    let real = proto::DescribeResponse::decode(&*bytes)
        .unwrap()
        .descriptor
        .unwrap();
    assert_eq!(
        decode_descriptor(real.clone()).unwrap().factories[0].capabilities,
        ["streaming"]
    );
    type Damage = fn(&mut proto::PluginDescriptor);
    let cases: [(Damage, &str); 5] = [
        (|wire| wire.protocol_major = 2, "protocol_major is 2"),
        (|wire| wire.factories.clear(), "a version and a factory"),
        (
            |wire| wire.factories.push(wire.factories[0].clone()),
            "\"local-stub\" is blank or repeated",
        ),
        (
            |wire| wire.factories[0].access_scope = 0,
            "access_scope has the unknown value 0",
        ),
        (
            |wire| wire.factories[0].credential_mode = 6,
            "credential_mode has the unknown value 6",
        ),
    ];
    for (damage, problem) in cases {
        let mut wire = real.clone();
        damage(&mut wire);
        let message = decode_descriptor(wire).unwrap_err().message;
        assert!(message.ends_with(problem), "{message}");
    }
}

#[test]
fn every_frame_reads_back_as_it_was_written() {
    let (id, text) = (|| "t1".to_owned(), || "text".to_owned());
    let mut reasoning = Reasoning::default();
    (reasoning.dialect, reasoning.text, reasoning.signature) = ("d".into(), text(), "s".into());
    reasoning.opaque = Some("{}".into());
    reasoning.summary = Some("[1]".into());
    reasoning.encrypted_content = Some("null".into());
    let events = [
        Event::ResponseStarted,
        Event::MessageStarted,
        Event::TextDelta(text()),
        Event::ReasoningDelta(text()),
        Event::ReasoningSignatureDelta(text()),
        Event::ReasoningOpaqueDelta(vec![0xff]),
        Event::ReasoningPart(reasoning),
        Event::ToolCallStarted {
            id: id(),
            name: text(),
        },
        Event::ToolCallArgsDelta {
            id: id(),
            delta: text(),
        },
        Event::ToolCallFinished { id: id() },
        Event::AssistantImageRef(text()),
        Event::AssistantFileRef(text()),
        Event::UsageDelta(Usage::new(1, 2)),
        Event::Warning(text()),
        Event::Error(PluginError::new(ErrorCode::InvalidArgument, "e").retryable()),
        Event::ResponseFinished,
        Event::Unknown(99),
    ];
    let others = [
        Frame::Accepted,
        Frame::Diagnostic(text()),
        Frame::CancelOutcome(CancelReason::Shutdown),
        Frame::Terminal {
            status: TerminalStatus::Cancelled,
            error: Some(PluginError::new(ErrorCode::Cancelled, "e")),
        },
    ];
    for frame in events.map(Frame::Event).into_iter().chain(others) {
        assert_eq!(decode_frame(encode_frame(1, frame.clone())), Some(frame));
    }
    assert_eq!(decode_frame(Default::default()), None);
}
