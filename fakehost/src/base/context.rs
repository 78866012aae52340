//! A host's journal, the processes that it owns, and the waits that it gives.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rehearsal_support::child::ChildSet;
use rehearsal_support::journal::{Journal, ProblemKind, count};
use rehearsal_support::standin::has_scripted_fault;
use rehearsal_support::{Error, Wait, lock, runtime, settings, wait};

use super::{
    EarlyTimeout, Findings, HostError, HostErrorKind, JournalEntry, Record, Rule, Tail, Violation,
    last_lines, tree_size_of,
};

/// A flood of one fault must not bury the others, nor fill the journal.
const VIOLATIONS_PER_RULE: usize = 100;

/// What all parts of one host share.
#[derive(Clone, Debug)]
pub(crate) struct HostContext {
    pub(crate) journal: Journal<JournalEntry>,
    pub(crate) children: ChildSet,
    /// That of the latest process.
    pub(crate) stderr: Arc<Mutex<Tail>>,
    pub(crate) early_timeout: Option<EarlyTimeout>,
    /// Those of the conformance run that this host is part of.
    pub(super) findings: Option<Findings>,
    violation_counts: Arc<Mutex<HashMap<&'static str, usize>>>,
    /// What a violation is to the test. A host may have a waiver of its own for them.
    pub(crate) violation_kind: ProblemKind,
    /// The latest process, and a time just before its start.
    pub(crate) launch: Arc<Mutex<Option<(u32, Instant)>>>,
    is_dropped: Arc<AtomicBool>,
}

impl HostContext {
    /// `name` starts each failure's text.
    #[track_caller]
    pub(crate) fn new(name: impl Into<String>) -> Result<Self, Error> {
        let (journal, stderr) = (Journal::new(name)?, Arc::<Mutex<Tail>>::default());
        let shown = stderr.clone();
        journal.exhibit(move || last_lines(&lock(&shown).text()));
        Ok(Self {
            journal,
            children: ChildSet::default(),
            stderr,
            early_timeout: EarlyTimeout::of_this_thread(),
            findings: None,
            violation_counts: Arc::default(),
            violation_kind: ProblemKind::VIOLATION,
            launch: Arc::default(),
            is_dropped: Arc::default(),
        })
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
        self.journal
            .push(JournalEntry::Record(Box::new(record), None));
    }

    pub(crate) fn note(&self, text: impl Into<String>) {
        self.push(Record::Note { text: text.into() });
    }

    pub(crate) fn sent(&self, text: &str) {
        self.journal.push(JournalEntry::Sent(text.into()));
    }

    /// Says whether there was room. If not, the host should stop reading.
    pub(crate) fn received(&self, text: &str) -> bool {
        self.journal.push(JournalEntry::Received(text.into()))
    }

    /// Whether `json` may be parsed. One message whose tree would pass the journal's limit fills it.
    pub(crate) fn has_room_to_parse(&self, json: &[u8]) -> bool {
        const SURELY_SMALL: usize = 64 << 10;
        if json.len() <= SURELY_SMALL {
            return true;
        }
        let size = tree_size_of(json);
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
            let problem = fails.then_some(self.violation_kind);
            self.journal.push(JournalEntry::Record(record, problem));
        } else if count == VIOLATIONS_PER_RULE + 1 {
            self.note(format!("from here on, violations of {id} are not marked"));
        }
    }

    pub(crate) fn records(&self) -> Vec<Record> {
        (self.journal).read(|events| events.iter().map(JournalEntry::record).collect())
    }

    /// For the test, which thereby takes charge of them.
    pub(crate) fn violations(&self) -> Vec<Violation> {
        let all =
            |events: &[JournalEntry]| events.iter().filter_map(JournalEntry::violation).collect();
        self.journal.read_problems(self.violation_kind, all)
    }

    pub(crate) fn last_violation(&self) -> Option<Violation> {
        (self.journal).read(|events| events.iter().rev().find_map(JournalEntry::violation))
    }

    /// The end of what the latest process has written to stderr.
    pub(crate) fn stderr(&self) -> String {
        let text = lock(&self.stderr).text();
        self.journal.masked(&text)
    }

    /// The evidence against a probe that ended in `error`. A process that ends is not thereby known
    /// to have ended of that probe, unless it had only just answered its first request.
    pub(crate) fn evidence(&self, error: &HostError) -> String {
        let is_received = |event: &&JournalEntry| matches!(event, JournalEntry::Received(_));
        let received = (self.journal).read(|events| events.iter().filter(is_received).count());
        if error.kind != HostErrorKind::Exited || received <= 1 {
            return error.brief();
        }
        let (error, sent) = (error.brief(), count(received, "message"));
        format!("{error}\nit ended after it had sent {sent}; the cause may lie before this probe")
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
        let wait = wait::on_runtime(self.journal.missing(wanted), |reply| async move {
            reply.send(Ok(action.await));
        });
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

/// The wait that was started, or one that has failed with the error of its set-up.
pub(crate) fn or_failed<T: Send + 'static>(started: Result<Wait<T>, Error>) -> Wait<T> {
    started.unwrap_or_else(|error| wait::finished(Err(error)))
}
