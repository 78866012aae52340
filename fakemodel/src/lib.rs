//! A scripted model server that real agents and SDKs accept.
//!
//! Depend on `rehearsal`, which re-exports this crate as `rehearsal::fakemodel`.

#![cfg(unix)]

mod api;
mod builder;
#[doc(hidden)]
pub mod internal;
mod journal;
mod model;
mod record;
mod script;
mod server;
mod variables;

pub use builder::FakeModelBuilder;
pub use model::FakeModel;
pub use record::{
    Answer, Fault, Message, Part, Request, Role, Stop, Tool, ToolCall, ToolResult, ToolUse,
};
pub use rehearsal_vendors::requests::{Caller, Side};
pub use rehearsal_wire::apis::Api;
pub use script::hold::Hold;
pub use script::reply::Reply;
pub use script::when::When;
