//! A lock on a file that exists only while someone wants it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Dropping it removes the file, and its folder if that is then empty.
#[derive(Debug)]
pub(crate) struct LockFile {
    file: File,
    path: PathBuf,
}

impl LockFile {
    /// `None` if another holds it and we are not to `block`. `NotFound` means that the last holder
    /// removed the file, or the folder, meanwhile.
    pub(crate) fn take(path: &Path, block: bool) -> io::Result<Option<Self>> {
        let file = File::options().append(true).create(true).open(path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if block => file.lock()?,
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        if fs::metadata(path)?.ino() != file.metadata()?.ino() {
            return Err(io::ErrorKind::NotFound.into());
        }
        let path = path.to_owned();
        Ok(Some(Self { file, path }))
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        let _ = self.path.parent().map(fs::remove_dir);
        // Closing is not enough while a child that another thread just forked shares the fd.
        let _ = self.file.unlock();
    }
}
