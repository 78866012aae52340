//! The host of a byob backend, which is a process or a [`NativeBackend`]. It follows the source of
//! byob 0.3.

mod builder;
pub(crate) mod check;
mod engine;
mod host;
mod native;
mod plugin;
mod records;
pub(crate) mod rules;

pub use self::builder::HostBuilder;
pub use self::host::Host;
pub use self::native::{NativeBackend, Outbox, dispatch, serve_stdio};
pub use self::records::{Out, Phase, Status};

pub(crate) fn passes(name: &str) -> bool {
    name != "BYOB_API_KEY"
}
