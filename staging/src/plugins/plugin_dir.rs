//! Writing into a staged plugin's folder, which may hold a copy of the user's files and links.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rehearsal_fakeplugin::{FakePlugin, Protocol, internal};
use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};

use crate::CargoBin;
use crate::files::{self, Relative};

/// Where an executable comes from.
#[derive(Clone, Debug)]
pub(crate) enum Program {
    Fake(FakePlugin),
    Executable(PathBuf),
    Cargo(CargoBin),
}

/// A canonical directory of ours, and the fakes that its root has to keep alive.
pub(crate) struct PluginDir<'r> {
    pub(crate) dir: PathBuf,
    pub(crate) fakes: &'r mut Vec<FakePlugin>,
}

impl PluginDir<'_> {
    /// Makes way for a new file at `name`.
    pub(crate) fn clear(&self, name: impl AsRef<Path>) -> Result<PathBuf, Error> {
        clear(&self.dir, name)
    }

    pub(crate) fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<(), Error> {
        files::write_private(&self.clear(name)?, bytes)
    }

    /// Puts `program` at `name`, and gives its path. A fake has to speak `protocol`.
    pub(crate) fn install(
        &mut self,
        name: &str,
        program: &Program,
        protocol: Protocol,
    ) -> Result<PathBuf, Error> {
        let path = self.clear(name)?;
        for sidecar in files::sidecars(&path) {
            remove(&sidecar)?;
        }
        match program {
            Program::Fake(fake) if fake.protocol() != protocol => {
                let spoken = fake.protocol();
                return Err(setup(format!(
                    "the fake speaks {spoken}, where one that speaks {protocol} is needed"
                )));
            }
            Program::Fake(fake) => internal::install(self.fakes.push_mut(fake.clone()), &path)?,
            Program::Executable(from) => {
                files::copy_sidecars(from, &path)?;
                files::copy_executable(from, &path)?;
            }
            Program::Cargo(bin) => bin.stage(&path).map(drop)?,
        }
        Ok(path)
    }
}

/// Makes the directories on the way to `name`, and removes any file there. Nothing is touched
/// through a symlink that leaves `dir`, since the user's own files are at its other end.
pub(super) fn clear(dir: &Path, name: impl AsRef<Path>) -> Result<PathBuf, Error> {
    let name = Relative::new(name)?;
    for parent in name.parents() {
        let path = dir.join(parent);
        files::make_dir(&path)?;
        if !path.canonicalize().is_ok_and(|real| real.starts_with(dir)) {
            return Err(setup(format!(
                "cannot write {}: {parent} is a symlink that leads out of the staged copy",
                name.as_str()
            )));
        }
    }
    let path = dir.join(name.as_str());
    remove(&path).map(|()| path)
}

fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.context(|| format!("cannot write {}", path.display())),
    }
}
