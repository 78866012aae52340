//! The two places that users get the toolkit from, made from the checkout as it is now.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{CHECKOUT, run};

/// A directory that stands for the registry: our packages, beside the crates of our lock file.
pub(crate) fn registry(dir: &Path) -> PathBuf {
    let (registry, packed) = (dir.join("registry"), dir.join("packed"));
    let cargo = |verb: &str| {
        let mut cargo = Command::new("cargo");
        cargo
            .current_dir(CHECKOUT)
            .args([verb, "--locked", "--offline"]);
        cargo
    };
    run(cargo("vendor").arg(&registry));
    // What is built from them later verifies them, with far fewer compiles.
    let flags = [
        "--workspace",
        "--exclude=lip-shout",
        "--exclude=tiny-host",
        "--allow-dirty",
        "--no-verify",
    ];
    run(cargo("package")
        .args(flags)
        .arg("--target-dir")
        .arg(&packed));

    let files = packed.join("package").read_dir().unwrap();
    let files = files.map(|file| file.unwrap().path());
    for file in files.filter(|file| file.extension().is_some_and(|it| it == "crate")) {
        run(Command::new("tar")
            .arg("-xzf")
            .arg(&file)
            .current_dir(&registry));
        let package = registry.join(file.file_stem().unwrap());
        for name in ["LICENSE-APACHE", "LICENSE-MIT", "README.md"] {
            let ours = fs::read(Path::new(CHECKOUT).join(name)).unwrap();
            let packaged = fs::read(package.join(name)).ok();
            assert!(packaged == Some(ours), "{file:?} lacks {name}");
        }
        fs::write(package.join(".cargo-checksum.json"), r#"{"files":{}}"#).unwrap();
    }
    registry
}

/// A new repository, so that changes which are not committed count too.
pub(crate) fn git_url(dir: &Path) -> String {
    let repository = dir.join("rehearsal.git");
    let git = |args: &[&str]| {
        let mut git = Command::new(crate::on_path("git"));
        git.env_clear().current_dir(CHECKOUT);
        git.env("GIT_DIR", &repository)
            .env("GIT_WORK_TREE", CHECKOUT);
        git.args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
        ]);
        run(git.args(args));
    };
    git(&["init"]);
    git(&["add", "--all"]);
    git(&["commit", "--quiet", "--message", "All of it"]);
    format!("file://{}", repository.display())
}
