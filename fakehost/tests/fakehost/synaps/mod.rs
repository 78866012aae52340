//! The Synaps host and its checks. `tests/peers/synaps` compares the host with the real one.

mod calls;
mod checks;
mod hooks;
mod lifecycle;
mod loading;
mod modes;
mod tripped;

use std::process::Command;
use std::time::Duration;

use rehearsal_fakehost::synaps::{Host, HostBuilder, RestartPolicy};
use rehearsal_fakehost::{Checker, HostError};
use rehearsal_fakeplugin::{FakePlugin, Fault, On};
use rehearsal_staging::synaps::{Plugin, Root};
use serde_json::{Value, json};

use crate::waits::{never, never_after_fault, never_once};

/// For a reply that never comes.
const SHORT: Duration = Duration::from_millis(200);

fn tally() -> std::path::PathBuf {
    crate::fixture("plugins/synaps-tally")
}

/// With no pause before a restart, and no plugin killed for being slow to end.
fn builder() -> HostBuilder {
    let builder = Host::builder().method_timeout("shutdown", Duration::from_secs(10));
    builder.restart_policy(RestartPolicy::default().base_delay(Duration::ZERO))
}

fn checker() -> Checker {
    Checker::new().call("echo", json!({"text": "€"}))
}

fn faulty(on: On, fault: Fault) -> FakePlugin {
    FakePlugin::synaps().fault(on, fault).start()
}

fn answering(on: On, result: Value) -> FakePlugin {
    FakePlugin::synaps().answer(on, result).start()
}

fn stage(fake: &FakePlugin, change: impl FnOnce(Plugin) -> Plugin) -> Root {
    let plugin = change(Plugin::new("fake").fake(fake));
    Root::builder().plugin(plugin).build()
}

#[track_caller]
fn start(builder: HostBuilder, plugin: &FakePlugin) -> Host {
    builder.spawn(Command::new(plugin.path())).block().unwrap()
}

#[track_caller]
fn spawn(plugin: &FakePlugin) -> Host {
    start(builder(), plugin)
}

fn echo(host: &Host, text: &str) -> Result<Value, HostError> {
    host.call_tool("echo", json!(text)).block()
}

/// The ids of the rules that were broken, each once and without the family.
fn broken(host: &Host) -> Vec<&'static str> {
    let ids = (host.violations().into_iter()).map(|it| it.id.trim_start_matches("synaps."));
    Vec::from_iter(std::collections::BTreeSet::from_iter(ids))
}

/// The params of the latest call of that name.
fn params(plugin: &FakePlugin, name: &str) -> Value {
    plugin.calls(name).pop().unwrap().params
}

#[track_caller]
fn assert_says(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "wanted {words:?} in\n{text}");
}
