//! Removes the scratch directories and lock files that a test process did not live to remove.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::shared::lock_file::LockFile;
use crate::shared::protocol::{self, Leftover, Tag};
use crate::shared::remove::remove_tree;
use crate::sys::{self, InheritedFds};

/// Fd 3 is a socket. The test and every keeper hold its other end.
pub(crate) fn run(mut fds: InheritedFds) -> io::Result<()> {
    let lifeline = File::from(fds.remove(&3).ok_or(io::ErrorKind::InvalidInput)?);
    drop(fds);
    sys::leave_session()?;
    for signal in [sys::SIGHUP, sys::SIGINT, sys::SIGTERM] {
        sys::ignore(signal);
    }
    std::env::set_current_dir("/")?;
    protocol::send(&lifeline, Tag::Done, 0, &[])?;

    // Several threads may want one lock file, so the requests are counted.
    let mut tracked = BTreeMap::new();
    let mut messages = BufReader::new(lifeline);
    while let Ok(message) = protocol::receive(&mut messages) {
        let leftover = (message.number, message.body);
        let change = if message.tag == Tag::Track { 1 } else { -1 };
        let count = tracked.remove(&leftover).unwrap_or(0) + change;
        tracked.extend((count > 0).then_some((leftover, count)));
    }
    for (kind, path) in tracked.into_keys() {
        let path = Path::new(OsStr::from_bytes(&path));
        // Nobody is left to tell, and one failure must not spare the rest.
        let _ = if kind == Leftover::Folder as i32 {
            remove_tree(path)
        } else {
            LockFile::take(path, true).map(drop)
        };
    }
    Ok(())
}
