//! Reading a plugin's frames back.

use super::proto::{self, CanonicalEvent, EventKind, RawJson, RawJsonState, ServerFrameKind};
use super::{Event, Frame, PluginError, Reasoning, Usage};
use crate::variant::numbered;

/// The inverse of [`encode_frame`](super::encode_frame), and like it no check of the rules. `None`
/// for a frame that [`Frame`] cannot express.
pub fn decode_frame(wire: proto::ExecuteServerFrame) -> Option<Frame> {
    Some(match wire.kind() {
        ServerFrameKind::Accepted => Frame::Accepted,
        ServerFrameKind::Event => Frame::Event(decode_event(wire.event?)?),
        ServerFrameKind::Diagnostic => Frame::Diagnostic(wire.diagnostic),
        ServerFrameKind::CancelOutcome => {
            Frame::CancelOutcome(numbered(wire.cancel_outcome?.reason)?)
        }
        ServerFrameKind::Terminal => {
            let terminal = wire.terminal?;
            let error = match terminal.error {
                Some(error) => Some(decode_error(error)?),
                None => None,
            };
            let status = numbered(terminal.status)?;
            Frame::Terminal { status, error }
        }
        _ => return None,
    })
}

fn decode_event(wire: CanonicalEvent) -> Option<Event> {
    use EventKind as Kind;
    let kind = wire.kind();
    let (delta, id) = (
        wire.delta.unwrap_or_default(),
        wire.tool_call_id.unwrap_or_default(),
    );
    Some(match kind {
        Kind::Unspecified => Event::Unknown(wire.kind),
        Kind::ResponseStarted => Event::ResponseStarted,
        Kind::MessageStarted => Event::MessageStarted,
        Kind::TextDelta => Event::TextDelta(delta),
        Kind::ReasoningDelta => Event::ReasoningDelta(delta),
        Kind::ReasoningSignatureDelta => Event::ReasoningSignatureDelta(wire.signature?),
        Kind::ReasoningOpaqueDelta => Event::ReasoningOpaqueDelta(wire.opaque),
        Kind::ReasoningPart => Event::ReasoningPart(Reasoning {
            dialect: wire.reasoning_dialect?,
            text: delta,
            signature: wire.signature.unwrap_or_default(),
            opaque: String::from_utf8(wire.reasoning_opaque)
                .ok()
                .filter(|text| !text.is_empty()),
            summary: json_text(wire.reasoning_summary),
            content: json_text(wire.reasoning_content),
            encrypted_content: json_text(wire.reasoning_encrypted_content),
        }),
        Kind::ToolCallStarted => Event::ToolCallStarted {
            id,
            name: wire.tool_name?,
        },
        Kind::ToolCallArgsDelta => Event::ToolCallArgsDelta { id, delta },
        Kind::ToolCallFinished => Event::ToolCallFinished { id },
        Kind::AssistantImageRef => Event::AssistantImageRef(wire.image_ref?),
        Kind::AssistantFileRef => Event::AssistantFileRef(wire.file_ref?),
        Kind::UsageDelta => Event::UsageDelta(decode_usage(&wire.usage?)),
        Kind::Warning => Event::Warning(wire.warning?),
        Kind::Failure => Event::Error(decode_error(wire.error?)?),
        Kind::ResponseFinished => Event::ResponseFinished,
    })
}

/// The counts, whatever their presence flags say.
pub fn decode_usage(wire: &proto::UsageEvidence) -> Usage {
    Usage {
        input_tokens: wire.input_tokens,
        output_tokens: wire.output_tokens,
        cache_read_tokens: wire.cache_read_tokens,
        cache_write_tokens: wire.cache_write_tokens,
        reasoning_tokens: wire.reasoning_tokens,
        total_tokens: wire.total_tokens,
    }
}

fn json_text(raw: Option<RawJson>) -> Option<String> {
    Some(match raw?.state? {
        RawJsonState::IsNull(_) => "null".into(),
        RawJsonState::Json(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
    })
}

/// `None` for an unknown code.
pub fn decode_error(wire: proto::PluginError) -> Option<PluginError> {
    Some(PluginError {
        code: numbered(wire.code)?,
        message: wire.message,
        retryable: wire.retryable,
        output_committed: wire.output_committed,
    })
}
