//! Reading a file of the user's.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// Reads a regular file of at most `limit` bytes. Anything else might never end.
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    read_any(path, limit)
}

/// Like [`read`], for a path that the user typed, which may be a pipe such as `/dev/stdin`.
pub fn read_any(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let most = (limit as u64).saturating_add(1);
    File::open(path)?.take(most).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        let text = format!("it is over the limit of {limit} bytes; REHEARSAL_FILE_MIB raises it");
        return Err(io::Error::other(text));
    }
    Ok(bytes)
}

/// What a folder holds but hidden names, in order.
pub fn entries(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let shown = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    shown.map(|entry| entry.path()).collect()
}
