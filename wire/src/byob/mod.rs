//! byob plugins.

pub mod manifest;
