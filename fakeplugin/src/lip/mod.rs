//! A fake backend plugin for hosts of LIP, the Go LLM interactive proxy. Start at [`FakeBackend`].

mod backend;
mod builder;
mod connector;
mod execute;
mod in_process;
#[doc(hidden)]
pub mod internal;
mod launch;
mod localstub;
mod mode;
mod persona;
mod plugin;
mod record;
mod reply;
mod script;
mod service;
mod standalone;
mod transport;

pub use backend::FakeBackend;
pub use builder::Builder;
pub use connector::Connector;
pub use in_process::{Instance, Outcome};
pub use mode::{Mode, code};
pub use record::Record;
pub use reply::Reply;

use crate::by_name;

/// The name of the executable that serves the fake by itself.
pub const BINARY_NAME: &str = "lip-backendplugin-fake";

/// The code that a process exits with in [`Mode::ProcessExit`]. It differs from those of start-up
/// errors.
pub const EXIT_CODE: u8 = 3;
