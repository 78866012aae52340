//! Test hosts, a lone-hook runner and conformance checks, for testing a plugin. Part of `rehearsal`.

#![cfg(unix)]

pub mod byob;
pub mod hooks;
#[cfg(feature = "lip")]
pub mod lip;
pub mod mcp;
pub mod synaps;

mod base;
mod check;
#[cfg(test)]
#[path = "../tests/shared/damage.rs"]
mod damage;
mod plugin;

pub use base::{
    CallResult, Check, Finding, HostError, HostErrorKind, Outcome, Record, Rule, Severity,
    Violation, clock,
};
#[doc(hidden)]
pub use check::Target;
pub use check::{Checker, Report, check, junit_of_no_run};
