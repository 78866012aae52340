//! The frames of Execute.

use super::{Invocation, PromptCacheObservation, RawJson};

enums! {
    ClientFrameKind { Start = 1, Cancel = 2, CloseInput = 3 }
    ServerFrameKind {
        Accepted = 1, Event = 2, Diagnostic = 3, CancelOutcome = 4, Terminal = 5,
        AccountingEvidence = 6, PromptCacheObservation = 7,
    }
    EventKind {
        ResponseStarted = 1, MessageStarted = 2, TextDelta = 3, ReasoningDelta = 4,
        ReasoningSignatureDelta = 5, ReasoningOpaqueDelta = 6, ToolCallStarted = 7,
        ToolCallArgsDelta = 8, ToolCallFinished = 9, UsageDelta = 10, Warning = 11, Failure = 12,
        ResponseFinished = 13, AssistantImageRef = 14, AssistantFileRef = 15, ReasoningPart = 16,
    }
    AccountingSource {
        ProviderReported = 1, ProviderCountApi = 2, LocalEstimator = 3, LocalTokenizer = 4,
    }
    AccountingAuthority { Authoritative = 1, Estimated = 2, Delegated = 3, Advisory = 4 }
    AccountingPlane { ProviderBillable = 1 }
}

// The plain numbers below are those of `CancelReason`, `TerminalStatus` and `ErrorCode` in the
// parent module.
messages! {
    ExecuteClientFrame {
        1 kind: i32 = enumeration = "ClientFrameKind";
        2 sequence: u64 = uint64;
        3 instance_id: String = string;
        4 invocation: Option<Invocation> = message, optional;
        5 cancel_reason: i32 = int32;
        6 cancel_deadline_unix_ms: i64 = int64;
    }
    ExecuteServerFrame {
        1 kind: i32 = enumeration = "ServerFrameKind";
        2 sequence: u64 = uint64;
        3 event: Option<CanonicalEvent> = message, optional;
        4 diagnostic: String = string;
        5 cancel_outcome: Option<CancelOutcome> = message, optional;
        6 terminal: Option<Terminal> = message, optional;
        7 accounting_evidence: Option<AccountingEvidence> = message, optional;
        8 prompt_cache_observation: Option<PromptCacheObservation> = message, optional;
    }
    CanonicalEvent {
        1 kind: i32 = enumeration = "EventKind";
        2 message_index: Option<i32> = int32, optional;
        3 delta: Option<String> = string, optional;
        4 signature: Option<String> = string, optional;
        5 opaque: Vec<u8> = bytes = "vec";
        6 tool_call_id: Option<String> = string, optional;
        7 tool_name: Option<String> = string, optional;
        8 usage: Option<UsageEvidence> = message, optional;
        9 warning: Option<String> = string, optional;
        10 error: Option<PluginError> = message, optional;
        11 image_ref: Option<String> = string, optional;
        12 file_ref: Option<String> = string, optional;
        13 reasoning_dialect: Option<String> = string, optional;
        14 reasoning_opaque: Vec<u8> = bytes = "vec";
        15 reasoning_summary: Option<RawJson> = message, optional;
        16 reasoning_content: Option<RawJson> = message, optional;
        17 reasoning_encrypted_content: Option<RawJson> = message, optional;
    }
    Terminal {
        1 status: i32 = int32;
        2 error: Option<PluginError> = message, optional;
    }
    CancelOutcome {
        1 acknowledged: bool = bool;
        2 detail: String = string;
        3 reason: i32 = int32;
    }
    PluginError {
        1 code: i32 = int32;
        2 message: String = string;
        3 retryable: bool = bool;
        4 output_committed: bool = bool;
    }
    UsagePresence {
        1 input_tokens: bool = bool;
        2 output_tokens: bool = bool;
        3 cache_read_tokens: bool = bool;
        4 cache_write_tokens: bool = bool;
        5 reasoning_tokens: bool = bool;
        6 total_tokens: bool = bool;
    }
    UsageEvidence {
        1 input_tokens: Option<i64> = int64, optional;
        2 output_tokens: Option<i64> = int64, optional;
        3 cache_read_tokens: Option<i64> = int64, optional;
        4 cache_write_tokens: Option<i64> = int64, optional;
        5 reasoning_tokens: Option<i64> = int64, optional;
        6 total_tokens: Option<i64> = int64, optional;
        7 presence: Option<UsagePresence> = message, optional;
        8 raw_usage_json: Option<RawJson> = message, optional;
    }
    AccountingEvidence {
        1 input_tokens: Option<i64> = int64, optional;
        2 output_tokens: Option<i64> = int64, optional;
        3 cache_read_tokens: Option<i64> = int64, optional;
        4 cache_write_tokens: Option<i64> = int64, optional;
        5 reasoning_tokens: Option<i64> = int64, optional;
        6 total_tokens: Option<i64> = int64, optional;
        7 presence: Option<UsagePresence> = message, optional;
        8 source: i32 = enumeration = "AccountingSource";
        9 authority: i32 = enumeration = "AccountingAuthority";
        10 plane: i32 = enumeration = "AccountingPlane";
        11 dedupe_key: String = string;
    }
}
