//! The fakes against other people's programs. Each package beside this file is outside the
//! workspace, so that only those who ask for it pay for its build.

#![cfg(all(unix, feature = "default"))]

use std::process::Command;

#[track_caller]
fn passes(package: &str) {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/test"));
    // This run's settings are not those of the run inside it.
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().contains("NEXTEST") {
            script.env_remove(name);
        }
    }
    let status = script.args(["--peer", package]).status().unwrap();
    assert!(status.success(), "{script:?} failed");
}

#[test]
#[ignore = "builds synaps-engine; scripts/test --peers runs it"]
fn the_synaps_package_passes() {
    passes("synaps");
}

#[test]
#[ignore = "needs the pinned agents; scripts/test --peers runs it"]
fn the_agents_package_passes() {
    passes("agents");
}

#[test]
#[ignore = "needs the vendors' model SDKs; scripts/test --peers runs it"]
fn the_model_package_passes() {
    passes("model");
}

#[test]
#[ignore = "needs the official MCP SDKs; scripts/test --peers runs it"]
fn the_mcp_package_passes() {
    passes("mcp");
}
