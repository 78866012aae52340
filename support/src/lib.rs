//! The mechanisms that every part of `rehearsal` stands on: waits, journals, stand-in executables,
//! process ownership and gates.
//!
//! Depend on `rehearsal`, which re-exports the items at the top of this crate. The modules are for
//! its sibling crates, and may change in any release.

#![cfg(unix)]

pub mod captured;
pub mod child;
pub mod confinement;
pub mod error;
pub mod executable;
pub mod helper;
pub mod home;
pub mod journal;
pub mod pane;
pub mod parent;
pub mod port;
pub mod runtime;
pub mod scratch;
pub mod settings;
pub mod standin;
pub mod sys;
pub mod wait;
pub mod workers;

mod channel;
mod gate;
mod shared;
mod sweeper;

pub use error::{Error, ErrorKind};
pub use gate::{Gate, Slot};
pub use scratch::Scratch;
pub use standin::{Ending, Launch, Process, StandIn, Stream};
pub use wait::{Wait, eventually};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks past a poisoning: a panicking test still has to clean up and print what it saw.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `digits` random lowercase hex digits.
pub fn random_hex(digits: usize) -> Result<String, Error> {
    use error::Context;
    let mut bytes = vec![0; digits];
    getrandom::fill(&mut bytes).context(|| "cannot get random bytes")?;
    let digit = |byte: &u8| char::from(b"0123456789abcdef"[usize::from(byte & 15)]);
    Ok(bytes.iter().map(digit).collect())
}

/// A random UUID, of version 4.
pub fn random_uuid() -> Result<String, Error> {
    let hex = random_hex(30)?;
    let [a, b, c, d, e] = [0..8, 8..12, 12..15, 15..18, 18..30].map(|part| &hex[part]);
    Ok(format!("{a}-{b}-4{c}-8{d}-{e}"))
}
