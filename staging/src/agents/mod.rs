//! Plugins for coding agents, each in its agent's own layout.

mod hook;
mod plugin;

use std::path::Path;

use rehearsal_support::Error;
use rehearsal_support::error::Context;

pub use hook::{Decision, HookCall};
pub use plugin::{Plugin, Staged};
pub use rehearsal_vendors::{Event, Layout};

use crate::files;
use crate::plugins::copy::Copy;

/// Copies the folder `from`, less `.git` and what cargo keeps only in order to build,
/// to the new directory `to`.
pub fn copy_folder(from: &Path, to: &Path) -> Result<(), Error> {
    let from = &from.canonicalize().context(|| files::cannot_read(from))?;
    files::make_dir(to)?;
    Copy { from, to }.everything()
}
