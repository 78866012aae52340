//! What is handed on to byob's engine, and the faults.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rehearsal_support::{ErrorKind, Wait, lock, wait};
use serde_json::{Value, json};

use super::{Engine, State};
use crate::base::Rule;
use crate::byob::{Out, Phase};

const FAULTS_KEPT: usize = 8;
const FAULT_CHARS: usize = 2000;
const FAULT_INTERVAL: Duration = Duration::from_secs(1);
/// About how much larger a tree of JSON is than its text.
const TREE_FACTOR: usize = 10;

#[derive(Debug, Default)]
pub(super) struct Sink {
    outs: Vec<Out>,
    faults: VecDeque<String>,
    /// While the interval since the last fault that was handed on runs, how many have come in it.
    held: Option<usize>,
}

impl Sink {
    pub(super) fn push(&mut self, out: Out) {
        self.outs.push(out);
    }

    pub(super) fn faults(&self) -> Vec<String> {
        self.faults.iter().cloned().collect()
    }

    /// Hands on the newest fault, for itself and `others`, and starts an interval.
    fn release(&mut self, others: usize) {
        let mut text = self.faults.back().cloned().unwrap_or_default();
        if others > 0 {
            text += &format!(" ({others} more)");
        }
        self.push(Out::Message(json!({"type": "fault", "text": text})));
        self.held = Some(0);
    }
}

impl Engine {
    pub(in crate::byob) fn sink(&self) -> Vec<Out> {
        lock(&self.state).sink.outs.clone()
    }

    pub(super) fn hand_on(&self, state: &mut State, message: Value, size: usize) {
        if self.cx.journal.reserve(size * TREE_FACTOR) {
            state.sink.push(Out::Message(message));
        }
    }

    /// A fault that is also a broken rule.
    pub(super) fn breach(self: &Arc<Self>, state: &mut State, rule: &'static Rule, text: &str) {
        self.cx.violation(rule, text);
        self.fault(state, text);
    }

    pub(super) fn fault(self: &Arc<Self>, state: &mut State, text: &str) {
        let (sink, text) = (&mut state.sink, self.cx.journal.masked(text));
        if sink.faults.len() == FAULTS_KEPT {
            sink.faults.pop_front();
        }
        sink.faults
            .push_back(text.chars().take(FAULT_CHARS).collect());
        if let Some(held) = &mut sink.held {
            return *held += 1;
        }
        sink.release(0);
        let engine = Arc::downgrade(self);
        self.runtime.spawn(async move {
            loop {
                tokio::time::sleep(FAULT_INTERVAL).await;
                let released = engine.upgrade().and_then(|engine| {
                    engine.change(|State { sink, .. }| {
                        let others = sink.held.take()?.checked_sub(1)?;
                        sink.release(others);
                        Some(())
                    })
                });
                if released.is_none() {
                    break;
                }
            }
        });
    }

    /// All that `pick` picks, once it has picked `n`.
    pub(in crate::byob) fn wait_sink<T: Send + 'static>(
        self: &Arc<Self>,
        wanted: String,
        n: usize,
        pick: impl Fn(&Out) -> Option<T> + Send + 'static,
    ) -> Wait<Vec<T>> {
        let (engine, explain) = (self.clone(), self.cx.journal.missing(wanted.clone()));
        let (mut picked, mut seen) = (Vec::new(), 0);
        let check = move |state: &State| {
            picked.extend(state.sink.outs[seen..].iter().filter_map(&pick));
            seen = state.sink.outs.len();
            let is_quiet = state.lives == 0 && matches!(state.sink.held, None | Some(0));
            match state.phase {
                _ if picked.len() >= n => Some(Ok(std::mem::take(&mut picked))),
                Phase::Failed if is_quiet => Some(Err((picked.len(), "has failed"))),
                Phase::Stopped if is_quiet => Some(Err((picked.len(), "was stopped"))),
                _ => None,
            }
        };
        wait::observe(explain, async move {
            engine.until(check).await.map_err(|(got, why)| {
                let headline = format!("wanted {wanted}, got {got}, but the backend {why}");
                engine.cx.journal.error(ErrorKind::Impossible, headline)
            })
        })
    }
}
