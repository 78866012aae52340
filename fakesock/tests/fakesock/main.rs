//! The inbox, through real sockets.

#![cfg(unix)]

mod claude;
mod failures;
mod faults;
mod strict;

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use rehearsal_fakesock::{Connection, Inbox};

fn user(content: &str) -> String {
    let line = serde_json::json!({"type": "user", "message": {"role": "user", "content": content}});
    format!("{line}\n")
}

fn dial(inbox: &Inbox) -> UnixStream {
    UnixStream::connect(inbox).unwrap()
}

/// Sends `bytes` on a connection of their own, and gives its record.
fn post(inbox: &Inbox, bytes: impl AsRef<[u8]>) -> Connection {
    let mut socket = dial(inbox);
    socket.write_all(bytes.as_ref()).unwrap();
    hang_up(&socket);
    inbox.connections().pop().unwrap()
}

/// A plain drop may come late under `cargo test`, where other threads fork.
fn hang_up(socket: &UnixStream) {
    let _ = socket.shutdown(std::net::Shutdown::Write);
}

/// Asks without blocking, so call it once the inbox has recorded what it did.
fn is_closed_by_inbox(mut socket: &UnixStream) -> bool {
    socket.set_nonblocking(true).unwrap();
    let closed = loop {
        match socket.read(&mut [0]).map_err(|error| error.kind()) {
            Ok(len) => break len == 0 || panic!("the inbox wrote something"),
            Err(io::ErrorKind::Interrupted) => {}
            Err(kind) => break kind != io::ErrorKind::WouldBlock,
        }
    };
    socket.set_nonblocking(false).unwrap();
    closed
}
