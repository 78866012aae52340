//! The stand-in that an agent runs in place of each hook and MCP server, and that runs the real one.
//!
//! Its arguments are a kind, a name, and then the command.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rehearsal_staging::agents::Layout;
use rehearsal_support::journal::Journal;
use rehearsal_support::standin::{ProcessEvent, Relay, Remote};
use rehearsal_support::{Error, Scratch, lock};
use serde_json::Value;

use super::core::Event;
use super::signs::json_of;
use super::tap::{self, Witness};
use super::watch::Bell;
use super::{HookRun, hooks};

/// Its name is its event's.
pub(super) const HOOK: &str = "hook";
pub(super) const SERVER: &str = "server";
/// Enough of a server's traffic to tell how its start went.
const SERVER_BYTES: usize = 256 << 10;

pub(super) struct Recorder {
    pub(super) path: PathBuf,
    pub(super) taps: Taps,
    _relay: Relay,
    _fifos: Scratch,
}

#[derive(Clone, Default)]
pub(super) struct Taps(Arc<Mutex<Vec<Arc<Tap>>>>);

struct Tap {
    remote: Remote,
    layout: Option<Layout>,
    journal: Journal<Event>,
    bell: Bell,
    started: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By fd.
    bytes: [Vec<u8>; 3],
    has_answered: bool,
    /// The inner `None` is an end at the agent's hands.
    end: Option<Option<ExitStatus>>,
}

/// How the servers stand, when not all have loaded.
pub(super) enum Unloaded {
    Yet(String),
    Failed(String),
}

impl Recorder {
    pub(super) fn start(
        layout: Option<Layout>,
        journal: &Journal<Event>,
        bell: &Bell,
    ) -> Result<Self, Error> {
        let fifos = Scratch::try_new("recorder")?;
        let (taps, journal, dir) = (Taps::default(), journal.clone(), fifos.path().to_owned());
        let (known, bell) = (taps.clone(), bell.clone());
        let relay = Relay::start(&Journal::<ProcessEvent>::new("recorder")?, move |remote| {
            let (journal, started, state) = (journal.clone(), Instant::now(), Mutex::default());
            let tap = Arc::new(Tap {
                remote,
                layout,
                journal,
                bell: bell.clone(),
                started,
                state,
            });
            let mut known = lock(&known.0);
            let stem = dir.join(known.len().to_string());
            known.push(tap.clone());
            bell.ring();
            async move { tap.run(&stem).await }
        })?;
        let path = relay.dir().join("record");
        relay.install(&path)?;
        Ok(Self {
            path,
            taps,
            _relay: relay,
            _fifos: fifos,
        })
    }
}

impl Taps {
    /// How many hooks have started.
    pub(super) fn hooks(&self) -> usize {
        lock(&self.0).iter().filter(|tap| !tap.is_server()).count()
    }

    /// The commands of the hooks that are under way.
    pub(super) fn running_hooks(&self) -> Vec<String> {
        let taps = lock(&self.0);
        let running =
            (taps.iter()).filter(|tap| !tap.is_server() && lock(&tap.state).end.is_none());
        running.map(|tap| tap.command()).collect()
    }

    /// Whether a hook is gone, and its end is still on its way here.
    pub(super) fn lag(&self) -> bool {
        let is_gone = |tap: &Tap| {
            let pid = nix::unistd::Pid::from_raw(tap.remote.launch().pid as i32);
            nix::sys::signal::kill(pid, None).is_err()
        };
        lock(&self.0)
            .iter()
            .any(|tap| lock(&tap.state).end.is_none() && is_gone(tap))
    }

    /// What is amiss with the first server, of those `declared` or started, that has never answered.
    pub(super) fn unloaded(&self, declared: &[String]) -> Option<Unloaded> {
        let servers: Vec<_> = lock(&self.0)
            .iter()
            .filter(|tap| tap.is_server())
            .cloned()
            .collect();
        let mut names = declared
            .iter()
            .cloned()
            .chain(servers.iter().map(|tap| tap.name()));
        names.find_map(|name| {
            let launches = || servers.iter().filter(|tap| tap.name() == name);
            if launches().any(|tap| lock(&tap.state).has_answered) {
                return None;
            }
            let head = format!("the MCP server {name:?} did not load");
            let Some(last) = launches().next_back() else {
                return Some(Unloaded::Yet(format!("{head}: the agent never started it")));
            };
            let (command, state) = (last.command(), lock(&last.state));
            let mut said = String::new();
            for (fd, name) in [(1, "stdout"), (2, "stderr")] {
                let text = String::from_utf8_lossy(&state.bytes[fd]);
                let text = text.trim();
                if !text.is_empty() {
                    let tail = text.ceil_char_boundary(text.len().saturating_sub(600));
                    said += &format!("; {name}: {:?}", &text[tail..]);
                }
            }
            Some(match state.end {
                None => Unloaded::Yet(format!("{head}: `{command}` has not answered{said}")),
                Some(None) => Unloaded::Failed(format!(
                    "{head}: the agent ended `{command}` before it had answered{said}"
                )),
                Some(Some(status)) => Unloaded::Failed(format!(
                    "{head}: `{command}` ended ({status}) without an answer{said}"
                )),
            })
        })
    }
}

impl Tap {
    async fn run(&self, stem: &Path) {
        if let Err(error) = tap::run(&self.remote, stem, self.argv(), self).await {
            self.journal.push(Event::Note(format!(
                "could not run `{}`: {error}",
                self.command()
            )));
            self.ended(None);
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
        match self.argv() {
            [_, flag, script] if flag == "-c" => script.clone(),
            argv => argv.join(" "),
        }
    }

    fn name(&self) -> String {
        Some(self.word(1))
            .filter(|name| !name.is_empty())
            .map_or_else(|| self.command(), Into::into)
    }

    /// One that is given no name may be either, and its first input tells.
    fn is_server(&self) -> bool {
        self.is_server_given(&lock(&self.state))
    }

    fn is_server_given(&self, state: &State) -> bool {
        let start = &state.bytes[0][..state.bytes[0].len().min(4096)];
        let is_rpc = || {
            let line = start
                .split(|&byte| byte == b'\n')
                .next()
                .unwrap_or_default();
            serde_json::from_slice::<Value>(line).is_ok_and(|first| first.get("jsonrpc").is_some())
        };
        self.word(0) == SERVER || (self.word(1).is_empty() && is_rpc())
    }
}

impl Witness for Tap {
    fn passed(&self, fd: usize, bytes: &[u8]) {
        let mut state = lock(&self.state);
        let is_server = self.is_server_given(&state);
        let has_room = match is_server {
            true => !state.has_answered && state.bytes[fd].len() < SERVER_BYTES,
            false => self.journal.reserve(bytes.len()),
        };
        if has_room {
            state.bytes[fd].extend(bytes);
            let is_answer = || String::from_utf8_lossy(&state.bytes[1]).contains(r#""result""#);
            state.has_answered = is_server && is_answer();
            if state.has_answered {
                self.bell.ring();
            }
        }
    }

    fn lacks_input(&self) -> bool {
        self.word(0) != SERVER && !lock(&self.state).bytes[0].ends_with(b"\n")
    }

    fn ended(&self, status: Option<ExitStatus>) {
        let mut state = lock(&self.state);
        // Whoever wakes finds the state locked until the hook is in the journal.
        self.bell.ring();
        if state.end.replace(status).is_some() || self.is_server_given(&state) {
            return;
        }
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let [input, stdout, stderr] = std::mem::take(&mut state.bytes).map(text);
        let input = json_of(input.as_bytes()).unwrap_or(Value::String(input));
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
        run.failure = hooks::failure(self.layout, &run, status);
        self.journal.push(Event::Hook(Box::new(run)));
    }
}
