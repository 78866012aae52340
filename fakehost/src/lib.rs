//! Test hosts, a lone-hook runner and conformance checks, for testing a plugin. Part of `rehearsal`.

#![cfg(unix)]

pub mod byob;
pub mod hooks;
#[cfg(feature = "lip")]
pub mod lip;
pub mod mcp;
pub mod synaps;

mod check;
mod claude;
mod error;
mod excerpt;
mod log;
mod memory;
mod process;
mod replies;
mod schema;

pub use check::{Check, Checker, Outcome, Report, Rule, Severity, check};
pub use error::{HostError, HostErrorKind};
pub use log::{Record, Violation};
