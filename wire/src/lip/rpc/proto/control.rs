//! The unary calls.

use std::collections::BTreeMap;

use super::{
    DialectRequirement, ExtensionRequirement, Invocation, PromptCacheProfile, UsageEvidence,
    UsagePresence,
};

// The plain numbers below are those of `CredentialMode`, `AccessScope` and `ProcessSharing` in the
// parent module.
messages! {
    // Stands for every request and response that has no field.
    Empty {}
    Feature {
        1 name: String = string;
        2 required: bool = bool;
    }
    NegotiateRequest {
        1 host_major: u32 = uint32;
        2 host_minor: u32 = uint32;
        3 host_features: Vec<Feature> = message, repeated;
        4 disable_transport_retries: bool = bool;
    }
    NegotiateResponse {
        1 plugin_major: u32 = uint32;
        2 plugin_minor: u32 = uint32;
        3 plugin_features: Vec<Feature> = message, repeated;
        4 negotiated_minor: u32 = uint32;
        5 enabled_features: Vec<String> = string, repeated;
        6 compatible: bool = bool;
        7 reject_reason: String = string;
        8 disable_transport_retries: bool = bool;
        9 negotiation_token: String = string;
    }
    DescribeResponse {
        1 descriptor: Option<PluginDescriptor> = message, optional;
    }
    PluginDescriptor {
        1 protocol_major: u32 = uint32;
        2 protocol_minor: u32 = uint32;
        3 plugin_id: String = string;
        4 version: String = string;
        5 build_id: String = string;
        6 features: Vec<Feature> = message, repeated;
        7 factories: Vec<FactoryDescriptor> = message, repeated;
    }
    FactoryDescriptor {
        1 kind: String = string;
        2 display_name: String = string;
        3 description: String = string;
        4 credential_mode: i32 = int32;
        5 access_scope: i32 = int32;
        6 route_prefixes: Vec<String> = string, repeated;
        7 supports_count_tokens: bool = bool;
        8 supports_finalize_billing: bool = bool;
        9 supports_dynamic_inventory: bool = bool;
        10 supports_model_aware_profile: bool = bool;
        11 process_sharing: i32 = int32;
        12 experimental: bool = bool;
        13 deprecated: bool = bool;
        14 static_capabilities: Option<CapabilitySummary> = message, optional;
        15 transport_capabilities: Option<TransportCapabilitySummary> = message, optional;
    }
    CapabilitySummary {
        1 streaming: bool = bool;
        2 tools: bool = bool;
        3 vision: bool = bool;
        4 documents: bool = bool;
        5 structured_outputs: bool = bool;
        6 reasoning: bool = bool;
        7 reasoning_replay: bool = bool;
        8 parallel_tool_calls: bool = bool;
        9 ordered_items: bool = bool;
        10 item_references: bool = bool;
        11 compaction: bool = bool;
        12 assistant_phase: bool = bool;
        13 opaque_extensions: bool = bool;
        14 video_input: bool = bool;
        15 annotations: bool = bool;
        16 assistant_media_refs: bool = bool;
    }
    TransportCapabilitySummary {
        1 keepalive: bool = bool;
        2 cancellation: bool = bool;
        3 bidirectional_stream: bool = bool;
    }
    DialectSupport {
        1 item_dialects: Vec<DialectRequirement> = message, repeated;
        2 reasoning_dialects: Vec<DialectRequirement> = message, repeated;
        3 compaction_dialects: Vec<DialectRequirement> = message, repeated;
        4 extension_types: Vec<ExtensionRequirement> = message, repeated;
    }
    SecretBundle {
        1 values: BTreeMap<String, Vec<u8>> = btree_map = "string, bytes";
    }
    RuntimePolicy {
        1 max_request_bytes: u64 = uint64;
        2 max_stream_frame_bytes: u64 = uint64;
        3 max_pending_events: u64 = uint64;
        4 request_timeout_ms: i64 = int64;
        5 cancel_deadline_ms: i64 = int64;
        6 diagnostics_verbosity: String = string;
        7 max_concurrent_executions: u32 = uint32;
        8 local_only: bool = bool;
        9 allowed_env_names: Vec<String> = string, repeated;
        10 disable_transport_retries: bool = bool;
    }
    ConfigureRequest {
        1 instance_id: String = string;
        2 factory_kind: String = string;
        3 config_yaml: Vec<u8> = bytes = "vec";
        4 secrets: Option<SecretBundle> = message, optional;
        5 runtime_policy: Option<RuntimePolicy> = message, optional;
        6 negotiation_token: String = string;
    }
    ConfigureResponse {
        1 instance_id: String = string;
    }
    CloseInstanceRequest {
        1 instance_id: String = string;
    }
    ResolveProfileRequest {
        1 instance_id: String = string;
        2 model_id: Option<String> = string, optional;
    }
    ResolveProfileResponse {
        1 profile: Option<ResolvedProfile> = message, optional;
    }
    ResolvedProfile {
        1 capabilities: Option<CapabilitySummary> = message, optional;
        2 transport_capabilities: Option<TransportCapabilitySummary> = message, optional;
        3 reasoning_replay_supported: bool = bool;
        4 route_prefixes: Vec<String> = string, repeated;
        5 enforce_max_output: bool = bool;
        6 max_output_tokens: Option<u32> = uint32, optional;
        7 supports_count_tokens: bool = bool;
        8 supports_finalize_billing: bool = bool;
        9 supports_dynamic_inventory: bool = bool;
        10 evidence_source: String = string;
        11 profile_version: String = string;
        12 dialect_support: Option<DialectSupport> = message, optional;
        13 prompt_cache_profile: Option<PromptCacheProfile> = message, optional;
    }
    ListModelsRequest {
        1 instance_id: String = string;
        2 max_models: u32 = uint32;
    }
    ListModelsResponse {
        1 models: Vec<ModelDescriptor> = message, repeated;
        2 inventory_source: String = string;
        3 fetched_unix_ms: i64 = int64;
        4 refresh_after_unix_ms: Option<i64> = int64, optional;
        5 error_code: String = string;
    }
    ModelDescriptor {
        1 canonical_model_id: String = string;
        2 native_model_id: String = string;
        3 display_name: String = string;
        4 route_prefix: String = string;
        5 factory_kind: String = string;
        6 capabilities: Option<CapabilitySummary> = message, optional;
    }
    CountTokensRequest {
        1 instance_id: String = string;
        2 model_id: String = string;
        3 invocation: Option<Invocation> = message, optional;
    }
    CountTokensResponse {
        1 input_tokens: Option<i64> = int64, optional;
        2 presence: Option<UsagePresence> = message, optional;
        3 evidence_quality: String = string;
    }
    FinalizeBillingRequest {
        1 instance_id: String = string;
        2 a_leg_id: String = string;
        3 b_leg_id: String = string;
        4 model_id: String = string;
        5 reason: String = string;
        6 idempotency_key: String = string;
    }
    FinalizeBillingResponse {
        1 usage: Option<UsageEvidence> = message, optional;
        2 evidence_quality: String = string;
    }
    HealthResponse {
        1 serving: bool = bool;
        2 detail: String = string;
    }
    GracefulShutdownRequest {
        1 drain_timeout_ms: i64 = int64;
    }
    GracefulShutdownResponse {
        1 accepted: bool = bool;
    }
}
