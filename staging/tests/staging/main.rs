//! What `rehearsal-staging` puts on disk, read back as a host would read it.

#![cfg(unix)]

mod agents;
#[cfg(feature = "lip")]
mod lip;
mod plugins;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rehearsal_support::Error;

/// Small and native, on any Unix.
const NATIVE: &str = "/bin/sh";

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::symlink_metadata(path).unwrap().permissions().mode() & 0o7777
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T, Error>, part: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(part), "{part:?} is not in: {message}");
}
