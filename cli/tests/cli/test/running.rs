//! Cases at the same time, those that hang, a stop, and watching.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use rehearsal_support::{Scratch, eventually};

use super::{Project, Ran};

fn is_empty(dir: &Scratch) -> bool {
    dir.path().read_dir().unwrap().next().is_none()
}

#[test]
fn cases_run_at_the_same_time() {
    let project = Project::plain();
    let meet = format!(
        r#"cd '{}'; touch "$EACH_OWN"; until test -e "$EACH_OTHER"; do :; done"#,
        project.path().display()
    );
    let case = format!(
        "- name: case ${{{{ own }}}}\n  each: [{{own: a, other: b}}, {{own: b, other: a}}]\n  steps:\n  - run: {meet}"
    );
    project
        .cases(&case)
        .test(&["-k", "case", "--jobs", "2"])
        .assert(0, &["2 passed"]);
}

#[test]
fn a_case_that_hangs_ends_at_its_timeout_and_takes_no_other_with_it() {
    let server = r#"{"mcpServers": {"s": {"command": "sleep", "args": ["600"]}}}"#;
    let ran = Project::with_hook("Stop", "sleep 600")
        .file(".mcp.json", server)
        .cases(
            "- {name: case run, timeout: 100ms, steps: [{run: sleep 600}]}
- {name: case hook, timeout: 100ms, steps: [{hook: stop}]}
- {name: case call, timeout: 100ms, steps: [{call: a}]}
- {name: case setup, timeout: 100ms, setup: sleep 600, steps: [{run: 'true'}]}
- {name: case other, steps: [{run: 'true'}]}",
        )
        .test(&["-k", "case"]);
    let causes = [
        "did not end within 100ms",
        "killed at its timeout of 100ms",
        "the server s did not start",
        "ran out of time",
    ];
    ran.assert(1, &causes).assert(1, &["4 failed, 1 passed"]);
}

#[test]
fn an_interrupt_reports_what_is_done_and_leaves_nothing() {
    let (project, tmp) = (Project::plain(), Scratch::new("tmp"));
    let pid = tmp.path().join("pid");
    let project = project.cases(&format!(
        "- {{name: case done, steps: [{{run: 'true'}}]}}
- {{name: case hangs, timeout: 10m, steps: [{{run: 'trap \"\" INT TERM; sleep 600 & echo $! > {}; wait'}}]}}
- {{name: case later, steps: [{{run: 'false'}}]}}",
        pid.display()
    ));
    let mut command = project.command(&["test", "-k", "case", "--jobs", "1", "--report", "-"]);
    let child = command
        .env("TMPDIR", tmp.path())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let read = move || std::fs::read_to_string(&pid).unwrap_or_default();
    let started = read.clone();
    eventually("the case to start", move || started().ends_with('\n')).block();
    crate::signal(&child, "INT");
    let output = child.wait_with_output().unwrap();
    let ran = Ran {
        code: output.status.code().unwrap(),
        stdout: String::new(),
        stderr: String::new(),
        report: serde_json::from_slice(&output.stdout).unwrap(),
    };
    assert_eq!(
        ran.assert(1, &[]).outcomes(),
        [
            "case done claude pass",
            "case hangs claude skip",
            "case later claude skip"
        ]
    );
    assert_eq!(
        ran.report["error"],
        "the run was stopped, with 2 of 3 left to do"
    );
    let sleeper = nix::unistd::Pid::from_raw(read().trim().parse().unwrap());
    assert!(nix::sys::signal::kill(sleeper, None).is_err());
    std::fs::remove_file(tmp.path().join("pid")).unwrap();
    assert!(is_empty(&tmp));
}

#[test]
fn only_the_folder_of_a_case_that_failed_is_kept() {
    let (project, tmp) = (Project::plain(), Scratch::new("tmp"));
    let project = project.cases("- {name: case a, steps: [{run: touch passed}]}\n- {name: case b, steps: [{run: touch failed; false}]}");
    let mut command = project.command(&["test", "-k", "case"]);
    Ran::of(
        command
            .env("TMPDIR", tmp.path())
            .env("REHEARSAL_KEEP", "failed"),
    )
    .assert(1, &["kept: "]);
    let has = |name: &str| {
        tmp.path()
            .read_dir()
            .unwrap()
            .any(|it| it.unwrap().path().join("work").join(name).exists())
    };
    assert!(has("failed") && !has("passed"));
}

#[test]
fn a_watch_runs_again_at_each_change_and_not_for_its_own_files() {
    let case = |line: &str| {
        format!("build: echo same > built\ncases: [{{name: a, steps: [{{run: '{line}'}}]}}]")
    };
    let project = Project::plain()
        .file(super::FILE, case("true"))
        .file("built", "same\n");
    let mut command = project.command(&["test", "--no-agents", "--watch", "--html", "r.html"]);
    let (reader, writer) = std::io::pipe().unwrap();
    let mut child = command
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    drop(command);
    let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
    let mut next_run = || {
        Vec::from_iter(
            lines
                .by_ref()
                .take_while(|it| !it.starts_with("waiting for a change")),
        )
        .join("\n")
    };
    // As an editor saves: in one step, by a rename.
    let save = |path: &Path, text: &str| {
        std::fs::write(project.tools.path().join("draft"), text).unwrap();
        std::fs::rename(
            project.tools.path().join("draft"),
            project.path().join(path),
        )
        .unwrap();
    };
    assert!(next_run().contains("2 passed"));
    for (file, text, wanted) in [
        (super::FILE, "cases: 1", "expected a list"),
        (super::FILE, &*case("false"), "1 failed"),
        ("hooks/hooks.json", "{", "2 failed"),
    ] {
        save(file.as_ref(), text);
        let printed = next_run();
        assert!(
            printed.contains(&format!("{file} has changed")) && printed.contains(wanted),
            "{printed}"
        );
    }
    crate::signal(&child, "INT");
    assert_eq!(
        (next_run(), child.wait().unwrap().code()),
        (String::new(), Some(1))
    );
}
