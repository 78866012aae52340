//! byob plugins, wire version 1.

pub mod manifest;
pub mod messages;
pub mod shapes;
