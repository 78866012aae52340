//! The way to a running backend.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use rehearsal_wire::framing::Framing;
use serde_json::Value;

use crate::base::{HostContext, Process};

#[derive(Debug)]
pub(super) enum Link {
    Process {
        process: Arc<Process>,
        /// The sizes of the latest messages, of which some may still be behind the pipe.
        sizes: VecDeque<usize>,
    },
    Native {
        messages: mpsc::Sender<Value>,
        untaken: Arc<AtomicUsize>,
    },
}

impl Link {
    pub(super) fn to_process(process: Arc<Process>) -> Self {
        let sizes = VecDeque::new();
        Self::Process { process, sizes }
    }

    /// Gives also what the backend's thread reads, which ends when the link is dropped.
    pub(super) fn to_thread() -> (Self, impl Iterator<Item = Value> + Send) {
        let ((messages, receiver), untaken) = (mpsc::channel(), Arc::<AtomicUsize>::default());
        let count = untaken.clone();
        let taken = receiver.into_iter().inspect(move |_| {
            count.fetch_sub(1, Ordering::SeqCst);
        });
        (Self::Native { messages, untaken }, taken)
    }

    pub(super) fn process(&self) -> Option<&Arc<Process>> {
        match self {
            Self::Process { process, .. } => Some(process),
            Self::Native { .. } => None,
        }
    }

    /// It never blocks. `text` is the message, written out.
    pub(super) fn send(&mut self, cx: &HostContext, message: Value, text: &str) {
        match self {
            Self::Process { process, sizes } => {
                sizes.push_back(text.len() + 1);
                process.send_text(Framing::Lines, text);
            }
            Self::Native { messages, untaken } => {
                cx.sent(text);
                untaken.fetch_add(1, Ordering::SeqCst);
                // A thread that has ended is a crash, which is reported by itself.
                let _ = messages.send(message);
            }
        }
    }

    /// How many messages the backend has yet to take, besides those that fit in its pipe.
    pub(super) fn backlog(&mut self) -> usize {
        match self {
            Self::Process { process, sizes } => {
                let mut bytes = process.unwritten();
                let is_unwritten = |size: &&usize| {
                    let was_left = bytes > 0;
                    bytes = bytes.saturating_sub(**size);
                    was_left
                };
                let waiting = sizes.iter().rev().take_while(is_unwritten).count();
                sizes.drain(..sizes.len() - waiting);
                waiting
            }
            Self::Native { untaken, .. } => untaken.load(Ordering::SeqCst),
        }
    }
}
