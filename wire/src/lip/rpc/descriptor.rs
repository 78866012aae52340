//! What a plugin says about itself.

use std::collections::HashSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::negotiation::requirement_by_name;
use super::proto::{self, CapabilitySummary};
use super::{MAJOR, refusal};
use crate::grpc::{Code, Status};
use crate::variant::numbered;

/// A plugin's answer to Describe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "PluginDescriptor")]
pub struct Descriptor {
    /// Always 1.
    pub protocol_major: u32,
    /// The newest minor version that it speaks.
    pub protocol_minor: u32,
    /// Such as `io.golip.fake`.
    pub plugin_id: String,
    /// Its own version.
    pub version: String,
    /// Its build, if it says.
    pub build_id: String,
    /// The names of the features that it offers, in its own order.
    pub features: Vec<String>,
    /// Those of them that it cannot do without.
    pub required_features: Vec<String>,
    /// The kinds of backend that it can make.
    pub factories: Vec<Factory>,
}

/// One kind of backend that a plugin can make.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "FactoryDescriptor")]
pub struct Factory {
    /// What a host's config asks for.
    pub kind: String,
    /// Its name for people.
    pub display_name: String,
    /// What it is for.
    pub description: String,
    /// How it authenticates to its provider.
    pub credential_mode: CredentialMode,
    /// Who may use it.
    pub access_scope: AccessScope,
    /// Whether instances share a process.
    pub process_sharing: ProcessSharing,
    /// The prefixes of its routes.
    pub route_prefixes: Vec<String>,
    /// Whether it answers CountTokens.
    pub supports_count_tokens: bool,
    /// Whether it answers FinalizeBilling.
    pub supports_finalize_billing: bool,
    /// Whether it answers ListModels.
    pub supports_dynamic_inventory: bool,
    /// The names of its static capabilities, such as `streaming` and `tools`.
    pub capabilities: Vec<String>,
}

/// How a backend authenticates to its provider. It serialises as a manifest spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names are the protocol's own")]
pub enum CredentialMode {
    Static = 1,
    Workload,
    OauthUser,
    None,
    Unknown,
}

/// Who may use a backend. It serialises as a manifest spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AccessScope {
    /// Any user of the proxy.
    Any = 1,
    /// Only a proxy with a single user.
    LocalOnly,
}

/// Whether a backend's instances share a process. It serialises as a manifest spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProcessSharing {
    /// A process each.
    PerInstance = 1,
    /// One process for each executable.
    SharedArtifact,
}

type Flag = fn(&mut CapabilitySummary) -> &mut bool;

/// Every capability's name, with its flag in a summary.
pub(super) const CAPABILITIES: [(&str, Flag); 16] = {
    macro_rules! flags {
        ($($name:ident)*) => { [$((stringify!($name), |summary| &mut summary.$name)),*] };
    }
    flags! {
        streaming tools vision documents structured_outputs reasoning reasoning_replay parallel_tool_calls
        ordered_items item_references compaction assistant_phase opaque_extensions video_input annotations
        assistant_media_refs
    }
};

/// The summary in which just these capabilities are set.
///
/// # Panics
/// On a name that is no capability.
pub fn capability_summary<'a>(names: impl IntoIterator<Item = &'a str>) -> CapabilitySummary {
    let mut summary = CapabilitySummary::default();
    for name in names {
        let known = CAPABILITIES.iter().find(|(known, _)| *known == name);
        let (_, flag) = known.unwrap_or_else(|| panic!("{name:?} is not a capability"));
        *flag(&mut summary) = true;
    }
    summary
}

/// The names of the capabilities that are set.
pub fn capability_names(summary: Option<CapabilitySummary>) -> Vec<String> {
    let mut summary = summary.unwrap_or_default();
    let set = CAPABILITIES.iter().filter(|(_, flag)| *flag(&mut summary));
    set.map(|(name, _)| (*name).to_owned()).collect()
}

fn invalid(problem: impl std::fmt::Display) -> Status {
    refusal(
        Code::InvalidArgument,
        format_args!("invalid plugin descriptor: {problem}"),
    )
}

/// Reads a descriptor off the wire, if it is valid.
pub fn decode_descriptor(wire: proto::PluginDescriptor) -> Result<Descriptor, Status> {
    if wire.protocol_major != MAJOR {
        return Err(invalid(format_args!(
            "protocol_major is {}",
            wire.protocol_major
        )));
    }
    if wire.plugin_id.trim().is_empty()
        || wire.version.trim().is_empty()
        || wire.factories.is_empty()
    {
        return Err(invalid("it needs a plugin_id, a version and a factory"));
    }
    requirement_by_name(&wire.features)?;
    let mut kinds = HashSet::new();
    for kind in wire.factories.iter().map(|factory| factory.kind.trim()) {
        if kind.is_empty() || !kinds.insert(kind) {
            return Err(invalid(format_args!(
                "the kind {kind:?} is blank or repeated"
            )));
        }
    }
    let required = wire.features.iter().filter(|feature| feature.required);
    Ok(Descriptor {
        protocol_major: wire.protocol_major,
        protocol_minor: wire.protocol_minor,
        plugin_id: wire.plugin_id,
        version: wire.version,
        build_id: wire.build_id,
        required_features: required.map(|feature| feature.name.clone()).collect(),
        features: wire
            .features
            .into_iter()
            .map(|feature| feature.name)
            .collect(),
        factories: wire
            .factories
            .into_iter()
            .map(decode_factory)
            .collect::<Result<_, _>>()?,
    })
}

fn decode_factory(wire: proto::FactoryDescriptor) -> Result<Factory, Status> {
    fn known<T: DeserializeOwned>(field: &str, number: i32) -> Result<T, Status> {
        numbered(number).ok_or_else(|| invalid(format!("{field} has the unknown value {number}")))
    }
    Ok(Factory {
        kind: wire.kind,
        display_name: wire.display_name,
        description: wire.description,
        credential_mode: known("credential_mode", wire.credential_mode)?,
        access_scope: known("access_scope", wire.access_scope)?,
        process_sharing: known("process_sharing", wire.process_sharing)?,
        route_prefixes: wire.route_prefixes,
        supports_count_tokens: wire.supports_count_tokens,
        supports_finalize_billing: wire.supports_finalize_billing,
        supports_dynamic_inventory: wire.supports_dynamic_inventory,
        capabilities: capability_names(wire.static_capabilities),
    })
}
