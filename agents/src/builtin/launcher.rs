//! Starting a built-in agent: its settings, its environment, and a headless run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rehearsal_support::child::Program;
use rehearsal_support::error::{Context, setup};
use rehearsal_support::journal::Journal;
use rehearsal_support::{Error, Wait, lock, wait};

use super::Kind;
use super::conversation::is_farewell;
use super::executables::Executables;
use super::host::Host;
use super::record::{Event, Step};
use super::session::{Prompted, one_line};
use crate::{Backend, HookRun, Options, Output, Session, Terminal};
use rehearsal_wire::shell::quoted;

/// Only the host's hooks can make a turn slow.
pub(super) const PROMPT_TIMEOUT: Duration = Duration::from_secs(30);

/// What passes from the test's environment, beside the host's own variables. No `GIT_*` may: under
/// a git hook they name the user's repository.
const INHERITED: [&str; 10] = [
    "LANG",
    "LC_ALL",
    "LD_LIBRARY_PATH",
    "LLVM_PROFILE_FILE",
    "LOGNAME",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "TMPDIR",
    "TZ",
    "USER",
];

type Env = BTreeMap<OsString, OsString>;

#[derive(Clone, Debug)]
pub(super) struct Launcher {
    pub(super) env: Env,
    pub(super) backend: Option<Backend>,
    kind: Kind,
    host: Host,
    /// Made at once, so that it names the test's line.
    journal: Result<Journal<Event>, Error>,
    /// Made on first use, since the registry lists agents that a test never runs.
    executables: Arc<Mutex<Option<Arc<Executables>>>>,
}

impl Launcher {
    #[track_caller]
    pub(super) fn new(kind: Kind, host: Host) -> Self {
        Self {
            env: Env::new(),
            backend: None,
            kind,
            host,
            journal: Journal::new(format!("agent `{}`", kind.name())),
            executables: Arc::default(),
        }
    }

    /// The executables know their host, so these are new ones.
    #[track_caller]
    pub(super) fn with_host(self, command: &Path) -> Self {
        Self {
            env: self.env,
            backend: self.backend,
            ..Self::new(self.kind, Host::chosen(command))
        }
    }

    fn executables(&self) -> Result<Arc<Executables>, Error> {
        let mut made = lock(&self.executables);
        if let Some(executables) = &*made {
            return Ok(executables.clone());
        }
        let executables = Executables::install(self.kind, &self.host, self.journal.clone()?)?;
        Ok(made.insert(Arc::new(executables)).clone())
    }

    pub(super) fn home(&self, dir: &Path) -> Result<PathBuf, Error> {
        match self.env.get(OsStr::new("HOME")) {
            Some(chosen) => Ok(chosen.into()),
            None => self.executables()?.home(dir),
        }
    }

    /// `HOME`, `PATH` and the variables that the test set.
    pub(super) fn own_env(&self, dir: &Path) -> Result<Env, Error> {
        let mut env = self.env.clone();
        let rest = (env.remove(OsStr::new("PATH"))).or_else(|| std::env::var_os("PATH"));
        let rest = rest.filter(|rest| !rest.is_empty());
        let dirs = std::iter::once(self.executables()?.bin.clone())
            .chain(self.host.dir().map(Path::to_owned))
            .chain(rest.iter().flat_map(std::env::split_paths));
        let path = std::env::join_paths(dirs).context(|| "cannot put the host's folder on PATH")?;
        env.extend([
            ("PATH".into(), path),
            ("HOME".into(), self.home(dir)?.into()),
        ]);
        Ok(env)
    }

    fn program(&self, dir: &Path, args: &[&str]) -> Result<Program, Error> {
        let mut program = Program::new(self.kind.name());
        let (hosts_own, forces_tty) = (self.host.variable(""), self.host.variable("TEST_TTY"));
        program.env.retain(|name, _| {
            let name = &*name.to_string_lossy();
            INHERITED.contains(&name) || (name.starts_with(&hosts_own) && name != forces_tty)
        });
        program.env.extend(self.own_env(dir)?);
        program.argv.extend(args.iter().map(Into::into));
        program.dir = Some(dir.to_owned());
        Ok(program)
    }

    /// For a run that fires hooks.
    fn hooked_program(&self, dir: &Path, args: &[&str]) -> Result<Program, Error> {
        let program = self.program(dir, args)?;
        let path = &program.env[OsStr::new("PATH")];
        self.host.require(self.kind, path, dir).map(|()| program)
    }

    pub(super) fn run_prompt(
        &self,
        dir: &Path,
        prompt: &str,
        options: &Options,
    ) -> Result<Wait<Output>, Error> {
        let name = self.kind.name();
        options.refuse_all_but_timeout(name)?;
        let timeout = options.prompt_timeout.unwrap_or(PROMPT_TIMEOUT);
        match self.kind {
            _ if prompt.trim().is_empty() => Err(setup(format!("{name} got an empty prompt"))),
            Kind::Vogon => self.run(self.hooked_program(dir, &["-p", prompt])?, None, timeout),
            Kind::RogerRoger if is_farewell(prompt) => Err(setup(format!(
                "{name} would take {prompt:?} for the end of its input, not for a prompt"
            ))),
            Kind::RogerRoger => {
                let line = one_line(self.kind, prompt.trim())?;
                self.run(self.hooked_program(dir, &[])?, Some(line), timeout)
            }
        }
    }

    pub(super) fn run_unhooked(&self, dir: &Path, args: &[&str]) -> Result<Wait<Output>, Error> {
        self.run(self.program(dir, args)?, None, PROMPT_TIMEOUT)
    }

    fn run(
        &self,
        program: Program,
        line: Option<&str>,
        timeout: Duration,
    ) -> Result<Wait<Output>, Error> {
        let stdin = line.map_or(String::new(), |line| format!("{line}\n\n"));
        let shown = line.map_or(String::new(), |line| format!(" <<< {}", quoted(line)));
        let executables = self.executables()?;
        let output = Output::of_program(&program, &stdin, timeout);
        Ok(wait::convert(output, move |output| {
            let _kept_until_the_end = &executables;
            output.map(|output| Output {
                command: output.command + &shown,
                ..output
            })
        }))
    }

    #[track_caller]
    pub(super) fn start_session(
        &self,
        dir: &Path,
        options: &Options,
    ) -> Result<Box<dyn Session>, Error> {
        options.refuse_all_but_timeout(self.kind.name())?;
        let program = self.hooked_program(dir, &[])?;
        let mut terminal = Terminal::command(&program.path).dir(dir);
        if let Some(backend) = self.backend {
            terminal = terminal.backend(backend);
        }
        let terminal = terminal.env_clear().envs(&program.env);
        let session = Prompted::start(self.kind, terminal, self.executables()?, options)?;
        Ok(Box::new(session))
    }

    pub(super) fn hooks(&self) -> Vec<HookRun> {
        let call = |event: &Event| match event {
            Event::Step {
                step: Step::Called(call),
                ..
            } => Some((**call).clone()),
            _ => None,
        };
        let calls = |events: &[Event]| events.iter().filter_map(call).collect();
        (self.journal.as_ref()).map_or(Vec::new(), |journal| journal.read(calls))
    }
}
