//! Protocol messages, manifests and framing for rehearsal. Nothing here starts a process or opens a
//! socket.

#![cfg(unix)]

#[cfg(feature = "lip")]
pub mod grpc;
pub mod lip;
#[cfg(feature = "yaml")]
pub mod yaml;
