//! The directories and variables that Claude Code gives a hook or an MCP server.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rehearsal_support::child::Program;
use rehearsal_support::error::Context;
use rehearsal_support::{Error, random_uuid};
use rehearsal_vendors::claude::{Action, Hook, Plugin, Session};

use crate::variables::Variables;

pub(super) const ROOT: &str = "CLAUDE_PLUGIN_ROOT";
const DATA: &str = "CLAUDE_PLUGIN_DATA";
const PROJECT: &str = "CLAUDE_PROJECT_DIR";
const OPTION: &str = "user_config.";

/// One made-up session.
#[derive(Debug)]
pub(crate) struct Setting {
    pub(crate) session: Session,
    pub(crate) data: PathBuf,
    pub(crate) env: Variables,
    /// Only a plugin's commands have placeholders.
    has_placeholders: bool,
    defaults: BTreeMap<String, Option<String>>,
}

/// The test may itself run under an agent, whose credential and inbox are not for the plugin.
pub(crate) fn passes(name: &str) -> bool {
    !name.starts_with("CLAUDE") && !name.starts_with("ANTHROPIC") && name != "AI_AGENT"
}

pub(crate) fn option_variable(key: &str) -> String {
    let name = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("CLAUDE_PLUGIN_OPTION_{}", name.to_ascii_uppercase())
}

pub(super) fn has_no_option_for_a_shell(hook: &Hook) -> Result<(), String> {
    match &hook.action {
        Action::Shell { line, .. } if line.contains(&format!("${{{OPTION}")) => Err(format!(
            "Claude Code refuses ${{{OPTION}…}} in a hook without `args`"
        )),
        _ => Ok(()),
    }
}

impl Setting {
    /// Makes its files in `scratch`, and the project's directory too if there is none.
    pub(crate) fn new(
        scratch: &Path,
        project: Option<&Path>,
        inherited: Variables,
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
        let mut setting = Self {
            env: inherited,
            session: Session {
                id: id.clone(),
                transcript,
                cwd: cwd.clone(),
            },
            data,
            has_placeholders: false,
            defaults: BTreeMap::new(),
        };
        setting.set("CLAUDECODE", "1");
        setting.set("CLAUDE_CODE_SESSION_ID", id);
        setting.set("CLAUDE_CONFIG_DIR", config);
        setting.set("CLAUDE_PID", std::process::id().to_string());
        setting.set(DATA, setting.data.clone());
        setting.set(PROJECT, cwd.clone());
        setting.set("PWD", cwd);
        Ok(setting)
    }

    pub(crate) fn of_plugin(mut self, root: &Path, plugin: &Plugin) -> Self {
        self.has_placeholders = true;
        self.set(ROOT, root);
        self.defaults = plugin.options.clone();
        self
    }

    /// What `command` does to its environment goes over the session's variables too.
    pub(crate) fn of_command(mut self, command: &Command) -> Self {
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => self.env.insert(name.into(), value.into()),
                None => self.env.remove(name),
            };
        }
        self
    }

    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.into(), value.into());
    }

    fn variable(&self, name: &str) -> Option<String> {
        Some(self.env.get(OsStr::new(name))?.to_string_lossy().into())
    }

    /// What `${name}` stands for in a server's declaration.
    pub(super) fn value_of(&self, name: &str) -> Option<String> {
        match name.strip_prefix(OPTION) {
            Some(key) => {
                (self.variable(&option_variable(key))).or_else(|| self.defaults.get(key)?.clone())
            }
            None => self.variable(name),
        }
    }

    /// A word of a hook that has `args`. Here an option's default does not count.
    fn filled(&self, word: &str) -> Result<String, String> {
        let mut unset = None;
        let filled = rehearsal_wire::shell::expand(word, |name| match name.strip_prefix(OPTION) {
            Some(key) => self.variable(&option_variable(key)).or_else(|| {
                unset = Some(format!("the option {key} is not set"));
                None
            }),
            None => self
                .variable(name)
                .filter(|_| [ROOT, DATA, PROJECT].contains(&name)),
        });
        unset.map_or(Ok(filled), Err)
    }

    /// `words` is not empty.
    pub(super) fn program(&self, words: impl IntoIterator<Item = String>) -> Program {
        let argv: Vec<OsString> = words.into_iter().map(Into::into).collect();
        Program {
            path: argv[0].clone(),
            argv,
            env: self.env.clone(),
            dir: Some(self.session.cwd.clone()),
            confinement: None,
        }
    }

    /// What runs for a hook, or why nothing does.
    pub(crate) fn hook(&self, hook: &Hook) -> Result<Program, String> {
        has_no_option_for_a_shell(hook)?;
        let mut program = match &hook.action {
            Action::Shell { shell, line } => self.program([shell, "-c", line].map(Into::into)),
            Action::Exec(words) if !self.has_placeholders => self.program(words.clone()),
            Action::Exec(words) => {
                let words = words.iter().map(|word| self.filled(word));
                self.program(words.collect::<Result<Vec<_>, _>>()?)
            }
            Action::Other(kind) => return Err(format!("it is a {kind} hook")),
        };
        if ["Setup", "SessionStart", "CwdChanged", "FileChanged"].contains(&&*hook.event) {
            let file = self.session.transcript.with_extension("env");
            (program.env.entry("CLAUDE_ENV_FILE".into())).or_insert(file.into());
        }
        Ok(program)
    }
}
