//! The backend plugin protocol of LIP, the Go LLM interactive proxy.
//!
//! Manifests are always here. The messages and their rules need the feature `lip`.

pub mod manifest;

#[cfg(feature = "lip")]
mod rpc;
#[cfg(feature = "lip")]
pub use rpc::*;
