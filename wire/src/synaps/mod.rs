//! Synaps extensions.

pub mod manifest;
