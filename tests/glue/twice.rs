//! Runs a scenario in two unlike processes: insta stores its snapshots in one, and holds the other
//! to them.

use std::fmt::{Debug, Display};
use std::fs;
use std::path::Path;
use std::process::Command;

use rehearsal::Scratch;
use serde::Serialize;

const STORE: &str = "GLUE_SNAPSHOTS";
const INHERITED: &str = "inherited-value";

/// Takes snapshots of `record` in each form.
pub(crate) fn record(name: &str, record: &(impl Debug + Serialize)) {
    insta::assert_debug_snapshot!(format!("{name}.debug"), record);
    insta::assert_json_snapshot!(format!("{name}.json"), record);
    insta::assert_yaml_snapshot!(format!("{name}.yaml"), record);
    // As a report of the command line is once it has been read back: its keys are in another order.
    let value = serde_json::to_value(record).unwrap();
    insta::assert_yaml_snapshot!(format!("{name}.value"), value);
    text(
        &format!("{name}.lines"),
        format!("{record:?}\n{value}\n{value:?}"),
    );
}

pub(crate) fn text(name: &str, text: impl Display) {
    insta::assert_snapshot!(name, text);
}

/// Each of `kept` has to be in the snapshots, so that no filter passes by taking too much.
pub(crate) fn is_stable(kept: &[&str], scenario: impl FnOnce()) {
    if let Some(store) = std::env::var_os(STORE) {
        let mut settings = rehearsal::insta::settings();
        settings.set_snapshot_path(store);
        return settings.bind(scenario);
    }
    let scratch = Scratch::new("glue");
    let (store, temporary) = (scratch.path().join("store"), scratch.path().join("t (2)"));
    fs::create_dir(&temporary).unwrap();
    let run = |dir: &str, variables: &[(&str, &str)]| {
        let mut test = Command::new(std::env::current_exe().unwrap());
        test.args([std::thread::current().name().unwrap(), "--exact"])
            .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(dir))
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .envs([(STORE, &store), ("INSTA_WORKSPACE_ROOT", &store)])
            .envs(variables.iter().copied());
        let output = test.output().unwrap();
        let said = [output.stdout, output.stderr].concat();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&said)
        );
    };
    let awkward = format!("{INHERITED} \"}},\n  dir: \\");
    let storing = [
        ("INSTA_UPDATE", "always"),
        // To show a new snapshot, insta would start rustfmt.
        ("INSTA_OUTPUT", "none"),
        ("ODD", &awkward),
    ];
    run("src", &storing);
    let unlike = [
        ("INSTA_UPDATE", "no"),
        ("TMPDIR", temporary.to_str().unwrap()),
        ("REHEARSAL_TIMEOUT_SCALE", "2"),
        ("REHEARSAL_TERMINAL", "pty"),
    ];
    run("tests/glue", &unlike);

    let files = store.read_dir().unwrap().map(|file| file.unwrap().path());
    let stored = String::from_iter(files.map(|file| fs::read_to_string(file).unwrap()));
    for part in kept {
        assert!(stored.contains(part), "{part:?} is not in:\n{stored}");
    }
    assert!(!stored.contains(INHERITED), "{stored}");
}
