//! What is known of a session: its screen and how it stands. Backends write it; waits read it.

use std::fmt;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, MutexGuard};

use rehearsal_support::journal::{Entry, Journal, count};
use rehearsal_support::lock;
use tokio::sync::watch;

use super::screen::{Emulator, Mark};
use super::tty::Tty;

const LINES_SHOWN: usize = 60;

/// A line of the journal. The program's output is not among them: the screen stands for it.
#[derive(Debug)]
pub(super) struct Event(pub(super) String);

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Entry for Event {
    fn heap_size(&self) -> usize {
        self.0.len()
    }
}

#[derive(Clone)]
pub(super) struct View {
    pub(super) journal: Journal<Event>,
    state: Arc<Mutex<State>>,
    changed: watch::Sender<()>,
}

pub(super) struct State {
    pub(super) emulator: Emulator,
    /// The text when `send` last pressed Enter, if it has.
    pub(super) baseline: Option<Mark>,
    pub(super) shown_at_enter: String,
    /// Set once all that the program printed is on the screen.
    pub(super) status: Option<ExitStatus>,
    /// Why nothing more is to be expected. It completes "wanted …, but …".
    pub(super) over: Option<String>,
    /// The backend has stopped giving output.
    pub(super) cut_off: bool,
    /// The screen takes no more output, so that what a program prints as it is killed cannot
    /// spoil it.
    pub(super) is_closed: bool,
}

impl State {
    pub(super) fn has_changed_since_enter(&self) -> bool {
        self.baseline != Some(self.emulator.mark())
    }
}

impl View {
    pub(super) fn new(journal: Journal<Event>, emulator: Emulator) -> Self {
        let state = Arc::new(Mutex::new(State {
            emulator,
            baseline: None,
            shown_at_enter: String::new(),
            status: None,
            over: None,
            cut_off: false,
            is_closed: false,
        }));
        let shown = state.clone();
        journal.exhibit(move || framed(&lock(&shown).emulator));
        let changed = watch::Sender::new(());
        Self {
            journal,
            state,
            changed,
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn note(&self, text: String) {
        self.journal.push(Event(text));
    }

    /// Subscribe before looking at the state, so that no change is missed.
    pub(super) fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.send_replace(());
        result
    }

    /// Takes output, and gives the answers to its queries. `None` asks the backend to stop.
    pub(super) fn output(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let (answers, grown) = self.update(|state| {
            if state.is_closed {
                return Default::default();
            }
            let before = state.emulator.history_len();
            (
                state.emulator.feed(bytes),
                state.emulator.history_len() - before,
            )
        });
        self.journal.reserve(grown).then_some(answers)
    }

    /// The backend gives no more output.
    pub(super) fn cut_off(&self, why: String) {
        let why = self.journal.failure().unwrap_or(why);
        self.update(|state| {
            state.cut_off = true;
            state.over.get_or_insert(why);
        });
    }

    /// Records the program's end, once its last output has come through.
    pub(super) async fn follow_exit(
        &self,
        ended: impl Future<Output = Option<ExitStatus>>,
        tty: &Tty,
    ) {
        let status = ended.await;
        let drained =
            self.until(|state| (state.cut_off || state.emulator.saw_fence()).then_some(()));
        tokio::select! {
            () = drained => {}
            Err(_) = tty.write_fence() => {}
        }
        let why = match status {
            Some(status) => format!("the program has ended ({status})"),
            None => "the program's keeper was killed".into(),
        };
        self.note(why.clone());
        self.update(|state| {
            state.status = status;
            state.over.get_or_insert(why);
        });
    }

    /// Ends when `done` gives a value.
    pub(super) async fn until<T>(&self, mut done: impl FnMut(&State) -> Option<T>) -> T {
        let mut changes = self.changes();
        loop {
            if let Some(value) = done(&self.state()) {
                return value;
            }
            let _ = changes.changed().await;
        }
    }
}

pub(super) fn framed(emulator: &Emulator) -> String {
    let lines: Vec<&str> = emulator.visible().lines().collect();
    if lines.is_empty() {
        return "The screen is empty.".into();
    }
    let above = lines.len().saturating_sub(LINES_SHOWN);
    let title = match above + emulator.settled().matches('\n').count() {
        0 => "screen".to_owned(),
        more => format!(
            "screen, below {} that `transcript()` has",
            count(more, "more line")
        ),
    };
    let body: String = lines[above..]
        .iter()
        .map(|line| format!("│ {line}\n"))
        .collect();
    format!("┌─ {title}\n{body}└─")
}
