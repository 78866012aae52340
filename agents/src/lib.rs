//! Terminal sessions for driving real programs, in a private tmux server or on an embedded PTY.
//!
//! Depend on `rehearsal`, which re-exports this crate as `rehearsal::agents`.

#![cfg(unix)]

mod terminal;

pub use terminal::{Backend, Screen, Terminal, TerminalBuilder};
