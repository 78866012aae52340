//! Commands for the scripts that run on the installed SDKs, with an empty environment.

use std::path::{Path, PathBuf};
use std::process::Command;

fn installed(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    path.unwrap_or_else(|| panic!("{variable} is not set; run scripts/test --peer mcp"))
        .into()
}

pub fn node(script: &str) -> Command {
    let mut command = Command::new(installed("PEERS_NODE"));
    command
        .arg(installed("PEERS_NODE_DIR").join(script))
        .env_clear();
    command
}

pub fn python(script: &str) -> Command {
    let mut command = Command::new(installed("PEERS_PYTHON"));
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("python");
    command.arg(folder.join(script)).env_clear();
    command
}
