//! What a host tells of its backend.

use serde::Serialize;
use serde_json::Value;

/// Where a backend is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// Nothing has used it yet.
    #[default]
    Idle,
    /// Messages are queued until it runs.
    Starting,
    /// It has been sent `init`, which nothing answers.
    Running,
    /// It ended unasked. It starts again after the backoff, or as soon as it is used.
    Crashed,
    /// It could not start, or crashed too often in a row. That is final.
    Failed,
    /// The host has stopped it. That is final.
    Stopped,
}

/// A backend at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Where it is in its life.
    pub phase: Phase,
    /// Only while it is a running process.
    pub pid: Option<u32>,
    /// How often it has started.
    pub starts: u32,
    /// How often in a row it has crashed.
    pub crashes: u32,
    /// The last 16 KiB from all its starts, with lines for `(log)`, `(stdout)` and `(panic)`.
    pub stderr: String,
    /// The newest 8 that byob would show, each cut to 2,000 characters.
    pub faults: Vec<String>,
    /// Why it is down, until it starts again.
    pub error: Option<String>,
    /// The engine events that it wants, sorted.
    pub subscribed: Vec<String>,
}

/// What a backend's host hands on to byob's engine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Out {
    /// It is running.
    Started,
    /// It crashed or could not start, for this reason.
    Exited(String),
    /// Any message but a reply, a log line or a change of subscriptions. At most one a second is a
    /// `fault`.
    #[doc(alias = "Msg")]
    Message(Value),
}
