//! A clean debug build of a crate that depends on us, beside one that depends on wiremock.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use rehearsal::Scratch;

use crate::measure::{Outcome, time};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

static WIREMOCK: LazyLock<Duration> =
    LazyLock::new(|| clean_build("wiremock = \"0.6\"", "tests/peers/model/Cargo.lock"));

/// `lock` pins the versions, which are already downloaded.
fn clean_build(dependency: &str, lock: &str) -> Duration {
    let scratch = Scratch::new("build");
    let dir = scratch.path();
    let package = "[package]\nname = \"user\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"";
    let manifest = format!("{package}\n[dependencies]\n{dependency}\n");
    fs::write(dir.join("Cargo.toml"), manifest).unwrap();
    fs::write(dir.join("lib.rs"), "").unwrap();
    fs::copy(format!("{CHECKOUT}/{lock}"), dir.join("Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--offline", "--quiet", "--target-dir", "target"]);
    // As for a dependency from a registry, which is never incremental.
    cargo.current_dir(dir).env("CARGO_INCREMENTAL", "0");
    time(|| assert!(cargo.status().unwrap().success()))
}

fn beside_wiremock(features: &str) -> Outcome {
    let theirs = *WIREMOCK;
    let dependency = format!("rehearsal = {{ path = {CHECKOUT:?}{features} }}");
    let ours = clean_build(&dependency, "Cargo.lock");
    Outcome {
        ratio: ours.div_duration_f64(theirs),
        detail: format!("ours {ours:.1?}, wiremock {theirs:.1?}"),
    }
}

pub(crate) fn fakesock() -> Outcome {
    beside_wiremock(", default-features = false, features = [\"fakesock\"]")
}

pub(crate) fn default_features() -> Outcome {
    beside_wiremock("")
}
