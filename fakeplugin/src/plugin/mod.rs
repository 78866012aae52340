//! A fake plugin as a test holds it: the engine, with a protocol's dialect, on a transport.

mod builder;
mod handle;
mod options;
mod standalone;

pub use builder::FakePluginBuilder;
pub use handle::{Declared, FakePlugin, declared, hold, install};
pub use standalone::serve;
