//! What a session's handle and the threads of its waits share, and its failure report.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use rehearsal_fakemodel::{FakeModel, internal};
use rehearsal_support::journal::Journal;
use rehearsal_support::{Error, ErrorKind, lock, settings};
use rehearsal_vendors::requests::Listed;

use super::database::Exports;
use super::event::Event;
use super::log_events::Follower;
use super::progress::Progress;
use super::real_agent::{ask_version, version_note};
use super::recorder::RecordedRuns;
use super::view::{View, compiled};
use super::watch::ChangeSignal;
use super::{HookRun, HookTimeout, LaunchConfig, LogEvent, PluginPart, Turn, config};
use crate::agent::Running;
use crate::{Backend, Terminal};

pub(super) struct SessionState {
    pub(super) launch: LaunchConfig,
    pub(super) journal: Journal<Event>,
    pub(super) runs: RecordedRuns,
    pub(super) changes: ChangeSignal,
    pub(super) backend: Option<Backend>,
    /// A prompt's deadline.
    pub(super) limit: Duration,
    pub(super) allows_load_failures: bool,
    /// Held by whoever types or launches.
    pub(super) keyboard: Mutex<()>,
    /// `None` if it does not tell.
    pub(super) version: OnceLock<Option<String>>,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    /// The session takes it back when it is dropped, so that it is judged on the test's thread.
    pub(super) model: Option<FakeModel>,
    pub(super) terminal: Option<Arc<Terminal>>,
    /// The latest headless run.
    pub(super) run: Option<Arc<Running>>,
    /// Earlier commands. What they left running lasts as long as the session.
    pub(super) finished: Vec<Arc<Running>>,
    pub(super) follower: Follower,
    pub(super) exports: Exports,
    pub(super) progress: Progress,
    pub(super) id: Option<String>,
    /// Whether the model has ever answered. Until then, some keep nothing that could be resumed.
    pub(super) has_history: bool,
    /// What did not load, as observers tell it.
    pub(super) broken: Vec<String>,
    /// The hooks that its log says it has killed.
    pub(super) timeouts: Vec<HookTimeout>,
    /// Its words on each MCP tool that it keeps from the model.
    pub(super) dropped_tools: Vec<String>,
    /// Its slash commands, if an observer has told them.
    pub(super) commands: Option<Listed>,
    /// `None` until they have been judged.
    pub(super) parts: Option<Vec<PluginPart>>,
    /// The number of its last request in the turns so far.
    pub(super) last_request: usize,
    /// What has turned out on the way to be beyond judging.
    pub(super) not_recorded: Vec<String>,
    /// The input whose turn has not been given out yet.
    pub(super) sent: Option<Sent>,
    /// A turn that was over, but that failed in place of being given out.
    pub(super) failed_turn: Option<Turn>,
    /// Where the next turn starts, among the model's requests and in the journal.
    pub(super) marks: (usize, usize),
    pub(super) is_closed: bool,
}

#[derive(Clone, Default)]
pub(super) struct Sent {
    pub(super) is_command: bool,
    /// The text, if the test means it as a command.
    pub(super) command: Option<String>,
    /// The text of the view just before Enter.
    pub(super) screen: String,
    pub(super) was_busy: bool,
    /// The user has cut it short, which some agents leave out of their log.
    pub(super) is_cut_short: bool,
    /// By refusing a tool.
    pub(super) has_refused: bool,
}

impl SessionState {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn note(&self, text: impl Into<String>) {
        self.journal.push(Event::Note(text.into()));
    }

    pub(super) fn scaled(&self, limit: Duration) -> Duration {
        settings::get().map_or(limit, |settings| settings.scale(limit))
    }

    /// Has every failure show the model's requests, and the screen or the last run.
    pub(super) fn exhibit(self: &Arc<Self>) {
        let lines = self.state().model.as_ref().map(internal::lines);
        if let Some(lines) = lines {
            self.journal
                .exhibit(move || format!("The model:\n{}", lines()));
        }
        let shared = Arc::downgrade(self);
        self.journal.exhibit(move || {
            let Some(shared) = shared.upgrade() else {
                return String::new();
            };
            let state = shared.state();
            let shown = (state.terminal.as_ref().map(|terminal| terminal.framed()))
                .or_else(|| state.run.as_ref().map(|run| run.to_string()));
            let note = (shared.version.get()).map(|found| version_note(shared.launch.spec, found));
            let parts = [shown, Some(shared.launch.limits()), note]
                .into_iter()
                .flatten();
            Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n")
        });
    }

    /// Asks a new process only if this one has not told.
    pub(super) fn learn_version(&self) -> Option<String> {
        let launch = &self.launch;
        let mut outer = launch.outer.clone();
        outer.set("PATH", launch.env.get("PATH").unwrap_or_default());
        let ask = || ask_version(&launch.executable, launch.spec, &outer).ok();
        let learn = || self.version_in_requests().or_else(ask);
        self.version.get_or_init(learn).clone()
    }

    fn version_in_requests(&self) -> Option<String> {
        let product = self.launch.spec.log.user_agent?;
        let mut requests = internal::each_request(self.state().model.as_ref()?);
        requests.find_map(|request| {
            let rest = request.headers.get("user-agent")?.strip_prefix(product)?;
            rest.split(['/', ' ']).next().map(Into::into)
        })
    }

    pub(super) fn fail(&self, kind: ErrorKind, headline: impl fmt::Display) -> Error {
        if !self.state().is_closed {
            self.learn_version();
        }
        self.journal.error(kind, headline)
    }

    /// For a call that was wrong, whatever the agent did.
    pub(super) fn refuse(&self, why: impl fmt::Display) -> Error {
        let text = format!("{}: {why}", self.launch.spec.vendor.name);
        rehearsal_support::error::setup(self.journal.masked(&text))
    }

    pub(super) fn terminal(&self) -> Result<Arc<Terminal>, Error> {
        let terminal = self.state().terminal.clone();
        terminal.ok_or_else(|| self.refuse("a headless session has no terminal"))
    }

    pub(super) fn view(&self, terminal: &Terminal) -> View {
        View::new(&self.launch.spec.tui, &terminal.capture())
    }

    pub(super) fn capture(&self) -> String {
        let state = self.state();
        let printed = state.run.as_ref().map(|run| run.output().stdout);
        (state.terminal.as_ref().map(|terminal| terminal.capture()))
            .or(printed)
            .unwrap_or_default()
    }

    pub(super) fn command_line(&self) -> String {
        crate::agent::command_line(&self.launch.program(None, "").0)
    }

    pub(super) fn check_alive(&self, wanted: &str) -> Result<(), Error> {
        let state = self.state();
        let why = (state.is_closed.then(|| "the session is closed".to_owned()))
            .or_else(|| {
                Some(format!(
                    "the model failed: {}",
                    internal::failure(state.model.as_ref()?)?
                ))
            })
            .or_else(|| self.journal.failure());
        drop(state);
        why.map_or(Ok(()), |why| Err(self.impossible(wanted, why)))
    }

    pub(super) fn impossible(&self, wanted: &str, why: impl fmt::Display) -> Error {
        self.fail(ErrorKind::Impossible, format!("wanted {wanted}, but {why}"))
    }

    /// How many requests the model has had, side ones included.
    pub(super) fn requests(&self) -> usize {
        self.state().model.as_ref().map_or(0, internal::mark)
    }

    /// Takes in what the log has gained.
    pub(super) fn read_log(&self) {
        let mut state = self.state();
        // An error is logged after its prompt is stored, so it is read before and taken in after.
        let logged = state.follower.read();
        let stored = match state.exports.read(&self.launch) {
            Ok(stored) => stored,
            Err(why) => {
                drop(state);
                return self
                    .journal
                    .fail(format!("its conversation cannot be read: {why}"));
            }
        };
        for event in [stored, logged].concat() {
            match event {
                LogEvent::Session(id) => state.id = Some(id),
                LogEvent::Version(version) => drop(self.version.set(Some(version))),
                LogEvent::Broken(why) => state.broken.push(why),
                LogEvent::TimedOut(timeout) => state.timeouts.push(timeout),
                LogEvent::ToolDropped(words) => state.dropped_tools.push(words),
                LogEvent::Commands(names) => {
                    state.commands = Some(Listed {
                        names,
                        may_be_cut: false,
                    })
                }
                LogEvent::Hook {
                    event,
                    file,
                    input,
                    output,
                    thrown,
                    is_failure,
                    ms,
                } => {
                    let run = HookRun {
                        event,
                        command: file,
                        input,
                        stdout: output,
                        failure: is_failure.then(|| format!("it threw {thrown:?}")),
                        stderr: thrown,
                        exit_code: None,
                        duration: Duration::try_from_secs_f64(ms / 1e3).unwrap_or_default(),
                    };
                    Event::record_hook(&self.journal, run);
                }
                event => state.progress.take_in(event),
            }
            state.has_history |= state.progress.has_answer;
        }
    }

    /// What is in the files where it complains.
    pub(super) fn complaint_texts(&self) -> Vec<String> {
        let (log, base) = (&self.launch.spec.log, self.launch.log_dir());
        let pattern = log.complaint_files.filter(|_| self.launch.owns(base));
        let files = pattern.into_iter().flat_map(|it| config::find(base, it));
        let bytes = files.filter_map(|file| std::fs::read(file).ok());
        bytes
            .map(|it| String::from_utf8_lossy(&it).into())
            .collect()
    }

    /// Fails if the agent has said, in its log or in `printed`, that something did not load, or if
    /// parts are `missing`.
    pub(super) fn check_loading(
        &self,
        printed: &str,
        missing: Option<String>,
    ) -> Result<(), Error> {
        if self.allows_load_failures || !self.launch.is_observed {
            return Ok(());
        }
        // In a file that agents share, each has to pass over the events of the others.
        let is_anothers = |found: &regex::Captures<'_>| {
            let mut plugins = self.launch.plugins.iter();
            (found.name("event"))
                .is_some_and(|event| plugins.any(|it| it.others_events.contains(event.as_str())))
        };
        let mut complaints = self.state().broken.clone();
        let texts = [self.complaint_texts(), vec![printed.to_owned()]].concat();
        for text in texts.iter().filter(|text| !text.is_empty()) {
            let regex = self.launch.spec.log.complaint.map(compiled);
            let found = regex.iter().flat_map(|regex| regex.captures_iter(text));
            let one_line = |text: &str| Vec::from_iter(text.lines().map(str::trim)).join(" ");
            complaints.extend(
                found
                    .filter(|it| !is_anothers(it))
                    .map(|it| one_line(it.name("words").map_or(&it[0], |it| it.as_str()))),
            );
        }
        // An agent also prints what its tools, its hooks and the model have said.
        let quoted = self.state().failed_turn.clone().unwrap_or_default();
        complaints.retain(|complaint| !quoted.holds(complaint));
        complaints.sort();
        complaints.dedup();
        let complaints = (!complaints.is_empty())
            .then(|| format!("something did not load: {}", complaints.join("; ")));
        let lines = Vec::from_iter(complaints.into_iter().chain(missing));
        if lines.is_empty() {
            return Ok(());
        }
        Err(self.load_failure(&lines.join("\n")))
    }
}
