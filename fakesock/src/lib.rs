//! A fake of the inbox socket through which programs post messages to a Claude Code session.
//!
//! Depend on `rehearsal`, which re-exports this crate as `rehearsal::fakesock`.

#![cfg(unix)]

mod builder;
mod event;
mod fault;
mod inbox;
mod lines;
mod profile;
mod reader;
mod record;
mod server;

pub use builder::InboxBuilder;
pub use fault::{BadPath, Fault};
pub use inbox::Inbox;
pub use profile::Profile;
pub use record::{Connection, Dropped, End, Verdict};

/// The socket's file name inside [`Inbox::dir`].
#[doc(alias = "SocketName")]
pub const SOCKET_NAME: &str = "inbox.sock";

/// What stands in [`Connection::invalid`] for a line over the cap.
#[doc(alias = "OverlongLine")]
pub const OVERLONG_LINE: &str = "<line dropped: over 1 MiB>";

/// The variable that holds the socket's path.
pub const SOCKET_VAR: &str = "CLAUDE_CODE_MESSAGING_SOCKET";

/// The variable that holds the token for the auth line.
pub const TOKEN_VAR: &str = "CLAUDE_CODE_MESSAGING_TOKEN";
