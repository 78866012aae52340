//! Roots for Synaps and byob.

mod broken;
mod byob;
mod folders;
mod mangled;
mod synaps;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use rehearsal_support::executable;
use serde_json::Value;

const SYNAPS_MANIFEST: &str = ".synaps-plugin/plugin.json";
const BYOB_MANIFEST: &str = "byob-plugin.json";

fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn json_in(dir: &Path, name: &str) -> Value {
    serde_json::from_str(&text(dir.join(name))).unwrap()
}

/// Content that starts with `#!` makes an executable.
fn write(dir: &Path, name: &str, content: &str) {
    let path = dir.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    if content.starts_with("#!") {
        executable::write(&path, content.as_bytes()).unwrap()
    } else {
        fs::write(path, content).unwrap()
    }
}

/// Starts a manifest's `command` as a host does, and gives all that it says to `input`.
fn talk(dir: &Path, command: &Value, input: &str) -> String {
    let mut command = Command::new(dir.join(command.as_str().unwrap()));
    command.current_dir(dir).env_clear();
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let stdin = child.stdin.as_mut().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}
