//! A fake of the socket through which programs post messages to a Claude Code session. Start at
//! [`Inbox`].
//!
//! ```
//! use std::io::Write;
//! use std::os::unix::net::UnixStream;
//!
//! let inbox = rehearsal::fakesock::Inbox::start();
//! let line = r#"{"type":"user","message":{"role":"user","content":"build finished"}}"#;
//! writeln!(UnixStream::connect(inbox.path())?, "{line}")?;
//! assert_eq!(inbox.wait_frames(1).block(), ["build finished"]);
//! # Ok::<(), std::io::Error>(())
//! ```

pub use rehearsal_fakesock::{
    BadPath, Connection, Dropped, End, Fault, Inbox, InboxBuilder, OVERLONG_LINE, Profile,
    SOCKET_NAME, SOCKET_VAR, TOKEN_VAR, Verdict,
};
