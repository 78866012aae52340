//! Removes the scratch directories that a test process did not live to remove.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::shared::protocol::{self, Tag};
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

    let mut dirs = BTreeSet::new();
    let mut messages = BufReader::new(lifeline);
    while let Ok(message) = protocol::receive(&mut messages) {
        match message.tag {
            Tag::Track => dirs.insert(message.body),
            _ => dirs.remove(&message.body),
        };
    }
    for dir in dirs {
        // Nobody is left to tell, and one failure must not spare the rest.
        let _ = remove_tree(Path::new(OsStr::from_bytes(&dir)));
    }
    Ok(())
}
