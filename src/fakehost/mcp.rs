//! A client for MCP servers on stdio, of both eras. Start at [`Host`] or [`check`].

pub use rehearsal_fakehost::mcp::{
    Call, Era, Host, HostBuilder, Prompt, Resource, Tool, ToolResult, check,
};
