//! A host for Synaps extensions, which behaves as `synaps-engine` 0.11.1 does but for its defects.

use std::borrow::Borrow;
use std::process::Command;

pub use rehearsal_fakehost::synaps::{
    Capability, CommandEvent, Completion, Declarations, Health, HookEvent, HookResult, Host,
    HostBuilder, Invoked, Lifecycle, Memory, Model, Notification, Origin, Prompt, Provider,
    RestartPolicy, SidecarArgs, StreamEvent, Streamed, Subscription, Tool,
};

use super::{Checker, Report};

/// Checks an extension that has no manifest. [`Checker`] has the options.
pub fn check(command: impl Borrow<Command>) -> crate::Wait<Report> {
    Checker::new().synaps(command)
}
