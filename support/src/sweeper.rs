//! The test's side of the sweeper, which removes scratch directories after a kill.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use crate::error::Context;
use crate::shared::protocol::{self, Tag, role};
use crate::{Error, helper, lock};

/// Held while starting the sweeper or writing to it.
static TURN: Mutex<()> = Mutex::new(());

/// The sweeper acts once every copy of this fd is closed.
pub(crate) fn lifeline() -> Result<BorrowedFd<'static>, Error> {
    socket().map(AsFd::as_fd)
}

fn socket() -> Result<&'static UnixStream, Error> {
    static SOCKET: OnceLock<UnixStream> = OnceLock::new();
    let _turn = lock(&TURN);
    if let Some(socket) = SOCKET.get() {
        return Ok(socket);
    }
    let socket = start().context(|| "cannot start the process that cleans up after a kill")?;
    Ok(SOCKET.get_or_init(|| socket))
}

fn start() -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    let fds = [(0, None), (1, None), (2, None), (3, Some(theirs.as_fd()))];
    helper::spawn(&[role::SWEEPER], &fds, false)?;
    drop(theirs);
    // Until it answers, it is still in the process group that a test runner would kill.
    protocol::receive(&ours)?;
    Ok(ours)
}

pub(crate) fn track(dir: &Path) -> Result<(), Error> {
    tell(Tag::Track, dir)
}

pub(crate) fn forget(dir: &Path) -> Result<(), Error> {
    tell(Tag::Forget, dir)
}

fn tell(tag: Tag, dir: &Path) -> Result<(), Error> {
    let socket = socket()?;
    let _turn = lock(&TURN);
    protocol::send(socket, tag, 0, dir.as_os_str().as_bytes())
        .context(|| "the process that cleans up after a kill is gone")
}
