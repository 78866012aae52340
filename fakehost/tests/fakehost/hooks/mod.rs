//! The lone-hook runner. The expected values are what the pinned agents did.

mod agents;
mod choosing;
mod failures;
mod payloads;
mod processes;
mod verdicts;

use std::process::Command;

use rehearsal_fakehost::hooks::{Event, Fired, Host};
use serde_json::{Value, json};

use crate::claude::folder::Folder;

fn sh(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

/// For tests of what Claude Code would do, which fail by their own assertions alone.
fn fire(folder: &Folder, event: impl Into<Event>) -> Fired {
    let builder = Host::builder().allow_failed_hooks().allow_no_hooks();
    let builder = builder.allow_skipped_hooks();
    builder.load(folder).block().unwrap().fire(event).block()
}

/// Fires `event` at a plugin that has these hooks for it.
fn through(event: &str, hooks: Value) -> Fired {
    fire(&Folder::claude().hooks(event, "", hooks), event)
}

fn prints(json: Value) -> String {
    format!("echo '{json}'")
}

fn specific(event: &str, mut fields: Value) -> String {
    fields["hookEventName"] = event.into();
    prints(json!({"hookSpecificOutput": fields}))
}
