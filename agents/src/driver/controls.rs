//! What a user can do to a session besides prompting it.

use std::process::ExitStatus;

use nix::libc::SIGINT;
use rehearsal_support::journal::ProblemKind;
use rehearsal_support::{Error, lock};

use super::Inbox;
use super::keyboard::REACTION;
use super::state::SessionState;
use crate::Terminal;

pub(super) const DIALOG: &str = "a permission dialog";

type GaveUp<'a> = &'a dyn Fn() -> bool;

impl SessionState {
    fn cut_short(&self) {
        self.runs.set_cancelling(true);
        self.state()
            .sent
            .iter_mut()
            .for_each(|sent| sent.is_cut_short = true);
        self.changes.notify();
    }

    pub(super) fn interrupt(&self, gave_up: GaveUp<'_>) -> Result<Option<()>, Error> {
        let (tui, wanted) = (&self.launch.spec.tui, "a turn to interrupt");
        if self.launch.is_headless {
            let running = || {
                Ok(self
                    .state()
                    .run
                    .clone()
                    .filter(|run| run.child().status().is_none()))
            };
            let Some(run) = self.until(wanted, gave_up, running)? else {
                return Ok(None);
            };
            self.note("sent SIGINT");
            self.cut_short();
            run.child().signal(SIGINT);
            return self.until(wanted, gave_up, || Ok(run.child().status().map(drop)));
        }
        let terminal = self.terminal()?;
        let busy = || Ok(self.view(&terminal).is_busy().then_some(()));
        if self.until(wanted, gave_up, busy)?.is_none() {
            return Ok(None);
        }
        self.cut_short();
        self.press(&terminal, tui.interrupt)?;
        let mut has_repeated = false;
        self.until(wanted, gave_up, || {
            let view = self.view(&terminal);
            if view.shows(tui.interrupt_again) && !std::mem::replace(&mut has_repeated, true) {
                self.press(&terminal, tui.interrupt)?;
            }
            Ok(view.is_idle().then_some(()))
        })
    }

    pub(super) fn await_dialog(&self, gave_up: GaveUp<'_>) -> Result<Option<()>, Error> {
        let terminal = self.terminal()?;
        self.until(DIALOG, gave_up, || match self.view(&terminal) {
            _ if terminal.has_exited() => Err(self.death(DIALOG, &terminal)),
            view => Ok(view.asks_permission().then_some(())),
        })
    }

    /// Gives the screen with the question.
    pub(super) fn answer(
        &self,
        allows: bool,
        gave_up: GaveUp<'_>,
    ) -> Result<Option<String>, Error> {
        if self.await_dialog(gave_up)?.is_none() {
            return Ok(None);
        }
        let (tui, wanted, terminal) = (&self.launch.spec.tui, DIALOG, self.terminal()?);
        if !allows && tui.denial_ends_turn {
            self.cut_short();
            self.state()
                .sent
                .iter_mut()
                .for_each(|sent| sent.has_refused = true);
        }
        // Dialogs ignore keys for a moment after they open. While the screen is the very same, the
        // key cannot have led to a next one.
        loop {
            let (screen, before) = (
                terminal.capture(),
                (self.view(&terminal).question(), self.requests()),
            );
            self.press(&terminal, if allows { tui.allow } else { tui.deny })?;
            let is_gone = || (self.view(&terminal).question(), self.requests()) != before;
            if self.reacts(&terminal, wanted, REACTION * 2, is_gone)? {
                return Ok(Some(screen));
            } else if gave_up() {
                return Ok(None);
            }
        }
    }

    /// Headless, each turn ends with an exit, and this is that of the last.
    pub(super) fn exit(&self, gave_up: GaveUp<'_>) -> Result<Option<ExitStatus>, Error> {
        let (_keyboard, wanted) = (lock(&self.keyboard), "its exit");
        let status = if self.launch.is_headless {
            let run = self.state().run.clone();
            self.until(wanted, gave_up, || {
                Ok(run
                    .as_ref()
                    .map_or(Some(ExitStatus::default()), |run| run.child().status()))
            })?
        } else {
            let terminal = self.terminal()?;
            if !terminal.has_exited() {
                self.await_idle(&terminal, self.limit)?;
                self.raise_deaths();
                self.note("asked it to exit");
                self.runs.set_cancelling(false);
                self.state().progress = Default::default();
                self.submit(&terminal, self.launch.spec.tui.exit)?;
            }
            self.until(wanted, gave_up, || {
                if terminal.has_exited() {
                    return terminal.wait_exit().fallible().block().map(Some);
                }
                let has_exited = || terminal.has_exited();
                if let Some(keys) = self.view(&terminal).dialog() {
                    self.press(&terminal, keys)?;
                    self.reacts(&terminal, wanted, REACTION, has_exited)?;
                } else if self.holds_exit(&terminal) {
                    let has_moved = || has_exited() || !self.holds_exit(&terminal);
                    if !self.reacts(&terminal, wanted, REACTION * 3, has_moved)? {
                        self.press(&terminal, &["Enter"])?;
                    }
                }
                Ok(None)
            })?
        };
        self.await_records(gave_up)?;
        self.raise_deaths();
        self.read_log();
        self.record_timeouts();
        // A session that has had no turn is judged by what is known without one.
        if self.state().parts.is_none() {
            let missing = self.judge_parts(&[], false, "");
            missing.inspect(|it| drop(self.journal.raise(ProblemKind::LOAD_FAILURE, it)));
        }
        Ok(status)
    }

    /// Whether the command to exit is still in the input box, and nothing is under way. Then what
    /// passed for a sign that it was taken belonged to something else.
    fn holds_exit(&self, terminal: &Terminal) -> bool {
        let (tui, view) = (&self.launch.spec.tui, self.view(terminal));
        let holds_text =
            tui.can_tell_empty() && !view.shows(tui.empty) && view.text.contains(tui.exit);
        holds_text && view.is_idle() && self.runs.running_hooks().is_empty()
    }

    pub(super) fn resume(&self, gave_up: GaveUp<'_>) -> Result<Option<()>, Error> {
        self.read_log();
        if !self.state().has_history {
            return Err(
                self.refuse("there is no conversation to resume, until the model has answered")
            );
        }
        if self.exit(gave_up)?.is_none() {
            return Ok(None);
        }
        if !self.launch.is_headless {
            let (_keyboard, id) = (lock(&self.keyboard), self.state().id.clone());
            self.launch(id.as_deref())?;
        }
        Ok(Some(()))
    }

    pub(super) fn inbox(&self, gave_up: GaveUp<'_>) -> Result<Option<Inbox>, Error> {
        let find = (self.launch.spec.tui.inbox).ok_or_else(|| self.refuse("it has no inbox"))?;
        let pid = self.terminal()?.pid();
        self.until("its inbox", gave_up, || Ok(find(&self.launch, pid)))
    }
}
