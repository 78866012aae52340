//! How a plugin and its process are doing.

use serde::Serialize;

/// How a plugin is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[doc(alias = "ExtensionHealth")]
pub enum Health {
    /// It has started, and has had no good handshake yet.
    Loaded,
    /// It has never been restarted.
    Running,
    /// It has been restarted.
    Degraded,
    /// It has been restarted, and has no process now.
    Restarting,
    /// Its restarts are used up, or in a [`Lifecycle`] its process is of no more use.
    Failed,
}

/// The state of a plugin's latest process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "ExtensionLifecycle")]
pub struct Lifecycle {
    /// 2 for the first process, 4 for the next, and 1 more once it has failed.
    pub generation: u64,
    /// How it is doing.
    pub health: Health,
}
