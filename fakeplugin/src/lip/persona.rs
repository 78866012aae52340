//! What a configured instance of each connector answers when nothing is scripted.

use std::time::SystemTime;

use rehearsal_wire::grpc::{Code, Status};
use rehearsal_wire::lip::{
    Event, Invocation, Usage, capability_summary, encode_usage, proto, refusal,
};

use super::connector::{CODEX_HTTP_KIND, Export};
use super::{Connector, Reply, localstub};

const MODEL: &str = "fake-model";

pub(super) struct Persona {
    export: &'static Export,
    manner: Manner,
}

enum Manner {
    Fake,
    LocalStub(localstub::Config),
    Provider,
}

impl Persona {
    pub(super) fn configure(
        connector: Connector,
        kind: &str,
        config_yaml: &[u8],
    ) -> Result<Self, Status> {
        // Upstream's fake takes any kind.
        let export = connector
            .spec()
            .exports
            .iter()
            .find(|export| export.kind == kind || connector == Connector::Fake);
        let unexpected = || {
            Status::new(
                Code::Unknown,
                format!("{connector}: unexpected factory kind {kind:?}"),
            )
        };
        let export = export.ok_or_else(unexpected)?;
        let manner = match connector {
            Connector::Fake => Manner::Fake,
            Connector::LocalStub => Manner::LocalStub(localstub::Config::parse(config_yaml)?),
            Connector::Codex | Connector::OpenCode | Connector::OpenRouter => Manner::Provider,
        };
        Ok(Self { export, manner })
    }

    pub(super) fn reply(&self) -> Reply {
        match &self.manner {
            Manner::Fake => Reply::whole([
                Event::TextDelta("ok".into()),
                Event::ReasoningDelta("think".into()),
                Event::ToolCallStarted {
                    id: "t1".into(),
                    name: "tool".into(),
                },
                Event::AssistantImageRef("img://1".into()),
                Event::UsageDelta(self.usage()),
            ]),
            Manner::LocalStub(config) => config.reply(),
            Manner::Provider => {
                let text = format!("[{}] scripted reply", self.export.kind);
                Reply::whole([Event::TextDelta(text), Event::UsageDelta(self.usage())])
            }
        }
    }

    fn usage(&self) -> Usage {
        if let Manner::LocalStub(config) = &self.manner {
            return config.usage;
        }
        let mut usage = Usage::default();
        usage.total_tokens = Some(1);
        usage
    }

    pub(super) fn profile(&self, has_prompt_cache: bool) -> proto::ResolvedProfile {
        let factory = self.export.factory();
        let mut capabilities = factory.static_capabilities.unwrap_or_default();
        let mut dialects = proto::DialectSupport::default();
        let only = |kind: &str, dialect: &str, implementor: &str| {
            vec![proto::DialectRequirement {
                kind: kind.into(),
                dialect: dialect.into(),
                implementor: implementor.into(),
            }]
        };
        match &self.manner {
            Manner::Fake => {
                dialects.item_dialects = only("item", "item_reference", "");
                dialects.reasoning_dialects =
                    only("reasoning", "openai.chat.reasoning_text.v1", "");
                dialects.compaction_dialects = only("compaction", "compact.v1", "");
            }
            Manner::LocalStub(config) => capabilities.tools = config.tool_call.is_some(),
            Manner::Provider if self.export.kind == CODEX_HTTP_KIND => {
                capabilities.compaction = true;
                dialects.compaction_dialects =
                    only("", "codex.responses.compaction.v2", CODEX_HTTP_KIND);
            }
            Manner::Provider => {}
        }
        let cache = proto::PromptCacheProfile {
            observation_supported: has_prompt_cache,
            renewal_supported: has_prompt_cache,
            lifecycle_kinds: vec![proto::PromptCacheLifecycle::SlidingExpiry.into()],
        };
        proto::ResolvedProfile {
            reasoning_replay_supported: capabilities.reasoning_replay,
            capabilities: Some(capabilities),
            transport_capabilities: factory.transport_capabilities,
            route_prefixes: factory.route_prefixes,
            supports_count_tokens: factory.supports_count_tokens,
            supports_finalize_billing: factory.supports_finalize_billing,
            supports_dynamic_inventory: factory.supports_dynamic_inventory,
            evidence_source: factory.kind,
            profile_version: "1".into(),
            dialect_support: Some(dialects),
            prompt_cache_profile: (has_prompt_cache || matches!(self.manner, Manner::Fake))
                .then_some(cache),
            ..Default::default()
        }
    }

    pub(super) fn models(&self) -> proto::ListModelsResponse {
        let kind = self.export.kind;
        let (canonical_model_id, native) = match self.manner {
            Manner::Fake => (MODEL.to_owned(), MODEL),
            Manner::LocalStub(_) => (format!("{kind}/stub-default"), "stub-default"),
            Manner::Provider => (format!("{kind}/{MODEL}"), MODEL),
        };
        let model = proto::ModelDescriptor {
            canonical_model_id,
            native_model_id: native.into(),
            factory_kind: kind.into(),
            capabilities: Some(capability_summary(["streaming"])),
            ..Default::default()
        };
        proto::ListModelsResponse {
            models: vec![model],
            inventory_source: kind.into(),
            fetched_unix_ms: 1,
            ..Default::default()
        }
    }

    /// Refuses `call` unless this kind of backend does accounting.
    pub(super) fn require_accounting(&self, call: &str) -> Result<(), Status> {
        if self.export.has_accounting {
            return Ok(());
        }
        Err(refusal(
            Code::FailedPrecondition,
            format_args!("invalid invocation: {call} not advertised"),
        ))
    }

    pub(super) fn count_tokens(&self, invocation: &Invocation) -> proto::CountTokensResponse {
        proto::CountTokensResponse {
            input_tokens: self
                .usage()
                .input_tokens
                .or(Some(invocation.messages.len() as i64)),
            presence: Some(input_only()),
            evidence_quality: self.export.kind.into(),
        }
    }

    pub(super) fn billing(&self) -> proto::FinalizeBillingResponse {
        proto::FinalizeBillingResponse {
            usage: Some(encode_usage(self.usage())),
            evidence_quality: self.export.kind.into(),
        }
    }
}

fn input_only() -> proto::UsagePresence {
    proto::UsagePresence {
        input_tokens: true,
        ..Default::default()
    }
}

/// Renews any handle, at the cost of one token.
pub(super) fn renew_cache(
    request: proto::RenewPromptCacheRequest,
) -> proto::RenewPromptCacheResponse {
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(1, |since| since.as_millis() as i64);
    let observation = proto::PromptCacheObservation {
        a_leg_id: "a".into(),
        b_leg_id: "b".into(),
        backend_instance_id: request.instance_id,
        // A handle is any bytes, and an id has to be text of no greater length.
        target_id: String::from_utf8_lossy(&request.handle)
            .replace(char::REPLACEMENT_CHARACTER, "?"),
        generation_id: "generation".into(),
        lifecycle: proto::PromptCacheLifecycle::SlidingExpiry.into(),
        timing: Some(proto::PromptCacheTiming {
            observed_at_unix_ms: Some(now),
            ..Default::default()
        }),
        renewable: true,
        handle: request.handle,
        evidence: None,
    };
    let accounting = proto::AccountingEvidence {
        input_tokens: Some(1),
        presence: Some(input_only()),
        source: proto::AccountingSource::ProviderReported.into(),
        authority: proto::AccountingAuthority::Authoritative.into(),
        plane: proto::AccountingPlane::ProviderBillable.into(),
        dedupe_key: format!("prompt-cache:{}", request.operation_id),
        ..Default::default()
    };
    proto::RenewPromptCacheResponse {
        status: proto::PromptCacheRenewStatus::Renewed.into(),
        observation: Some(observation),
        evidence: None,
        accounting: Some(accounting),
    }
}
