//! The byob host and its checks.

mod checks;
mod folders;
mod life;
mod modes;
mod native;
mod scenario;

use std::process::Command;
use std::time::Duration;

use rehearsal_fakehost::byob::{Host, HostBuilder};
use rehearsal_fakehost::{HostError, HostErrorKind};
use rehearsal_fakeplugin::FakePlugin;
use serde_json::{Value, json};

/// Longer than any test.
const NEVER: Duration = Duration::from_secs(3600);

/// A host that restarts only when it is used, and does not kill a backend for being slow to end.
fn patient() -> HostBuilder {
    Host::builder()
        .backoff(NEVER)
        .grace(Duration::from_secs(10))
}

fn hosting(builder: HostBuilder, plugin: &FakePlugin) -> Host {
    builder.spawn(Command::new(plugin.path())).block().unwrap()
}

fn echo(host: &Host) -> Result<Value, HostError> {
    host.call_tool("echo", json!({"a": 1})).block()
}

fn violated(host: &Host) -> Vec<&'static str> {
    host.violations().iter().map(|it| it.id).collect()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(
    outcome: Result<T, HostError>,
    kind: HostErrorKind,
    words: &str,
) {
    let error = outcome.unwrap_err();
    assert!(
        error.kind == kind && error.message.contains(words),
        "{error:?}"
    );
}
