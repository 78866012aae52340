//! Looking at a plugin's files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rehearsal_support::error::or_panic;
use rehearsal_support::{Error, settings};
use rehearsal_wire::yaml::Limits;

/// The largest file that a check reads. The run has read the settings already.
pub(crate) fn file_limit() -> usize {
    or_panic(settings::get()).file_limit
}

pub(crate) fn yaml_limits() -> Result<Limits, Error> {
    let settings = settings::get()?;
    let (bytes, depth) = (settings.file_limit, settings.nesting_limit);
    Ok(Limits { bytes, depth })
}

/// Reads only a regular file, since a pipe or a device might never end.
pub(crate) fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let limit = settings::get().map_err(io::Error::other)?.file_limit;
    rehearsal_wire::file::read(path, limit)
}

/// A link to nothing is there too, and an error to read.
pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// What a folder holds but hidden names, in order.
pub(crate) fn entries(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let shown = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    shown.map(|entry| entry.path()).collect()
}

/// The folder that a link leads to.
pub(crate) fn resolved(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.into())
}
