//! Claude Code's hooks, run alone: no agent and no model.

mod builder;
mod event;
mod fired;
mod run;

use std::borrow::Borrow;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use rehearsal_support::Wait;
use rehearsal_wire::claude::{self, Action, Hook};
pub use rehearsal_wire::claude::{Decision, HookStatus, Verdict};
use serde_json::Value;

pub use self::builder::HostBuilder;
pub use self::event::Event;
pub use self::fired::{Fired, HookRun, Skipped};
use crate::claude::Setting;
use crate::log::Log;
use crate::{HostError, Record, Violation};

/// Fires events at a plugin's hooks, or at one command, and says what Claude Code would do.
///
/// All its events belong to one session. What a hook leaves running lives until it is dropped.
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
    log: Log,
    setting: Arc<Setting>,
    hooks: Hooks,
    longest: Duration,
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
    /// part of the result.
    pub fn fire(&self, event: impl Into<Event>) -> Wait<Fired> {
        let Event { name, fields } = event.into();
        let input = claude::payload(&name, &self.setting.session, &fields);
        let (hooks, skipped) = self.choose(&name, &input);
        let longest = hooks.iter().map(|hook| hook.timeout).max();
        let (log, setting) = (self.log.clone(), self.setting.clone());
        let wanted = format!("the hooks of {name} to end");
        (self.log).act(wanted, longest.unwrap_or_default(), async move {
            let hooks = run::all(&log, &setting, hooks, &input).await;
            let fired = Fired::new(name, input, hooks, skipped);
            fired.summary().into_iter().for_each(|line| log.note(line));
            fired
        })
    }

    /// The project's directory, where hooks run.
    pub fn dir(&self) -> &Path {
        &self.setting.session.cwd
    }

    /// The plugin's `CLAUDE_PLUGIN_DATA`, which starts empty.
    pub fn data_dir(&self) -> &Path {
        &self.setting.data
    }

    /// The file that payloads name as `transcript_path`. It starts empty, for a test to fill.
    pub fn transcript(&self) -> &Path {
        &self.setting.session.transcript
    }

    /// All that has happened.
    pub fn journal(&self) -> Vec<Record> {
        self.log.records()
    }

    /// The hooks that Claude Code leaves out in silence when it loads the plugin.
    pub fn violations(&self) -> Vec<Violation> {
        self.log.violations()
    }

    fn choose(&self, event: &str, input: &Value) -> (Vec<Hook>, Vec<Skipped>) {
        let declared = match &self.hooks {
            Hooks::Plugin(hooks) => hooks.clone(),
            Hooks::Command(words) => vec![Hook::new(event, Action::Exec(words.clone()))],
        };
        let (mut chosen, mut skipped) = (Vec::<Hook>::new(), Vec::new());
        for mut hook in declared.into_iter().filter(|hook| hook.event == event) {
            let is_the_same =
                |it: &Hook| it.action == hook.action && it.condition == hook.condition;
            let applies = hook.applies(input).and_then(|()| match &hook.action {
                Action::Other(kind) => Err(format!("only Claude Code can run a {kind} hook")),
                _ if chosen.iter().any(is_the_same) => Err("the same hook runs already".into()),
                _ => Ok(()),
            });
            hook.timeout = hook.timeout.min(self.longest);
            match applies {
                Ok(()) => chosen.push(hook),
                Err(reason) => skipped.push(Skipped {
                    command: hook.action.to_string(),
                    reason,
                }),
            }
        }
        (chosen, skipped)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.log.finish();
    }
}
