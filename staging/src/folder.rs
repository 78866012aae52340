//! Adding files to a directory of the user's: all of them or none, and never over one of theirs.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rehearsal_support::error::{Context, setup};
use rehearsal_support::{Error, Gate, Slot};
use serde::{Deserialize, Serialize};

use crate::files::{self, Relative};
use crate::sidecar;

const LEDGER: &str = ".rehearsal-staged.json";

/// The digest of each file that we wrote. One that still matches is ours to replace.
#[derive(Default, Deserialize, Serialize)]
struct Ledger {
    files: BTreeMap<String, String>,
}

/// Files are drafted beside their places. Dropping this before [`commit`](Self::commit) removes
/// the drafts, and the directories made for them.
pub(crate) struct Folder {
    path: PathBuf,
    ledger: Ledger,
    made_dirs: Vec<PathBuf>,
    drafted: Vec<PathBuf>,
    _turn: Slot,
}

impl Folder {
    pub(crate) fn open(dir: &Path) -> Result<Self, Error> {
        let unusable = || format!("cannot stage into {}", dir.display());
        // One gate for all directories, since this one may not exist, or may be inside another.
        let turn = Gate::try_new("rehearsal-stage", 1)?.acquire();
        let mut folder = Self {
            path: std::path::absolute(dir).context(unusable)?,
            ledger: Ledger::default(),
            made_dirs: Vec::new(),
            drafted: Vec::new(),
            _turn: turn.within(Duration::from_secs(600)).fallible().block()?,
        };
        let missing: Vec<_> = folder
            .path
            .ancestors()
            .take_while(|dir| !dir.exists())
            .collect();
        for dir in missing.into_iter().rev() {
            folder
                .made_dirs
                .extend(files::make_dir(dir)?.then(|| dir.to_owned()));
        }
        // A host passes over a root that is a symlink.
        folder.path = folder.path.canonicalize().context(unusable)?;
        if !folder.path.is_dir() {
            return Err(setup(format!("{}: it is not a directory", unusable())));
        }
        folder.ledger = sidecar::read(&folder.path.join(LEDGER))?.unwrap_or_default();
        Ok(folder)
    }

    /// Canonical.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn add_file(&mut self, name: &Relative, bytes: &[u8]) -> Result<(), Error> {
        let write =
            |draft: &Path| files::write_private(draft, bytes).map(|()| files::digest(bytes));
        self.add(name, write).map(drop)
    }

    /// Gives the digest of the copy.
    pub(crate) fn add_executable(&mut self, name: &Relative, from: &Path) -> Result<String, Error> {
        self.add(name, |draft| files::copy_executable(from, draft))
    }

    /// Puts the files in place, in the order that they were added.
    pub(crate) fn commit(mut self) -> Result<(), Error> {
        let draft = self.start_draft(self.path.join(LEDGER));
        files::write_private(&draft, &sidecar::encode(&self.ledger))?;
        for path in &self.drafted {
            fs::rename(draft_of(path), path)
                .context(|| format!("cannot write {}", path.display()))?;
        }
        self.drafted.clear();
        self.made_dirs.clear();
        Ok(())
    }

    fn add(
        &mut self,
        name: &Relative,
        write: impl FnOnce(&Path) -> Result<String, Error>,
    ) -> Result<String, Error> {
        for parent in name.parents() {
            let dir = self.path.join(parent);
            if files::make_dir(&dir)? {
                self.made_dirs.push(dir);
            } else if dir.is_symlink() {
                return Err(in_the_way(
                    &dir,
                    "it is a symlink, which may lead out of the root",
                ));
            } else if !dir.is_dir() {
                return Err(in_the_way(&dir, "it is not a directory"));
            }
        }
        let path = self.path.join(name.as_str());
        let found = match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Ok(found) if !found.is_file() => {
                return Err(in_the_way(&path, "it is not a regular file"));
            }
            _ => Some(files::digest_of_file(&path)?),
        };
        let draft = self.start_draft(path.clone());
        let digest = write(&draft)?;
        if found.is_none() || found.as_ref() == self.ledger.files.get(name.as_str()) {
            self.ledger
                .files
                .insert(name.as_str().to_owned(), digest.clone());
        } else if found.as_ref() == Some(&digest) {
            // It has the right content already, and stays the user's.
            self.drafted.pop();
            fs::remove_file(&draft).context(|| format!("cannot remove {}", draft.display()))?;
        } else {
            return Err(in_the_way(
                &path,
                "rehearsal did not write it, or it was changed since",
            ));
        }
        Ok(digest)
    }

    fn start_draft(&mut self, path: PathBuf) -> PathBuf {
        let draft = draft_of(&path);
        // A run that was killed may have left one.
        let _ = fs::remove_file(&draft);
        self.drafted.push(path);
        draft
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        for path in &self.drafted {
            let _ = fs::remove_file(draft_of(path));
        }
        for dir in self.made_dirs.iter().rev() {
            let _ = fs::remove_dir(dir);
        }
    }
}

fn draft_of(path: &Path) -> PathBuf {
    path.with_added_extension("rehearsal-draft")
}

pub(crate) fn in_the_way(path: &Path, why: &str) -> Error {
    let path = path.display();
    setup(format!(
        "{path} is in the way: {why}; move it, or stage into another directory"
    ))
}
