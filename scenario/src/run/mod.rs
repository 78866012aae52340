//! Running cells, several at a time.

mod cell;
mod check;
mod commands;
mod copies;
mod hooks;
mod place;
mod replacements;
mod session;
mod shared;
mod tools;
mod turns;
mod verdict;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rehearsal_support::child;

pub(crate) use self::commands::build;
pub use self::replacements::Replacements;
pub use self::session::{AgentRun, Ending, Launch};
pub(crate) use self::shared::Shared;
pub(crate) use self::tools::listed_tools;
pub(crate) use self::verdict::{Seen, Use};
use crate::matrix::Cell;
use crate::record::{CaseResult, Outcome};

/// How far a run has got, for another thread to show and to stop it.
#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicUsize,
    failed: AtomicUsize,
    is_stopped: AtomicBool,
}

impl Progress {
    /// How many cells are done, and how many of those have failed.
    pub fn counts(&self) -> (usize, usize) {
        (self.done.load(SeqCst), self.failed.load(SeqCst))
    }

    /// Ends the run with what is done. It kills every child of this process, for good.
    pub fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        child::end_all();
    }

    /// Whether it has been stopped.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(SeqCst)
    }
}

/// What came of each of `cells`, in their order.
pub(crate) fn all(cells: &[Cell], shared: &Shared<'_>, jobs: usize) -> Vec<(CaseResult, Seen)> {
    let (next, progress) = (AtomicUsize::new(0), shared.progress);
    let work = || {
        let mut results = Vec::new();
        while let index = next.fetch_add(1, SeqCst)
            && let Some(cell) = cells.get(index)
        {
            let result = verdict::of(cell, shared);
            progress
                .failed
                .fetch_add((result.0.outcome == Outcome::Fail).into(), SeqCst);
            progress.done.fetch_add(1, SeqCst);
            results.push((index, result));
        }
        results
    };
    let mut results = std::thread::scope(|scope| {
        let workers = Vec::from_iter((0..jobs.min(cells.len())).map(|_| scope.spawn(work)));
        let done = workers
            .into_iter()
            .map(|it| it.join().expect("a cell's panic is caught"));
        Vec::from_iter(done.flatten())
    });
    results.sort_by_key(|it| it.0);
    results.into_iter().map(|it| it.1).collect()
}
