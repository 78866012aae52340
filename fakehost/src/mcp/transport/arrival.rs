//! What a transport hands to its session.

use serde_json::Value;

use crate::base::HostError;

pub(in crate::mcp) enum Arrival {
    /// A message or a batch, and the HTTP status that it came with.
    Message(Value, Option<u16>),
    /// No reply will come for the request with this id, which is given as JSON text.
    Loss(String, HostError),
    /// Nothing more can come.
    End(HostError),
}
