//! The host of a byob backend, which is a process or a [`NativeBackend`]. It follows the source of
//! byob 0.3.

mod builder;
pub(crate) mod check;
mod engine;
mod host;
mod native;
mod plugin;
mod records;
mod rules;

use std::borrow::Borrow;
use std::process::Command;

use rehearsal_support::Wait;

pub use self::builder::HostBuilder;
pub use self::host::Host;
pub use self::native::{NativeBackend, Outbox, dispatch, serve_stdio};
pub use self::records::{Out, Phase, Status};
use crate::{Checker, Report};

/// Checks a backend that has no manifest. [`Checker`] has the options.
pub fn check(command: impl Borrow<Command>) -> Wait<Report> {
    Checker::new().byob(command)
}

pub(crate) fn passes(name: &str) -> bool {
    name != "BYOB_API_KEY"
}
