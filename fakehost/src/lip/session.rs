//! The handshake, and the unary calls to the instance that it makes.

use std::sync::Arc;

use rehearsal_wire::grpc::Status;
use rehearsal_wire::lip::proto::{self, Empty};
use rehearsal_wire::lip::{
    Agreement, Descriptor, Invocation, KnownFeature, Method, accept_answer, canonical_call,
    check_cache_request, check_configure, decode_descriptor, encode_invocation, host_offer,
};
use serde::Serialize;
use serde_json::json;
use tokio::sync::Mutex;

use super::link::Link;
use super::rules::INVENTORY;
use super::{Billing, CacheRenewal, Health, Inventory, Profile, TokenCount, replies, sideband};
use crate::base::{HostError, HostErrorKind, ensure};

/// A row of the host's `plugins.backends`.
#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) id: String,
    pub(super) kind: String,
    pub(super) config: String,
}

/// The outcome of Negotiate.
#[derive(Debug, Serialize)]
pub(super) struct Terms {
    #[serde(flatten)]
    pub(super) agreement: Agreement,
    #[serde(skip)]
    pub(super) token: String,
}

/// A configured instance.
#[derive(Debug)]
pub(super) struct Session {
    pub(super) link: Arc<Link>,
    pub(super) row: Row,
    pub(super) terms: Terms,
    pub(super) profile: Profile,
    /// The real host runs one Execute at a time, and closes the instance only after it.
    pub(super) turn: Mutex<()>,
}

fn refused(status: Status) -> HostError {
    let problem = status.message.trim_start_matches("backendplugin: ");
    HostErrorKind::Refused.because(problem)
}

impl Row {
    pub(super) fn request(&self, token: &str) -> proto::ConfigureRequest {
        proto::ConfigureRequest {
            instance_id: self.id.clone(),
            factory_kind: self.kind.clone(),
            config_yaml: self.config.clone().into(),
            secrets: None,
            runtime_policy: Some(proto::RuntimePolicy {
                disable_transport_retries: true,
                ..Default::default()
            }),
            negotiation_token: token.into(),
        }
    }
}

impl Link {
    pub(super) async fn negotiate(&self) -> Result<Terms, HostError> {
        let offer = host_offer();
        let shown = json!({"major": offer.host_major, "minor": offer.host_minor});
        let read = |answer: proto::NegotiateResponse| {
            let (agreement, token) = (accept_answer(&answer)?, answer.negotiation_token);
            Ok(Terms { agreement, token })
        };
        self.ask(Method::Negotiate, &offer, shown, read).await
    }

    pub(super) async fn describe(&self) -> Result<Descriptor, HostError> {
        let read = |reply: proto::DescribeResponse| {
            let descriptor = reply.descriptor.ok_or("the reply has no descriptor")?;
            decode_descriptor(descriptor).map_err(|status| refused(status).message)
        };
        self.ask(Method::Describe, &Empty {}, json!({}), read).await
    }

    pub(super) async fn configure(&self, row: &Row, terms: &Terms) -> Result<(), HostError> {
        let request = row.request(&terms.token);
        check_configure(&request).map_err(|status| refused(status).during("Configure"))?;
        let shown = json!({"instance_id": row.id, "kind": row.kind, "config_yaml": row.config});
        let read = |_: proto::ConfigureResponse| Ok(());
        self.ask(Method::Configure, &request, shown, read).await
    }

    pub(super) async fn resolve(
        &self,
        id: &str,
        model: Option<String>,
    ) -> Result<Profile, HostError> {
        let shown = json!({"instance_id": id, "model_id": model});
        let request = proto::ResolveProfileRequest {
            instance_id: id.into(),
            model_id: model,
        };
        self.ask(Method::ResolveProfile, &request, shown, replies::profile)
            .await
    }

    pub(super) async fn health(&self) -> Result<Health, HostError> {
        let read = |proto::HealthResponse { serving, detail }| Ok(Health { serving, detail });
        self.ask(Method::Health, &Empty {}, json!({}), read).await
    }

    pub(super) async fn graceful_shutdown(&self, drain_timeout_ms: i64) -> Result<bool, HostError> {
        let request = proto::GracefulShutdownRequest { drain_timeout_ms };
        let shown = json!({"drain_timeout_ms": drain_timeout_ms});
        let read = |reply: proto::GracefulShutdownResponse| Ok(reply.accepted);
        self.ask(Method::GracefulShutdown, &request, shown, read)
            .await
    }
}

impl Session {
    pub(super) fn new(link: Arc<Link>, row: Row, terms: Terms, profile: Profile) -> Self {
        Self {
            link,
            row,
            terms,
            profile,
            turn: Mutex::new(()),
        }
    }

    /// The profile for one model, or else for all.
    pub(super) async fn resolve(&self, model: Option<String>) -> Result<Profile, HostError> {
        self.link.resolve(&self.row.id, model).await
    }

    /// What the real host builds for one user message.
    pub(super) fn invocation(&self, number: u64, model: &str, prompt: String) -> Invocation {
        let mut invocation = Invocation::prompt(prompt);
        invocation.request_id = format!("r{number}");
        invocation.attempt_id = format!("r{number}-attempt");
        invocation.b_leg_id = format!("{}:{model}", self.row.id);
        invocation.canonical_model_id = model.into();
        invocation.native_model_id = model.into();
        invocation
    }

    /// Refuses what the real host would not send to this plugin.
    pub(super) fn admit(&self, invocation: Invocation) -> Result<proto::Invocation, HostError> {
        let call = canonical_call(&invocation).map_err(refused)?;
        self.terms.agreement.admit_as_host(&call).map_err(refused)?;
        Ok(encode_invocation(invocation))
    }

    pub(super) async fn list_models(&self, max_models: u32) -> Result<Inventory, HostError> {
        advertised(self.profile.supports_dynamic_inventory, "dynamic_inventory")?;
        let request = proto::ListModelsRequest {
            instance_id: self.row.id.clone(),
            max_models,
        };
        let shown = json!({"max_models": max_models});
        let asked = (self.link).ask(Method::ListModels, &request, shown, replies::inventory);
        let inventory = asked.await?;
        let listed = inventory.models.len();
        if listed > max_models as usize {
            let evidence = format!("it listed {listed} models when max_models was {max_models}");
            self.link.cx.violation(&INVENTORY, evidence);
        }
        Ok(inventory)
    }

    pub(super) async fn count_tokens(
        &self,
        invocation: Invocation,
    ) -> Result<TokenCount, HostError> {
        advertised(self.profile.supports_count_tokens, "count_tokens")?;
        let shown = json!({"invocation": invocation});
        let request = proto::CountTokensRequest {
            instance_id: self.row.id.clone(),
            model_id: invocation.canonical_model_id.clone(),
            invocation: Some(self.admit(invocation)?),
        };
        self.link
            .ask(Method::CountTokens, &request, shown, replies::token_count)
            .await
    }

    pub(super) async fn finalize_billing(&self, attempt: Invocation) -> Result<Billing, HostError> {
        advertised(self.profile.supports_finalize_billing, "finalize_billing")?;
        let (trace, a, b) = (attempt.request_id, attempt.a_leg_id, attempt.b_leg_id);
        let ids = [&trace, &a, &b].map(|id| id.trim());
        let key = format!("finalize-billing:v1:{}", ids.join(":"));
        let shown = json!({"model_id": attempt.canonical_model_id, "idempotency_key": key});
        let request = proto::FinalizeBillingRequest {
            instance_id: self.row.id.clone(),
            a_leg_id: a,
            b_leg_id: b,
            model_id: attempt.canonical_model_id,
            reason: String::new(),
            idempotency_key: key,
        };
        self.link
            .ask(Method::FinalizeBilling, &request, shown, replies::billing)
            .await
    }

    fn admit_cache(&self, handle: &[u8], operation_id: Option<&str>) -> Result<(), HostError> {
        let agreed = (self.terms.agreement).need(KnownFeature::PromptCache, "prompt-cache");
        (agreed.and_then(|()| check_cache_request(handle, operation_id))).map_err(refused)
    }

    pub(super) async fn renew(
        &self,
        handle: Vec<u8>,
        operation_id: String,
    ) -> Result<CacheRenewal, HostError> {
        self.admit_cache(&handle, Some(&operation_id))?;
        let shown = json!({"operation_id": operation_id});
        let request = proto::RenewPromptCacheRequest {
            instance_id: self.row.id.clone(),
            handle,
            operation_id,
        };
        self.link
            .ask(Method::RenewPromptCache, &request, shown, sideband::renewal)
            .await
    }

    pub(super) async fn release(&self, handle: Vec<u8>) -> Result<(), HostError> {
        self.admit_cache(&handle, None)?;
        let request = proto::ReleasePromptCacheRequest {
            instance_id: self.row.id.clone(),
            handle,
        };
        let (method, read) = (Method::ReleasePromptCache, |Empty {}| Ok(()));
        self.link.ask(method, &request, json!({}), read).await
    }

    pub(super) async fn close(&self) -> Result<(), HostError> {
        let _turn = self.turn.lock().await;
        let shown = json!({"instance_id": self.row.id});
        let request = proto::CloseInstanceRequest {
            instance_id: self.row.id.clone(),
        };
        self.link
            .ask(Method::CloseInstance, &request, shown, |Empty {}| Ok(()))
            .await
    }
}

fn advertised(is_supported: bool, what: &str) -> Result<(), HostError> {
    let problem = || HostErrorKind::Refused.because(format!("the profile lacks supports_{what}"));
    ensure(is_supported, problem)
}
