//! The program's side of the terminal, through which we learn how it treats input.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::libc;
use nix::sys::termios::{self, FlowArg, InputFlags, SetArg, Termios};
use rehearsal_support::sys;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::screen::FENCE;

/// Opens a terminal without making it this process's own.
pub(super) fn open(path: &Path, flags: i32) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NOCTTY | flags)
        .open(path)
}

#[derive(Debug)]
pub(super) struct Tty(AsyncFd<File>);

impl Tty {
    pub(super) fn prepare(path: &Path, size: (u16, u16)) -> io::Result<Self> {
        let tty = Self(sys::register(
            open(path, libc::O_NONBLOCK)?,
            Interest::WRITABLE,
        )?);
        let mut modes = tty.modes()?;
        // So that a backspace erases a whole character, as it does in tmux.
        modes.input_flags |= InputFlags::IUTF8;
        termios::tcsetattr(&tty.0, SetArg::TCSANOW, &modes)?;
        tty.resize(size)?;
        Ok(tty)
    }

    pub(super) fn modes(&self) -> io::Result<Termios> {
        Ok(termios::tcgetattr(&self.0)?)
    }

    pub(super) fn resize(&self, (columns, rows): (u16, u16)) -> io::Result<()> {
        sys::set_terminal_size(&self.0, columns, rows)
    }

    pub(super) fn has_unread_input(&self) -> bool {
        sys::unread_input(&self.0).is_ok_and(|count| count > 0)
    }

    /// Queues [`FENCE`] behind all output so far.
    pub(super) async fn write_fence(&self) -> io::Result<()> {
        // Output may have been stopped by Ctrl-S, and only this pair is sure to restart it.
        termios::tcflow(&self.0, FlowArg::TCOOFF)?;
        termios::tcflow(&self.0, FlowArg::TCOON)?;
        // A cut one is cancelled by the escape that starts the next.
        let write = |mut file: &File| file.write(FENCE.as_bytes());
        while self.0.async_io(Interest::WRITABLE, write).await? < FENCE.len() {}
        Ok(())
    }
}
