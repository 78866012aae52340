//! Each test starts copies of itself, which ask for a package as the tests of a run would.

use std::fs;
use std::process::{Child, Command, Stdio};

use rehearsal_staging::CargoBin;
use rehearsal_staging::lip::{Plugin, Root};
use rehearsal_support::{Scratch, executable};

use super::{FIRST_MANIFEST, manifest, sha256};
use crate::this_test;

/// `package`, then any of `bin=`, `feature=` and `manifest=`.
const REQUEST: &str = "STAGING_TEST_REQUEST";
const CHEAP: &str = "[profile.dev]\ndebug = false\nincremental = false\ncodegen-units = 1\n";

/// A package `demo`, and a `cargo` that logs each command before it runs the real one.
struct Project(Scratch);

impl Project {
    fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn asker(&self, run: &str, request: &str) -> Command {
        let mut command = this_test();
        command.current_dir(&self.0).stdout(Stdio::piped());
        command.envs([("NEXTEST_RUN_ID", run), (REQUEST, request)]);
        command.env("CARGO", self.0.path().join("cargo"));
        command.env("CARGO_TARGET_DIR", self.0.path().join("target"));
        command
    }

    fn ask(&self, run: &str, request: &str) -> String {
        answer(self.asker(run, request).spawn().unwrap())
    }

    fn builds(&self) -> usize {
        fs::read_to_string(self.0.path().join("cargo.log"))
            .unwrap()
            .matches("build")
            .count()
    }
}

fn answer(asker: Child) -> String {
    let output = asker.wait_with_output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{stdout}");
    stdout.split("<answer>").nth(1).expect(&stdout).to_owned()
}

/// Stages the request twice, and gives what the binary prints or else the error.
fn fulfil(request: &str) -> String {
    let mut words = request.split(' ');
    let package = CargoBin::package(words.next().unwrap());
    let bin = words.fold(package, |bin, word| match word.split_once('=').unwrap() {
        ("bin", name) => bin.bin(name),
        ("feature", name) => bin.feature(name),
        (_, path) => bin.manifest_path(path),
    });
    let builder = Root::builder().plugin(Plugin::new("demo").export("demo").cargo(bin));
    match builder.clone().try_build().and(builder.try_build()) {
        Ok(root) => {
            let manifest = manifest(root.path(), FIRST_MANIFEST);
            let path = root.path().join(manifest.executable);
            assert_eq!(manifest.sha256, sha256(&fs::read(&path).unwrap()));
            String::from_utf8(Command::new(path).output().unwrap().stdout).unwrap()
        }
        Err(error) => error.to_string(),
    }
}

#[allow(clippy::print_stdout, reason = "it is how a copy answers")]
fn with_project(test: impl FnOnce(&Project)) {
    match std::env::var(REQUEST) {
        Ok(request) => println!("<answer>{}<answer>", fulfil(&request)),
        Err(_) => {
            let project = Project(Scratch::new("package"));
            let package = "[package]\nname = \"demo\"\nedition = \"2024\"\n";
            project.write(
                "Cargo.toml",
                &format!("{package}[features]\nloud = []\n[workspace]\n{CHEAP}"),
            );
            project.write("src/main.rs", &prints("\"one\""));
            let cargo = std::env::var("CARGO").unwrap_or("cargo".into());
            let script = format!("#!/bin/sh\necho \"$1\" >> \"$0.log\"\nexec '{cargo}' \"$@\"\n");
            executable::write(&project.0.path().join("cargo"), script.as_bytes()).unwrap();
            test(&project);
        }
    }
}

fn prints(expression: &str) -> String {
    format!("fn main() {{ print!(\"{{}}\", {expression}) }}")
}

#[test]
fn a_run_builds_once_however_many_processes_ask_and_the_next_run_builds_again() {
    with_project(|project| {
        let askers = [(); 3].map(|()| project.asker("first", "demo").spawn().unwrap());
        assert_eq!(askers.map(answer), ["one"; 3]);
        assert_eq!(project.builds(), 1);
        assert!(!project.0.path().join("target/debug").exists());

        project.write("src/main.rs", &prints("\"two\""));
        assert_eq!(project.ask("first", "demo"), "one");
        assert_eq!(project.ask("second", "demo"), "two");
        assert_eq!(project.builds(), 2);
    });
}

#[test]
fn outside_nextest_each_process_is_a_run() {
    with_project(|project| {
        assert_eq!(
            [project.ask("", "demo"), project.ask("", "demo")],
            ["one"; 2]
        );
        assert_eq!(project.builds(), 2);
    });
}

#[test]
fn every_process_of_a_run_sees_the_output_of_its_failed_build() {
    with_project(|project| {
        project.write("src/main.rs", &prints("no_such_name"));
        for _ in 0..2 {
            let error = project.ask("first", "demo");
            assert!(
                error.contains("the package `demo`: `cargo build` exited with 101:\n"),
                "{error}"
            );
            assert!(
                error.contains("cannot find value `no_such_name`"),
                "{error}"
            );
            assert!(error.contains("src/main.rs:1:"), "{error}");
        }
        assert_eq!(project.builds(), 1);
        project.write("src/main.rs", &prints("\"mended\""));
        assert_eq!(project.ask("second", "demo"), "mended");
    });
}

#[test]
fn binaries_and_features_are_told_apart() {
    with_project(|project| {
        project.write("src/bin/other.rs", &prints("cfg!(feature = \"loud\")"));
        let requests = [
            "demo bin=other",
            "demo bin=other feature=loud",
            "demo bin=other",
            "demo bin=demo",
        ];
        assert_eq!(
            requests.map(|request| project.ask("run", request)),
            ["false", "true", "false", "one"]
        );
        assert_eq!(project.builds(), 3);
    });
}

#[test]
fn a_request_that_fits_nothing_is_told_what_there_is() {
    with_project(|project| {
        project.write("src/bin/other.rs", &prints("1"));
        project.write("lib/Cargo.toml", "[package]\nname = \"lib\"\n[workspace]\n");
        project.write("lib/src/lib.rs", "");
        for (request, message) in [
            ("nope", r#"the workspace has only ["demo"]"#),
            ("demo", r#"it has the binaries ["demo", "other"]; pick one"#),
            (
                "demo bin=nope",
                r#"it has no binary "nope", only ["demo", "other"]"#,
            ),
            (
                "lib manifest=lib/Cargo.toml",
                "the package `lib`: it has no binary",
            ),
            (
                "demo manifest=gone/Cargo.toml",
                "gone/Cargo.toml` does not exist",
            ),
        ] {
            let error = project.ask("run", request);
            assert!(error.contains(message), "{error}");
        }
        assert_eq!(project.builds(), 0);
    });
}

#[test]
fn without_cargo_the_error_says_what_to_do() {
    with_project(|project| {
        let mut asker = project.asker("run", "demo");
        let error = answer(
            asker
                .env_remove("CARGO")
                .env("PATH", "/nowhere")
                .spawn()
                .unwrap(),
        );
        assert!(
            error.contains("cannot start \"cargo\": No such file"),
            "{error}"
        );
        assert!(
            error.ends_with("build the binary beforehand and stage it as an executable"),
            "{error}"
        );
    });
}
