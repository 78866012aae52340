//! The program's side of the terminal, through which we learn how it treats input.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::thread;

use nix::libc;
use nix::sys::termios::{self, FlowArg, InputFlags, SetArg, Termios};
use rehearsal_support::sys;
use tokio::sync::oneshot;

use super::screen::FENCE;

/// Opens a terminal without making it this process's own.
pub(super) fn open(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NOCTTY)
        .open(path)
}

#[derive(Debug)]
pub(super) struct Tty(File);

impl Tty {
    pub(super) fn prepare(path: &Path, size: (u16, u16)) -> io::Result<Self> {
        let tty = Self(open(path)?);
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

    pub(super) fn size(&self) -> io::Result<(u16, u16)> {
        sys::terminal_size(&self.0)
    }

    pub(super) fn resize(&self, (columns, rows): (u16, u16)) -> io::Result<()> {
        // The kernel would signal again for tmux's size in pixels.
        if self.size()? == (columns, rows) {
            return Ok(());
        }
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
        // Only a blocking write gets a turn beside a descendant that never stops printing. It
        // ends with the terminal at the latest.
        let (mut file, (done, written)) = (self.0.try_clone()?, oneshot::channel());
        thread::Builder::new().spawn(move || done.send(file.write_all(FENCE.as_bytes())))?;
        written.await.map_err(io::Error::other)?
    }
}
