//! What `rehearsal-staging` puts on disk, read back as a host would read it.

#![cfg(all(unix, feature = "lip"))]

mod cargo;
mod config;
mod defects;
mod editing;
mod root;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rehearsal_support::Error;
use rehearsal_wire::lip::manifest::Manifest;
use rehearsal_wire::yaml::{self, Limits, Node};
use sha2::{Digest, Sha256};

/// Small and native, on any Unix.
const NATIVE: &str = "/bin/sh";
const FIRST_MANIFEST: &str = "plugin.backendplugin.json";

fn manifest(root: &Path, name: &str) -> Manifest {
    Manifest::parse(&fs::read(root.join(name)).unwrap()).unwrap()
}

fn parse(source: &str) -> Result<Node, yaml::Error> {
    let limits = Limits {
        bytes: 16 << 20,
        depth: 128,
    };
    yaml::parse(source, limits)
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::symlink_metadata(path).unwrap().permissions().mode() & 0o7777
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T, Error>, part: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(part), "{part:?} is not in: {message}");
}

/// The current test, as a command that runs it alone in a new process.
fn this_test() -> std::process::Command {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args([
        "--exact",
        "--nocapture",
        std::thread::current().name().unwrap(),
    ]);
    command
}
