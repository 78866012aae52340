//! The lone-hook runner. The expected values are what Claude Code 2.1.358 did.

mod choosing;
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

fn fire(folder: &Folder, event: impl Into<Event>) -> Fired {
    Host::load(folder).block().unwrap().fire(event).block()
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
