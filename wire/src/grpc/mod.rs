//! gRPC over cleartext HTTP/2, on any byte stream. Messages are plain bytes here, so a fake can
//! send broken ones.

mod client;
mod framing;
mod server;
mod status;

pub use client::{Client, Outgoing, connection_lost};
pub use framing::{Deframer, PREFIX, frame};
pub use server::{Exchange, serve};
pub use status::{Code, Status};
