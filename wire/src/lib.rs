//! Protocol messages, manifests and framing for rehearsal. Nothing here starts a process or opens a
//! socket.

#![cfg(unix)]

pub mod apis;
pub mod byob;
pub mod file;
pub mod framing;
#[cfg(feature = "lip")]
pub mod grpc;
pub mod http;
pub mod jsonrpc;
pub mod lip;
pub mod manifest;
pub mod markup;
pub mod mcp;
pub mod shell;
pub mod synaps;
pub mod text;
#[cfg(feature = "lip")]
mod variant;
#[cfg(feature = "yaml")]
pub mod yaml;
