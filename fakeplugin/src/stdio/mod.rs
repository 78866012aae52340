//! All that the fakes on stdio have in common. What differs by protocol is a [`dialect::Dialect`].

mod builder;
mod call;
pub(crate) mod dialect;
mod exchange;
mod hold;
mod intake;
mod misbehave;
mod output;
mod plugin;
mod provoked;
mod record;
mod script;
mod session;
mod shape;
mod standalone;
mod wrap;

pub use builder::FakePluginBuilder;
pub use call::Call;
pub use hold::Hold;
pub use plugin::{Declared, FakePlugin, declared, hold, install};
pub use record::{Record, Violation, ViolationKind};
pub use script::Tool;
pub use standalone::{serve, serve_until};
