//! For the other crates of `rehearsal`. It may change in any release.

use rehearsal_support::journal::Journal;

pub use super::backend::install;
pub use super::connector::exports;
pub use super::launch::Flags;
pub use super::standalone::{Standalone, serve};
use super::{FakeBackend, Record};

/// The fake's own journal, with which a staged root leaves its directory (`hold`) and its path
/// (`exhibit`).
pub fn journal(backend: &FakeBackend) -> &Journal<Record> {
    backend.log()
}
