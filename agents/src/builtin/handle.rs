//! What users hold.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use rehearsal_support::error::or_panic;
use rehearsal_support::{Error, Wait, wait};

use super::Kind;
use super::host::Host;
use super::launcher::Launcher;
use super::session::PROMPT_PATTERN;
use crate::variables::env_setters;
use crate::{Agent, Backend, HookRun, Options, Output, Session};

/// An [`Agent`] with no model, which creates, changes, deletes and commits files by rules about the
/// words of its prompt. Made by [`vogon`].
///
/// Clones share their executables and homes, which are removed with the last clone, run or session.
#[derive(Clone, Debug)]
#[must_use = "nothing runs until it is given a prompt or a session"]
pub struct Vogon(Launcher);

/// An [`Agent`] with no model, which creates a file or says `roger roger`. Its host finds it by the
/// external agent protocol, as `<host>-agent-roger-roger`. Made by [`roger_roger`].
///
/// Clones share their executables and homes, which are removed with the last clone, run or session.
#[derive(Clone, Debug)]
#[must_use = "nothing runs until it is given a prompt or a session"]
pub struct RogerRoger(Launcher);

/// The built-in agent [`Vogon`].
#[track_caller]
pub fn vogon() -> Vogon {
    Vogon(Launcher::new(Kind::Vogon, Host::default()))
}

/// The built-in agent [`RogerRoger`].
#[track_caller]
pub fn roger_roger() -> RogerRoger {
    RogerRoger(Launcher::new(Kind::RogerRoger, Host::default()))
}

impl Vogon {
    /// Writes the transcript of a session of one turn, under [`home_for`](Self::home_for). It fires
    /// no hook and leaves `dir` alone.
    #[doc(alias = "WriteSessionTranscript")]
    pub fn write_session_transcript(
        &self,
        dir: impl AsRef<Path>,
        session_id: &str,
        user_prompt: &str,
        assistant_message: &str,
    ) -> Wait<Output> {
        let args = [
            "--write-session",
            "--session-id",
            session_id,
            "--user-prompt",
            user_prompt,
            "--assistant-message",
            assistant_message,
        ];
        started(self.0.run_unhooked(dir.as_ref(), &args))
    }
}

fn started(run: Result<Wait<Output>, Error>) -> Wait<Output> {
    run.unwrap_or_else(|error| wait::finished(Err(error)))
}

macro_rules! common_to {
    ($($agent:ident),*) => {$(
        impl $agent {
            /// The command that its hooks call, in place of `trace`: a name on `PATH`, or a path,
            /// whose folder then goes on `PATH`. If it is not there, the agent does not start.
            ///
            /// The result shares nothing with earlier clones.
            #[track_caller]
            pub fn host(self, command: impl AsRef<Path>) -> Self {
                Self(self.0.with_host(command.as_ref()))
            }

            env_setters! {
                /// Sets a variable for the agent, its hooks and git. `HOME` replaces the scratch home.
                into 0.env
            }

            /// The terminal of its sessions, whatever `REHEARSAL_TERMINAL` says.
            pub fn backend(mut self, backend: Backend) -> Self {
                self.0.backend = Some(backend);
                self
            }

            /// The home that it has when it works in `dir`, where its transcripts go.
            #[track_caller]
            pub fn home_for(&self, dir: impl AsRef<Path>) -> PathBuf {
                or_panic(self.try_home_for(dir))
            }

            /// The fallible form of [`home_for`](Self::home_for).
            pub fn try_home_for(&self, dir: impl AsRef<Path>) -> Result<PathBuf, Error> {
                self.0.home(dir.as_ref())
            }

            /// For the `envs` of a command that the test runs in `dir`, such as the host: the
            /// agent's `HOME`, a `PATH` with its executables first, and the variables set on it.
            #[track_caller]
            pub fn env_for(&self, dir: impl AsRef<Path>) -> Vec<(OsString, OsString)> {
                or_panic(self.try_env_for(dir))
            }

            /// The fallible form of [`env_for`](Self::env_for).
            pub fn try_env_for(
                &self,
                dir: impl AsRef<Path>,
            ) -> Result<Vec<(OsString, OsString)>, Error> {
                self.0.own_env(dir.as_ref()).map(Vec::from_iter)
            }

            /// Every hook that has ended so far, in that order. Its event is `session-start`,
            /// `user-prompt-submit`, `stop` or `session-end`.
            pub fn hooks(&self) -> Vec<HookRun> {
                self.0.hooks()
            }
        }

        impl Agent for $agent {
            fn name(&self) -> &str {
                Kind::$agent.name()
            }

            fn binary(&self) -> &str {
                self.name()
            }

            fn prompt_pattern(&self) -> &str {
                PROMPT_PATTERN
            }

            fn timeout_multiplier(&self) -> f64 {
                0.5
            }

            fn run_prompt(&self, dir: &Path, prompt: &str, options: &Options) -> Wait<Output> {
                started(self.0.run_prompt(dir, prompt, options))
            }

            #[track_caller]
            fn try_start_session(
                &self,
                dir: &Path,
                options: &Options,
            ) -> Result<Box<dyn Session>, Error> {
                self.0.start_session(dir, options)
            }

            fn is_external(&self) -> bool {
                Kind::$agent == Kind::RogerRoger
            }

            fn is_installed(&self) -> bool {
                true
            }
        }
    )*};
}

common_to!(Vogon, RogerRoger);
