//! Test hosts.

pub mod byob;
pub mod hooks;
#[cfg(feature = "lip")]
pub mod lip;
pub mod mcp;
pub mod synaps;
