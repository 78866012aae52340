//! Lays plugins out on disk as their hosts expect to find them, and writes the hosts' configs.

#![cfg(unix)]

pub mod agents;
pub mod byob;
#[cfg(feature = "lip")]
pub mod lip;
#[doc(hidden)]
pub mod persistent;
pub mod synaps;

mod cargo;
mod defect;
mod files;
mod plugins;
#[cfg(feature = "lip")]
mod yaml;

pub use cargo::CargoBin;
use rehearsal_support::settings::{self, Keep};

/// Whether a root has to leave its directory with its fakes. One that outlives the root may yet
/// fail the test, and then the directory has to be there to keep.
fn keeps_failures() -> bool {
    settings::get().is_ok_and(|settings| settings.keep == Keep::Failed)
}
