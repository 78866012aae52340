//! The ways in which an inbox can let a poster down.

use std::time::Duration;

/// What goes wrong partway through a connection. See [`Inbox::fault`](crate::Inbox::fault).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// Read this many bytes, then close.
    CloseAfterBytes(usize),
    /// Read this many lines, then close.
    CloseAfterLines(usize),
    /// Read this many bytes, then hold the connection and read no more.
    StallAfterBytes(usize),
    /// Read this many lines, then hold the connection and read no more.
    StallAfterLines(usize),
    /// Read a little at a time.
    ReadSlowly {
        /// The most that one read takes.
        bytes: usize,
        /// The time between reads.
        pause: Duration,
    },
}

/// A path that a careful poster refuses before it dials. See
/// [`Inbox::bad_path`](crate::Inbox::bad_path).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BadPath {
    /// Nothing is there.
    Missing,
    /// A symlink to the inbox's socket.
    Symlink,
    /// A plain file, mode 0600.
    PlainFile,
    /// A second socket of the same inbox, mode 0666.
    WrongMode,
}
