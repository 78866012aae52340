//! Fake plugins that misbehave on cue, for testing a plugin host. Start at [`FakePlugin`].

pub use rehearsal_fakeplugin::{
    Builder, Call, CallError, EXIT_CODE, Era, FakePlugin, Fault, Hold, Message, Mode, On, Protocol,
    Record, Violation, ViolationKind,
};

/// A fake backend plugin for hosts of LIP, the Go LLM interactive proxy. Start at
/// [`FakeBackend`](lip::FakeBackend).
///
/// The messages that it records and sends are in [`wire::lip`](crate::wire::lip).
#[cfg(feature = "lip")]
pub mod lip {
    pub use rehearsal_fakeplugin::lip::{
        BINARY_NAME, Builder, Connector, EXIT_CODE, FakeBackend, Instance, Mode, Outcome, Record,
        Reply, code,
    };
}
