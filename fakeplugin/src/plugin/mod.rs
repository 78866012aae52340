//! A fake plugin as a test holds it: the engine, with a protocol's dialect, on a transport.

mod builder;
mod handle;
mod options;
mod standalone;

pub use builder::{FakePluginBuilder, observed};
pub use handle::{Declared, FakePlugin, close, declared, hold, install, url};
pub use standalone::serve;
