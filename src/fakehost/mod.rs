//! Test hosts and conformance checks, for testing a plugin without installing its host. Start at
//! [`check`], or at the `Host` of your protocol's module.

pub mod byob;
pub mod hooks;
#[cfg(feature = "lip")]
pub mod lip;
pub mod mcp;
pub mod synaps;

pub use rehearsal_fakehost::{
    CallResult, Check, Checker, Finding, HostError, HostErrorKind, Outcome, Record, Report, Rule,
    Severity, Violation, check,
};
pub use rehearsal_wire::jsonrpc::CallError;
