//! The replies to the unary calls, and what the real host demands of each.

use rehearsal_wire::lip::proto::{self, PromptCacheLifecycle};
use rehearsal_wire::lip::{Dialect, Usage, capability_names, check_json, decode_usage};
use serde::Serialize;

use super::sideband::enum_name;

const MAX_MODELS: usize = 10_000;

/// What an instance can do, for all its models or for one.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[doc(alias = "ResolvedProfile")]
pub struct Profile {
    /// Names such as `streaming` and `tools`.
    pub capabilities: Vec<String>,
    /// Any of `keepalive`, `cancellation` and `bidirectional_stream`.
    pub transport_capabilities: Vec<String>,
    /// The dialects of items, reasoning and compaction that it takes.
    pub dialects: Vec<Dialect>,
    /// The prefixes of its routes.
    pub route_prefixes: Vec<String>,
    /// Whether it takes earlier reasoning back.
    pub supports_reasoning_replay: bool,
    /// Whether it holds replies to `max_output_tokens`.
    pub enforces_max_output: bool,
    /// Its longest reply.
    pub max_output_tokens: Option<u32>,
    /// Whether it answers CountTokens.
    pub supports_count_tokens: bool,
    /// Whether it answers FinalizeBilling.
    pub supports_finalize_billing: bool,
    /// Whether it answers ListModels.
    pub supports_dynamic_inventory: bool,
    /// Whether it reports on its provider's prompt cache.
    pub supports_cache_observation: bool,
    /// Whether it can renew a cached prompt.
    pub supports_cache_renewal: bool,
    /// Where these facts come from.
    pub evidence_source: String,
    /// Their version.
    pub version: String,
}

/// The models of an instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "ListModelsResponse")]
pub struct Inventory {
    /// In the plugin's order.
    pub models: Vec<Model>,
    /// Where the list comes from.
    pub source: String,
    /// When it was fetched.
    pub fetched_unix_ms: i64,
    /// When to ask again.
    pub refresh_after_unix_ms: Option<i64>,
    /// Why it may be incomplete.
    pub error_code: String,
}

/// One model of an [`Inventory`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "ModelDescriptor")]
pub struct Model {
    /// As the proxy names it.
    pub canonical_id: String,
    /// As the provider names it.
    pub native_id: String,
    /// Its name for people.
    pub display_name: String,
    /// The prefix of its route.
    pub route_prefix: String,
    /// The kind of backend that serves it.
    pub kind: String,
    /// Names such as `streaming` and `tools`.
    pub capabilities: Vec<String>,
}

/// The size of an invocation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "CountTokensResponse")]
pub struct TokenCount {
    /// The count.
    pub input_tokens: i64,
    /// How it was found.
    pub evidence_quality: String,
}

/// What an attempt cost in the end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "FinalizeBillingResponse")]
pub struct Billing {
    /// The counts.
    pub usage: Usage,
    /// How they were found.
    pub evidence_quality: String,
}

/// A plugin's answer to Health.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// Whether it takes calls.
    pub serving: bool,
    /// More about that.
    pub detail: String,
}

pub(super) fn profile(reply: proto::ResolveProfileResponse) -> Result<Profile, String> {
    let wire = reply.profile.ok_or("the reply has no profile")?;
    let cache = wire.prompt_cache_profile.unwrap_or_default();
    for (at, &kind) in cache.lifecycle_kinds.iter().enumerate() {
        let name = enum_name::<PromptCacheLifecycle>("lifecycle_kinds", kind)?;
        if cache.lifecycle_kinds[..at].contains(&kind) {
            return Err(format!("lifecycle_kinds has {name} twice"));
        }
    }
    if cache.renewal_supported && !cache.observation_supported {
        return Err("renewal_supported needs observation_supported".into());
    }
    let transport = wire.transport_capabilities.unwrap_or_default();
    let transport = [
        transport.keepalive.then_some("keepalive"),
        transport.cancellation.then_some("cancellation"),
        (transport.bidirectional_stream).then_some("bidirectional_stream"),
    ];
    let support = wire.dialect_support.unwrap_or_default();
    let mut dialects = Vec::new();
    for (kind, list) in [
        ("item", support.item_dialects),
        ("reasoning", support.reasoning_dialects),
        ("compaction", support.compaction_dialects),
    ] {
        dialects.extend(list.into_iter().map(|wire| {
            let mut dialect = Dialect::default();
            (dialect.kind, dialect.name) = (kind.into(), wire.dialect);
            dialect.implementor = wire.implementor;
            dialect
        }));
    }
    Ok(Profile {
        capabilities: capability_names(wire.capabilities),
        transport_capabilities: transport.into_iter().flatten().map(Into::into).collect(),
        dialects,
        route_prefixes: wire.route_prefixes,
        supports_reasoning_replay: wire.reasoning_replay_supported,
        enforces_max_output: wire.enforce_max_output,
        max_output_tokens: wire.max_output_tokens,
        supports_count_tokens: wire.supports_count_tokens,
        supports_finalize_billing: wire.supports_finalize_billing,
        supports_dynamic_inventory: wire.supports_dynamic_inventory,
        supports_cache_observation: cache.observation_supported,
        supports_cache_renewal: cache.renewal_supported,
        evidence_source: wire.evidence_source,
        version: wire.profile_version,
    })
}

pub(super) fn inventory(wire: proto::ListModelsResponse) -> Result<Inventory, String> {
    if wire.models.len() > MAX_MODELS {
        let listed = wire.models.len();
        return Err(format!("it lists {listed} models, of at most {MAX_MODELS}"));
    }
    let model = |wire: proto::ModelDescriptor| Model {
        canonical_id: wire.canonical_model_id,
        native_id: wire.native_model_id,
        display_name: wire.display_name,
        route_prefix: wire.route_prefix,
        kind: wire.factory_kind,
        capabilities: capability_names(wire.capabilities),
    };
    Ok(Inventory {
        models: wire.models.into_iter().map(model).collect(),
        source: wire.inventory_source,
        fetched_unix_ms: wire.fetched_unix_ms,
        refresh_after_unix_ms: wire.refresh_after_unix_ms,
        error_code: wire.error_code,
    })
}

pub(super) fn token_count(wire: proto::CountTokensResponse) -> Result<TokenCount, String> {
    let is_flagged = wire.presence.is_some_and(|flags| flags.input_tokens);
    let count = wire.input_tokens.filter(|_| is_flagged);
    Ok(TokenCount {
        input_tokens: count.ok_or("it needs input_tokens, and its presence flag")?,
        evidence_quality: wire.evidence_quality,
    })
}

pub(super) fn billing(wire: proto::FinalizeBillingResponse) -> Result<Billing, String> {
    Ok(Billing {
        usage: billable_usage(&wire.usage.unwrap_or_default())?,
        evidence_quality: wire.evidence_quality,
    })
}

/// Each count's name, value and presence flag.
fn counts(wire: &proto::UsageEvidence) -> [(&'static str, Option<i64>, bool); 6] {
    let flags = wire.presence.clone().unwrap_or_default();
    macro_rules! counts {
        ($($name:ident)*) => { [$((stringify!($name), wire.$name, flags.$name)),*] };
    }
    counts!(input_tokens output_tokens cache_read_tokens cache_write_tokens reasoning_tokens total_tokens)
}

/// The rule for the usage of an event: no count without its flag.
pub(super) fn check_usage(wire: &proto::UsageEvidence) -> Result<(), String> {
    let mut counts = counts(wire).into_iter();
    match counts.find(|(_, count, flag)| count.is_some() && !flag) {
        Some((name, ..)) => Err(format!("{name} is set, but its presence flag is not")),
        None => check_json("raw_usage_json", wire.raw_usage_json.as_ref()),
    }
}

/// What is billed also has no flag without its count, and nothing negative.
pub(super) fn billable_usage(wire: &proto::UsageEvidence) -> Result<Usage, String> {
    check_usage(wire)?;
    for (name, count, flag) in counts(wire) {
        match count {
            None if flag => return Err(format!("{name} is flagged as present, but not set")),
            Some(count @ ..0) => return Err(format!("{name} is {count}")),
            _ => {}
        }
    }
    Ok(decode_usage(wire))
}
