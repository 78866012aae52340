//! The protocols' messages, as plain data to assert on and to script with.

/// How a gRPC call fails.
#[cfg(feature = "lip")]
pub mod grpc {
    pub use rehearsal_wire::grpc::{Code, Status};
}

/// What a host of LIP, the Go LLM interactive proxy, and its backend plugins say to each other.
#[cfg(feature = "lip")]
pub mod lip {
    pub use rehearsal_wire::lip::{
        AccessScope, Call, CancelReason, CredentialMode, Descriptor, Dialect, ErrorCode, Event,
        Extension, Factory, Frame, Invocation, Item, ItemBody, Message, Method, Options, Part,
        PluginError, ProcessSharing, Reasoning, Requirements, Role, TerminalStatus, Tool,
        ToolChoice, Usage,
    };
}
