//! A host for Synaps extensions, which behaves as `synaps-engine` 0.11.1 does but for its defects.

mod builder;
mod call_events;
pub(crate) mod check;
mod extension;
mod folder;
mod health;
mod hooks;
mod host;
mod link;
mod origin;
mod requests;
pub(crate) mod rules;
mod settings;
mod shared;
mod subscription;

pub use rehearsal_wire::synaps::events::{CommandEvent, StreamEvent};
pub use rehearsal_wire::synaps::handshake::{Capability, Declarations, Model, Provider, Tool};
pub use rehearsal_wire::synaps::hook::{HookEvent, HookResult};
pub use rehearsal_wire::synaps::provider::{Completion, Prompt};
pub use rehearsal_wire::synaps::results::SidecarArgs;

pub use self::builder::HostBuilder;
pub use self::call_events::{Invoked, Streamed};
pub use self::health::{Health, Lifecycle};
pub use self::host::Host;
pub use self::origin::Origin;
pub use self::requests::Memory;
pub use self::settings::RestartPolicy;
pub use self::subscription::{Notification, Subscription};

/// The only variables that Synaps passes on.
const INHERITED: [&str; 5] = ["PATH", "HOME", "LANG", "TERM", "XDG_RUNTIME_DIR"];

pub(crate) fn passes(name: &str) -> bool {
    INHERITED.contains(&name)
}
