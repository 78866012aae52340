//! What a host and a running plugin say to each other.

mod call;
mod descriptor;
mod frame;
mod frame_reader;
mod invocation;
mod negotiation;
pub mod proto;
mod request;

pub use call::*;
pub use descriptor::*;
pub use frame::*;
pub use frame_reader::*;
pub use invocation::*;
pub use negotiation::*;
pub use request::*;

use crate::grpc::{Code, Status};

/// A failure worded as upstream's plugin library words its own.
pub fn refusal(code: Code, problem: impl std::fmt::Display) -> Status {
    Status::new(code, format!("backendplugin: {problem}"))
}
