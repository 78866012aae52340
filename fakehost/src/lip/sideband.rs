//! What a plugin tells the host alone: evidence for billing, and the state of a prompt cache.

use std::fmt::Debug;

use rehearsal_wire::lip::{Usage, proto};
use serde::Serialize;

use super::replies::billable_usage;

const MAX_ID_BYTES: usize = 256;

/// A provider's charge, which the client does not see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "AccountingEvidence")]
pub struct Accounting {
    /// The counts.
    pub usage: Usage,
    /// Such as `provider_reported`.
    pub source: String,
    /// Such as `authoritative`.
    pub authority: String,
    /// What keeps it from being billed twice.
    pub dedupe_key: String,
}

/// A prompt in a provider's cache.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "PromptCacheObservation")]
pub struct CacheObservation {
    /// Which cache entry it is.
    pub target_id: String,
    /// Which incarnation of that entry.
    pub generation_id: String,
    /// Such as `sliding_expiry`.
    pub lifecycle: String,
    /// When it was seen.
    pub observed_at_unix_ms: i64,
    /// When it goes.
    pub expires_at_unix_ms: Option<i64>,
    /// Whether it can be renewed.
    pub renewable: bool,
    /// What renews or releases it.
    pub handle: Vec<u8>,
}

/// A plugin's answer to RenewPromptCache.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "RenewResponse")]
pub struct CacheRenewal {
    /// Such as `renewed` or `stale`.
    pub status: String,
    /// The entry as it now is.
    pub observation: Option<CacheObservation>,
    /// What renewing it cost.
    pub accounting: Option<Accounting>,
}

/// The name of an enum's value, in snake case. Zero and unlisted numbers are errors.
pub(super) fn enum_name<E: TryFrom<i32> + Debug>(
    field: &str,
    number: i32,
) -> Result<String, String> {
    match E::try_from(number) {
        Ok(value) if number != 0 => Ok(snake_case(value)),
        _ => Err(unlisted(field, number)),
    }
}

pub(super) fn unlisted(field: &str, number: i32) -> String {
    match number {
        0 => format!("{field} is not set"),
        _ => format!("{field} has the unknown value {number}"),
    }
}

/// The name of an enum's variant, without its fields.
pub(super) fn snake_case(variant: impl Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}")
        .chars()
        .take_while(char::is_ascii_alphabetic)
    {
        if letter.is_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

fn id(field: &str, text: &str) -> Result<(), String> {
    match text.len() {
        _ if text.trim().is_empty() => Err(format!("{field} is blank")),
        ..=MAX_ID_BYTES => Ok(()),
        length => Err(format!("{field} has {length} bytes of {MAX_ID_BYTES}")),
    }
}

pub(super) fn accounting(wire: proto::AccountingEvidence) -> Result<Accounting, String> {
    enum_name::<proto::AccountingPlane>("plane", wire.plane)?;
    id("dedupe_key", &wire.dedupe_key)?;
    let usage = billable_usage(&proto::UsageEvidence {
        input_tokens: wire.input_tokens,
        output_tokens: wire.output_tokens,
        cache_read_tokens: wire.cache_read_tokens,
        cache_write_tokens: wire.cache_write_tokens,
        reasoning_tokens: wire.reasoning_tokens,
        total_tokens: wire.total_tokens,
        presence: wire.presence,
        raw_usage_json: None,
    })?;
    if usage == Usage::default() {
        return Err("the evidence has no count".into());
    }
    Ok(Accounting {
        usage,
        source: enum_name::<proto::AccountingSource>("source", wire.source)?,
        authority: enum_name::<proto::AccountingAuthority>("authority", wire.authority)?,
        dedupe_key: wire.dedupe_key,
    })
}

pub(super) fn observation(wire: proto::PromptCacheObservation) -> Result<CacheObservation, String> {
    id("a_leg_id", &wire.a_leg_id)?;
    id("b_leg_id", &wire.b_leg_id)?;
    id("backend_instance_id", &wire.backend_instance_id)?;
    id("target_id", &wire.target_id)?;
    id("generation_id", &wire.generation_id)?;
    cache_evidence(wire.evidence)?;
    let timing = wire.timing.unwrap_or_default();
    let observed = (timing.observed_at_unix_ms).ok_or("observed_at_unix_ms is not set")?;
    let ends = [
        timing.expires_at_unix_ms,
        timing.minimum_resident_until_unix_ms,
    ];
    if ends.into_iter().flatten().any(|end| end < observed) {
        return Err("the entry ends before it was observed".into());
    }
    match wire.handle.len() {
        0 if wire.renewable => return Err("it is renewable, but has no handle".into()),
        ..=MAX_ID_BYTES => {}
        length => return Err(format!("handle has {length} bytes of {MAX_ID_BYTES}")),
    }
    Ok(CacheObservation {
        target_id: wire.target_id,
        generation_id: wire.generation_id,
        lifecycle: enum_name::<proto::PromptCacheLifecycle>("lifecycle", wire.lifecycle)?,
        observed_at_unix_ms: observed,
        expires_at_unix_ms: timing.expires_at_unix_ms,
        renewable: wire.renewable,
        handle: wire.handle,
    })
}

fn cache_evidence(wire: Option<proto::PromptCacheEvidence>) -> Result<(), String> {
    let wire = wire.unwrap_or_default();
    let counts = [
        wire.input_tokens,
        wire.output_tokens,
        wire.cache_read_tokens,
        wire.cache_write_tokens,
        wire.total_tokens,
    ];
    match counts.into_iter().flatten().find(|count| *count < 0) {
        Some(count) => Err(format!("the evidence has the count {count}")),
        None => Ok(()),
    }
}

pub(super) fn renewal(wire: proto::RenewPromptCacheResponse) -> Result<CacheRenewal, String> {
    cache_evidence(wire.evidence)?;
    Ok(CacheRenewal {
        status: enum_name::<proto::PromptCacheRenewStatus>("status", wire.status)?,
        observation: wire.observation.map(observation).transpose()?,
        accounting: wire.accounting.map(accounting).transpose()?,
    })
}
