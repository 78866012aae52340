//! The command that hooks call, and the names that follow from it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rehearsal_support::error::setup;
use rehearsal_support::{Error, executable};

use super::Kind;

#[derive(Clone, Debug)]
pub(super) struct Host {
    /// A name on `PATH`, or an absolute path.
    command: PathBuf,
    /// One that the test chose has to be there.
    is_chosen: bool,
}

impl Default for Host {
    fn default() -> Self {
        Self {
            command: "trace".into(),
            is_chosen: false,
        }
    }
}

impl Host {
    pub(super) fn chosen(command: &Path) -> Self {
        // Hooks run in the workspace, where a relative path would mean something else.
        let is_path = command.as_os_str().as_encoded_bytes().contains(&b'/');
        let absolute = std::path::absolute(command).ok().filter(|_| is_path);
        Self {
            command: absolute.unwrap_or_else(|| command.to_owned()),
            is_chosen: true,
        }
    }

    pub(super) fn command(&self) -> &Path {
        &self.command
    }

    /// Its folder, if it was given as a path.
    pub(super) fn dir(&self) -> Option<&Path> {
        self.command.parent().filter(|dir| dir.is_absolute())
    }

    fn name(&self) -> String {
        let name = self.command.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    /// `TRACE_REPO_ROOT` for `REPO_ROOT`.
    pub(super) fn variable(&self, suffix: &str) -> String {
        let prefix = (self.name()).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!("{}_{suffix}", prefix.to_ascii_uppercase())
    }

    /// What it looks for on `PATH` to find an external agent.
    pub(super) fn external_agent(&self, kind: Kind) -> String {
        format!("{}-agent-{}", self.name(), kind.name())
    }

    /// Says why it cannot be run from `dir` with this `PATH`, if it cannot.
    pub(super) fn absence(&self, path: &OsStr, dir: &Path) -> Option<String> {
        let mut found = executable::on_path(self.command.as_os_str(), path, dir);
        let why = match self.dir() {
            Some(_) => "is not an executable file",
            None => "is not on PATH",
        };
        let absence = || format!("the host command {:?} {why}", self.command);
        found.next().is_none().then(absence)
    }

    pub(super) fn require(&self, kind: Kind, path: &OsStr, dir: &Path) -> Result<(), Error> {
        match self.absence(path, dir).filter(|_| self.is_chosen) {
            Some(why) => Err(setup(format!("cannot start {}: {why}", kind.name()))),
            None => Ok(()),
        }
    }
}
