//! Looking at a plugin's files.

use std::io;
use std::path::{Path, PathBuf};

use rehearsal_support::settings;

pub(crate) const SKILL_FILE: &str = "SKILL.md";

/// Reads only a regular file, since a pipe or a device might never end.
pub(crate) fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let limit = settings::get().map_err(io::Error::other)?.file_limit;
    rehearsal_wire::file::read(path, limit)
}

/// A link to nothing is there too, and an error to read.
pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// The folder that a link leads to.
pub(crate) fn resolved(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.into())
}
