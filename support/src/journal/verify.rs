//! The check that a fake makes when it is dropped.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::text::Happenings;
use super::{Entry, Journal};
use crate::error::{self, already_shown, or_panic};
use crate::{ErrorKind, lock};

/// A scripted fault or reply. If it is never reached, the test fails.
#[derive(Clone, Debug)]
pub struct Expectation(Arc<(String, AtomicBool)>);

impl Expectation {
    /// Call it before the peer can see the effect.
    pub fn reach(&self) {
        self.0.1.store(true, Ordering::SeqCst);
    }
}

const REMEMBERED: usize = 8;

thread_local! {
    /// The last journals to finish on this thread. A test that leaves by `?` is not unwinding, so
    /// they have passed in silence by the time that a later one finds the failure.
    static FINISHED: RefCell<VecDeque<(Instant, String, Happenings)>> = const { RefCell::new(VecDeque::new()) };
}

impl<E: Entry> Journal<E> {
    /// Registers something that has to happen. `what` is the failure's text if it does not, such
    /// as "the fault `oversize` never fired".
    pub fn expect(&self, what: impl Into<String>) -> Expectation {
        let expectation = Expectation(Arc::new((what.into(), AtomicBool::new(false))));
        lock(&self.0.state).expectations.push(expectation.clone());
        expectation
    }

    /// The opt-out: expectations that were never reached no longer fail the test.
    pub fn allow_unreached(&self) {
        lock(&self.0.state).allow_unreached = true;
    }

    /// Takes all that fails the test, as one text, so that it is reported once.
    pub fn take_verdict(&self) -> Option<String> {
        let state = &mut *lock(&self.0.state);
        let mut failures = std::mem::take(&mut state.failures);
        let expectations = std::mem::take(&mut state.expectations);
        let unreached = (expectations.iter()).filter(|expectation| {
            !state.allow_unreached && !expectation.0.1.load(Ordering::SeqCst)
        });
        failures.extend(unreached.map(|expectation| expectation.0.0.clone()));
        let mut parts = Vec::from_iter((!failures.is_empty()).then(|| failures.join("; ")));
        parts.extend(state.problems.take(&state.secrets));
        (!parts.is_empty()).then(|| parts.join("\n"))
    }

    /// The check of [`finish`](Self::finish) as a value. What it reports is not reported again.
    pub fn verify(&self) -> Result<(), crate::Error> {
        self.take_verdict()
            .map_or(Ok(()), |why| Err(self.error(ErrorKind::Impossible, why)))
    }

    /// Judges the test; call it from the fake's `Drop`, once the fake has stopped. If the thread
    /// is already panicking it prints the journal. Otherwise it panics if there is a problem.
    #[allow(clippy::print_stderr, reason = "test runners capture only the macro")]
    pub fn finish(&self) {
        // Dropped last, so that a scratch directory knows whether the test failed.
        let _held = std::mem::take(&mut lock(&self.0.state).held);
        let verdict = self.take_verdict();
        let happenings = self.happenings();
        let mut headline = format!("{} (started at {}):", self.0.name, self.0.made_at);
        if let Some(why) = &verdict {
            headline += &format!(" {}", self.masked(why));
        }

        if std::thread::panicking() {
            let happenings = happenings.to_string();
            if !already_shown(&format!("{}: ", self.0.name)) || !already_shown(&happenings) {
                eprintln!("\n{headline}\n{happenings}");
            }
        } else if verdict.is_none() {
            let _ = FINISHED.try_with(|finished| {
                let mut finished = finished.borrow_mut();
                if finished.len() == REMEMBERED {
                    finished.pop_front();
                }
                finished.push_back((Instant::now(), headline, happenings));
            });
        } else {
            let finished = FINISHED.try_with(RefCell::take).unwrap_or_default();
            let alongside = finished.iter().filter(|(at, ..)| *at >= self.0.started);
            let mut text = format!("{headline}\n{happenings}");
            for (_, headline, happenings) in alongside {
                text += &format!("\n\n{headline}\n{happenings}");
            }
            or_panic(Err(error::new(ErrorKind::Impossible, text)))
        }
    }
}
