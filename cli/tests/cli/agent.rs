//! `rehearsal agent`, with a stand-in for Claude Code; and `rehearsal stage` for the agents.

use std::path::Path;

use rehearsal_support::{Scratch, StandIn, executable};
use serde_json::{Value, json};

use crate::claude::claude;

pub(crate) const GUARD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/plugins/guard");

pub(crate) struct Run {
    code: i32,
    stdout: String,
    stderr: String,
    pub(crate) report: Value,
}

/// The `PATH` holds only the stand-in and a few system tools.
fn run(script: &str, args: &[&str]) -> Run {
    let (agent, dir) = (StandIn::start("claude", claude), Scratch::new("agent"));
    let bin = agent.path().parent().unwrap();
    for tool in ["git", "sh", "grep"] {
        let path = std::env::var_os("PATH").unwrap();
        let found = executable::on_path(tool.as_ref(), &path, Path::new(".")).next();
        std::os::unix::fs::symlink(found.unwrap(), bin.join(tool)).unwrap();
    }
    std::fs::write(dir.path().join("script.yaml"), script).unwrap();
    let mut command = crate::rehearsal();
    command
        .current_dir(&dir)
        .env("PATH", bin)
        .env("HOME", dir.path());
    let output = command
        .args(["agent", "--report", "report.json"])
        .args(args)
        .output()
        .unwrap();
    let report = std::fs::read(dir.path().join("report.json")).unwrap_or_default();
    Run {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
        report: serde_json::from_slice(&report).unwrap_or_default(),
    }
}

pub(crate) fn headless(script: &str, args: &[&str]) -> Run {
    run(
        script,
        &[
            &[
                "claude",
                "--script",
                "script.yaml",
                "--headless",
                "--prompt",
                "Save it",
            ],
            args,
        ]
        .concat(),
    )
}

#[test]
fn it_prints_each_turn_and_reports_it() {
    let script = "- tool: {name: Write, input: {path: a}}\n- text: I could not.";
    let run = headless(
        script,
        &[
            "--plugin",
            GUARD,
            "--env",
            "MY_TOKEN=open-sesame",
            "--prompt",
            "-Try again",
        ],
    );
    assert_eq!((run.code, &*run.stderr), (0, ""));
    for part in [
        "> Save it\n",
        "exited with 2, stderr \"secrets stay out",
        "tool Write {\"path\":\"a\"}",
        "> -Try again\n",
        "\nI could not.\n",
    ] {
        assert!(
            run.stdout.contains(part),
            "{part:?} is not in {}",
            run.stdout
        );
    }
    let [first, second] = &run.report["turns"].as_array().unwrap()[..] else {
        panic!("{}", run.report)
    };
    let (tool, hook) = (&first["tools"][0], &first["hooks"][0]);
    assert_eq!(
        json!([tool["name"], tool["input"], tool["denied"]]),
        json!(["Write", {"path": "a"}, false])
    );
    assert_eq!(
        json!([hook["event"], hook["exit_code"], hook["stdout"]]),
        json!(["PreToolUse", 2, ""])
    );
    assert!(first["requests"][0]["body"].to_string().contains("Save it"));
    assert_eq!(second["reply"], "I could not.");
    assert!(!run.report.to_string().contains("open-sesame"));
}

#[test]
fn what_fails_under_test_is_1_with_a_report() {
    let rows: [(&str, &[&str], &str, usize); 4] = [
        ("- text: One\n- text: Unused", &[], "Unused", 1),
        ("[]", &[], "has no reply", 0),
        (
            "- text: One",
            &["--plugin", "."],
            "not laid out for claude",
            0,
        ),
        ("- status: 429", &[], "  error: ", 1),
    ];
    for (script, args, reason, turns) in rows {
        let run = headless(script, args);
        let said = run.stdout + &run.stderr;
        assert!(
            run.code == 1 && said.contains(reason),
            "{}: {said}",
            run.code
        );
        assert_eq!(run.report["turns"].as_array().unwrap().len(), turns);
    }
}

#[test]
fn wrong_usage_is_2() {
    let rows: [(&[&str], &str); 9] = [
        (&["claude"], "--script FILE, or --live"),
        (&["clod", "--live"], "expected one of claude-code"),
        (
            &["claude", "--live", "--script", "script.yaml"],
            "cannot be used with",
        ),
        (&["claude", "--script", "none.yaml"], "none.yaml"),
        (
            &["claude", "--script", "script.yaml", "--env", "NOVALUE"],
            "NAME=value",
        ),
        (
            &["claude", "--script", "script.yaml", "--setup", "exit 3"],
            "set-up command failed",
        ),
        (
            &["gemini", "--script", "script.yaml"],
            "npm install -g @google/gemini-cli",
        ),
        (
            &["cursor", "--script", "script.yaml"],
            "needs a Cursor login",
        ),
        (&["vogon", "--plugin", "."], "vogon cannot honour --plugin"),
    ];
    for (args, reason) in rows {
        let run = run("- text: One", &[args, &["--prompt", "Save it"]].concat());
        assert!(
            run.code == 2 && run.stderr.contains(reason) && run.stdout.is_empty(),
            "{args:?}: {}",
            run.stderr
        );
    }
}

#[test]
fn a_built_in_agent_needs_no_script() {
    for mode in [&["--headless"][..], &[]] {
        let run = run(
            "",
            &[
                &["roger-roger", "--prompt", "create a file called a.txt"],
                mode,
            ]
            .concat(),
        );
        assert_eq!(
            (run.code, &run.report["turns"][0]["reply"]),
            (0, &json!("Created a.txt.")),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn stage_lays_out_a_plugin_whose_server_runs() {
    let dir = Scratch::new("stage");
    let stage = |args: &[&str]| {
        crate::rehearsal()
            .current_dir(&dir)
            .arg("stage")
            .args(args)
            .output()
            .unwrap()
    };
    let staged = stage(&["gemini", "fake", "--into", "gemini"]);
    let folder = dir.path().join("gemini");
    assert_eq!(
        String::from_utf8(staged.stdout).unwrap().trim(),
        folder.to_str().unwrap()
    );
    let manifest: Value =
        serde_json::from_slice(&std::fs::read(folder.join("gemini-extension.json")).unwrap())
            .unwrap();
    let mut server =
        assert_cmd::Command::new(manifest["mcpServers"]["fake"]["command"].as_str().unwrap());
    let answer = server
        .write_stdin("{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"ping\"}\n")
        .output()
        .unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&answer.stdout).unwrap()["id"],
        7
    );

    assert!(stage(&["pi", "fake", "--into", "pi"]).status.success());
    assert!(dir.path().join("pi/skills/fake/SKILL.md").exists());
    assert_eq!(
        stage(&["pi", "fake", "--mode", "no_reply", "--into", "other"])
            .status
            .code(),
        Some(2)
    );
    assert!(!dir.path().join("other").exists());
}
