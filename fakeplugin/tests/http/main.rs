//! The MCP fake over HTTP, called by a host that shares no code with it. Real SDKs, agents and the
//! official conformance suite are in the root package's peers.

#![cfg(unix)]

mod faults;
mod host;
mod modes;
mod rules;
mod serving;

use rehearsal_fakeplugin::{FakePlugin, Fault, On};

/// A fake whose first call of a tool has these faults.
#[track_caller]
fn faulty(faults: impl IntoIterator<Item = Fault>) -> FakePlugin {
    let mut builder = FakePlugin::mcp_over_http();
    for fault in faults {
        builder = builder.fault(On::any_tool().once(), fault);
    }
    builder.start()
}
