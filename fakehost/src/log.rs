//! A host's journal, the processes that it owns, and the waits that it gives.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rehearsal_support::child::ChildSet;
use rehearsal_support::journal::{Entry, Journal, ProblemKind, count};
use rehearsal_support::standin::has_scripted_fault;
use rehearsal_support::{Ending, Error, Wait, lock, runtime, settings, wait};
use serde::Serialize;
use serde_json::Value;

use crate::check::Findings;
use crate::clock::Hurry;
use crate::error::last_lines;
use crate::process::Tail;
use crate::{HostError, HostErrorKind, Rule};

/// A flood of one fault must not bury the others, nor fill the journal.
const VIOLATIONS_PER_RULE: usize = 100;

/// One thing that a host saw or did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants explain their fields")]
pub enum Record {
    /// It started a process.
    #[non_exhaustive]
    Launched { pid: u32, argv: Vec<String> },
    /// A message to the plugin. What is not JSON is a string.
    #[non_exhaustive]
    Sent { message: Value },
    /// A message from the plugin.
    #[non_exhaustive]
    Received { message: Value },
    /// The plugin broke a rule.
    Violation(Violation),
    /// The process ended.
    #[non_exhaustive]
    Ended { pid: u32, ending: Ending },
    /// Anything else, for a person to read.
    #[non_exhaustive]
    Note { text: String },
}

/// A rule that a plugin broke, and that its real host may have let pass in silence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// The id of the [`Rule`], which is also that of its conformance check.
    pub id: &'static str,
    /// The evidence.
    pub detail: String,
}

/// Messages are kept as text, which takes a tenth of the memory of a tree.
#[derive(Debug)]
pub(crate) enum Event {
    Sent(Box<str>),
    Received(Box<str>),
    Other(Box<Record>),
    /// A record that fails the test, unless the test reads or waives its kind.
    Problem(ProblemKind, Box<Record>),
}

impl Event {
    pub(crate) fn record(&self) -> Record {
        let parse = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| text.into());
        match self {
            Self::Sent(text) => Record::Sent {
                message: parse(text),
            },
            Self::Received(text) => Record::Received {
                message: parse(text),
            },
            Self::Other(record) | Self::Problem(_, record) => Record::clone(record),
        }
    }

    fn violation(&self) -> Option<Violation> {
        match self {
            Self::Other(record) | Self::Problem(_, record)
                if let Record::Violation(it) = &**record =>
            {
                Some(it.clone())
            }
            _ => None,
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A search for one character is precompiled, and so is fast in a debug build too.
        let one_line = |text: &str| {
            text.split('\r')
                .flat_map(|it| it.split('\n'))
                .collect::<Vec<_>>()
                .join(" ")
        };
        match self {
            Self::Sent(text) => write!(f, "sent {}", one_line(text)),
            Self::Received(text) => write!(f, "got  {}", one_line(text)),
            Self::Other(record) | Self::Problem(_, record) => record.fmt(f),
        }
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launched { pid, argv } => write!(f, "pid {pid} launched as {argv:?}"),
            Self::Sent { message } => write!(f, "sent {message}"),
            Self::Received { message } => write!(f, "got  {message}"),
            Self::Violation(Violation { id, detail }) => write!(f, "violates {id}: {detail}"),
            Self::Ended { pid, ending } => write!(f, "pid {pid} {ending}"),
            Self::Note { text } => f.write_str(text),
        }
    }
}

impl Entry for Event {
    fn heap_size(&self) -> usize {
        match self {
            Self::Sent(text) | Self::Received(text) => text.len(),
            Self::Other(record) | Self::Problem(_, record) => {
                size_of::<Record>() + record.to_string().len()
            }
        }
    }

    fn problems(&self) -> Vec<(ProblemKind, String)> {
        match self {
            Self::Problem(kind, record) => vec![(*kind, record.to_string())],
            _ => Vec::new(),
        }
    }
}

/// What all parts of one host share.
#[derive(Clone, Debug)]
pub(crate) struct Log {
    pub(crate) journal: Journal<Event>,
    pub(crate) children: ChildSet,
    /// That of the latest process.
    pub(crate) stderr: Arc<Mutex<Tail>>,
    pub(crate) hurry: Option<Hurry>,
    /// Those of the conformance run that this host is part of.
    findings: Option<Findings>,
    violation_counts: Arc<Mutex<HashMap<&'static str, usize>>>,
    /// What a violation is to the test.
    violation_kind: ProblemKind,
    /// The latest process, and a time just before its start.
    pub(crate) launch: Arc<Mutex<Option<(u32, Instant)>>>,
    is_dropped: Arc<AtomicBool>,
}

impl Log {
    /// `name` starts each failure's text.
    #[track_caller]
    pub(crate) fn new(name: impl Into<String>) -> Result<Self, Error> {
        Self::reporting_to(name, None, Hurry::of_this_thread())
    }

    #[track_caller]
    pub(crate) fn reporting_to(
        name: impl Into<String>,
        findings: Option<Findings>,
        hurry: Option<Hurry>,
    ) -> Result<Self, Error> {
        let (journal, stderr) = (Journal::new(name)?, Arc::<Mutex<Tail>>::default());
        let shown = stderr.clone();
        journal.exhibit(move || last_lines(&lock(&shown).text()));
        Ok(Self {
            journal,
            children: ChildSet::default(),
            stderr,
            hurry,
            findings,
            violation_counts: Arc::default(),
            violation_kind: ProblemKind::VIOLATION,
            launch: Arc::default(),
            is_dropped: Arc::default(),
        })
    }

    /// For a host whose violations have a waiver of their own.
    pub(crate) fn with_violations_as(self, violation_kind: ProblemKind) -> Self {
        Self {
            violation_kind,
            ..self
        }
    }

    pub(crate) fn allowing_violations(self, is_allowed: bool) -> Self {
        if is_allowed {
            self.journal.allow(self.violation_kind);
        }
        self
    }

    pub(crate) fn is_in_a_check(&self) -> bool {
        self.findings.is_some()
    }

    pub(crate) fn push(&self, record: Record) {
        self.journal.push(Event::Other(Box::new(record)));
    }

    pub(crate) fn note(&self, text: impl Into<String>) {
        self.push(Record::Note { text: text.into() });
    }

    pub(crate) fn sent(&self, text: &str) {
        self.journal.push(Event::Sent(text.into()));
    }

    /// Says whether there was room. If not, the host should stop reading.
    pub(crate) fn received(&self, text: &str) -> bool {
        self.journal.push(Event::Received(text.into()))
    }

    /// Whether `json` may be parsed. One message whose tree would pass the journal's limit fills it.
    pub(crate) fn has_room_to_parse(&self, json: &[u8]) -> bool {
        const SURELY_SMALL: usize = 64 << 10;
        if json.len() <= SURELY_SMALL {
            return true;
        }
        let size = crate::memory::tree_size_of(json);
        settings::get().is_ok_and(|it| size <= it.journal_limit) || self.journal.reserve(size)
    }

    /// It fails the test, or in a conformance run the rule's check.
    pub(crate) fn violation(&self, rule: &'static Rule, detail: impl AsRef<str>) {
        let is_scripted = lock(&self.launch).is_some_and(|(pid, at)| has_scripted_fault(pid, at));
        let fails = !is_scripted && !self.is_dropped() && !self.is_in_a_check();
        self.record_violation(rule, detail.as_ref(), fails);
    }

    /// One that the test has brought about itself, and that therefore does not fail it.
    pub(crate) fn provoked_violation(&self, rule: &'static Rule, detail: impl AsRef<str>) {
        self.record_violation(rule, detail.as_ref(), false);
    }

    fn record_violation(&self, rule: &'static Rule, detail: &str, fails: bool) {
        let detail = self.journal.masked(detail);
        if let Some(findings) = &self.findings {
            findings.fail(rule, &detail);
        }
        let id = rule.id;
        let count = *lock(&self.violation_counts)
            .entry(id)
            .and_modify(|count| *count += 1)
            .or_insert(1);
        if count <= VIOLATIONS_PER_RULE {
            let record = Box::new(Record::Violation(Violation { id, detail }));
            self.journal.push(match fails {
                true => Event::Problem(self.violation_kind, record),
                false => Event::Other(record),
            });
        } else if count == VIOLATIONS_PER_RULE + 1 {
            self.note(format!("from here on, violations of {id} are not marked"));
        }
    }

    pub(crate) fn records(&self) -> Vec<Record> {
        (self.journal).read(|events| events.iter().map(Event::record).collect())
    }

    /// For the test, which thereby takes charge of them.
    pub(crate) fn violations(&self) -> Vec<Violation> {
        let all = |events: &[Event]| events.iter().filter_map(Event::violation).collect();
        self.journal.read_problems(self.violation_kind, all)
    }

    pub(crate) fn last_violation(&self) -> Option<Violation> {
        (self.journal).read(|events| events.iter().rev().find_map(Event::violation))
    }

    /// The end of what the latest process has written to stderr.
    pub(crate) fn stderr(&self) -> String {
        let text = lock(&self.stderr).text();
        self.journal.masked(&text)
    }

    /// The evidence against a probe that ended in `error`. A process that ends is not thereby known
    /// to have ended of that probe, unless it had only just answered its first request.
    pub(crate) fn evidence(&self, error: &HostError) -> String {
        let is_received = |event: &&Event| matches!(event, Event::Received(_));
        let received = (self.journal).read(|events| events.iter().filter(is_received).count());
        match error.kind == HostErrorKind::Exited && received > 1 {
            true => format!(
                "{}\nit ended after it had sent {}; the cause may lie before this probe",
                error.brief(),
                count(received, "message")
            ),
            false => error.brief(),
        }
    }

    /// For a failed start, which leaves no host to print its journal.
    pub(crate) fn explain(&self, mut error: HostError) -> HostError {
        let report = self.journal.report("");
        error.journal = report.split_once('\n').unwrap_or_default().1.to_owned();
        error
    }

    /// Starts `action`, which goes on even if the wait is dropped. It runs here until it first
    /// waits, so that calls go out in the order in which they were made. `timeouts` is the longest
    /// that the host's own can add up to, which the wait outlasts.
    pub(crate) fn act<T: Send + 'static>(
        &self,
        wanted: impl fmt::Display + Send + 'static,
        timeouts: Duration,
        action: impl Future<Output = T> + Send + 'static,
    ) -> Wait<T> {
        let runtime = match runtime::handle() {
            Ok(runtime) => runtime,
            Err(error) => return wait::finished(Err(error)),
        };
        let journal = self.journal.clone();
        let (reply, wait) =
            wait::pending(move |limit| journal.report(format!("wanted {wanted} within {limit:?}")));
        runtime::start_here(runtime, async move { drop(reply.send(Ok(action.await))) });
        wait.within(timeouts.saturating_add(wait::DEFAULT_LIMIT))
    }

    /// From here on nothing is the plugin's fault: it may be killed in the middle of a message.
    pub(crate) fn mark_dropped(&self) {
        self.is_dropped.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_dropped(&self) -> bool {
        self.is_dropped.load(Ordering::SeqCst)
    }

    /// Call it from the host's `Drop`. It ends every process, and then judges the test.
    pub(crate) fn finish(&self) {
        self.mark_dropped();
        self.journal.close("the host was dropped");
        runtime::await_clean_up(self.children.end());
        if self.findings.is_none() && !runtime::is_current() {
            self.journal.finish();
        }
    }
}
