//! A keeper's terminal. The keeper leads the session and its child is the foreground job, as under
//! a shell. macOS lets no leader give up its terminal, and takes it from everyone when one ends.

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use crate::sys;

pub(crate) struct Terminal(OwnedFd);

impl Terminal {
    /// Makes fd 0 the terminal of our session, which in a tmux pane it already is.
    pub(crate) fn take() -> io::Result<Self> {
        let fd = io::stdin().as_fd().try_clone_to_owned()?;
        sys::take_terminal(fd.as_fd())?;
        // We stay in the background, and still have to be able to act on it.
        sys::ignore(sys::SIGTTOU);
        Ok(Self(fd))
    }

    /// Does what the system would have done if the child had led the session, and ended.
    pub(crate) fn hang_up_foreground(&self) {
        if let Some(group) = sys::foreground_group(self.0.as_fd()) {
            hang_up(-group);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // On macOS a leader cannot end before its terminal's output has been read.
        sys::discard_output(self.0.as_fd());
    }
}

pub(crate) fn hang_up(pid: c_int) {
    let _ = sys::kill(pid, sys::SIGHUP);
    let _ = sys::kill(pid, sys::SIGCONT);
}
