//! How a plugin answers a host's offer, and what the outcome allows.

use std::collections::BTreeMap;

use super::call::has_exact_content;
use super::proto::{Feature, NegotiateRequest, NegotiateResponse};
use super::{Call, refusal};
use crate::grpc::{Code, Status};

/// The only major version.
pub const MAJOR: u32 = 1;

/// The features of the protocol. Each one's number is the minor version that brought it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`name` gives the protocol's own names")]
pub enum KnownFeature {
    ExactReasoningParts = 1,
    OrderedItems,
    ExactOpenResponsesFields,
    ProxyOwnedSessionId,
    AccountingEvidence,
    SemanticExtensions,
    PromptCache,
}

impl KnownFeature {
    /// All of them, in the order in which the real host offers them.
    pub const ALL: [Self; 7] = [
        Self::ExactReasoningParts,
        Self::OrderedItems,
        Self::ExactOpenResponsesFields,
        Self::ProxyOwnedSessionId,
        Self::AccountingEvidence,
        Self::SemanticExtensions,
        Self::PromptCache,
    ];

    /// Its name on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::ExactReasoningParts => "exact_reasoning_parts",
            Self::OrderedItems => "ordered_items",
            Self::ExactOpenResponsesFields => "exact_openresponses_fields",
            Self::ProxyOwnedSessionId => "proxy_owned_session_id",
            Self::AccountingEvidence => "accounting_evidence_sideband",
            Self::SemanticExtensions => "semantic_extensions_v1",
            Self::PromptCache => "prompt_cache_residency_v1",
        }
    }

    /// The first minor version that has it.
    pub fn minor(self) -> u32 {
        self as u32
    }

    /// An offer of it.
    pub fn offer(self, required: bool) -> Feature {
        Feature {
            name: self.name().to_owned(),
            required,
        }
    }
}

/// What a host and a plugin have settled on.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Agreement {
    /// The lower of the two minor versions.
    pub minor: u32,
    /// The features that both offered, sorted.
    pub features: Vec<String>,
}

/// Why there is no [`Agreement`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Disagreement {
    /// An offer makes no sense, and the call fails.
    Malformed(Status),
    /// The call succeeds, with this as its `reject_reason`.
    Incompatible(String),
}

/// Settles the host's offer with that of a plugin at `plugin_minor`.
pub fn negotiate(
    host: &NegotiateRequest,
    plugin_minor: u32,
    plugin: &[Feature],
) -> Result<Agreement, Disagreement> {
    let reject = |reason: String| {
        Err(Disagreement::Incompatible(format!(
            "backendplugin: {reason}"
        )))
    };
    if host.host_major == 0 {
        return Err(Disagreement::Malformed(refusal(
            Code::InvalidArgument,
            "unknown enum value",
        )));
    }
    let offered = requirement_by_name(&host.host_features).map_err(Disagreement::Malformed)?;
    let known = requirement_by_name(plugin).map_err(Disagreement::Malformed)?;
    if !host.disable_transport_retries {
        return reject("transport automatic retries must be disabled".into());
    }
    if host.host_major != MAJOR {
        return reject(format!(
            "incompatible protocol major version: host={} plugin={MAJOR}",
            host.host_major
        ));
    }
    for (asking, asked, who) in [
        (&known, &offered, "plugin requires "),
        (&offered, &known, ""),
    ] {
        if let Some((name, _)) = asking
            .iter()
            .find(|&(name, &required)| required && !asked.contains_key(name))
        {
            return reject(format!("unknown required feature: {who}{name}"));
        }
    }
    let minor = host.host_minor.min(plugin_minor);
    // The older features stay enabled below their minor, and are checked only when they are used.
    let too_new = [KnownFeature::SemanticExtensions, KnownFeature::PromptCache].into_iter();
    let too_new = too_new.filter(|feature| minor < feature.minor());
    let mut features = Vec::new();
    for (name, host_requires) in offered {
        let Some(&plugin_requires) = known.get(name) else {
            continue;
        };
        match too_new
            .clone()
            .find(|feature| feature.name() == name)
            .map(KnownFeature::minor)
        {
            Some(needed) if host_requires || plugin_requires => {
                return reject(format!(
                    "incompatible protocol minor version: feature {name} requires minor {needed}"
                ));
            }
            Some(_) => {}
            None => features.push(name.to_owned()),
        }
    }
    Ok(Agreement { minor, features })
}

/// The real host's offer: the newest minor version, and every feature, none of them required.
pub fn host_offer() -> NegotiateRequest {
    NegotiateRequest {
        host_major: MAJOR,
        host_minor: KnownFeature::PromptCache.minor(),
        host_features: KnownFeature::ALL.map(|it| it.offer(false)).into(),
        disable_transport_retries: true,
    }
}

/// Checks a plugin's answer to [`host_offer`] as the real host does. The error says what is wrong.
pub fn accept_answer(answer: &NegotiateResponse) -> Result<Agreement, String> {
    let (offer, minor) = (host_offer(), answer.negotiated_minor);
    if !answer.compatible {
        return Err(format!("it is not compatible: {:?}", answer.reject_reason));
    } else if answer.plugin_major != MAJOR {
        return Err(format!("plugin_major is {}, not 1", answer.plugin_major));
    } else if minor > offer.host_minor.min(answer.plugin_minor) {
        return Err(format!(
            "negotiated_minor is {minor}, but the host is at {} and plugin_minor is {}",
            offer.host_minor, answer.plugin_minor
        ));
    } else if !answer.disable_transport_retries {
        return Err("disable_transport_retries is not set".into());
    }
    let known = requirement_by_name(&answer.plugin_features).map_err(|status| status.message)?;
    let mut features = Vec::<String>::new();
    for name in answer.enabled_features.iter().map(|name| name.trim()) {
        if features.iter().any(|earlier| earlier == name) {
            return Err(format!("the feature {name:?} is enabled twice"));
        } else if !offer.host_features.iter().any(|it| it.name == name) {
            return Err(format!("it enables {name:?}, which the host did not offer"));
        } else if !known.contains_key(name) {
            return Err(format!("it enables {name:?}, which plugin_features lacks"));
        }
        features.push(name.to_owned());
    }
    let is_unmet =
        |(name, required): &(&str, bool)| *required && !features.contains(&(*name).into());
    if let Some((name, _)) = known.into_iter().find(is_unmet) {
        return Err(format!("it requires {name:?}, but does not enable it"));
    }
    features.sort();
    Ok(Agreement { minor, features })
}

/// Whether each feature is required, by its trimmed name.
pub(super) fn requirement_by_name(features: &[Feature]) -> Result<BTreeMap<&str, bool>, Status> {
    let mut by_name = BTreeMap::new();
    for feature in features {
        let name = feature.name.trim();
        if name.is_empty() {
            return Err(refusal(Code::InvalidArgument, "empty feature name"));
        }
        if by_name.insert(name, feature.required).is_some() {
            return Err(refusal(
                Code::InvalidArgument,
                format_args!("duplicate feature name: {name}"),
            ));
        }
    }
    Ok(by_name)
}

impl Agreement {
    /// Whether `feature` is enabled, at a minor version that has it.
    pub fn allows(&self, feature: KnownFeature) -> bool {
        self.minor >= feature.minor() && self.features.iter().any(|name| name == feature.name())
    }

    /// Like [`admit`](Self::admit), with the rules that only a host applies.
    pub fn admit_as_host(&self, call: &Call) -> Result<(), Status> {
        if !call.items.is_empty() {
            self.need(KnownFeature::OrderedItems, "ordered items")?;
        }
        if !call.semantic_extensions.is_empty() {
            self.need(KnownFeature::SemanticExtensions, "semantic extensions")?;
        }
        self.admit(call)
    }

    /// Refuses `what` unless `feature` is allowed.
    pub fn need(&self, feature: KnownFeature, what: &str) -> Result<(), Status> {
        if self.allows(feature) {
            return Ok(());
        }
        let (name, minor) = (feature.name(), feature.minor());
        let problem = format_args!(
            "{what} ABI not negotiated: it needs minor {minor} and the feature {name}"
        );
        Err(refusal(Code::FailedPrecondition, problem))
    }

    /// Refuses a call that uses more than was agreed. Like upstream's plugins, it leaves ordered
    /// items and semantic extensions for the host to police.
    pub fn admit(&self, call: &Call) -> Result<(), Status> {
        if !call.session_id.is_empty() {
            self.need(KnownFeature::ProxyOwnedSessionId, "proxy-owned session")?;
        }
        let has_bare_cache_key =
            !call.prompt_cache_key.is_empty() && call.semantic_extensions.is_empty();
        let needs_exact_fields = if has_bare_cache_key {
            !self.allows(KnownFeature::SemanticExtensions)
        } else {
            has_exact_content(call)
        };
        if needs_exact_fields {
            self.need(
                KnownFeature::ExactOpenResponsesFields,
                "exact OpenResponses",
            )?;
        }
        Ok(())
    }
}
