//! The directories and variables that Claude Code gives a hook.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rehearsal_support::child::Program;
use rehearsal_support::error::Context;
use rehearsal_support::{Error, random_uuid};
use rehearsal_vendors::claude::{OPTION, PLACEHOLDERS, ROOT, Session, option_variable};
use rehearsal_vendors::plugins::{Action, Hook};
use rehearsal_wire::shell::expand;

use crate::base::Variables;

/// One made-up session.
#[derive(Debug)]
pub(crate) struct SessionEnv {
    pub(crate) session: Session,
    pub(crate) data: PathBuf,
    pub(crate) variables: Variables,
    /// Only a plugin's commands have placeholders.
    has_placeholders: bool,
}

impl SessionEnv {
    /// Makes its files in `scratch`, and the project's directory too if there is none. Its own
    /// variables go over the inherited `variables`.
    pub(crate) fn new(
        scratch: &Path,
        project: Option<&Path>,
        mut variables: Variables,
    ) -> Result<Self, Error> {
        let id = random_uuid()?;
        let [config, data, empty] = ["config", "data", "project"].map(|it| scratch.join(it));
        let transcript = config.join(format!("{id}.jsonl"));
        let made = [&config, &data, &empty]
            .into_iter()
            .try_for_each(fs::create_dir);
        made.and_then(|()| fs::write(&transcript, ""))
            .context(|| format!("cannot make a session in {}", scratch.display()))?;
        let project = project.unwrap_or(&empty);
        // The trailing dot makes this fail for a file.
        let cwd = (project.join(".").canonicalize())
            .context(|| format!("cannot use {} as the project", project.display()))?;
        let session = Session {
            id,
            transcript,
            cwd,
        };
        let own = session.variables(&config, &data);
        variables.extend(own.map(|(name, value)| (name.into(), value)));
        Ok(Self {
            session,
            data,
            variables,
            has_placeholders: false,
        })
    }

    pub(crate) fn of_plugin(mut self, root: &Path) -> Self {
        self.has_placeholders = true;
        self.variables.insert(ROOT.into(), root.into());
        self
    }

    /// What `command` does to its environment goes over the session's variables too.
    pub(crate) fn of_command(mut self, command: &Command) -> Self {
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => self.variables.insert(name.into(), value.into()),
                None => self.variables.remove(name),
            };
        }
        self
    }

    fn variable(&self, name: &str) -> Option<String> {
        Some(
            self.variables
                .get(OsStr::new(name))?
                .to_string_lossy()
                .into(),
        )
    }

    /// A word of a hook that has `args`. Here an option's default does not count.
    fn filled(&self, word: &str) -> Result<String, String> {
        let mut unset = None;
        let filled = expand(word, |name| match name.strip_prefix(OPTION) {
            Some(key) => self.variable(&option_variable(key)).or_else(|| {
                unset = Some(format!("the option {key} is not set"));
                None
            }),
            None => self.variable(name).filter(|_| PLACEHOLDERS.contains(&name)),
        });
        unset.map_or(Ok(filled), Err)
    }

    /// `words` is not empty.
    pub(super) fn program(&self, words: impl IntoIterator<Item = String>) -> Program {
        let argv: Vec<OsString> = words.into_iter().map(Into::into).collect();
        Program {
            path: argv[0].clone(),
            argv,
            env: self.variables.clone(),
            dir: Some(self.session.cwd.clone()),
            confinement: None,
        }
    }

    /// What runs for a hook, or why nothing does.
    pub(crate) fn hook(&self, hook: &Hook) -> Result<Program, String> {
        hook.refusal().map_or(Ok(()), Err)?;
        let mut program = match &hook.action {
            Action::Shell { shell, line } => self.program([shell, "-c", line].map(Into::into)),
            Action::Exec(words) if !self.has_placeholders => self.program(words.clone()),
            Action::Exec(words) => {
                let words = words.iter().map(|word| self.filled(word));
                self.program(words.collect::<Result<Vec<_>, _>>()?)
            }
            Action::Module(_) => return Err("it is a module".into()),
            Action::Other(kind) => return Err(format!("it is a {kind} hook")),
        };
        if let Some((name, file)) = self.session.env_file(&hook.event) {
            program.env.entry(name.into()).or_insert(file.into());
        }
        Ok(program)
    }
}
