//! Waiting for a turn, and gathering what it did.

use std::collections::BTreeMap;
use std::time::Instant;

use rehearsal_fakemodel::internal;
use rehearsal_support::Error;
use rehearsal_support::journal::ProblemSet;

use super::ending::{Ending, Look, QUIET};
use super::event::Event;
use super::recorder::Unloaded;
use super::state::SessionState;
use super::{HookRun, Turn};
use crate::agent::Running;
use crate::{Output, Terminal};

const WANTED: &str = "the end of the turn";

impl SessionState {
    /// Waits for the turn that is under way, or else for the next. `None` if `gave_up` holds first.
    pub(super) fn follow(&self, gave_up: &dyn Fn() -> bool) -> Result<Option<Turn>, Error> {
        let state = self.state();
        let (terminal, run) = (
            state.terminal.clone(),
            state.run.clone().filter(|_| state.sent.is_some()),
        );
        drop(state);
        let output = match (&terminal, run) {
            (Some(terminal), _) => self.await_end(terminal, gave_up)?.map(|()| None),
            (None, Some(run)) => self.await_exit(&run, gave_up)?.map(Some),
            (None, None) => {
                return Err(self.refuse("a headless agent runs only while it has a prompt"));
            }
        };
        let Some(output) = output else {
            return Ok(None);
        };
        self.await_records(gave_up)?;
        // A turn that nobody waits for is left to the next who does.
        if gave_up() {
            return Ok(None);
        }
        self.check_alive(WANTED)?;
        self.read_log();
        self.record_timeouts();
        let command = self
            .state()
            .sent
            .as_ref()
            .and_then(|sent| sent.command.clone());
        let (turn, was_taken) = self.take_turn(output.as_ref());
        // A turn that never reached the model may have ended before any server was needed.
        let needs_servers = !turn.reply.is_empty() || !turn.tools.is_empty();
        let stderr = output.as_ref().map_or("", |output| &output.stderr);
        let missing = self.judge_parts(&turn.requests, needs_servers, stderr);
        let printed = || terminal.as_ref().map_or(stderr.into(), |it| it.capture());
        let has_run = command.map_or(Ok(()), |text| self.check_command(&text, &turn, &printed()));
        self.state().failed_turn = Some(turn);
        if let Some(text) = self.take_deaths().filter(|_| !self.allows_load_failures) {
            return Err(self.load_failure(&text));
        }
        self.check_loading(stderr, missing)?;
        has_run?;
        if !was_taken {
            self.check_servers_that_failed()?;
            return Err(self.impossible("a turn", "the agent failed before it took the prompt"));
        }
        if needs_servers {
            self.check_servers(terminal.is_some_and(|terminal| !terminal.has_exited()))?;
        }
        Ok(self.state().failed_turn.take())
    }

    /// Waits until each hook and server that has ended is on record.
    pub(super) fn await_records(&self, gave_up: &dyn Fn() -> bool) -> Result<(), Error> {
        let is_recorded = || Ok((!self.runs.lag()).then_some(()));
        self.until(WANTED, gave_up, is_recorded).map(drop)
    }

    /// The turn that is under way, or that has failed.
    pub(super) fn unfinished_turn(&self) -> Option<Turn> {
        self.read_log();
        let state = self.state();
        if state.sent.is_none() {
            return state.failed_turn.clone();
        }
        let mut turn = state.progress.turn.clone();
        if let Some(model) = &state.model {
            turn.requests = internal::requests_since(model, state.marks.0);
        }
        (turn.hooks, turn.problems, _) = self.hooks_from(state.marks.1);
        Some(turn)
    }

    fn await_exit(
        &self,
        run: &Running,
        gave_up: &dyn Fn() -> bool,
    ) -> Result<Option<Output>, Error> {
        self.until(WANTED, gave_up, || {
            Ok(run.has_ended().then(|| run.output()))
        })
    }

    /// The log says that the turn has ended, and the screen that the agent takes input again.
    fn await_end(
        &self,
        terminal: &Terminal,
        gave_up: &dyn Fn() -> bool,
    ) -> Result<Option<()>, Error> {
        let mut ending = Ending::new(self.launch.spec, self.scaled(QUIET));
        self.until(WANTED, gave_up, || {
            // In this order: a screen from before the log's end says nothing of what followed it.
            self.read_log();
            let (is_dead, view) = (terminal.has_exited(), self.view(terminal));
            let runs_hooks = !self.runs.running_hooks().is_empty();
            let mut state = self.state();
            if let Some(sent) = &mut state.sent {
                sent.was_busy |= view.is_busy();
            }
            if is_dead {
                let is_command = state.sent.as_ref().is_some_and(|sent| sent.is_command);
                let may_have_ended = is_command || state.progress.has_ended;
                drop(state);
                return if may_have_ended {
                    Ok(Some(()))
                } else {
                    Err(self.death(WANTED, terminal))
                };
            }
            let was_asked = |model| internal::was_asked(model, state.marks.0);
            let command = state.sent.as_ref().and_then(|it| it.command.as_ref());
            let is_blocked = !self.launch.spec.tui.logs_blocked_prompts
                && self
                    .hooks_from(state.marks.1)
                    .0
                    .iter()
                    .any(|it| self.refuses_prompt(it));
            let look = Look {
                is_blocked,
                at: Instant::now(),
                view: &view,
                progress: &state.progress,
                sent: state.sent.as_ref(),
                model_was_asked: state.model.as_ref().map(was_asked),
                runs_hooks,
                becomes_a_prompt: command.is_some_and(|it| self.becomes_a_prompt(it, &view.text)),
            };
            Ok(ending.is_over(&look).then_some(()))
        })
    }

    fn refuses_prompt(&self, hook: &HookRun) -> bool {
        let rules = self.launch.spec.rules();
        hook.end()
            .zip(rules)
            .is_some_and(|(end, it)| end.refuses_prompt(it))
    }

    /// Also says whether the agent took the prompt at all.
    fn take_turn(&self, output: Option<&Output>) -> (Turn, bool) {
        self.runs.set_cancelling(false);
        let mut state = self.state();
        let mut progress = std::mem::take(&mut state.progress);
        if let Some(rules) = self
            .launch
            .spec
            .rules()
            .filter(|_| self.launch.spec.hides_denials)
        {
            let hooks = self.hooks_from(state.marks.1).0;
            let blocks = hooks
                .iter()
                .filter(|it| it.end().is_some_and(|end| end.blocks(rules)));
            (blocks.filter_map(|it| it.input["tool_call_id"].as_str()))
                .for_each(|id| progress.blocked(id));
        }
        let (mut turn, sent) = (progress.turn, state.sent.take().unwrap_or_default());
        if let Some(model) = &state.model {
            turn.requests = internal::requests_since(model, state.marks.0);
            state.marks.0 = internal::mark(model);
        }
        turn.interrupted |= sent.is_cut_short;
        if !turn.interrupted && turn.error.is_none() && output.is_none_or(Output::success) {
            self.record_overridden_blocks(state.marks.1);
        }
        (turn.hooks, turn.problems, state.marks.1) = self.hooks_from(state.marks.1);
        drop(state);
        let unanswered = turn
            .tools
            .iter_mut()
            .filter(|tool| sent.has_refused && tool.result.is_none());
        unanswered.for_each(|tool| (tool.denied, tool.is_error) = (true, true));

        let blocker = turn.hooks.iter().find(|it| self.refuses_prompt(it));
        if let Some(hook) = blocker
            .filter(|_| !progress.has_answer && turn.requests.is_empty() && !turn.interrupted)
        {
            turn.error
                .get_or_insert(format!("the prompt was blocked: {hook}"));
        }
        if let Some(output) = output.filter(|_| !turn.interrupted && turn.error.is_none()) {
            match (
                output.success(),
                progress.has_begun || !turn.requests.is_empty(),
            ) {
                (false, false) => return (turn, false),
                (false, true) => turn.error = Some(complaint_of(output)),
                (true, _) => turn.error = (self.launch.spec.hidden_failure)(output),
            }
            if output.success() && !progress.has_answer && (sent.is_command || !progress.has_begun)
            {
                turn.reply = output.stdout.trim().to_owned();
            }
        }
        turn.tools
            .iter()
            .for_each(|tool| self.note(tool.to_string()));
        self.note(match &turn.error {
            Some(error) => format!("the turn failed: {error:?}"),
            None => format!("the turn ended: {:?}", turn.reply),
        });
        (turn, true)
    }

    /// The hooks from this place in the journal on, their problems, and the place after them.
    pub(super) fn hooks_from(&self, start: usize) -> (Vec<HookRun>, ProblemSet, usize) {
        self.journal.read(|events| {
            let (mut runs, mut problems) = (BTreeMap::new(), Vec::new());
            for (at, event) in (start..).zip(&events[start..]) {
                match event {
                    Event::Hook(run, problem) => {
                        runs.insert(at, (**run).clone());
                        problems.extend(problem.clone());
                    }
                    Event::Failure(at, why, problem) if let Some(run) = runs.get_mut(at) => {
                        run.failure = Some(why.clone());
                        problems.push(problem.clone());
                    }
                    _ => {}
                }
            }
            (
                runs.into_values().collect(),
                problems.into_iter().collect(),
                events.len(),
            )
        })
    }

    /// What a turn that is late may be waiting for.
    pub(super) fn hint(&self) -> String {
        let terminal = self.state().terminal.clone();
        if terminal.is_some_and(|terminal| self.view(&terminal).asks_permission()) {
            return "; it asks for permission, which `allow` or `deny` answers".into();
        }
        if let Some(hook) = self.runs.running_hooks().first() {
            return format!("; the hook `{hook}` is still running");
        }
        if let Some(death) = self.take_deaths() {
            return format!("; {death}");
        }
        match self.runs.unloaded(&Default::default()) {
            Some(Unloaded::Yet(why) | Unloaded::Failed(why)) => format!("; {why}"),
            None => String::new(),
        }
    }
}

/// The line of a failed run that most likely says why.
fn complaint_of(output: &Output) -> String {
    let lines = output
        .stdout
        .lines()
        .chain(output.stderr.lines())
        .map(str::trim);
    let lines: Vec<&str> = lines
        .filter(|line| !line.is_empty() && !line.starts_with("at "))
        // That is how JavaScript prints an error which is no `Error`.
        .filter(|line| !line.ends_with("[object Object]"))
        .collect();
    let why = lines
        .iter()
        .rfind(|line| line.to_lowercase().contains("error"))
        .or(lines.last());
    format!(
        "it exited with {}: {}",
        output.exit_code,
        why.unwrap_or(&"it printed nothing")
    )
}
