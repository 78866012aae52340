//! A built-in agent in a terminal.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rehearsal_support::error::{self, setup};
use rehearsal_support::journal::Journal;
use rehearsal_support::journal::cut;
use rehearsal_support::{Error, Wait, lock, wait};

use super::Kind;
use super::conversation::{PROMPT, is_farewell};
use super::executables::Executables;
use super::launcher::PROMPT_TIMEOUT;
use super::record::{Event, Step};
use crate::{Options, Screen, Session, Terminal, TerminalBuilder};

pub(super) const PROMPT_PATTERN: &str = ">";
const STEPS_SHOWN: usize = 8;
const BYTES_SHOWN: usize = 240;

/// Each line would be a turn of its own, and an empty one the end.
pub(super) fn one_line(kind: Kind, prompt: &str) -> Result<&str, Error> {
    if prompt.contains('\n') {
        Err(setup(format!(
            "{} reads each line as a prompt of its own, and this has several: {prompt:?}",
            kind.name()
        )))
    } else {
        Ok(prompt)
    }
}

pub(super) struct Prompted {
    kind: Kind,
    terminal: Arc<Terminal>,
    steps: Steps,
    timeout: Duration,
    sent: Mutex<Sent>,
    _executables: Arc<Executables>,
}

#[derive(Clone, Copy, Default)]
struct Sent {
    prompts: usize,
    has_farewell: bool,
}

impl Prompted {
    #[track_caller]
    pub(super) fn start(
        kind: Kind,
        terminal: TerminalBuilder,
        executables: Arc<Executables>,
        options: &Options,
    ) -> Result<Self, Error> {
        let journal = executables.journal.clone();
        let first = journal.read(<[Event]>::len);
        let terminal = Arc::new(terminal.try_start()?);
        let session = Self {
            kind,
            steps: Steps {
                journal,
                first,
                pid: terminal.pid(),
            },
            terminal,
            timeout: options.prompt_timeout.unwrap_or(PROMPT_TIMEOUT),
            sent: Mutex::default(),
            _executables: executables,
        };
        let ready = session.prompt_after(0, "the first prompt");
        ready.within(PROMPT_TIMEOUT).fallible().block()?;
        Ok(session)
    }

    /// The agent's own word counts, since git and its hooks may print a `>` at any time.
    fn prompt_after(&self, turns: usize, wanted: &str) -> Wait<String> {
        let steps = self.steps.clone();
        let is_ready = move |screen: &Screen| {
            screen.text.ends_with(PROMPT) && steps.turns_over().is_some_and(|over| over >= turns)
        };
        let wait = self.terminal.wait_screen(wanted, is_ready);
        self.explained(wait, |screen| screen.text)
    }

    fn explained<T: Send + 'static>(
        &self,
        wait: Wait<T>,
        text: impl Fn(T) -> String + Send + 'static,
    ) -> Wait<String> {
        let (steps, name) = (self.steps.clone(), self.kind.name());
        wait::convert(wait, move |outcome| {
            outcome.map(&text).map_err(|error| {
                let report = format!("{error}\n  The last steps of {name}:{}", steps.last());
                error::new(error.kind(), report)
            })
        })
    }
}

impl Session for Prompted {
    fn try_send(&self, text: &str) -> Result<(), Error> {
        let mut sent = lock(&self.sent);
        self.terminal.try_send(one_line(self.kind, text)?)?;
        if is_farewell(text) {
            sent.has_farewell = true
        } else {
            sent.prompts += 1
        }
        Ok(())
    }

    fn wait_for(&self, pattern: &str) -> Wait<String> {
        let sent = *lock(&self.sent);
        let wait = if pattern != PROMPT_PATTERN {
            self.explained(self.terminal.wait_for(pattern), |text| text)
        } else if sent.has_farewell {
            let terminal = self.terminal.clone();
            self.explained(terminal.wait_exit(), move |_| terminal.capture())
        } else {
            self.prompt_after(sent.prompts, "the end of the turn")
        };
        wait.within(self.timeout)
    }

    fn capture(&self) -> String {
        self.terminal.capture()
    }

    fn close(&self) {
        self.terminal.close();
    }
}

impl Drop for Prompted {
    /// A wait may still hold the terminal.
    fn drop(&mut self) {
        if Arc::strong_count(&self.terminal) > 1 {
            self.close();
        }
    }
}

/// One process's part of a journal that many may share.
#[derive(Clone)]
struct Steps {
    journal: Journal<Event>,
    /// An earlier process may have had the same pid.
    first: usize,
    pid: u32,
}

impl Steps {
    fn newest_first<'a>(&self, events: &'a [Event]) -> impl Iterator<Item = &'a Step> {
        (events[self.first..].iter().rev()).filter_map(|event| event.step_of(self.pid))
    }

    /// `None` before the first prompt.
    fn turns_over(&self) -> Option<usize> {
        let turns = |step: &Step| match *step {
            Step::Ready { turns } => Some(turns),
            _ => None,
        };
        (self.journal).read(|events| self.newest_first(events).find_map(turns))
    }

    fn last(&self) -> String {
        let steps: Vec<String> = self.journal.read(|events| {
            let steps = self.newest_first(events).take(STEPS_SHOWN);
            steps.map(Step::to_string).collect()
        });
        let line =
            |step: &String| format!("\n    {}", cut(&self.journal.masked(step), BYTES_SHOWN));
        steps.iter().rev().map(line).collect()
    }
}
