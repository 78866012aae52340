//! The options of a hook host, and its start.

use std::borrow::Borrow;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use rehearsal_support::error::Context;
use rehearsal_support::journal::ProblemKind;
use rehearsal_support::{Error, Scratch, Wait, wait};
use rehearsal_vendors::plugins::{self, Effect, Part, Plugin, Problem, READERS};
use rehearsal_vendors::{Layout, claude};

use super::judgement::{DROPPED, UNHEARD};
use super::{Hooks, Host, SessionEnv};
use crate::base::{HostContext, HostError, Variables, cannot_load, env_methods, variables};
use crate::plugin::rules;

/// A [`Host`] with options.
#[derive(Clone, Debug, Default)]
#[must_use = "there is no host until it is given a plugin or a command"]
pub struct HostBuilder {
    dir: Option<PathBuf>,
    env: Variables,
    settings: Vec<String>,
    timeout: Option<Duration>,
    allowed: Vec<ProblemKind>,
}

impl HostBuilder {
    /// The project's directory. Without it, a plugin gets an empty one, and a command its own.
    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dir = Some(dir.as_ref().into());
        self
    }

    env_methods! {
        env,
        /// Sets a variable for the hooks. They inherit all of this process's others, but those whose
        /// names start with `CLAUDE` or `ANTHROPIC`. `HOME` is a scratch one unless it is set here.
    }

    /// Gives an option of the plugin's `userConfig` a value, as its user would. Without one, hooks
    /// do not get even its default.
    #[doc(alias = "userConfig")]
    pub fn setting(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let key = key.into();
        let variable = claude::option_variable(&key);
        self.settings.push(key);
        self.env(variable, value.into())
    }

    /// The most that any hook gets. Claude Code's default is 10 minutes for most events.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Lets the test pass although a hook failed, and the test never read [`Host::failed_hooks`].
    pub fn allow_failed_hooks(mut self) -> Self {
        self.allowed.push(ProblemKind::FAILED_HOOK);
        self
    }

    /// Lets the test pass although no hook ran for an event, the event is not known, or Claude Code
    /// would drop a hook.
    pub fn allow_no_hooks(mut self) -> Self {
        self.allowed.extend([DROPPED, UNHEARD]);
        self
    }

    /// See [`Host::load`].
    #[track_caller]
    pub fn load(self, folder: impl AsRef<Path>) -> Wait<Result<Host, HostError>> {
        wait::finished(self.of_plugin(folder.as_ref()))
    }

    /// See [`Host::spawn`].
    #[track_caller]
    pub fn spawn(self, command: impl Borrow<Command>) -> Wait<Result<Host, HostError>> {
        wait::finished(self.of_command(command.borrow()).map(Ok))
    }

    #[track_caller]
    fn of_plugin(self, folder: &Path) -> Result<Result<Host, HostError>, Error> {
        let (root, plugin) = match read(folder) {
            Ok(read) => read,
            Err(cause) => return Ok(Err(cannot_load(folder, None, cause))),
        };
        let is_unknown = |key: &&String| !plugin.options.contains_key(*key);
        if let Some(key) = self.settings.iter().find(is_unknown) {
            let declared = Vec::from_iter(plugin.options.keys());
            let cause = format!("its `userConfig` has no option {key:?}, only {declared:?}");
            return Ok(Err(cannot_load(folder, None, cause)));
        }
        let mut cx = HostContext::new(format!("hooks of {}", plugin.name))?;
        cx.violation_kind = DROPPED;
        let bears_on_hooks = |it: &&Problem| match it.part {
            Part::Manifest | Part::Matchers => it.effect.is_a_failure(),
            part => part == Part::Hooks || part == Part::HookEvents,
        };
        for problem in plugin.problems.iter().filter(bears_on_hooks) {
            cx.violation(rules::of(READERS[0], problem.part), problem.to_string());
        }
        let env = self.surroundings(&cx, &Command::new(""))?.of_plugin(&root);
        Ok(Ok(self.host(cx, env, Hooks::Plugin(plugin.hooks))))
    }

    #[track_caller]
    fn of_command(mut self, command: &Command) -> Result<Host, Error> {
        let here = std::env::current_dir().context(|| "cannot find the current directory")?;
        let here = here.join(command.get_current_dir().unwrap_or("".as_ref()));
        let mut words = vec![OsString::from(command.get_program())];
        if words[0].as_encoded_bytes().contains(&b'/') {
            words[0] = PathBuf::from_iter(here.join(&words[0]).components()).into();
        }
        words.extend(command.get_args().map(Into::into));
        let words = words.into_iter().map(|word| {
            let text = word
                .into_string()
                .map_err(|it| format!("{it:?} is not UTF-8"));
            text.context(|| "a hook's command has to fit in a JSON file")
        });
        let hooks = Hooks::Command(words.collect::<Result<_, _>>()?);
        self.dir.get_or_insert(here);
        let cx = HostContext::new("hook")?;
        let env = self.surroundings(&cx, command)?.of_command(command);
        Ok(self.host(cx, env, hooks))
    }

    fn surroundings(&self, cx: &HostContext, command: &Command) -> Result<SessionEnv, Error> {
        let (scratch, home) = (Scratch::try_new("hooks")?, variables::scratch_home()?);
        let inherited = variables::program(command, claude::passes, &home, &self.env).env;
        let env = SessionEnv::new(scratch.path(), self.dir.as_deref(), inherited);
        cx.journal.hold((scratch, home));
        env
    }

    fn host(self, cx: HostContext, mut env: SessionEnv, hooks: Hooks) -> Host {
        env.variables.extend(self.env);
        (self.allowed.into_iter()).for_each(|kind| cx.journal.allow(kind));
        Host {
            cx,
            env: Arc::new(env),
            hooks,
            longest: self.timeout.unwrap_or(Duration::MAX),
            failed: Arc::default(),
        }
    }
}

fn read(folder: &Path) -> Result<(PathBuf, Plugin), String> {
    let root = folder.canonicalize().map_err(|cause| cause.to_string())?;
    let plugin = plugins::read(Layout::Claude, &root).map_err(|it| it.to_string())?;
    // Claude Code goes on without a file of hooks that it cannot read, but no test means to.
    let unread = plugin.problems.iter();
    let unread = unread.filter(|it| (it.part, it.effect) == (Part::Hooks, Effect::Unread));
    let problems = plugin.fatal().chain(unread);
    match Vec::from_iter(problems.map(Problem::to_string)).join("\n") {
        causes if causes.is_empty() => Ok((root, plugin)),
        causes => Err(causes),
    }
}
