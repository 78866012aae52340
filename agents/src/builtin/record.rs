//! What a built-in agent's journal holds.

use std::fmt;

use rehearsal_support::journal::Entry;
use rehearsal_support::standin::ProcessEvent;

use crate::HookRun;

pub(super) enum Event {
    Process(ProcessEvent),
    Step { pid: u32, step: Step },
}

pub(super) enum Step {
    /// Completes "pid 7 …".
    Does(String),
    Called(Box<HookRun>),
    /// It is about to show its prompt.
    Ready {
        turns: usize,
    },
}

impl Event {
    /// The step, if this is one of that process's.
    pub(super) fn step_of(&self, wanted: u32) -> Option<&Step> {
        match self {
            Self::Step { pid, step } if *pid == wanted => Some(step),
            _ => None,
        }
    }
}

impl From<ProcessEvent> for Event {
    fn from(event: ProcessEvent) -> Self {
        Self::Process(event)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Process(event) => event.fmt(f),
            Self::Step { pid, step } => write!(f, "pid {pid} {step}"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Does(action) => f.write_str(action),
            Self::Ready { .. } => f.write_str("waits for a prompt"),
            Self::Called(run) => write!(f, "ran the {run}"),
        }
    }
}

impl Entry for Event {
    fn heap_size(&self) -> usize {
        match self {
            Self::Process(event) => event.heap_size(),
            Self::Step { step, .. } => match step {
                Step::Does(action) => action.len(),
                Step::Ready { .. } => 0,
                Step::Called(call) => {
                    call.input.to_string().len() + call.stdout.len() + call.stderr.len()
                }
            },
        }
    }
}
