//! Starting the agent in a terminal, and waiting for its prompt.

use std::sync::Arc;
use std::time::Duration;

use rehearsal_support::{Error, ErrorKind};

use super::keyboard::REACTION;
use super::state::SessionState;

use crate::Terminal;
use crate::agent::command_line;

const SIZE: (u16, u16) = (120, 40);
/// Multiplied by the agent's multiplier.
const START_LIMIT: Duration = Duration::from_secs(30);
const MOST_DIALOG_KEYS: usize = 20;

impl SessionState {
    /// Starts the agent in a terminal, in place of any that has ended, and waits until it is ready.
    pub(super) fn launch(&self, resume: Option<&str>) -> Result<(), Error> {
        let may_relaunch = self.launch.spec.tui.relaunches_if_blank && self.launch.url.is_none();
        match self.launch_once(resume) {
            Err(error)
                if may_relaunch
                    && error.kind() == ErrorKind::TimedOut
                    && self.capture().is_empty() =>
            {
                self.launch_once(resume)
            }
            launched => launched,
        }
    }

    fn launch_once(&self, resume: Option<&str>) -> Result<(), Error> {
        let (program, _) = self.launch.program(resume, "");
        self.note(format!("started `{}`", command_line(&program)));
        let mut builder = Terminal::command(&program.path).args(&program.argv[1..]);
        builder = builder.env_clear().envs(&program.env).dir(&self.launch.dir);
        if let Some(backend) = self.backend {
            builder = builder.backend(backend);
        }
        let builder = builder
            .size(SIZE.0, SIZE.1)
            .enter_gap(self.launch.spec.tui.enter_gap);
        let terminal = Arc::new(builder.for_agent(program.confinement).try_start()?);
        let old = self.state().terminal.replace(terminal.clone());
        drop(old);
        self.await_idle(
            &terminal,
            START_LIMIT.mul_f64(self.launch.spec.timeout_multiplier),
        )?;
        // Without that sign, as when hooks are turned off, the input box has to do.
        let has_started = || {
            (self.launch.spec.tui.has_started)(
                &self.launch,
                &terminal.transcript(),
                resume.is_some(),
            )
        };
        self.within("its start", START_LIMIT, || {
            Ok((has_started() || terminal.has_exited()).then_some(()))
        })?;
        self.read_log();
        // A resumed conversation's text could pass for a complaint.
        let printed = resume.map_or_else(|| terminal.transcript(), |_| String::new());
        self.check_loading(&printed, None)
    }

    /// Gets past dialogs on the way.
    pub(super) fn await_idle(&self, terminal: &Terminal, limit: Duration) -> Result<(), Error> {
        let (wanted, mut presses) = ("its prompt", 0);
        let idle = self.within(wanted, limit, || {
            let (is_dead, view) = (terminal.has_exited(), self.view(terminal));
            if view.shows(self.launch.spec.tui.login) {
                return Err(self.impossible(wanted, "it asks for a login"));
            } else if is_dead {
                return Err(self.death(wanted, terminal));
            } else if let Some(keys) = view.dialog() {
                presses += 1;
                if presses > MOST_DIALOG_KEYS {
                    return Err(self.impossible(wanted, "it stays in a dialog"));
                }
                self.press(terminal, keys)?;
                self.reacts(terminal, wanted, REACTION, || {
                    self.view(terminal).dialog() != Some(keys)
                })?;
            }
            Ok(view.is_idle().then_some(()))
        })?;
        idle.ok_or_else(|| self.late(wanted, limit))
    }

    /// The failure of an agent that has ended, which something that did not load may explain.
    pub(super) fn death(&self, wanted: &str, terminal: &Terminal) -> Error {
        let loaded = self.check_loading(&terminal.transcript(), None);
        if let Err(error) = loaded.and_then(|()| self.check_servers_that_failed()) {
            return error;
        }
        match terminal.wait_exit().fallible().block() {
            Ok(status) => self.impossible(wanted, format!("the agent has ended ({status})")),
            Err(_) => self.impossible(wanted, "its terminal is gone"),
        }
    }
}
