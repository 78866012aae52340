//! The host of a byob backend, which is a process or a [`NativeBackend`].

pub use rehearsal_fakehost::byob::{
    Host, HostBuilder, NativeBackend, Out, Outbox, Phase, Status, check, dispatch, serve_stdio,
};
