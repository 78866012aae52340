//! The hosts and checks, against the fakes and the sample plugins.

#![cfg(all(unix, feature = "schema"))]

mod byob;
mod claude;
mod hooks;
#[cfg(feature = "lip")]
mod lip;
mod mcp;
mod mistakes;
mod reports;
mod synaps;
mod targets;
mod tripping;

use std::path::PathBuf;

fn fixture(path: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../fixtures", path]
        .iter()
        .collect()
}
