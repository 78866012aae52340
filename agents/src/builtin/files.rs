//! Changing files, with errors that name them.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};

/// Where `path`, as a prompt gave it, is in the workspace `dir`.
pub(super) fn within(dir: &Path, path: &str) -> Result<PathBuf, Error> {
    let mut resolved = PathBuf::new();
    for part in dir.join(path).components() {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            part => resolved.push(part),
        }
    }
    if resolved.starts_with(dir) {
        Ok(resolved)
    } else {
        Err(setup(format!("{path} is outside {}", dir.display())))
    }
}

pub(super) fn make_dir(dir: &Path) -> Result<(), Error> {
    fs::create_dir_all(dir).context(|| format!("cannot make {}", dir.display()))
}

/// Makes its folders too.
pub(super) fn create(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Error> {
    path.parent().map_or(Ok(()), make_dir)?;
    fs::write(path, content).context(|| format!("cannot write {}", path.display()))
}

/// Makes the file if it is missing, but not its folder.
pub(super) fn append(path: &Path, text: &str) -> Result<(), Error> {
    let file = File::options().append(true).create(true).open(path);
    (file.and_then(|mut file| file.write_all(text.as_bytes())))
        .context(|| format!("cannot write {}", path.display()))
}

pub(super) fn remove(path: &Path) -> Result<(), Error> {
    fs::remove_file(path).context(|| format!("cannot remove {}", path.display()))
}
