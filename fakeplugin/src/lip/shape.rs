//! The faults that change a reply: the steps of an Execute, and the bytes of any message.

use rehearsal_wire::grpc::{Code, Exchange, PREFIX, Status, frame};
use rehearsal_wire::lip::{
    ErrorCode, Event, Frame, MAX_FRAME_BYTES, MAX_MESSAGE_BYTES, PluginError, Reasoning,
    TerminalStatus,
};

use super::Reply;
use super::relay::Through;
use super::reply::{End, Step};
use crate::Fault;

/// Upstream's own made-up keys, which its hosts' tests look for.
const LEAKY_MESSAGE: &str = "provider rejected api_key=sk-or-v1-openrouter-leak \
    Authorization: Bearer eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.sig sk-ant-api03-ABCDEFGHIJKLMNOP";
const UNKNOWN_EVENT_KIND: i32 = 99;
/// What a host adds to a frame's text when it measures the frame.
const FRAME_OVERHEAD: usize = 64;
/// The string field `diagnostic` of a frame, holding the byte 0xff.
const NOT_UTF8: &[u8] = b"\x22\x01\xff";

/// The status of an error fault.
pub(super) fn status(fault: &Fault) -> Option<Status> {
    match fault {
        Fault::Error(code, text) => Some(Status::new(Code::from_number(*code), text)),
        _ => None,
    }
}

/// Whether it leaves nothing of the answer that was to be given.
pub(super) fn replaces_reply(fault: &Fault) -> bool {
    use Fault::*;
    matches!(
        fault,
        Error(..) | Body(_) | NoReply | LeakSecrets | ExactReasoning
    )
}

/// Whether it acts on one message: the only one of a reply, or its terminal frame.
pub(super) fn spoils_message(fault: &Fault) -> bool {
    use Fault::*;
    matches!(
        fault,
        Duplicate | InvalidUtf8 | CutFrame | WrongLength(_) | Split(_) | Drip { .. }
    )
}

pub(super) fn is_opening(frame: &Frame) -> bool {
    matches!(
        frame,
        Frame::Event(Event::ResponseStarted | Event::MessageStarted)
    )
}

/// `reply` with `faults` in it. The error is a size that cannot be had.
pub(super) fn execute(
    mut reply: Reply,
    faults: &[Fault],
    frame_limit: u64,
) -> Result<Reply, String> {
    let limit = frame_limit.min(MAX_MESSAGE_BYTES as u64) as usize;
    let event = |event| Step::Send(Frame::Event(event));
    let text = |length| event(Event::TextDelta("x".repeat(length)));
    let (mut first, mut content) = (Vec::new(), Vec::new());
    for fault in faults {
        match fault {
            &Fault::Delay(length) => first.push(Step::Delay(length)),
            Fault::ReplyAfterCancel => first.push(Step::AwaitCancel),
            Fault::Reorder => first.push(Step::AwaitOtherReply),
            &Fault::Flood(count) => first.push(Step::Flood(count)),
            Fault::CommitOutput => content.push(event(Event::TextDelta("committed".into()))),
            Fault::OversizeDelta => content.push(text(limit.max(MAX_FRAME_BYTES) + 1)),
            Fault::UnknownEvent => content.push(event(Event::Unknown(UNKNOWN_EVENT_KIND))),
            Fault::ExactReasoning => content.push(event(Event::ReasoningPart(exact_reasoning()))),
            Fault::Body(bytes) => {
                content.push(Step::SendBody(bytes.clone()));
                reply.end = End::Abrupt;
            }
            Fault::LeakSecrets => {
                reply.end = End::Failure(PluginError::new(ErrorCode::Unavailable, LEAKY_MESSAGE));
            }
            &Fault::Exit(code) => reply.end = End::Exit(code as u8),
            _ => {}
        }
        if let Some(size) = fault.size(limit) {
            let too_small =
                || format!("a frame counts as {FRAME_OVERHEAD} bytes or more, so none has {size}");
            content.push(text(
                size.checked_sub(FRAME_OVERHEAD).ok_or_else(too_small)?,
            ));
        }
    }
    // A proxy takes no content before the opening events.
    let opens = |step: &&Step| match step {
        Step::Send(frame) => is_opening(frame),
        step => matches!(step, Step::Relay(Through::OpeningEvents)),
    };
    let opened = reply.steps.iter().take_while(opens).count();
    reply.steps.splice(opened..opened, content);
    reply.steps.splice(..0, first);

    let has_body = matches!(reply.end, End::Abrupt);
    if faults.contains(&Fault::NoReply) {
        return Ok(Reply {
            steps: Vec::new(),
            end: End::Never,
        });
    }
    if let Some(status) = faults.iter().find_map(status) {
        reply.end = End::Abort(status);
    }
    if matches!(reply.end, End::Abort(_)) && !has_body && faults.iter().any(spoils_message) {
        let (status, error) = (TerminalStatus::Success, None);
        reply
            .steps
            .push(Step::Send(Frame::Terminal { status, error }));
    }
    Ok(reply)
}

fn exact_reasoning() -> Reasoning {
    let mut reasoning = Reasoning::default();
    reasoning.dialect = "openai.responses.reasoning_item.v1".into();
    reasoning.summary = Some(r#"[{"type":"summary_text","text":"s"}]"#.into());
    reasoning.content = Some(r#"[{"type":"output_text","text":"t"}]"#.into());
    reasoning.encrypted_content = Some("null".into());
    reasoning
}

/// Sends `message` once, spoilt as `faults` say.
pub(super) async fn send(
    exchange: &mut Exchange,
    mut message: Vec<u8>,
    faults: &[Fault],
) -> Result<(), Status> {
    if faults.contains(&Fault::InvalidUtf8) {
        message.extend(NOT_UTF8);
    }
    let (mut bytes, mut pace) = (frame(&message), None);
    for fault in faults {
        match *fault {
            Fault::WrongLength(off) => {
                let length = (message.len() as i64).wrapping_add(off) as u32;
                bytes[1..PREFIX].copy_from_slice(&length.to_be_bytes());
            }
            Fault::Drip { bytes, pause } => pace = Some((bytes, pause)),
            Fault::Split(pause) => pace = Some((bytes.len().div_ceil(2), pause)),
            _ => {}
        }
    }
    if faults.contains(&Fault::CutFrame) {
        // Of an empty message, there is only the prefix to cut.
        bytes.truncate((PREFIX + message.len() / 2).min(bytes.len() - 1));
    }
    let Some((size, pause)) = pace else {
        return exchange.send_unframed(bytes).await;
    };
    for (number, part) in bytes.chunks(size).enumerate() {
        if number > 0 {
            exchange
                .unless_interrupted(tokio::time::sleep(pause))
                .await?;
        }
        exchange.send_unframed(part.to_vec()).await?;
    }
    Ok(())
}
