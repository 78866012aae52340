//! The rules for one frame of a reply, whatever came before it.

use rehearsal_wire::lip::proto::{
    CanonicalEvent, EventKind, ExecuteServerFrame, PluginError, Protobuf, RawJson, RawJsonState,
    ServerFrameKind,
};
use rehearsal_wire::lip::{
    Agreement, ErrorCode, Event, Frame, KnownFeature, check_json, check_reasoning, decode_error,
    decode_frame,
};
use serde::Serialize;

use super::replies::check_usage;
use super::rules::{EVENTS, FRAME_SHAPE, FRAME_SIZE, PROMPT_CACHE};
use super::sideband::{self, enum_name, snake_case, unlisted};
use super::{Accounting, CacheObservation};
use crate::base::{Rule, ensure};

/// What the real host adds to a frame's payload when it measures the frame.
const ENVELOPE_BYTES: usize = 64;
const MAX_DIAGNOSTIC_BYTES: usize = 64 << 10;
const MAX_FIELD_BYTES: usize = 8 << 10;

/// A broken rule for which the real host kills the plugin, and the evidence.
pub(super) type Breach = (&'static Rule, String);

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Payload {
    Accounting(Accounting),
    CacheObservation(CacheObservation),
    #[serde(untagged)]
    Frame(Frame),
}

pub(super) fn read(
    mut wire: ExecuteServerFrame,
    agreement: &Agreement,
    max_bytes: usize,
) -> Result<Payload, Breach> {
    let misshapen = |problem| (&FRAME_SHAPE, problem);
    check_shape(&wire).map_err(misshapen)?;
    check_size(&wire, max_bytes).map_err(|problem| (&FRAME_SIZE, problem))?;
    if let Some(evidence) = wire.accounting_evidence {
        // The real host does not look at the minor version for this one.
        let name = KnownFeature::AccountingEvidence.name();
        if !agreement.features.iter().any(|enabled| enabled == name) {
            return Err(misshapen(format!("the feature {name} is not enabled")));
        }
        return (sideband::accounting(evidence).map(Payload::Accounting)).map_err(misshapen);
    }
    if let Some(seen) = wire.prompt_cache_observation {
        let read = need(agreement, KnownFeature::PromptCache);
        let read = read.and_then(|()| sideband::observation(seen));
        return (read.map(Payload::CacheObservation)).map_err(|problem| (&PROMPT_CACHE, problem));
    }
    if let Some(event) = &mut wire.event {
        check_event(event, agreement).map_err(|problem| (&EVENTS, problem))?;
        fill_in(event);
    }
    let reason = wire.cancel_outcome.as_ref().map(|outcome| outcome.reason);
    let status = wire.terminal.as_ref().map(|terminal| terminal.status);
    // Only these two enums are still unchecked.
    let frame = decode_frame(wire).ok_or_else(|| match reason {
        Some(reason) => misshapen(unlisted("reason", reason)),
        None => misshapen(unlisted("status", status.unwrap_or_default())),
    })?;
    if let Frame::Event(Event::ReasoningPart(thought)) = &frame {
        check_reasoning(thought).map_err(|problem| (&EVENTS, problem))?;
    }
    Ok(Payload::Frame(frame))
}

fn need(agreement: &Agreement, feature: KnownFeature) -> Result<(), String> {
    let (name, minor) = (feature.name(), feature.minor());
    let lacking = || format!("it needs minor {minor} and the feature {name}");
    ensure(agreement.allows(feature), lacking)
}

fn check_shape(wire: &ExecuteServerFrame) -> Result<(), String> {
    use ServerFrameKind as Kind;
    let own = enum_name::<Kind>("the frame's kind", wire.kind)?;
    for (kind, is_present) in [
        (Kind::Event, wire.event.is_some()),
        (Kind::Diagnostic, !wire.diagnostic.is_empty()),
        (Kind::CancelOutcome, wire.cancel_outcome.is_some()),
        (Kind::Terminal, wire.terminal.is_some()),
        (Kind::AccountingEvidence, wire.accounting_evidence.is_some()),
        (
            Kind::PromptCacheObservation,
            wire.prompt_cache_observation.is_some(),
        ),
    ] {
        if is_present && kind != wire.kind() {
            return Err(format!(
                "its kind is {own}, but it has the field {}",
                snake_case(kind)
            ));
        } else if !is_present && kind == wire.kind() && kind != Kind::Diagnostic {
            return Err(format!("its kind is {own}, but it lacks that field"));
        }
    }
    if let Some(error) = error_of(wire) {
        decode_error(error.clone()).ok_or_else(|| unlisted("error.code", error.code))?;
    }
    let Some(event) = &wire.event else {
        return Ok(());
    };
    enum_name::<EventKind>("the event's kind", event.kind)?;
    event.usage.as_ref().map_or(Ok(()), check_usage)?;
    for (field, raw) in exact_fields(event) {
        check_json(field, raw)?;
        let is_array = json_bytes(raw).trim_ascii_start().starts_with(b"[");
        if raw.is_some() && !is_array && field != "reasoning_encrypted_content" {
            return Err(format!("{field} must be a JSON array"));
        }
    }
    Ok(())
}

fn error_of(wire: &ExecuteServerFrame) -> Option<&PluginError> {
    match (&wire.terminal, &wire.event) {
        (Some(terminal), _) => terminal.error.as_ref(),
        (None, event) => event.as_ref()?.error.as_ref(),
    }
}

/// The fields that came with `exact_openresponses_fields`.
fn exact_fields(event: &CanonicalEvent) -> [(&'static str, Option<&RawJson>); 3] {
    [
        ("reasoning_summary", &event.reasoning_summary),
        ("reasoning_content", &event.reasoning_content),
        (
            "reasoning_encrypted_content",
            &event.reasoning_encrypted_content,
        ),
    ]
    .map(|(field, raw)| (field, raw.as_ref()))
}

/// The fields that are limited to 8 KiB.
fn short_fields(event: &CanonicalEvent) -> [(&'static str, &str); 5] {
    [
        ("tool_call_id", event.tool_call_id()),
        ("tool_name", event.tool_name()),
        ("signature", event.signature()),
        ("image_ref", event.image_ref()),
        ("file_ref", event.file_ref()),
    ]
}

fn json_bytes(raw: Option<&RawJson>) -> &[u8] {
    match raw.and_then(|raw| raw.state.as_ref()) {
        Some(RawJsonState::Json(bytes)) => bytes,
        _ => &[],
    }
}

fn check_size(wire: &ExecuteServerFrame, max_bytes: usize) -> Result<(), String> {
    let mut payload = wire.diagnostic.len();
    if payload > MAX_DIAGNOSTIC_BYTES {
        return Err(format!(
            "the diagnostic has {payload} bytes of {MAX_DIAGNOSTIC_BYTES}"
        ));
    }
    payload += (wire.cancel_outcome.as_ref()).map_or(0, |outcome| outcome.detail.len());
    let error = error_of(wire).cloned().and_then(decode_error);
    payload += error.map_or(0, |error| {
        snake_case(error.code).len() + error.message.len()
    });
    if let Some(event) = &wire.event {
        let raw_usage = event
            .usage
            .as_ref()
            .and_then(|it| it.raw_usage_json.as_ref());
        let json = exact_fields(event).map(|(_, raw)| json_bytes(raw).len());
        let short = short_fields(event).map(|(_, text)| text.len());
        payload += event.delta().len() + event.warning().len() + event.opaque.len();
        payload += json_bytes(raw_usage).len() + json.iter().chain(&short).sum::<usize>();
    }
    match wire.encoded_len().max(ENVELOPE_BYTES + payload) {
        size if size > max_bytes => Err(format!("it counts as {size} bytes of {max_bytes}")),
        _ => Ok(()),
    }
}

fn check_event(event: &CanonicalEvent, agreement: &Agreement) -> Result<(), String> {
    let kind = event.kind();
    let exact = exact_fields(event)
        .into_iter()
        .find(|(_, raw)| raw.is_some());
    if let Some((field, _)) = exact {
        let agreed = need(agreement, KnownFeature::ExactOpenResponsesFields);
        agreed.map_err(|why| format!("{field} is set, but {why}"))?;
    }
    let short = short_fields(event);
    if let Some((field, text)) = short.iter().find(|(_, text)| text.len() > MAX_FIELD_BYTES) {
        return Err(format!(
            "{field} has {} bytes of {MAX_FIELD_BYTES}",
            text.len()
        ));
    }
    let has_reasoning =
        exact.is_some() || event.reasoning_dialect.is_some() || !event.reasoning_opaque.is_empty();
    let mut others = short.into_iter().chain([("delta", event.delta())]);
    let stray = others
        .find(|(_, text)| !text.is_empty())
        .map(|(field, _)| field);
    let stray = stray.or((!event.opaque.is_empty()).then_some("opaque"));
    let reference = event.file_ref.as_deref().unwrap_or(event.image_ref());
    match (kind, stray) {
        (EventKind::ReasoningPart, Some(field)) => Err(format!("a reasoning_part has {field}")),
        (EventKind::ReasoningPart, None) => Ok(()),
        _ if has_reasoning => Err(format!("a {} has reasoning fields", snake_case(kind))),
        (EventKind::AssistantImageRef | EventKind::AssistantFileRef, _)
            if reference.trim().is_empty() =>
        {
            Err(format!("an {} has no reference", snake_case(kind)))
        }
        _ => Ok(()),
    }
}

/// The real host takes an absent payload for an empty one, and either reference for the other.
fn fill_in(event: &mut CanonicalEvent) {
    let reference = event.file_ref.take().or(event.image_ref.take());
    (event.image_ref, event.file_ref) = (reference.clone(), reference);
    for text in [
        &mut event.signature,
        &mut event.tool_name,
        &mut event.warning,
        &mut event.reasoning_dialect,
    ] {
        text.get_or_insert_default();
    }
    event.usage.get_or_insert_default();
    event.error.get_or_insert_with(|| PluginError {
        code: ErrorCode::Internal as i32,
        ..PluginError::default()
    });
}

#[cfg(test)]
mod tests {
    use rehearsal_wire::lip::proto::Protobuf;
    use rehearsal_wire::lip::{decode_descriptor, host_offer, proto};

    use super::*;
    use crate::damage::{self, each};
    use crate::lip::replies;

    /// Damages the captured messages of this type.
    fn survives<M: Protobuf + Default>(name: &str, accepts: impl Fn(M) -> bool) {
        let table = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/shared/wire.tsv");
        let table = std::fs::read_to_string(table).unwrap();
        let rows = table.lines().map(|row| Vec::from_iter(row.split('\t')));
        let bytes = |row: Vec<&str>| {
            Vec::from_iter(
                row[3]
                    .as_bytes()
                    .chunks_exact(2)
                    .map(|it| u8::from_str_radix(str::from_utf8(it).unwrap(), 16).unwrap()),
            )
        };
        let captured = Vec::from_iter(rows.filter(|row| row[2] == name).map(bytes));
        let damaged = |rng: &mut fastrand::Rng| {
            let sound = rng.choice(&captured).unwrap();
            damage::bytes(rng, sound)
        };
        each(400, damaged, |bytes| {
            M::decode(&bytes[..]).is_ok_and(&accepts)
        });
    }

    #[test]
    fn a_damaged_message_of_a_plugin_is_refused_or_read() {
        let offer = host_offer();
        let features = offer.host_features.into_iter().map(|it| it.name).collect();
        let agreement = Agreement {
            minor: offer.host_minor,
            features,
        };
        survives("ExecuteServerFrame", |it| {
            read(it, &agreement, 1 << 20).is_ok()
        });
        survives("NegotiateResponse", |it| {
            rehearsal_wire::lip::accept_answer(&it).is_ok()
        });
        survives("DescribeResponse", |it: proto::DescribeResponse| {
            it.descriptor
                .is_some_and(|it| decode_descriptor(it).is_ok())
        });
        survives("ResolveProfileResponse", |it| replies::profile(it).is_ok());
        survives("ListModelsResponse", |it| replies::inventory(it).is_ok());
        survives("CountTokensResponse", |it| replies::token_count(it).is_ok());
        survives("FinalizeBillingResponse", |it| replies::billing(it).is_ok());
    }
}
