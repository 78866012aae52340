//! An agent's hooks, run alone: one event through a plugin or a command, and the verdict.

pub use rehearsal_fakehost::hooks::{
    Decision, Event, Fired, HookRun, HookStatus, Host, HostBuilder, Skipped, Verdict,
};
