//! Finding executables, and writing ones that can be run at once, while other threads fork.
//!
//! A child forked while the file is open for writing keeps it so until its own `exec`, and running
//! the file meanwhile fails with ETXTBSY. That child also shares our lock on the file, so getting
//! the lock again proves that it has let go.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::Error;
use crate::error::Context;

const MODE: u32 = 0o755;

/// Each executable called `name` in the directories of `path`, in order. Relative ones are taken
/// from `dir`.
pub fn on_path(name: &OsStr, path: &OsStr, dir: &Path) -> impl Iterator<Item = PathBuf> {
    let candidates = std::env::split_paths(path).map(move |entry| dir.join(entry).join(name));
    candidates.filter(|file| can_run(file))
}

fn can_run(file: &Path) -> bool {
    file.is_file() && access(file, AccessFlags::X_OK).is_ok()
}

/// Makes the new file `path`, mode 0755, holding `bytes`.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    create(path, |file| file.write_all(bytes))
}

/// Makes the new file `path`, mode 0755, and lets `fill` write it. A failure leaves no file.
pub fn create<T>(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T, Error> {
    let complete = |mut file: File| {
        let filled = fill(&mut file)?;
        // The umask may have taken bits away.
        file.set_permissions(Permissions::from_mode(MODE))?;
        file.lock()?;
        drop(file);
        File::open(path)?.lock_shared()?;
        if !can_run(path) {
            let text = "nothing can be run there, as on a `noexec` mount; \
                        TMPDIR chooses where scratch directories go";
            return Err(io::Error::other(text));
        }
        Ok(filled)
    };
    let mut options = OpenOptions::new();
    let file = options.write(true).create_new(true).mode(MODE).open(path);
    file.and_then(|file| complete(file).inspect_err(|_| drop(std::fs::remove_file(path))))
        .context(|| format!("cannot write the executable {}", path.display()))
}
