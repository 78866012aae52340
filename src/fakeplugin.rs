//! Fake plugins that misbehave on cue, for testing a plugin host. Start at [`FakePlugin`].

pub use rehearsal_fakeplugin::{
    Call, CallError, EXIT_CODE, Era, FakePlugin, FakePluginBuilder, Fault, Hold, Message, Mode, On,
    Protocol, Record, Violation, ViolationKind,
};

/// A fake backend plugin for hosts of LIP, the Go LLM interactive proxy. Start at
/// [`FakeBackend`](lip::FakeBackend).
///
/// The messages that it records and sends are in [`wire::lip`](crate::wire::lip).
#[cfg(feature = "lip")]
pub mod lip {
    pub use rehearsal_fakeplugin::lip::{
        Answer, BINARY_NAME, Connector, EXIT_CODE, FakeBackend, FakeBackendBuilder, Instance, Mode,
        Record, Reply, code,
    };
}
