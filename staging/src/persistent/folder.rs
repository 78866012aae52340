//! Adding files to a directory of the user's: all of them or none, and never over one of theirs.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rehearsal_support::error::{Context, setup};
use rehearsal_support::{Error, Slot};
use serde::{Deserialize, Serialize};

use super::sidecar;
use crate::files::{self, Relative};

const LEDGER: &str = ".rehearsal-staged.json";

/// The digest of each file that we wrote. One that still matches is ours to replace.
#[derive(Default, Deserialize, Serialize)]
struct Ledger {
    files: BTreeMap<String, String>,
    /// What a later release has added, which staging with this one must not lose.
    #[serde(flatten)]
    later: serde_json::Map<String, serde_json::Value>,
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
        let path = std::path::absolute(dir).context(unusable)?;
        let mut folder = Self {
            _turn: files::take_turn("stage", &files::resolve(&path))?,
            path,
            ledger: Ledger::default(),
            made_dirs: Vec::new(),
            drafted: Vec::new(),
        };
        let _making = turn_at_directories()?;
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
        self.add(name, || Ok(files::digest(bytes)), write).map(drop)
    }

    /// Gives the digest of the copy.
    pub(crate) fn add_executable(&mut self, name: &Relative, from: &Path) -> Result<String, Error> {
        let write = |draft: &Path| files::copy_and_digest(from, draft);
        self.add(name, || files::digest_of_file(from), write)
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
        digest: impl FnOnce() -> Result<String, Error>,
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
        let is_users = |found: &String| Some(found) != self.ledger.files.get(name.as_str());
        if let Some(found) = found.filter(is_users) {
            // With the right content already, it can stay theirs.
            return if found == digest()? {
                Ok(found)
            } else {
                Err(in_the_way(
                    &path,
                    "rehearsal did not write it, or it was changed since",
                ))
            };
        }
        let digest = write(&self.start_draft(path))?;
        self.ledger
            .files
            .insert(name.as_str().to_owned(), digest.clone());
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
        let _removing = (!self.made_dirs.is_empty()).then(turn_at_directories);
        for dir in self.made_dirs.iter().rev() {
            let _ = fs::remove_dir(dir);
        }
    }
}

/// Folders may share a parent that is new, which one must not remove as another moves in.
fn turn_at_directories() -> Result<Slot, Error> {
    files::take_turn("make-directories", "/".as_ref())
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
