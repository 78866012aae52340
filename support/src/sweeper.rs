//! The test's side of the sweeper, which removes scratch directories and lock files after a kill.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use crate::error::Context;
use crate::shared::protocol::{self, Leftover, Tag, role};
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
    helper::spawn(&[role::SWEEPER], &fds, false, None)?;
    drop(theirs);
    // Until it answers, it is still in the process group that a test runner would kill.
    protocol::receive(&ours)?;
    Ok(ours)
}

/// A path that the sweeper removes if the test ends before this is dropped. Make it before the
/// path exists, so that there is no moment at which a kill could strand that.
#[derive(Debug)]
pub(crate) struct Tracked(Leftover, PathBuf);

impl Tracked {
    pub(crate) fn new(kind: Leftover, path: &Path) -> Result<Self, Error> {
        tell(Tag::Track, kind, path).map(|()| Self(kind, path.to_owned()))
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        let _ = tell(Tag::Forget, self.0, &self.1);
    }
}

fn tell(tag: Tag, kind: Leftover, path: &Path) -> Result<(), Error> {
    let socket = socket()?;
    let _turn = lock(&TURN);
    protocol::send(socket, tag, kind as i32, path.as_os_str().as_bytes())
        .context(|| "the process that cleans up after a kill is gone")
}
