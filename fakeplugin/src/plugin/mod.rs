//! A fake plugin as a test holds it: the engine, with a protocol's dialect, on a transport.

mod builder;
mod handle;
mod options;
mod standalone;

pub use builder::{FakePluginBuilder, check, observed};
pub use handle::{Declared, FakePlugin, close, declared, hold, install, records_from_now, url};
pub use standalone::serve;
