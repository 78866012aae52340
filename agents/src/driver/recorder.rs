//! The stand-in that an agent runs in place of each hook and MCP server, and that runs the real one.
//!
//! Its arguments are a kind, a name, and then the command.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use rehearsal_support::journal::Journal;
use rehearsal_support::standin::{ProcessEvent, Relay, Remote};
use rehearsal_support::{Error, Scratch, lock};
use rehearsal_vendors::PluginRules;
use serde_json::Value;

use super::event::Event;
use super::exchange::Exchange;
use super::hooks::DeclaredHook;
use super::log_events::json_of;
use super::servers::Death;
use super::tap::{self, IoObserver};
use super::watch::ChangeSignal;
use super::{Env, HookRun, hooks};

/// Its name is its event's.
pub(super) const HOOK: &str = "hook";
pub(super) const SERVER: &str = "server";

pub(super) struct Recorder {
    pub(super) path: PathBuf,
    pub(super) runs: RecordedRuns,
    _relay: Relay,
    _fifos: Scratch,
}

#[derive(Clone, Default)]
pub(super) struct RecordedRuns {
    all: Arc<Mutex<Vec<Arc<RecordedRun>>>>,
    shared: Arc<Shared>,
}

/// What the session tells the recorded runs.
#[derive(Default)]
struct Shared {
    /// The test is stopping the agent's work, so what that kills has not failed.
    is_cancelling: AtomicBool,
    settings: OnceLock<RecorderSettings>,
}

/// What is known only once the launch is ready, which is after set-up commands have run.
pub(super) struct RecorderSettings {
    /// Each server gets these variables, unless the agent sets them.
    pub(super) for_servers: Env,
    pub(super) hooks: Vec<DeclaredHook>,
    /// How many requests the model has had.
    pub(super) requests: Box<dyn Fn() -> usize + Send + Sync>,
}

struct RecordedRun {
    remote: Remote,
    rules: Option<&'static PluginRules>,
    journal: Journal<Event>,
    changes: ChangeSignal,
    shared: Arc<Shared>,
    started: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A hook's, by fd.
    bytes: [Vec<u8>; 3],
    /// Only a server has one.
    exchange: Option<Exchange>,
    /// The inner `None` is an end at the agent's hands.
    end: Option<Option<ExitStatus>>,
    /// Whether it ended by itself.
    has_quit: bool,
    is_cut_short: bool,
    /// As in [`ToolList`].
    listed_at: usize,
    /// Until it has been judged.
    death: Option<Death>,
}

pub(super) struct ToolList {
    pub(super) tools: Vec<Value>,
    /// How many requests the model had had when the list last changed.
    pub(super) requests: usize,
}

/// How the servers stand, when not all have loaded.
pub(super) enum Unloaded {
    Yet(String),
    Failed(String),
}

impl Recorder {
    pub(super) fn start(
        rules: Option<&'static PluginRules>,
        journal: &Journal<Event>,
        changes: &ChangeSignal,
    ) -> Result<Self, Error> {
        let fifos = Scratch::try_new("recorder")?;
        let (runs, journal, dir) = (
            RecordedRuns::default(),
            journal.clone(),
            fifos.path().to_owned(),
        );
        let (known, changes) = (runs.clone(), changes.clone());
        let relay = Relay::start(&Journal::<ProcessEvent>::new("recorder")?, move |remote| {
            let is_server = remote
                .launch()
                .args()
                .first()
                .is_some_and(|kind| kind == SERVER);
            let state = State {
                exchange: is_server.then(Exchange::default),
                ..State::default()
            };
            let run = Arc::new(RecordedRun {
                remote,
                rules,
                journal: journal.clone(),
                changes: changes.clone(),
                shared: known.shared.clone(),
                started: Instant::now(),
                state: Mutex::new(state),
            });
            let mut known = lock(&known.all);
            let stem = dir.join(known.len().to_string());
            known.push(run.clone());
            changes.notify();
            async move { run.run(&stem).await }
        })?;
        let path = relay.dir().join("record");
        relay.install(&path)?;
        Ok(Self {
            path,
            runs,
            _relay: relay,
            _fifos: fifos,
        })
    }
}

impl RecordedRuns {
    pub(super) fn set_cancelling(&self, is_cancelling: bool) {
        (self.shared.is_cancelling).store(is_cancelling, Ordering::SeqCst);
    }

    pub(super) fn configure(&self, settings: RecorderSettings) {
        let _ = self.shared.settings.set(settings);
    }

    /// The commands of the hooks that are under way, or that were cut short without having failed.
    pub(super) fn unfinished_hooks(&self) -> Vec<String> {
        let runs = lock(&self.all);
        let cut_short = runs.iter().filter(|run| lock(&run.state).is_cut_short);
        let cut_short = Vec::from_iter(cut_short.map(|run| run.command()));
        drop(runs);
        [cut_short, self.running_hooks()].concat()
    }

    pub(super) fn take_deaths(&self) -> Vec<Death> {
        let runs = lock(&self.all);
        Vec::from_iter(runs.iter().filter_map(|run| lock(&run.state).death.take()))
    }

    /// How many hooks have started.
    pub(super) fn hooks(&self) -> usize {
        lock(&self.all)
            .iter()
            .filter(|run| !run.is_server())
            .count()
    }

    /// The commands of the hooks that are under way.
    pub(super) fn running_hooks(&self) -> Vec<String> {
        let runs = lock(&self.all);
        let running =
            (runs.iter()).filter(|run| !run.is_server() && lock(&run.state).end.is_none());
        running.map(|run| run.command()).collect()
    }

    /// Whether a hook is gone, and its end is still on its way here.
    pub(super) fn lag(&self) -> bool {
        let is_gone = |run: &RecordedRun| {
            let pid = nix::unistd::Pid::from_raw(run.remote.launch().pid as i32);
            nix::sys::signal::kill(pid, None).is_err()
        };
        lock(&self.all)
            .iter()
            .any(|run| lock(&run.state).end.is_none() && is_gone(run))
    }

    /// What the server of this name has listed, in its last launch that has answered.
    pub(super) fn tools_of(&self, server: &str) -> Option<ToolList> {
        let runs = lock(&self.all);
        let mut launches = runs
            .iter()
            .rev()
            .filter(|run| run.is_server() && run.name() == server);
        launches.find_map(|run| {
            let state = lock(&run.state);
            let exchange = state.exchange.as_ref().filter(|it| it.has_answered)?;
            Some(ToolList {
                tools: exchange.tools.clone(),
                requests: state.listed_at,
            })
        })
    }

    /// What is amiss with the first server, of those `declared` or started, that has not loaded.
    pub(super) fn unloaded(&self, declared: &BTreeSet<String>) -> Option<Unloaded> {
        let servers: Vec<_> = lock(&self.all)
            .iter()
            .filter(|run| run.is_server())
            .cloned()
            .collect();
        let mut names = declared
            .iter()
            .cloned()
            .chain(servers.iter().map(|run| run.name()));
        names.find_map(|name| {
            let launches = || servers.iter().filter(|run| run.name() == name);
            let head = format!("the MCP server {name:?} did not load");
            let Some(last) = launches().next_back() else {
                return Some(Unloaded::Yet(format!("{head}: the agent never started it")));
            };
            let has_answered = |run: &Arc<RecordedRun>| {
                (lock(&run.state).exchange.as_ref()).is_some_and(|it| it.has_answered)
            };
            let (has_ever_loaded, has_loaded) = (launches().any(has_answered), has_answered(last));
            let (command, state) = (last.command(), lock(&last.state));
            let exchange = state.exchange.as_ref()?;
            let said = exchange.printed();
            Some(match (&exchange.refusal, state.end) {
                (Some(error), _) => Unloaded::Failed(format!(
                    "{head}: `{command}` answered tools/list with {error}{said}"
                )),
                // An agent may well end a launch that it turns out not to need.
                _ if has_loaded || (has_ever_loaded && !state.has_quit) => return None,
                (_, None) => Unloaded::Yet(format!("{head}: `{command}` has not answered{said}")),
                (_, Some(None)) => Unloaded::Failed(format!(
                    "{head}: the agent ended `{command}` before it had answered{said}"
                )),
                (_, Some(Some(status))) => Unloaded::Failed(format!(
                    "{head}: `{command}` ended ({status}) without an answer{said}"
                )),
            })
        })
    }
}

impl RecordedRun {
    async fn run(&self, stem: &Path) {
        let settings = self.shared.settings.get().filter(|_| self.is_server());
        let defaults = settings.map(|settings| &settings.for_servers);
        let command = (self.argv(), defaults.cloned().unwrap_or_default());
        if let Err(error) = tap::run(&self.remote, stem, command, self).await {
            self.journal.push(Event::Note(format!(
                "could not run `{}`: {error}",
                self.command()
            )));
            self.ended(None, false);
            self.remote.exit(127);
            self.remote.ended().await;
        }
    }

    fn word(&self, index: usize) -> &str {
        self.remote
            .launch()
            .args()
            .get(index)
            .map_or("", String::as_str)
    }

    fn argv(&self) -> &[String] {
        self.remote.launch().args().get(2..).unwrap_or_default()
    }

    fn command(&self) -> String {
        hooks::command_of(self.argv())
    }

    fn name(&self) -> String {
        Some(self.word(1))
            .filter(|name| !name.is_empty())
            .map_or_else(|| self.command(), Into::into)
    }

    fn requests(&self) -> usize {
        self.shared.settings.get().map_or(0, |it| (it.requests)())
    }

    fn is_server(&self) -> bool {
        lock(&self.state).exchange.is_some()
    }

    /// One that is given no name may be a hook or a server, and its first line of input tells.
    fn turns_out_a_server(&self, input: &[u8]) -> bool {
        let start = &input[..input.len().min(4096)];
        let line = start.split(|&byte| byte == b'\n').next();
        let first = || serde_json::from_slice::<Value>(line?).ok();
        self.word(1).is_empty() && first().is_some_and(|first| first.get("jsonrpc").is_some())
    }

    fn record_hook(&self, state: &mut State, status: Option<ExitStatus>, is_own: bool) {
        let bytes = std::mem::take(&mut state.bytes);
        let [input, stdout, stderr] = bytes.map(|bytes| String::from_utf8_lossy(&bytes).into());
        let input = json_of(String::as_bytes(&input)).unwrap_or(Value::String(input));
        let named = Some(self.word(1)).filter(|event| !event.is_empty());
        // What has no event is some other command of the agent's, such as a status line.
        let Some(event) = named
            .or(input["hook_event_name"].as_str())
            .map(str::to_owned)
        else {
            return;
        };
        let mut run = HookRun {
            event,
            command: self.command(),
            input,
            stdout,
            stderr,
            exit_code: status.and_then(|status| status.code()),
            duration: self.started.elapsed(),
            failure: None,
        };
        let mut declared = self
            .shared
            .settings
            .get()
            .into_iter()
            .flat_map(|it| &it.hooks);
        let may_be_cut_short = self.shared.is_cancelling.load(Ordering::SeqCst)
            || self
                .rules
                .is_some_and(|it| it.async_events.contains(&&*run.event))
            || declared.any(|it| it.is_async && it.is(&run));
        let is_ended_by_agent = !is_own || status.is_none_or(hooks::is_shutdown);
        state.is_cut_short = may_be_cut_short && is_ended_by_agent;
        if !state.is_cut_short {
            run.failure = run.judge(self.rules, status);
        }
        Event::record_hook(&self.journal, run);
    }
}

impl IoObserver for RecordedRun {
    fn passed(&self, fd: usize, bytes: &[u8]) {
        let state = &mut *lock(&self.state);
        if let Some(exchange) = &mut state.exchange {
            let (had_answered, lists) = (exchange.has_answered, exchange.lists);
            exchange.passed(fd, bytes);
            if exchange.lists != lists {
                state.listed_at = self.requests();
            }
            if exchange.has_answered != had_answered {
                self.changes.notify();
            }
        } else if self.journal.reserve(bytes.len()) {
            state.bytes[fd].extend(bytes);
            if fd == 0 && self.turns_out_a_server(&state.bytes[0]) {
                let exchange = state.exchange.insert(Exchange::default());
                for (fd, bytes) in std::mem::take(&mut state.bytes).iter().enumerate() {
                    exchange.passed(fd, bytes);
                }
            }
        }
    }

    fn input_closed(&self) {
        if let Some(exchange) = &mut lock(&self.state).exchange {
            exchange.is_input_closed = true;
        }
    }

    fn lacks_input(&self) -> bool {
        let state = lock(&self.state);
        state.exchange.is_none() && !state.bytes[0].ends_with(b"\n")
    }

    fn ended(&self, status: Option<ExitStatus>, is_own: bool) {
        let state = &mut *lock(&self.state);
        // Whoever wakes finds the state locked until the hook is in the journal.
        self.changes.notify();
        if state.end.replace(status).is_some() {
            return;
        }
        let is_cancelling = self.shared.is_cancelling.load(Ordering::SeqCst);
        let Some(exchange) = &state.exchange else {
            return self.record_hook(state, status, is_own);
        };
        state.has_quit = is_own && !is_cancelling && !exchange.is_input_closed;
        let status = status.filter(|_| state.has_quit);
        if let Some(how) = status.and_then(|status| exchange.death(status)) {
            let (name, command) = (self.name(), self.command());
            state.death = Some(Death {
                text: format!("the MCP server {name:?} died: `{command}` {how}"),
                owed_an_answer: exchange.owed().is_some(),
                requests: self.requests(),
            });
        }
    }
}
