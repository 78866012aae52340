//! `rehearsal` as its users get it: the only dev-dependency of a crate outside this workspace.

#![cfg(all(unix, feature = "default"))]

mod suite;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rehearsal::Scratch;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

fn write_crate(dir: &Path) {
    fs::create_dir_all(dir.join("src")).unwrap();
    let manifest = format!(
        "[package]\nname = \"my-plugin\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\n\
         [dev-dependencies]\nrehearsal = {{ path = {CHECKOUT:?} }}\n"
    );
    fs::write(dir.join("Cargo.toml"), manifest).unwrap();
    fs::write(dir.join("src/lib.rs"), "#![cfg(test)]\nmod suite;\n").unwrap();
    fs::write(dir.join("src/suite.rs"), include_str!("suite.rs")).unwrap();
    // The versions that are already downloaded, so that no network is needed.
    fs::copy(
        Path::new(CHECKOUT).join("Cargo.lock"),
        dir.join("Cargo.lock"),
    )
    .unwrap();
}

fn on_path(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path)
        .map(|dir| dir.join(program))
        .find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("{program} is not on PATH; scripts/test installs it"))
}

/// Gives what it printed to stderr.
#[track_caller]
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{stderr}");
    stderr
}

#[track_caller]
fn assert_all_passed(summary: &str) {
    assert!(
        summary.contains("3 tests run: 3 passed, 0 skipped"),
        "{summary}"
    );
}

#[test]
#[ignore = "compiles the toolkit from nothing, and needs nextest; scripts/test runs it"]
fn an_outside_crate_passes_from_an_empty_target_and_then_as_an_archive_without_cargo() {
    let scratch = Scratch::new("outside");
    let [built, elsewhere, tools] =
        ["my plugin", "elsewhere", "tools"].map(|name| scratch.path().join(name));
    let archive = scratch.path().join("tests.tar.zst");
    write_crate(&built);
    let nextest = |args: &[&str]| {
        let mut cargo = Command::new("cargo");
        let is_ours = |name: &str| name.starts_with("NEXTEST") || name.starts_with("__NEXTEST");
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_ours))
        {
            cargo.env_remove(name);
        }
        cargo
            .env("CARGO_TARGET_DIR", built.join("target"))
            .current_dir(&built);
        cargo
            .arg("nextest")
            .args(args)
            .args(["--offline", "--color=never"]);
        cargo
    };
    assert_all_passed(&run(&mut nextest(&["run"])));
    run(nextest(&["archive"]).arg("--archive-file").arg(&archive));

    fs::remove_dir_all(&built).unwrap();
    write_crate(&elsewhere);
    fs::create_dir(&tools).unwrap();
    std::os::unix::fs::symlink(on_path("tmux"), tools.join("tmux")).unwrap();
    let mut bare = Command::new(on_path("cargo-nextest"));
    bare.env_clear()
        .env("PATH", &tools)
        .env("TMPDIR", scratch.path())
        .current_dir(&elsewhere);
    bare.args([
        "nextest",
        "run",
        "--color=never",
        "--workspace-remap",
        ".",
        "--archive-file",
    ])
    .arg(&archive);
    assert_all_passed(&run(&mut bare));
}
