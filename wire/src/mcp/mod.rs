//! The revisions and names of the Model Context Protocol.

pub mod http;

use serde::Serialize;

/// A set of MCP's revisions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Era {
    /// Whichever the other side speaks.
    #[default]
    Both,
    /// 2024-11-05 to 2025-11-25, which open with `initialize`.
    Legacy,
    /// 2026-07-28, which has no handshake.
    Modern,
}

/// The legacy revisions, newest first.
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The one revision that has batches.
pub const WITH_BATCHES: &str = "2025-03-26";
/// The modern revision.
pub const MODERN: &str = "2026-07-28";
/// The modern error code for a header that is missing, or differs from the body.
pub const HEADER_MISMATCH: i64 = -32020;
/// The modern error code for a capability that the client has not declared.
pub const MISSING_CAPABILITY: i64 = -32021;
/// The modern error code for a version that the server does not have.
pub const UNSUPPORTED_VERSION: i64 = -32022;

/// In a modern request's `_meta`, its revision.
pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
/// There too, the client's capabilities.
pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
/// There too, the client's name.
pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
/// There too, the wish for log messages.
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
/// In a modern result's `_meta`, the server's name.
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
/// In a modern notification's `_meta`, the id of the request that subscribed to it.
pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

/// The levels of log messages, lowest first.
pub const LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

/// The first notification of a subscription.
pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
/// The notification that the tools have changed.
pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
/// What a modern host hears only through a subscription, and the key that asks for it.
pub const SUBSCRIBABLE: [(&str, &str); 4] = [
    (TOOLS_CHANGED, "toolsListChanged"),
    ("notifications/prompts/list_changed", "promptsListChanged"),
    (
        "notifications/resources/list_changed",
        "resourcesListChanged",
    ),
    ("notifications/resources/updated", "resourceSubscriptions"),
];
