//! Prompt-cache residency.

use super::AccountingEvidence;

enums! {
    PromptCacheLifecycle {
        Unknown = 1, SlidingExpiry = 2, FixedExpiry = 3, MinimumResidency = 4, BestEffort = 5,
    }
    PromptCacheRenewStatus {
        Renewed = 1, StillResident = 2, ColdRecreated = 3, Stale = 4, Unsupported = 5,
        ControlFailed = 6,
    }
}

messages! {
    PromptCacheProfile {
        1 observation_supported: bool = bool;
        2 renewal_supported: bool = bool;
        3 lifecycle_kinds: Vec<i32> = enumeration = "PromptCacheLifecycle", repeated;
    }
    PromptCacheTiming {
        1 observed_at_unix_ms: Option<i64> = int64, optional;
        2 expires_at_unix_ms: Option<i64> = int64, optional;
        3 minimum_resident_until_unix_ms: Option<i64> = int64, optional;
    }
    PromptCacheEvidence {
        1 input_tokens: Option<i64> = int64, optional;
        2 output_tokens: Option<i64> = int64, optional;
        3 cache_read_tokens: Option<i64> = int64, optional;
        4 cache_write_tokens: Option<i64> = int64, optional;
        5 total_tokens: Option<i64> = int64, optional;
    }
    PromptCacheObservation {
        1 a_leg_id: String = string;
        2 b_leg_id: String = string;
        3 backend_instance_id: String = string;
        4 target_id: String = string;
        5 generation_id: String = string;
        6 lifecycle: i32 = enumeration = "PromptCacheLifecycle";
        7 timing: Option<PromptCacheTiming> = message, optional;
        8 renewable: bool = bool;
        9 handle: Vec<u8> = bytes = "vec";
        10 evidence: Option<PromptCacheEvidence> = message, optional;
    }
    RenewPromptCacheRequest {
        1 instance_id: String = string;
        2 handle: Vec<u8> = bytes = "vec";
        3 operation_id: String = string;
    }
    RenewPromptCacheResponse {
        1 status: i32 = enumeration = "PromptCacheRenewStatus";
        2 observation: Option<PromptCacheObservation> = message, optional;
        3 evidence: Option<PromptCacheEvidence> = message, optional;
        4 accounting: Option<AccountingEvidence> = message, optional;
    }
    ReleasePromptCacheRequest {
        1 instance_id: String = string;
        2 handle: Vec<u8> = bytes = "vec";
    }
}
