//! A host for backend plugins of LIP, the Go LLM interactive proxy.

use std::borrow::Borrow;
use std::process::Command;

pub use rehearsal_fakehost::lip::{
    Accounting, Answer, Billing, CacheObservation, CacheRenewal, Catalog, Entry, Execution,
    Failure, Health, Host, HostBuilder, Inventory, Model, Profile, TokenCount, catalog,
};

use super::{Checker, Report};

/// Checks a plugin that has no manifest. [`Checker`] has the options.
pub fn check(command: impl Borrow<Command>) -> crate::Wait<Report> {
    Checker::new().lip(command)
}
