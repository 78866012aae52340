//! The fakes on stdio, launched as real processes by a host that shares no code with them. Real
//! hosts and SDKs are in the root package's peers.

#![cfg(unix)]

mod aiming;
mod byob;
mod bytes;
mod host;
mod intake;
#[cfg(feature = "lip")]
mod manual;
mod mcp;
mod messages;
mod modes;
mod processes;
mod steering;
mod synaps;
mod violations;
mod wrap;

use rehearsal_fakeplugin::{FakePlugin, Fault, On, Protocol};

const STDIO: [Protocol; 3] = [Protocol::Mcp, Protocol::Synaps, Protocol::Byob];

/// A fake whose first call of a tool has these faults.
#[track_caller]
fn faulty(protocol: Protocol, faults: impl IntoIterator<Item = Fault>) -> FakePlugin {
    let aim = |builder: rehearsal_fakeplugin::FakePluginBuilder, fault| {
        builder.fault(On::any_tool().once(), fault)
    };
    faults
        .into_iter()
        .fold(FakePlugin::builder(protocol), aim)
        .start()
}

fn panic_of(action: impl FnOnce()) -> String {
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(action));
    *panic.expect_err("there was no panic").downcast().unwrap()
}
