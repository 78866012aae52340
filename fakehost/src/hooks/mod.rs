//! Claude Code's hooks, run alone: no agent and no model.

mod builder;
mod choice;
mod event;
mod fired;
mod judgement;
mod run;
mod session_env;

use std::borrow::Borrow;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rehearsal_support::error::setup;
use rehearsal_support::journal::ProblemKind;
use rehearsal_support::{Wait, lock, wait};
use rehearsal_vendors::claude::{self, EventKind};
pub use rehearsal_vendors::claude::{Decision, HookStatus, Verdict};
use rehearsal_vendors::plugins::{Action, Hook};

pub use self::builder::HostBuilder;
pub use self::event::Event;
pub use self::fired::{Fired, HookRun, Skipped};
use self::session_env::SessionEnv;
use crate::base::{HostContext, HostError, Record, Violation};

/// Fires events at a plugin's hooks, or at one command, and says what Claude Code would do.
///
/// All its events belong to one session. What a hook leaves running lives until it is dropped.
/// The test then fails if a hook failed, if no hook ran for an event, or if Claude Code would drop one.
///
/// ```
/// # use rehearsal_fakehost::hooks::{Decision, Event, Host};
/// let mut guard = std::process::Command::new("sh");
/// guard.args(["-c", "grep -q 'rm -rf' && echo 'too wide' >&2 && exit 2; exit 0"]);
/// let host = Host::spawn(guard).block().unwrap();
/// let event = Event::new("PreToolUse").tool("Bash", serde_json::json!({"command": "rm -rf /"}));
/// let verdict = host.fire(event).block().verdict;
/// assert_eq!((verdict.decision, &*verdict.reason), (Decision::Block, "too wide"));
/// ```
#[derive(Debug)]
pub struct Host {
    cx: HostContext,
    env: Arc<SessionEnv>,
    hooks: Hooks,
    longest: Duration,
    failed: Arc<Mutex<Vec<HookRun>>>,
}

#[derive(Debug)]
enum Hooks {
    Plugin(Vec<Hook>),
    /// It is the hook of every event.
    Command(Vec<String>),
}

impl Host {
    /// For a host with options.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }

    /// Reads a plugin's hooks. It fails if Claude Code would not load the plugin, or a file of them.
    #[track_caller]
    pub fn load(folder: impl AsRef<Path>) -> Wait<Result<Self, HostError>> {
        Self::builder().load(folder)
    }

    /// Takes `command` as the one hook of every event. It runs each time that one is fired.
    #[track_caller]
    pub fn spawn(command: impl Borrow<Command>) -> Wait<Result<Self, HostError>> {
        Self::builder().spawn(command)
    }

    /// Runs all the hooks that match, at the same time, and waits for them. A hook that fails is a
    /// part of the result, and of [`failed_hooks`](Self::failed_hooks).
    pub fn fire(&self, event: impl Into<Event>) -> Wait<Fired> {
        let Event { name, fields } = event.into();
        let input = claude::payload(&name, &self.env.session, &fields);
        let chosen = claude::check_spelling(&name, &self.env.session, &fields)
            .map_err(setup)
            .and_then(|()| choice::choose(&self.cx, self.declared(&name), &input));
        let (hooks, skipped) = match chosen {
            Ok(chosen) => chosen,
            Err(error) => return wait::finished(Err(error)),
        };
        let longest = hooks.iter().map(|hook| hook.timeout).max();
        let (cx, env, failed) = (self.cx.clone(), self.env.clone(), self.failed.clone());
        let wanted = format!("the hooks of {name} to end");
        (self.cx).act(wanted, longest.unwrap_or_default(), async move {
            let hooks = run::all(&cx, &env, hooks, &input).await;
            let fired = Fired::new(name, input, hooks, skipped);
            fired.summary().into_iter().for_each(|line| cx.note(line));
            // A hook that the host's drop has killed is not at fault.
            if !cx.is_dropped() {
                judgement::record(&cx, &fired, &mut lock(&failed));
            }
            fired
        })
    }

    /// The project's directory, where hooks run.
    pub fn dir(&self) -> &Path {
        &self.env.session.cwd
    }

    /// The plugin's `CLAUDE_PLUGIN_DATA`, which starts empty.
    pub fn data_dir(&self) -> &Path {
        &self.env.data
    }

    /// The file that payloads name as `transcript_path`. It starts empty, for a test to fill.
    pub fn transcript(&self) -> &Path {
        &self.env.session.transcript
    }

    /// All that has happened.
    pub fn journal(&self) -> Vec<Record> {
        self.cx.records()
    }

    /// The hooks that Claude Code leaves out in silence, or that can never match. Any that the test
    /// has not read here fails it on drop.
    pub fn violations(&self) -> Vec<Violation> {
        self.cx.violations()
    }

    /// Each run of a hook that crashed, timed out or was not understood. Any that the test has not
    /// read here fails it on drop.
    pub fn failed_hooks(&self) -> Vec<HookRun> {
        let failed = lock(&self.failed);
        (self.cx.journal).read_problems(ProblemKind::FAILED_HOOK, |_| failed.clone())
    }

    /// What would fail the test on drop, for the command line.
    #[doc(hidden)]
    pub fn into_verdict(self) -> Option<String> {
        self.cx.mark_dropped();
        self.cx.journal.take_verdict()
    }

    fn declared(&self, event: &str) -> Vec<Hook> {
        let mut hooks = match &self.hooks {
            Hooks::Plugin(all) => Vec::from_iter(
                all.iter()
                    .filter(|it| it.event == event && it.owner.is_none())
                    .cloned(),
            ),
            Hooks::Command(words) => vec![Hook::new(
                event,
                Action::Exec(words.clone()),
                EventKind::of(event).timeout(None),
            )],
        };
        (hooks.iter_mut()).for_each(|hook| hook.timeout = hook.timeout.min(self.longest));
        hooks
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.cx.finish();
    }
}
