//! The host of a byob backend, which is a process or a [`NativeBackend`].

use std::borrow::Borrow;
use std::process::Command;

pub use rehearsal_fakehost::byob::{
    Host, HostBuilder, NativeBackend, Out, Outbox, Phase, Status, dispatch, serve_stdio,
};

use super::{Checker, Report};

/// Checks a backend that has no manifest. [`Checker`] has the options.
pub fn check(command: impl Borrow<Command>) -> crate::Wait<Report> {
    Checker::new().byob(command)
}
