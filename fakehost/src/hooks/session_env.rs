//! The directories and variables that an agent gives a hook.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;

use rehearsal_support::child::Program;
use rehearsal_support::error::Context;
use rehearsal_support::{Error, random_uuid};
use rehearsal_vendors::hooks::{HookRules, Session};
use rehearsal_vendors::plugins::{Action, Hook};
use rehearsal_wire::shell::expand;
use serde_json::Value;

use crate::base::Variables;

/// One made-up session.
#[derive(Debug)]
pub(super) struct SessionEnv {
    pub(super) rules: &'static HookRules,
    pub(super) session: Session,
    /// The agent's own variables go over these.
    inherited: Variables,
    /// What the test sets or removes, which goes over all others.
    pub(super) given: Vec<(OsString, Option<OsString>)>,
}

impl SessionEnv {
    /// Makes its files in `scratch`, and the project's directory too if there is none.
    pub(super) fn new(
        rules: &'static HookRules,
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
        let home = inherited.get(OsStr::new("HOME")).cloned();
        let session = Session {
            id,
            transcript,
            cwd,
            home: home.unwrap_or_default().into(),
            config,
            data,
            root: None,
        };
        Ok(Self::of(rules, session, inherited))
    }

    pub(super) fn of(rules: &'static HookRules, session: Session, inherited: Variables) -> Self {
        Self {
            rules,
            session,
            inherited,
            given: Vec::new(),
        }
    }

    fn variables(&self, payload: &Value) -> Variables {
        let (mut env, own) = (self.inherited.clone(), self.rules.variables);
        let own = own(&self.session, payload).into_iter();
        env.extend(own.map(|(name, value)| (name.into(), value)));
        for (name, value) in self.given.clone() {
            match value {
                Some(value) => env.insert(name, value),
                None => env.remove(&name),
            };
        }
        env
    }

    /// What runs for a hook that reads this payload, or why nothing does.
    pub(super) fn program(&self, hook: &Hook, payload: &Value) -> Result<Program, String> {
        let (session, mut env) = (&self.session, self.variables(payload));
        let value_of = |name: &str| Some(env.get(OsStr::new(name))?.to_string_lossy().into());
        // Only a plugin's commands have placeholders.
        let fill = |action: &Action| match session.root {
            Some(_) => (self.rules.fill)(action, session, &value_of),
            None => Ok(action.clone()),
        };
        let argv: Vec<OsString> = match fill(&hook.action)? {
            Action::Shell { shell, line } => vec![shell.into(), "-c".into(), line.into()],
            Action::Exec(words) => words.into_iter().map(Into::into).collect(),
            other => return Err(format!("{other} is no command")),
        };
        let filled = |text: &str| {
            let text = fill(&Action::Exec(vec![text.into()]))?.to_string();
            Ok::<_, String>(expand(&text, value_of))
        };
        let dir = match &hook.dir {
            Some(dir) => session.cwd.join(filled(dir)?),
            None => session.cwd.clone(),
        };
        let own = (hook.env.iter()).map(|(name, it)| Ok((name.into(), filled(it)?.into())));
        let own: Variables = own.collect::<Result<_, String>>()?;
        env.extend(own);
        env.insert("PWD".into(), dir.clone().into());
        Ok(Program {
            path: argv[0].clone(),
            argv,
            env,
            dir: Some(dir),
            confinement: None,
        })
    }
}
