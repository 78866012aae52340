//! What fails a test at its end, unless the test has waived it or has read it.
//!
//! Reading covers the problems that were there to be read. A later one fails the test, since
//! nobody has seen it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::text::both_ends;
use super::{Entry, Journal, Secrets, count};
use crate::lock;

/// Of each kind. The rest are counted.
const SHOWN: usize = 10;

/// A kind of problem, which a test waives as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProblemKind {
    /// What one is called. An `s` makes the plural.
    pub noun: &'static str,
    /// The method that waives it. The flag has the same words.
    pub waiver: &'static str,
}

impl ProblemKind {
    /// A peer broke a rule of its protocol.
    pub const VIOLATION: Self = Self {
        noun: "violation",
        waiver: "allow_violations",
    };
    /// A hook crashed, timed out or printed what cannot be read.
    pub const FAILED_HOOK: Self = Self {
        noun: "failed hook",
        waiver: "allow_failed_hooks",
    };
    /// A part of a plugin did not load, or stopped working.
    pub const LOAD_FAILURE: Self = Self {
        noun: "load failure",
        waiver: "allow_load_failures",
    };
}

/// A handle on one problem, for a record that shows only some of a journal's.
#[derive(Clone, Debug)]
pub struct Problem(Arc<Raised>);

#[derive(Debug)]
struct Raised {
    kind: ProblemKind,
    evidence: String,
    is_read: AtomicBool,
}

impl Problem {
    /// Says that the test has been shown it, so that it no longer fails the test.
    pub fn mark_read(&self) {
        self.0.is_read.store(true, Ordering::SeqCst);
    }
}

/// The problems that a record shows. They are no part of its value, so all sets are equal.
#[derive(Clone, Debug, Default)]
pub struct ProblemSet(Vec<Problem>);

impl ProblemSet {
    /// Marks each as read.
    pub fn mark_read(&self) {
        self.0.iter().for_each(Problem::mark_read);
    }
}

impl FromIterator<Problem> for ProblemSet {
    fn from_iter<I: IntoIterator<Item = Problem>>(problems: I) -> Self {
        Self(Vec::from_iter(problems))
    }
}

impl PartialEq for ProblemSet {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Default)]
pub(super) struct Problems {
    raised: Vec<Problem>,
    allowed: Vec<ProblemKind>,
}

impl Problems {
    pub(super) fn raise(&mut self, kind: ProblemKind, evidence: String) -> Problem {
        let problem = Problem(Arc::new(Raised {
            kind,
            evidence,
            is_read: AtomicBool::new(false),
        }));
        self.raised.push(problem.clone());
        problem
    }

    /// Takes those that fail the test, and gives a text for each kind of them.
    pub(super) fn take(&mut self, secrets: &Secrets) -> Vec<String> {
        let mut left = std::mem::take(&mut self.raised);
        left.retain(|it| {
            !self.allowed.contains(&it.0.kind) && !it.0.is_read.load(Ordering::SeqCst)
        });
        let mut texts = Vec::new();
        while let Some(kind) = left.first().map(|it| it.0.kind) {
            let of_kind = Vec::from_iter(left.extract_if(.., |it| it.0.kind == kind));
            texts.push(describe(kind, &of_kind, secrets));
        }
        texts
    }
}

fn describe(kind: ProblemKind, problems: &[Problem], secrets: &Secrets) -> String {
    let mut text = format!(
        "{}, which `{}` or `--{}` would waive:",
        count(problems.len(), kind.noun),
        kind.waiver,
        kind.waiver.replace('_', "-")
    );
    for problem in problems.iter().take(SHOWN) {
        // Masked first, since half a secret is no longer recognised.
        let lines = Vec::from_iter(secrets.masked(&problem.0.evidence).lines().map(both_ends));
        text += &format!("\n  - {}", lines.join("\n    "));
    }
    if problems.len() > SHOWN {
        text += &format!("\n  - and {} more", problems.len() - SHOWN);
    }
    text
}

impl<E: Entry> Journal<E> {
    /// Records a problem that is not one of an entry's [`problems`](Entry::problems). It fails
    /// [`verify`](Self::verify) and [`finish`](Self::finish), and never a wait. It counts after
    /// [`close`](Self::close) too.
    pub fn raise(&self, kind: ProblemKind, evidence: impl Into<String>) -> Problem {
        lock(&self.0.state).problems.raise(kind, evidence.into())
    }

    /// Waives every problem of this kind, earlier or later.
    pub fn allow(&self, kind: ProblemKind) {
        lock(&self.0.state).problems.allowed.push(kind);
    }

    /// As [`read`](Self::read), for the accessor that shows the test its problems of this kind.
    /// Those so far no longer fail it. Code of ours that only looks at them calls `read`.
    pub fn read_problems<T>(&self, kind: ProblemKind, read: impl FnOnce(&[E]) -> T) -> T {
        let mut state = lock(&self.0.state);
        state.problems.raised.retain(|it| it.0.kind != kind);
        read(&state.entries)
    }
}
