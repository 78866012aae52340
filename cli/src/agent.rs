//! `rehearsal agent`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use rehearsal_agents::{Agent, AgentBuilder, Options, Permissions, RealAgent, Turn};
use rehearsal_fakemodel::FakeModel;
use rehearsal_support::error::{self, setup};
use rehearsal_support::journal::Secrets;
use rehearsal_support::{Error, ErrorKind};

use crate::masking::{mask_keys, masked};
use crate::output::{ListReport, ReportArgs, tell};
use crate::overwrite::FilesInUse;
use crate::progress;
use crate::style::{STRONG, Stream, complain};
use crate::values::{seconds, variable};

const EXAMPLES: &str = "\
Examples:
  rehearsal agent claude --script replies.yaml --plugin plugins/guard --prompt 'Save the key'
  rehearsal agent vogon --dir . --headless --prompt 'create a file at tea.md about tea'";

/// Run prompts in a coding agent, and print each turn
///
/// The agent gets a scratch home and a fresh git workspace. Exits 1 if a plugin did not load, a
/// turn ended in an error, or the script and the requests did not match.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    turns: Turns,
    #[command(flatten)]
    report: ReportArgs,
}

#[derive(clap::Args)]
struct Turns {
    /// claude, codex, copilot, cursor, droid, gemini, opencode, pi, vogon or roger-roger
    name: String,
    /// Run offline, against the replies in this JSON or YAML file
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Run against the vendor's model, with your own login or keys
    #[arg(long, conflicts_with = "script")]
    live: bool,
    /// The model's name
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// Load a copy of this plugin, which is in the agent's layout; may be repeated
    #[arg(long, value_name = "DIR")]
    plugin: Vec<PathBuf>,
    /// Work in this directory itself
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Set a variable for the agent, or pass one on; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = variable)]
    env: Vec<(String, OsString)>,
    /// Run this shell command first, in the agent's workspace and home; may be repeated
    #[arg(long, value_name = "CMD")]
    setup: Vec<String>,
    /// Run without a terminal
    #[arg(long)]
    headless: bool,
    /// What the agent may do without asking; nobody answers, so the others need --headless
    #[arg(long, value_parser = ["ask", "accept-edits", "allow-all"], requires_ifs = [("ask", "headless"), ("accept-edits", "headless")])]
    permissions: Option<String>,
    /// How long a turn may take
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// One turn's prompt, or a slash command; repeat it for more turns
    #[arg(long, value_name = "TEXT", required = true, allow_hyphen_values = true)]
    prompt: Vec<String>,
}

/// Prints turns, and keeps the report up to date.
struct Teller {
    report: ListReport,
    stream: Stream,
    secrets: Secrets,
    model: Option<FakeModel>,
    has_failed: bool,
}

impl Teller {
    fn masked(&self, text: impl ToString) -> String {
        self.secrets.hidden(&text.to_string())
    }

    fn tell(&mut self, prompt: &str, turn: &Turn) -> Result<(), Error> {
        let mut record = masked(&self.secrets, turn);
        if let Some(model) = &self.model {
            mask_keys(model, &mut record["requests"]);
        }
        record["prompt"] = self.masked(prompt).into();
        self.report.push(&record);
        self.has_failed |= turn.error.is_some();
        for hook in turn.failed_hooks() {
            complain(self.masked(hook));
        }
        let prompt = self
            .stream
            .paint(STRONG, &format!("> {}", self.masked(prompt)));
        tell(
            self.stream,
            format!("{prompt}\n{}", self.masked(turn)).trim_end(),
        )
    }
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode, Error> {
        let files = &mut FilesInUse::inputs(&self.turns.script);
        let (report, stream) = self.report.open_or_take_stdout(files)?;
        let mut secrets = Secrets::of_environment();
        secrets.add_variables(self.turns.env.iter().cloned());
        let mut teller = Teller {
            report: report.into_list("turns"),
            stream,
            secrets,
            model: None,
            has_failed: false,
        };
        let outcome = self.turns.run(&mut teller);
        let verdict = teller.model.as_ref().map_or(Ok(()), FakeModel::try_verify);
        teller.report.finish()?;
        match outcome.and(verdict) {
            Ok(()) => Ok(ExitCode::from(u8::from(teller.has_failed))),
            Err(error) if error.kind() == ErrorKind::Setup => Err(setup(teller.masked(error))),
            Err(error) => {
                eprintln!("{}", teller.masked(error));
                Ok(ExitCode::FAILURE)
            }
        }
    }
}

impl Turns {
    fn run(&self, teller: &mut Teller) -> Result<(), Error> {
        let is_named = |agent: &&RealAgent| {
            let short = agent.name().trim_end_matches("-cli");
            [agent.name(), agent.binary(), short].contains(&&*self.name)
        };
        let Some(&agent) = RealAgent::ALL.iter().find(is_named) else {
            return self.built_in_turns(&*rehearsal_agents::try_named(&self.name)?, teller);
        };
        let builder = match &self.script {
            Some(script) => agent.offline(
                teller
                    .model
                    .insert(FakeModel::builder().file(script).try_start()?),
            ),
            None if self.live => agent.live(),
            None => {
                return Err(setup(
                    "choose --script FILE, or --live to use your own keys",
                ));
            }
        };
        let starting = format!("starting {}", agent.name());
        let session = progress::showing(&starting, || self.configure(builder).try_start())?;
        for (label, prompt) in self.labelled_prompts() {
            let turn = match prompt.starts_with('/') {
                true => session.command(prompt),
                false => session.prompt(prompt),
            };
            let turn = progress::showing(&label, || turn.fallible().block())?;
            teller.tell(prompt, &turn)?;
        }
        // So that the hooks of its end run.
        progress::showing("exiting", || session.exit().fallible().block().map(drop))
    }

    fn labelled_prompts(&self) -> impl Iterator<Item = (String, &String)> {
        let labels = (1..).map(|number| format!("turn {number} of {}", self.prompt.len()));
        labels.zip(&self.prompt)
    }

    fn options(&self) -> Options {
        let mut options = Options::new();
        options.model.clone_from(&self.model);
        options.prompt_timeout = self.timeout;
        options.permissions = self.permissions.as_deref().map(|name| match name {
            "ask" => Permissions::Ask,
            "accept-edits" => Permissions::AcceptEdits,
            _ => Permissions::AllowAll,
        });
        options
    }

    fn configure(&self, builder: AgentBuilder) -> AgentBuilder {
        let options = self.options();
        let builder = self.plugin.iter().fold(builder, AgentBuilder::plugin);
        let builder = self.setup.iter().fold(builder, AgentBuilder::setup);
        let builder = self.dir.iter().fold(builder, AgentBuilder::dir);
        let builder = options.model.into_iter().fold(builder, AgentBuilder::model);
        let builder = options
            .permissions
            .into_iter()
            .fold(builder, AgentBuilder::permissions);
        let builder = options
            .prompt_timeout
            .into_iter()
            .fold(builder, AgentBuilder::prompt_timeout);
        let builder = builder.envs(self.env.iter().cloned());
        if self.headless {
            builder.headless()
        } else {
            builder
        }
    }

    /// A built-in agent has no model or plugins, so its turns have only a reply.
    fn built_in_turns(&self, agent: &dyn Agent, teller: &mut Teller) -> Result<(), Error> {
        let given = [
            ("--script", self.script.is_some()),
            ("--plugin", !self.plugin.is_empty()),
            ("--env", !self.env.is_empty()),
            ("--setup", !self.setup.is_empty()),
        ];
        if let Some((flag, _)) = given.iter().find(|(_, is_given)| *is_given) {
            return Err(setup(format!("{} cannot honour {flag}", agent.name())));
        }
        // It is here for its fresh repository: nothing counts as transient.
        rehearsal_agents::try_retry(agent, |attempt| {
            Ok(self.built_in_turns_in(self.dir.as_deref().unwrap_or(attempt.dir()), agent, teller))
        })?
    }

    fn built_in_turns_in(
        &self,
        dir: &Path,
        agent: &dyn Agent,
        teller: &mut Teller,
    ) -> Result<(), Error> {
        let options = self.options();
        let session = (!self.headless)
            .then(|| agent.try_start_session(dir, &options))
            .transpose()?;
        for (label, prompt) in self.labelled_prompts() {
            let mut turn = Turn::default();
            if let Some(session) = &session {
                session.try_send(prompt)?;
                let screen = session.wait_for(agent.prompt_pattern()).fallible();
                let screen = progress::showing(&label, || screen.block())?;
                turn.reply = screen.lines().rev().nth(1).unwrap_or_default().to_owned();
            } else {
                let output = agent.run_prompt(dir, prompt, &options).fallible();
                let output = progress::showing(&label, || output.block())?;
                if !output.success() {
                    return Err(error::new(ErrorKind::Impossible, output.to_string()));
                }
                turn.reply = output.stdout.trim_matches(['>', ' ', '\n']).to_owned();
            }
            teller.tell(prompt, &turn)?;
        }
        Ok(())
    }
}
