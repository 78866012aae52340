//! The hosts and checks, against the fakes and the sample plugins.

#![cfg(unix)]

mod byob;
mod claude;
mod hooks;
#[cfg(feature = "lip")]
mod lip;
mod mcp;
mod synaps;
mod tripping;

use std::path::PathBuf;

fn fixture(path: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../fixtures", path]
        .iter()
        .collect()
}
