//! A protocol together with what carries it, which decides the faults that make sense.

use std::fmt;

use crate::{Era, Protocol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binding {
    /// The plugin is a process that its host launches.
    Launched(Protocol),
    /// MCP over HTTP, in these revisions.
    Http(Era),
}

impl Binding {
    pub(crate) fn protocol(self) -> Protocol {
        match self {
            Self::Launched(protocol) => protocol,
            Self::Http(_) => Protocol::Mcp,
        }
    }

    pub(crate) fn is_http(self) -> bool {
        matches!(self, Self::Http(_))
    }
}

impl From<Protocol> for Binding {
    fn from(protocol: Protocol) -> Self {
        Self::Launched(protocol)
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launched(protocol) => protocol.fmt(f),
            Self::Http(_) => f.write_str("mcp over HTTP"),
        }
    }
}
