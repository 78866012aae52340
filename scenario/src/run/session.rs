//! The agent of one cell, from its start to its verdict. `rehearsal agent` is such a cell too.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use rehearsal_agents::{
    AgentBuilder, AgentSession, HookRun, Permissions, PluginPart, RealAgent, Turn, internal,
};
use rehearsal_fakemodel::FakeModel;
use rehearsal_support::error;
use rehearsal_support::{Error, ErrorKind, runtime};

use crate::file::Allowed;

/// How an agent is to be started.
#[derive(Clone, Debug, Default)]
#[expect(
    missing_docs,
    reason = "each is named as its flag of `rehearsal agent` is"
)]
pub struct Launch {
    pub model: Option<String>,
    pub plugins: Vec<PathBuf>,
    pub options: Vec<(String, String)>,
    pub dir: Option<PathBuf>,
    pub env: Vec<(OsString, OsString)>,
    pub setup: Vec<String>,
    pub is_headless: bool,
    pub permissions: Option<Permissions>,
    pub timeout: Option<Duration>,
    pub writable: Vec<PathBuf>,
    pub allowed: Allowed,
}

/// An agent that has been set up. It never fails a test by being dropped.
#[derive(Debug)]
pub struct AgentRun {
    pub(super) session: AgentSession,
    /// How many hooks the turns so far have shown.
    hooks_shown: usize,
}

/// What belongs to no turn.
#[derive(Debug)]
#[expect(missing_docs, reason = "each is named as its key of the report is")]
pub struct Ending {
    pub exit_hooks: Vec<HookRun>,
    pub network_attempts: Vec<String>,
    pub parts: Vec<PluginPart>,
    pub not_recorded: Vec<String>,
}

impl Launch {
    /// Without a `model`, the agent is live.
    pub fn builder(self, agent: RealAgent, model: Option<&FakeModel>) -> AgentBuilder {
        let allowed = self.allowed;
        model
            .filter(|_| allowed.violations)
            .inspect(|it| it.allow_violations());
        model
            .filter(|_| allowed.unreached)
            .inspect(|it| it.allow_unreached());
        let mut builder = model
            .map_or_else(|| agent.live(), |it| agent.offline(it))
            .envs(self.env);
        builder = self.plugins.into_iter().fold(builder, AgentBuilder::plugin);
        builder = self.setup.into_iter().fold(builder, AgentBuilder::setup);
        builder = self.dir.into_iter().fold(builder, AgentBuilder::dir);
        builder = self.model.into_iter().fold(builder, AgentBuilder::model);
        builder = self
            .permissions
            .into_iter()
            .fold(builder, AgentBuilder::permissions);
        builder = self
            .timeout
            .into_iter()
            .fold(builder, AgentBuilder::prompt_timeout);
        builder = self
            .writable
            .into_iter()
            .fold(builder, AgentBuilder::writable);
        builder = (self.options.into_iter())
            .fold(builder, |it, (name, value)| it.plugin_option(name, value));
        let switches = [
            (self.is_headless, AgentBuilder::headless as fn(_) -> _),
            (allowed.network, AgentBuilder::allow_network),
            (allowed.failed_hooks, AgentBuilder::allow_failed_hooks),
            (allowed.load_failures, AgentBuilder::allow_load_failures),
        ];
        let on = switches.into_iter().filter(|(is_on, _)| *is_on);
        on.fold(builder, |builder, (_, switch)| switch(builder))
    }
}

impl AgentRun {
    /// Sets it up, and in a terminal starts it.
    pub fn start(builder: AgentBuilder) -> Result<Self, Error> {
        let session = builder.try_start()?;
        Ok(Self {
            session,
            hooks_shown: 0,
        })
    }

    /// A prompt or a command, whose dialog gets `answer`. A turn that fails is given as far as it got.
    pub fn turn(
        &mut self,
        text: &str,
        is_command: bool,
        answer: Option<bool>,
    ) -> (Option<Turn>, Result<(), Error>) {
        let (turn, outcome) = match self.whole_turn(text, is_command, answer) {
            Ok((turn, outcome)) => (Some(turn), outcome),
            Err(error) => (self.session.unfinished_turn(), Err(error)),
        };
        self.hooks_shown += turn.as_ref().map_or(0, |it| it.hooks.len());
        (turn, outcome)
    }

    fn whole_turn(
        &self,
        text: &str,
        is_command: bool,
        answer: Option<bool>,
    ) -> Result<(Turn, Result<(), Error>), Error> {
        let session = &self.session;
        internal::launch(session)?;
        let turn = if is_command {
            session.command(text)
        } else {
            session.prompt(text)
        };
        let mut turn = turn.fallible();
        if let Some(allows) = answer {
            // A turn cannot end while its dialog is open.
            let ended = runtime::block_on(async {
                tokio::select! {
                    biased;
                    ended = &mut turn => Some(ended),
                    Ok(()) = internal::dialog(session).fallible() => None,
                }
            });
            if let Some(ended) = ended {
                let text = format!(
                    "the turn ended with no dialog to answer\n{}",
                    internal::evidence(session)
                );
                return Ok((ended?, Err(error::new(ErrorKind::Impossible, text))));
            }
            if allows {
                session.allow()
            } else {
                session.deny()
            }
            .fallible()
            .block()?;
        }
        Ok((turn.block()?, Ok(())))
    }

    /// Has it exit, so that its last hooks run.
    pub fn exit(&self) -> Result<(), Error> {
        self.session.exit().fallible().block().map(drop)
    }

    /// Its version, if it tells one.
    pub fn version(&self) -> Option<String> {
        self.session.version()
    }

    /// What has happened outside its turns so far.
    pub fn ending(&self) -> Ending {
        let session = &self.session;
        Ending {
            exit_hooks: session.hooks().into_iter().skip(self.hooks_shown).collect(),
            network_attempts: session.network_attempts(),
            parts: session.parts(),
            not_recorded: session.not_recorded(),
        }
    }

    /// Ends it. The error is a hook that has failed, or a server that has died.
    pub fn finish(&self) -> Result<(), Error> {
        // Closed first, so that nothing can fail between the verdict and the drop.
        self.session.close();
        self.session.try_verify()
    }
}

impl Drop for AgentRun {
    fn drop(&mut self) {
        drop(self.finish());
    }
}
