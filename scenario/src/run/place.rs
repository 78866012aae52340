//! The folders and variables of one case.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rehearsal_agents::internal::{HOME, WORK, init_workspace, write_file};
use rehearsal_support::error::Context;
use rehearsal_support::home::{self, Variables};
use rehearsal_support::{Error, Scratch, random_uuid};
use rehearsal_vendors::hooks::Session;
use rehearsal_vendors::plugins::limits;
use rehearsal_vendors::{Layout, rules};
use serde_json::Value;

use super::Shared;
use super::copies::Copy;
use crate::file::Settings;

pub(super) struct Place {
    pub(super) scratch: Arc<Scratch>,
    /// Its paths, and the id and transcript of its lone steps.
    pub(super) session: Session,
    /// Those that the case and the run set, `PATH` among them.
    pub(super) given: Variables,
    /// The workspace's `.git`, if that is to go back to the run.
    pub(super) repository: Option<Copy>,
}

impl Place {
    pub(super) fn new(agent: Option<Layout>) -> Result<Self, Error> {
        let scratch = Scratch::try_new("case")?;
        let (root, id) = (scratch.path(), random_uuid()?);
        let own = agent.and_then(|it| rules(it).hooks).map(|it| it.config_dir);
        let session = Session {
            transcript: root.join(format!("{id}.jsonl")),
            id,
            cwd: root.join(WORK),
            home: root.join(HOME),
            config: root.join(HOME).join(own.unwrap_or(".config")),
            data: root.join("data"),
            root: None,
        };
        Ok(Self {
            scratch: scratch.into(),
            session,
            given: Variables::new(),
            repository: None,
        })
    }

    /// Takes in the case's variables, and its programs, whose paths are from `dir`.
    pub(super) fn set_variables(
        &mut self,
        shared: &Shared<'_>,
        settings: &Settings,
        dir: &Path,
    ) -> Result<(), Error> {
        self.given = shared.given.clone();
        self.given.extend(
            settings
                .env
                .iter()
                .map(|(name, it)| (name.into(), it.clone())),
        );
        let path = self
            .given
            .entry("PATH".into())
            .or_insert_with(|| shared.path());
        if settings.on_path.is_empty() {
            return Ok(());
        }
        let programs = self.scratch.path().join("programs");
        make(&programs)?;
        for program in settings.on_path.iter().map(|it| dir.join(it)) {
            let action = || format!("cannot put {} on PATH", program.display());
            let target = program.canonicalize().context(action)?;
            let name = program.file_name().filter(|_| target.is_file());
            symlink(
                target,
                programs.join(name.ok_or("it is not a file").context(action)?),
            )
            .context(action)?;
        }
        *path = [programs.as_os_str(), path].join(":".as_ref());
        Ok(())
    }

    /// Makes the home and the workspace, as the driver does for a case that has an agent.
    pub(super) fn furnish(
        &mut self,
        shared: &Shared<'_>,
        settings: &Settings,
    ) -> Result<(), Error> {
        let Session {
            cwd, home, config, ..
        } = &self.session;
        [cwd, config, &self.tmp()]
            .into_iter()
            .try_for_each(|it| make(it))?;
        home::prepare(home, &shared.outer)?;
        for (base, files) in [(cwd, &settings.files), (home, &settings.home_files)] {
            (files.iter())
                .try_for_each(|(path, content)| write_file(&base.join(path), content.as_bytes()))?;
        }
        if settings.files.is_empty() {
            self.repository = Some(shared.lend_repository(cwd)?);
            return Ok(());
        }
        init_workspace(cwd)
    }

    /// Makes what a lone step expects to be there.
    pub(super) fn prepare_step(&self) -> Result<(), Error> {
        let transcript = &self.session.transcript;
        let made = fs::File::options()
            .append(true)
            .create(true)
            .open(transcript);
        made.context(|| format!("cannot make {}", transcript.display()))?;
        make(&self.session.data)
    }

    fn tmp(&self) -> PathBuf {
        self.scratch.path().join("tmp")
    }

    /// The whole environment of a lone step. Like an offline agent's, it has none of the user's own
    /// variables but those that find programs.
    pub(super) fn variables(&self, shared: &Shared<'_>) -> Variables {
        let mut variables = home::variables(&self.session.home, &shared.outer);
        let own: [(_, OsString); 2] = [("LANG", "C.UTF-8".into()), ("TMPDIR", self.tmp().into())];
        variables.extend(own.map(|(name, value)| (name.into(), value)));
        variables.extend(self.given.clone());
        variables
    }

    /// The same for a hook or a server, which may use the user's package caches as in `check`.
    pub(super) fn variables_of_plugin(&self, shared: &Shared<'_>) -> Variables {
        (home::caches(&shared.outer).into_iter())
            .chain(self.variables(shared))
            .collect()
    }

    /// The text of a file in the workspace, the names in a folder, or null.
    pub(super) fn read(&self, path: &str) -> Result<Value, String> {
        let path = match self.session.cwd.join(path).canonicalize() {
            Ok(path) if path.starts_with(&self.session.cwd) => path,
            Ok(_) => return Err("a link leads out of the workspace".into()),
            Err(_) if self.session.cwd.join(path).is_symlink() => {
                return Err("it is a link to nothing".into());
            }
            Err(_) => return Ok(Value::Null),
        };
        if let Ok(entries) = path.read_dir() {
            let names = entries
                .flatten()
                .map(|it| it.file_name().to_string_lossy().into_owned());
            return Ok(std::collections::BTreeSet::from_iter(names)
                .into_iter()
                .collect());
        }
        let limit = limits().map_err(|it| it.to_string())?.bytes;
        let bytes = rehearsal_wire::file::read(&path, limit).map_err(|it| it.to_string())?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}

fn make(dir: &Path) -> Result<(), Error> {
    fs::create_dir_all(dir).context(|| format!("cannot make {}", dir.display()))
}
