//! A client for MCP servers on stdio or Streamable HTTP, of both eras.

mod builder;
pub(crate) mod check;
mod host;
mod notification_filter;
mod opening;
mod records;
mod requests;
pub(crate) mod rules;
mod session;
mod shape;
mod transport;
mod watch;

pub use builder::HostBuilder;
pub use host::{Call, Host};
pub use records::{Prompt, Resource, Tool, ToolResult};
pub use rehearsal_wire::mcp::Era;
pub(crate) use transport::http::{Endpoint, Headers};

/// A server inherits every variable.
pub(crate) fn passes(_name: &str) -> bool {
    true
}
