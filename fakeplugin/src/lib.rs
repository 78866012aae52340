//! Fake plugins that misbehave on cue, for testing a plugin host. Part of `rehearsal`.

#![cfg(unix)]

#[cfg(feature = "lip")]
pub mod lip;

mod byob;
mod catalogue;
mod engine;
mod log;
mod mcp;
mod plugin;
mod process;
mod protocol;
mod synaps;
mod transport;
mod verdict;
mod violation;
mod wrapped;

pub use catalogue::{EXIT_CODE, Fault, Message, Mode, On};
pub use engine::{Call, Hold, Record};
pub use plugin::{FakePlugin, FakePluginBuilder};
pub use protocol::Protocol;
pub use rehearsal_wire::jsonrpc::CallError;
pub use rehearsal_wire::mcp::Era;
pub use violation::{Violation, ViolationKind};

/// For the other crates of `rehearsal`. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::catalogue::{summary, summary_over_http};
    pub use crate::engine::Tool;
    pub use crate::plugin::{
        Declared, check, close, declared, hold, install, observed, records_from_now, serve, url,
    };
    pub use crate::verdict::{Verdict, Waivers};
}

use rehearsal_support::Error;
use rehearsal_support::error::setup;

/// Finds one of `all` by its name, or lists the names.
fn by_name<T: Copy>(
    noun: &str,
    wanted: &str,
    all: &[T],
    name: fn(T) -> &'static str,
) -> Result<T, Error> {
    all.iter()
        .copied()
        .find(|&known| name(known) == wanted)
        .ok_or_else(|| {
            let names: Vec<_> = all.iter().copied().map(name).collect();
            setup(format!(
                "unknown {noun} {wanted:?}; the {noun}s are {}",
                names.join(", ")
            ))
        })
}
