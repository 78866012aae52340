//! One backend's state, which is the same for a process and for native code.

mod calls;
mod inbound;
mod life;
mod link;
mod outbound;
mod sink;

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rehearsal_support::workers::Workers;
use rehearsal_support::{Error, Scratch, lock, runtime};
use rehearsal_wire::byob::messages::MAX_LINE;
use serde_json::Value;
use tokio::sync::Notify;

use self::link::Link;
use self::sink::Sink;
use super::plugin::Plugin;
use super::{Phase, Status};
use crate::base::{Closure, HostContext, HostError, Replies, Tail};

const STDERR_BYTES: usize = 16 << 10;

type Preparation = dyn Fn() -> Result<(), String> + Send + Sync;

#[derive(Clone, Debug)]
pub(super) struct Options {
    pub(super) timeout: Duration,
    pub(super) view_timeout: Duration,
    pub(super) hook_timeout: Option<Duration>,
    pub(super) backoff: Duration,
    pub(super) crash_limit: u32,
    pub(super) stable_after: Duration,
    pub(super) stop_grace: Duration,
    pub(super) close_grace: Duration,
    pub(super) line_limit: usize,
    pub(super) queue_limit: usize,
    pub(super) workspace: Option<PathBuf>,
    pub(super) prepare: Option<Closure<Preparation>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(60),
            view_timeout: Duration::from_secs(20),
            hook_timeout: None,
            backoff: Duration::from_millis(500),
            crash_limit: 5,
            stable_after: Duration::from_secs(30),
            stop_grace: Duration::from_millis(500),
            close_grace: Duration::from_secs(2),
            line_limit: MAX_LINE,
            queue_limit: 256,
            workspace: None,
            prepare: None,
        }
    }
}

#[derive(Debug)]
pub(super) struct Engine {
    pub(super) cx: HostContext,
    pub(super) options: Options,
    pub(super) workspace: PathBuf,
    plugin: Plugin,
    state: Mutex<State>,
    changed: Notify,
    runtime: &'static runtime::Runtime,
    workers: Workers,
}

#[derive(Debug)]
struct State {
    phase: Phase,
    /// Only while it is running.
    link: Option<Link>,
    /// What waits for the start, with its size.
    queue: VecDeque<(Value, String)>,
    /// Closed by a crash, and then replaced.
    replies: Replies<u64, Value>,
    /// The requests that may still get a reply, also those that nobody waits for any more.
    unanswered: BTreeSet<u64>,
    next_id: u64,
    /// Counts the attempts to start, so that what is left of an earlier one can be told apart.
    generation: u64,
    /// How many of those attempts still have a process or a thread.
    lives: usize,
    starts: u32,
    crashes: u32,
    started_at: Instant,
    error: Option<HostError>,
    subscribed: BTreeSet<String>,
    sink: Sink,
    /// That of its starts before the latest, whose own is in the log.
    earlier_stderr: Tail,
}

impl Engine {
    pub(super) fn new(
        cx: HostContext,
        plugin: Plugin,
        options: Options,
    ) -> Result<Arc<Self>, Error> {
        let workspace = match options.workspace.clone() {
            Some(dir) => dir,
            None => {
                let scratch = Scratch::try_new("workspace")?;
                let dir = scratch.path().to_owned();
                cx.journal.hold(scratch);
                dir
            }
        };
        (plugin.secrets.values()).for_each(|secret| cx.journal.mask(secret));
        let state = State {
            phase: Phase::Idle,
            link: None,
            queue: VecDeque::new(),
            replies: Replies::new(),
            unanswered: BTreeSet::new(),
            next_id: 1,
            generation: 0,
            lives: 0,
            starts: 0,
            crashes: 0,
            started_at: Instant::now(),
            error: None,
            subscribed: plugin.events.iter().cloned().collect(),
            sink: Sink::default(),
            earlier_stderr: Tail::new(STDERR_BYTES),
        };
        Ok(Arc::new(Self {
            state: Mutex::new(state),
            changed: Notify::new(),
            runtime: runtime::handle()?,
            workers: Workers::start()?,
            cx,
            options,
            workspace,
            plugin,
        }))
    }

    /// Changes the state, and wakes whoever waits on it.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let value = change(&mut lock(&self.state));
        self.changed.notify_waiters();
        value
    }

    async fn until<T>(&self, mut check: impl FnMut(&State) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(value) = check(&lock(&self.state)) {
                return value;
            }
            changed.await;
        }
    }

    pub(super) fn wants(&self, event: &str) -> bool {
        lock(&self.state).subscribed.contains(event)
    }

    pub(super) fn status(&self) -> Status {
        let state = lock(&self.state);
        let stderr = state.earlier_stderr.text() + &lock(&self.cx.stderr).text();
        let start = stderr.ceil_char_boundary(stderr.len().saturating_sub(STDERR_BYTES));
        let process = state.link.as_ref().and_then(Link::process);
        Status {
            phase: state.phase,
            pid: process.map(|it| it.pid()),
            starts: state.starts,
            crashes: state.crashes,
            stderr: self.cx.journal.masked(&stderr[start..]),
            faults: state.sink.faults(),
            error: state.error.as_ref().map(HostError::brief),
            subscribed: state.subscribed.iter().cloned().collect(),
        }
    }

    /// Adds a line of the host's own to the backend's stderr.
    fn remark(&self, label: &str, text: &str) {
        lock(&self.cx.stderr).push(format!("({label}) {text}\n").as_bytes());
    }

    fn with_stderr(&self, error: HostError) -> HostError {
        let stderr = self.cx.stderr();
        HostError { stderr, ..error }
    }
}
