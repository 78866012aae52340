//! Test hosts, a lone-hook runner and conformance checks, for testing a plugin. Part of `rehearsal`.

#![cfg(unix)]

pub mod byob;
pub mod clock;
pub mod hooks;
#[cfg(feature = "lip")]
pub mod lip;
pub mod mcp;
pub mod synaps;

mod check;
mod claude;
#[cfg(test)]
#[path = "../../wire/tests/wire/damage.rs"]
#[cfg_attr(not(feature = "lip"), expect(dead_code))]
mod damage;
mod error;
mod excerpt;
mod log;
mod memory;
mod process;
mod replies;
mod schema;
mod variables;

pub use check::{Check, Checker, Outcome, Report, Rule, Severity, check, junit_of_no_run};
pub use error::{HostError, HostErrorKind};
pub use log::{Record, Violation};
