//! The MCP host and its checks.

mod calls;
mod checks;
mod failures;
mod http;
mod opening;
mod relay;
mod remote;

use std::process::Command;

use rehearsal_fakehost::mcp::{Era, Host};
use rehearsal_fakeplugin::FakePlugin;

const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];

fn command(plugin: &FakePlugin) -> Command {
    Command::new(plugin.path())
}

#[track_caller]
fn host(plugin: &FakePlugin, era: Era) -> Host {
    Host::builder()
        .era(era)
        .spawn(command(plugin))
        .block()
        .unwrap()
}

fn violated(host: &Host) -> Vec<&'static str> {
    host.violations().iter().map(|it| it.id).collect()
}
