//! Two roles that do nothing, each in its own way.

use std::io::{self, Write};

use crate::sys;

/// Keeps a tmux pane open while leaving its terminal to a program that a keeper starts. It ends
/// with the terminal.
pub(crate) fn placeholder() -> io::Result<()> {
    use std::os::fd::AsFd;
    // Giving up a terminal hangs up its foreground group, which is us.
    sys::ignore(sys::SIGHUP);
    sys::give_up_terminal()?;
    let mut terminal = io::stdout();
    terminal.write_all(b"\x1b[0m")?;
    terminal.flush()?;
    sys::ready([(terminal.as_fd(), 0)]);
    Ok(())
}

/// The child that a stand-in leaves behind: it holds the pipes until it is killed.
pub(crate) fn lingerer() -> io::Result<()> {
    loop {
        std::thread::park();
    }
}
