//! What a fake saw and did, in order. Waits, accessors and failure text all read from it.
//!
//! A fake pushes an entry before its peer can see the effect, calls [`Journal::close`] when it
//! stops, and calls [`Journal::finish`] from its `Drop`.

mod mask;
mod problem;
mod text;
mod verify;

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::io::Write;
use std::panic::Location;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

pub use mask::{MASKED, Secrets, is_secret_name};
pub use problem::{Problem, ProblemKind, ProblemSet};
pub use text::{count, cut, one_line, quote};
pub use verify::Expectation;

use crate::error::{self, ErrorKind};
use crate::{Error, Wait, lock, settings, wait};

/// One thing that happened. Its `Display` is a line of failure text, which is masked and cut.
pub trait Entry: Display + Send + 'static {
    /// Roughly the bytes that it holds on the heap, to count against the journal's limit.
    fn heap_size(&self) -> usize;

    /// What is wrong in it, each with its evidence. They are raised in the same step as the entry
    /// is pushed, so a reader of the journal finds both or neither.
    fn problems(&self) -> Vec<(ProblemKind, String)> {
        Vec::new()
    }
}

type Exhibit = Box<dyn Fn() -> String + Send>;

/// A shared handle on one fake's record.
pub struct Journal<E>(Arc<Shared<E>>);

struct Shared<E> {
    name: String,
    made_at: &'static Location<'static>,
    started: Instant,
    log: bool,
    state: Mutex<State<E>>,
    changed: Notify,
}

struct State<E> {
    entries: Vec<E>,
    /// When each entry came, in milliseconds from the start.
    times: Vec<u32>,
    size: usize,
    limit: usize,
    /// Why nothing more can happen.
    closed: Option<String>,
    failures: Vec<String>,
    expectations: Vec<Expectation>,
    allow_unreached: bool,
    problems: problem::Problems,
    secrets: Secrets,
    exhibits: Arc<Mutex<Vec<Exhibit>>>,
    held: Vec<Box<dyn Any + Send>>,
}

impl<E: Entry> Journal<E> {
    /// An empty journal, whose texts start with `name`. Keep `#[track_caller]` unbroken from the
    /// user's call to here: a failure on drop names that line.
    #[track_caller]
    pub fn new(name: impl Into<String>) -> Result<Self, Error> {
        let settings = settings::get()?;
        let state = State {
            entries: Vec::new(),
            times: Vec::new(),
            size: 0,
            limit: settings.journal_limit,
            closed: None,
            failures: Vec::new(),
            expectations: Vec::new(),
            allow_unreached: false,
            problems: problem::Problems::default(),
            secrets: Secrets::default(),
            exhibits: Arc::default(),
            held: Vec::new(),
        };
        Ok(Self(Arc::new(Shared {
            name: name.into(),
            made_at: Location::caller(),
            started: Instant::now(),
            log: settings.log,
            state: Mutex::new(state),
            changed: Notify::new(),
        })))
    }

    /// Appends one entry. See [`extend`](Self::extend).
    pub fn push(&self, entry: E) -> bool {
        self.extend([entry])
    }

    /// Appends entries, and says whether there was room. If not, the test fails and the fake
    /// should stop taking input.
    pub fn extend(&self, entries: impl IntoIterator<Item = E>) -> bool {
        let mut state = lock(&self.0.state);
        let now = self.0.started.elapsed().as_millis() as u32;
        let mut had_room = true;
        for entry in entries {
            had_room = state.reserve(size_of::<E>() + entry.heap_size());
            if !had_room {
                break;
            }
            if self.0.log {
                // Not `eprintln!`, which `cargo test` would file under some other test.
                let line = state.secrets.masked(&entry.to_string());
                let line = format!("[{}] +{now}ms {line}\n", self.0.name);
                let _ = std::io::stderr().write_all(line.as_bytes());
            }
            for (kind, evidence) in entry.problems() {
                state.problems.raise(kind, evidence);
            }
            state.entries.push(entry);
            state.times.push(now);
        }
        drop(state);
        self.0.changed.notify_waiters();
        had_room
    }

    /// Counts `bytes` that the fake keeps elsewhere against the limit, as [`extend`](Self::extend)
    /// does for an entry.
    pub fn reserve(&self, bytes: usize) -> bool {
        let had_room = lock(&self.0.state).reserve(bytes);
        if !had_room {
            self.0.changed.notify_waiters();
        }
        had_room
    }

    /// Looks at the entries. `read` must not call this journal, or a user's closure.
    pub fn read<T>(&self, read: impl FnOnce(&[E]) -> T) -> T {
        read(&lock(&self.0.state).entries)
    }

    /// Says that nothing more can happen, so that unmet waits fail now. `why` completes
    /// "wanted …, but …". The first reason stays.
    pub fn close(&self, why: impl Into<String>) {
        lock(&self.0.state).closed.get_or_insert(why.into());
        self.0.changed.notify_waiters();
    }

    /// Fails the test: unmet waits at once, and otherwise when the fake is dropped. Does nothing
    /// once closed, since stopping a fake makes its closures' I/O fail.
    pub fn fail(&self, why: impl Into<String>) {
        let mut state = lock(&self.0.state);
        if state.closed.is_none() {
            state.failures.push(why.into());
        }
        drop(state);
        self.0.changed.notify_waiters();
    }

    /// The first failure, if there was one.
    pub fn failure(&self) -> Option<String> {
        lock(&self.0.state).failures.first().cloned()
    }

    /// Hides `secret` wherever it turns up in this journal's texts.
    pub fn mask(&self, secret: impl Into<String>) {
        lock(&self.0.state).secrets.add(secret);
    }

    /// Hides the values of those variables whose names say that they are secret.
    pub fn mask_secret_variables<S: AsRef<OsStr>>(&self, env: &BTreeMap<S, S>) {
        lock(&self.0.state).secrets.add_variables(env);
    }

    /// Hides the secret variables of this process, which the fake's peer is likely to inherit.
    pub fn mask_own_variables(&self) {
        (lock(&self.0.state).secrets).add_variables(std::env::vars_os());
    }

    /// Adds a text, such as a screen or a staged root's path, to every failure's.
    pub fn exhibit(&self, text: impl Fn() -> String + Send + 'static) {
        let exhibits = lock(&self.0.state).exhibits.clone();
        lock(&exhibits).push(Box::new(text));
    }

    /// Keeps `evidence`, such as a scratch directory, until [`finish`](Self::finish) has judged
    /// the test. It must not own the fake.
    pub fn hold(&self, evidence: impl Any + Send) {
        lock(&self.0.state).held.push(Box::new(evidence));
    }

    /// Waits until `check` gives a result. It sees all entries, and the index of the first that
    /// is new to it. Its error, like a reason for closing, completes "wanted …, but …".
    pub fn wait<T: Send + 'static>(
        &self,
        wanted: impl Into<String>,
        check: impl FnMut(&[E], usize) -> Result<Option<T>, String> + Send + 'static,
    ) -> Wait<T> {
        self.wait_showing(wanted.into(), String::new, check)
    }

    /// Waits until `counts` holds for `n` entries, then gives `result` of the whole journal.
    /// `hopeless` may name a reason why there will be no more.
    pub fn wait_count<T: Send + 'static>(
        &self,
        n: usize,
        noun: &str,
        counts: impl Fn(&E) -> bool + Send + 'static,
        mut hopeless: impl FnMut(&[E]) -> Option<String> + Send + 'static,
        result: impl Fn(&[E]) -> T + Send + 'static,
    ) -> Wait<T> {
        let got = Arc::new(AtomicUsize::new(0));
        let shown = got.clone();
        let progress = move || format!(", got {}", shown.load(Ordering::Relaxed));
        self.wait_showing(count(n, noun), progress, move |entries, first_new| {
            let new = &entries[first_new..];
            let more = new.iter().filter(|entry| counts(entry)).count();
            if got.fetch_add(more, Ordering::Relaxed) + more >= n {
                return Ok(Some(result(entries)));
            }
            hopeless(new).map_or(Ok(None), Err)
        })
    }

    /// Waits until no entry has come for `period`, or none can.
    pub fn wait_quiet(&self, period: Duration) -> Wait<()> {
        let (journal, explain) = (self.clone(), self.missing(format!("{period:?} of quiet")));
        let quiet = async move {
            while tokio::time::timeout(period, journal.0.changed.notified())
                .await
                .is_ok()
            {}
            Ok(())
        };
        wait::observe(explain, quiet).within(period.saturating_add(wait::DEFAULT_LIMIT))
    }

    fn wait_showing<T: Send + 'static>(
        &self,
        wanted: String,
        progress: impl Fn() -> String + Clone + Send + 'static,
        mut check: impl FnMut(&[E], usize) -> Result<Option<T>, String> + Send + 'static,
    ) -> Wait<T> {
        let explain = {
            let (journal, wanted, progress) = (self.clone(), wanted.clone(), progress.clone());
            move |limit| journal.report(format!("wanted {wanted} within {limit:?}{}", progress()))
        };
        let journal = self.clone();
        wait::observe(explain, async move {
            let mut seen = 0;
            let why = loop {
                let changed = journal.0.changed.notified();
                {
                    let state = lock(&journal.0.state);
                    match check(&state.entries, seen) {
                        Ok(Some(value)) => return Ok(value),
                        Ok(None) => seen = state.entries.len(),
                        Err(why) => break why,
                    }
                    if let Some(why) = state.failures.first().or(state.closed.as_ref()) {
                        break why.clone();
                    }
                }
                changed.await;
            };
            let headline = format!("wanted {wanted}{}, but {why}", progress());
            Err(journal.error(ErrorKind::Impossible, headline))
        })
    }

    /// An error whose text is `headline`, then what happened.
    pub fn error(&self, kind: ErrorKind, headline: impl Display) -> Error {
        error::new(kind, self.report(headline))
    }
}

impl<E> State<E> {
    fn reserve(&mut self, bytes: usize) -> bool {
        let was_full = self.size > self.limit;
        self.size = self.size.saturating_add(bytes);
        if self.size > self.limit && !was_full {
            self.failures.push(format!(
                "the journal passed its limit of {} MiB, and recording stopped; \
                 REHEARSAL_JOURNAL_MIB raises it",
                self.limit >> 20
            ));
        }
        self.size <= self.limit
    }
}

impl<E> Clone for Journal<E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<E> fmt::Debug for Journal<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Journal({})", self.0.name)
    }
}
