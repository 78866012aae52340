//! A scripted model server that real agents and SDKs accept.
//!
//! Depend on `rehearsal`, which re-exports this crate as `rehearsal::fakemodel`.

#![cfg(unix)]

mod api;
mod body;
mod builder;
mod callers;
mod hold;
#[doc(hidden)]
pub mod internal;
mod journal;
mod model;
mod received;
mod record;
mod script;
mod server;
mod variables;

pub use builder::FakeModelBuilder;
pub use hold::Hold;
pub use model::FakeModel;
pub use record::{
    Answer, Api, Caller, Message, Part, Request, Role, Side, Tool, ToolCall, ToolResult, ToolUse,
};
pub use script::fault::Fault;
pub use script::reply::{Reply, Stop};
pub use script::when::When;
