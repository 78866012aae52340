//! What all the cells of a run use.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use rehearsal_agents::internal::init_workspace;
use rehearsal_support::confinement::Confinement;
use rehearsal_support::error::Context;
use rehearsal_support::home::Variables;
use rehearsal_support::journal::Secrets;
use rehearsal_support::settings::{self, Keep};
use rehearsal_support::{Error, Scratch, scratch};

use super::Progress;
use super::copies::{Copies, Copy};

pub(crate) struct Shared<'a> {
    pub(super) progress: &'a Progress,
    /// Those that every case gets.
    pub(super) given: &'a Variables,
    /// This process's, with those over them.
    pub(super) outer: Variables,
    pub(super) secrets: Secrets,
    pub(super) copies: Copies,
    confinement: OnceLock<Result<Option<Confinement>, Error>>,
    empty_workspace: OnceLock<Result<(), Error>>,
    /// It is taken only by the drop.
    scratch: Option<Scratch>,
}

impl<'a> Shared<'a> {
    pub(crate) fn new(given: &'a Variables, progress: &'a Progress) -> Result<Self, Error> {
        let outer = Variables::from_iter(std::env::vars_os().chain(given.clone()));
        let mut secrets = Secrets::default();
        secrets.add_variables(&outer);
        Ok(Self {
            progress,
            given,
            outer,
            secrets,
            copies: Copies::default(),
            confinement: OnceLock::new(),
            empty_workspace: OnceLock::new(),
            scratch: Some(Scratch::try_new("run")?),
        })
    }

    pub(super) fn path(&self) -> OsString {
        self.outer
            .get(OsStr::new("PATH"))
            .cloned()
            .unwrap_or_default()
    }

    /// A folder that lasts as long as the run.
    pub(super) fn dir(&self) -> &Path {
        self.scratch.as_ref().map_or("".as_ref(), Scratch::path)
    }

    /// That of the cases' shell commands. All that is theirs is in the temporary directory.
    pub(crate) fn confinement(&self) -> Result<Option<Confinement>, Error> {
        (self
            .confinement
            .get_or_init(|| Confinement::new(Vec::new())))
        .clone()
    }

    /// Makes the empty folder `dir` a repository, by moving a copy of one there. To run git, or even to
    /// copy, would take longer than a hook in shell does.
    pub(super) fn lend_repository(&self, dir: &Path) -> Result<Copy, Error> {
        let first = self.dir().join("workspace");
        let make = || {
            fs::create_dir(&first).context(|| format!("cannot make {}", first.display()))?;
            init_workspace(&first)
        };
        self.empty_workspace.get_or_init(make).clone()?;
        let copy = self.copies.take(&first.join(".git"))?;
        fs::rename(&copy.root, dir.join(".git"))
            .context(|| format!("cannot write in {}", dir.display()))?;
        Ok(copy)
    }

    /// For the workspace `dir` of a case that is over, unless that is to be kept.
    pub(super) fn take_back_repository(&self, dir: &Path, copy: Copy) {
        let is_kept = settings::get().is_ok_and(|it| it.keep == Keep::Always);
        if !is_kept && fs::rename(dir.join(".git"), &copy.root).is_ok() {
            self.copies.give_back(copy);
        }
    }
}

impl Drop for Shared<'_> {
    fn drop(&mut self) {
        // No failure is explained by it.
        self.scratch
            .take()
            .into_iter()
            .for_each(|it| scratch::drop_after_test(it, false));
    }
}
