//! Lone hook cases, beside the same hooks run bare.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use rehearsal_support::Scratch;
use serde_json::json;

use crate::measure::{Outcome, ratio, time};

const PLUGINS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/plugins");
const PATH: &str = "/usr/bin:/bin";
const JOBS: u32 = 2;

/// A sample plugin, and the script of its guard.
type Guard = (&'static str, &'static str);

const IN_PYTHON: Guard = ("claude-guard", "scripts/guard.py");
const IN_SHELL: Guard = ("guard", "hooks/guard.sh");

pub(crate) fn python_hooks() -> Outcome {
    beside_bare(IN_PYTHON, 1)
}

pub(crate) fn shell_hooks() -> Outcome {
    beside_bare(IN_SHELL, 5)
}

pub(crate) fn ten_times_the_cases() -> Outcome {
    let each_of = |cases| move || ours(IN_SHELL, cases) / cases;
    ratio(
        (1, 1),
        [
            ("of 10,000", &mut each_of(10_000)),
            ("of 1,000", &mut each_of(1000)),
        ],
    )
}

fn beside_bare(guard: Guard, turns: usize) -> Outcome {
    ratio(
        (turns, 1),
        [
            ("ours", &mut || ours(guard, 1000)),
            ("bare", &mut || bare(guard, 1000)),
        ],
    )
}

fn ours((plugin, _): Guard, cases: u32) -> Duration {
    let dir = Scratch::new("bench");
    let case = |number| {
        let tool = json!({"write_file": {"path": format!("{number}/.env"), "content": "KEY=1"}});
        let step = json!({"hook": "before_tool", "tool": tool, "expect": {"decision": "block"}});
        json!({"name": format!("case {number}"), "steps": [step]})
    };
    let file = json!({"plugin": format!("{PLUGINS}/{plugin}"), "cases": Vec::from_iter((0..cases).map(case))});
    std::fs::write(dir.path().join("file"), format!("{file:#}")).unwrap();
    let mut test = Command::new(env!("CARGO_BIN_EXE_rehearsal"));
    test.args(["test", "file", "--no-agents", "--jobs", &JOBS.to_string()]);
    test.current_dir(&dir).env_clear().env("PATH", PATH);
    time(|| assert!(test.output().unwrap().status.success()))
}

/// As an agent runs one: through a shell, with the payload on stdin and the output read.
fn bare((plugin, script): Guard, cases: u32) -> Duration {
    let run = |number| {
        let input = json!({"file_path": format!("/{number}/.env"), "content": "KEY=1"});
        let payload =
            json!({"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": input});
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", &format!("'{PLUGINS}/{plugin}/{script}'")])
            .env_clear()
            .env("PATH", PATH);
        let mut hook = shell
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        writeln!(hook.stdin.take().unwrap(), "{payload}").unwrap();
        let output = hook.wait_with_output().unwrap();
        assert!(!output.stdout.is_empty() || !output.stderr.is_empty());
    };
    time(|| {
        std::thread::scope(|scope| {
            for _ in 0..JOBS {
                scope.spawn(|| (0..cases / JOBS).for_each(run));
            }
        });
    })
}
