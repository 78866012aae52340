//! A host for Synaps extensions, which behaves as `synaps-engine` 0.11.1 does but for its defects.

pub use rehearsal_fakehost::synaps::{
    Capability, CommandEvent, Completion, Declarations, Health, HookEvent, HookResult, Host,
    HostBuilder, Invoked, Lifecycle, Memory, Model, Notification, Origin, Prompt, Provider,
    RestartPolicy, SidecarArgs, StreamEvent, Streamed, Subscription, Tool, check,
};
