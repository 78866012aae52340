//! What carries the engine's messages.

pub(crate) mod http;
pub(crate) mod stdio;
