//! What `rehearsal-staging` puts on disk, read back as a host would read it.

#![cfg(unix)]

mod agents;
#[cfg(feature = "lip")]
mod lip;
mod plugins;
mod stored;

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

/// Runs `test` in a process that has this setting, since settings are read once.
fn with_variable(name: &str, value: &str, test: impl FnOnce()) {
    if std::env::var(name).is_ok_and(|found| found == value) {
        return test();
    }
    let output = this_test().env(name, value).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(stdout.contains(" 1 passed"), "{stdout}{stderr}");
}
