//! The server scenarios of MCP's official conformance suite, against the fake over HTTP.

mod asking;
mod script;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use rehearsal::Scratch;
use rehearsal::fakeplugin::{FakePlugin, FakePluginBuilder, Fault, On, ViolationKind};
use serde_json::Value;

const LEGACY: &str = "2025-11-25";
const MODERN: &str = "2026-07-28";

/// The scenarios whose names start so are not judged, each for its reason. No revision requires them.
const LEFT_OUT: [(&str, &str); 1] = [("tasks-", "the fake has no tasks, which are an extension")];

fn installed(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    let how = "run scripts/test --peer mcp, with Node.js 22 or micromamba on PATH";
    path.unwrap_or_else(|| panic!("{variable} is not set; {how}"))
        .into()
}

/// Runs the suite in `home`. Gives what it printed, and whether it passed.
fn suite(home: &Scratch, args: &[&str]) -> (String, bool) {
    let mut command = Command::new(installed("PEERS_NODE"));
    command.arg(installed("PEERS_CONFORMANCE")).args(args);
    command
        .env_clear()
        .env("HOME", home.path())
        .current_dir(home.path());
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
    (printed, output.status.success())
}

/// Each scenario that ran, with the checks in it that neither passed nor only inform.
fn objections(fake: &FakePlugin, choice: &[&str]) -> (BTreeMap<String, Vec<String>>, bool) {
    let home = Scratch::new("home");
    let args = [
        &["server", "--url", fake.url(), "--output-dir", "results"],
        choice,
    ]
    .concat();
    let (printed, has_passed) = suite(&home, &args);
    let results = home.path().join("results").read_dir().expect(&printed);
    let scenario = |folder: std::fs::DirEntry| {
        let checks = std::fs::read(folder.path().join("checks.json")).unwrap();
        let checks: Vec<Value> = serde_json::from_slice(&checks).unwrap();
        assert!(!checks.is_empty(), "{folder:?}");
        let objections = checks
            .iter()
            .filter(|it| it["status"] != "SUCCESS" && it["status"] != "INFO");
        let text = |it: &Value| format!("{} {}: {}", it["status"], it["id"], it["errorMessage"]);
        // The folder is called `server-NAME-TIME`.
        let name = folder.file_name().into_string().unwrap();
        let name = &name["server-".len()..name.len() - "-2000-01-01T00-00-00-000Z".len()];
        (name.to_owned(), objections.map(text).collect())
    };
    (
        results.map(|it| scenario(it.unwrap())).collect(),
        has_passed,
    )
}

/// Not even a warning or a skipped check is let through.
#[track_caller]
fn assert_passes(fake: &FakePlugin, revision: &str, scenarios: usize) {
    let (mut found, has_passed) = objections(fake, &["--requirements", revision]);
    found.retain(|name, _| !LEFT_OUT.iter().any(|(start, _)| name.starts_with(start)));
    let ran = found.len();
    found.retain(|_, objections| !objections.is_empty());
    assert!(found.is_empty() && has_passed, "{found:#?}");
    assert_eq!(ran, scenarios);
}

/// The suite calls only some of the script in each revision.
fn fake() -> FakePluginBuilder {
    script::all().allow_unreached()
}

#[test]
fn the_legacy_scenarios_pass() {
    let fake = fake().start();
    assert_passes(&fake, LEGACY, 33);
    assert_eq!(fake.violations(), []);
}

#[test]
fn the_modern_scenarios_pass() {
    let fake = fake().start();
    assert_passes(&fake, MODERN, 40);
    // These scenarios break rules on purpose.
    let kinds = Vec::from_iter(fake.violations().iter().map(|it| it.kind));
    for kind in [ViolationKind::Transport, ViolationKind::Malformed] {
        assert!(kinds.contains(&kind), "{kinds:?}");
    }
}

#[test]
fn the_suite_fails_a_fake_that_misbehaves() {
    let spoilt = Fault::Remove("/result/content".into());
    let fake = fake().fault(On::any_tool(), spoilt.clone()).start();
    let (found, has_passed) = objections(&fake, &["--scenario", "tools-call-simple-text"]);
    assert!(
        !has_passed && found["tools-call-simple-text"][0].contains("FAILURE"),
        "{found:?}"
    );
    assert_eq!(fake.fired(), [spoilt]);
}
