//! What a built-in agent's journal holds.

use std::fmt;

use rehearsal_support::journal::Entry;
use rehearsal_support::standin::ProcessEvent;
use serde::Serialize;
use serde_json::Value;

/// One hook of a built-in agent: a run of `<host> hooks <agent> <hook>`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HostCall {
    /// `session-start`, `user-prompt-submit`, `stop` or `session-end`.
    pub hook: String,
    /// What it was given on stdin.
    pub input: Value,
    /// Its exit code, or 128 plus the signal that killed it. 127 if there is no such command.
    pub exit_code: i32,
    /// What it wrote to fd 1. Bytes that are not UTF-8 read as U+FFFD.
    pub stdout: String,
    /// What it wrote to fd 2, or why it could not be run.
    pub stderr: String,
}

pub(super) enum Event {
    Process(ProcessEvent),
    Step { pid: u32, step: Step },
}

pub(super) enum Step {
    /// Completes "pid 7 …".
    Does(String),
    Called(HostCall),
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
            Self::Called(call) => {
                write!(f, "saw the hook {} exit with {}", call.hook, call.exit_code)?;
                for (name, text) in [("stdout", &call.stdout), ("stderr", &call.stderr)] {
                    if !text.is_empty() {
                        write!(f, ", {name} {text:?}")?;
                    }
                }
                Ok(())
            }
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
