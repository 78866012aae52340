//! `rehearsal hook`.

use std::fs;

use rehearsal_support::Scratch;
use serde_json::{Value, json};

use crate::rehearsal;

const GUARD: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../fixtures/plugins/claude-guard"
);

struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
    report: Value,
}

/// Runs it as if under an agent, in a directory that holds a broken plugin.
fn hook(args: &[&str]) -> Ran {
    let dir = Scratch::new("hook");
    fs::create_dir(dir.path().join("hooks")).unwrap();
    fs::write(dir.path().join("hooks/hooks.json"), "{").unwrap();
    let outer = [
        "CLAUDE_CODE_MESSAGING_SOCKET",
        "CLAUDE_CODE_SESSION_ID",
        "ANTHROPIC_BASE_URL",
    ];
    let mut command = rehearsal();
    command
        .current_dir(&dir)
        .envs(outer.map(|name| (name, "outer")));
    command.env("MY_TOKEN", "made-up-value");
    let output = command
        .args(["hook", "--report", "r.json"])
        .args(args)
        .output()
        .unwrap();
    let report = fs::read(dir.path().join("r.json")).unwrap_or_default();
    Ran {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
        report: serde_json::from_slice(&report).unwrap_or_default(),
    }
}

#[test]
fn a_block_is_a_verdict_and_no_failure() {
    let input = r#"{"tool_name": "Write", "tool_input": {"file_path": ".env"}}"#;
    let ran = hook(&["PreToolUse", "--input", input, "--plugin", GUARD]);
    assert_eq!((ran.code, &*ran.stderr), (0, ""));
    let start = "PreToolUse: block\n  reason: secrets stay out of the repository\n";
    assert!(ran.stdout.starts_with(start), "{}", ran.stdout);
    assert_eq!(ran.report["verdict"]["decision"], "block");
    assert_eq!(ran.report["hooks"][0]["exit_code"], 0);
}

#[test]
fn a_hook_that_fails_open_fails_the_run() {
    let ran = hook(&["PreToolUse", "--", "sh", "-c", "echo no >&2; exit 1"]);
    let expected = "PreToolUse: proceed
hook `sh -c echo no >&2; exit 1` exited with 1
  stderr: no
  FAILS OPEN: it exited with 1, and only 2 blocks
";
    assert_eq!((ran.code, &*ran.stdout), (1, expected));
    let ran = hook(&["Stop", "--timeout", "0.05", "--", "sleep", "60"]);
    assert_eq!(
        (ran.code, &ran.report["hooks"][0]["status"]),
        (1, &json!("timed_out"))
    );
}

#[test]
fn the_variables_of_an_outer_agent_pass_only_when_named() {
    let outer = |args: &[&str]| {
        let ran = hook(
            &[
                &["Stop"],
                args,
                &["--", "sh", "-c", "env | grep =outer; true"],
            ]
            .concat(),
        );
        ran.report["hooks"][0]["stdout"].clone()
    };
    assert_eq!(outer(&[]), "");
    assert_eq!(
        outer(&["--env", "ANTHROPIC_BASE_URL"]),
        "ANTHROPIC_BASE_URL=outer\n"
    );
}

#[test]
fn a_secret_that_a_hook_prints_is_masked() {
    let ran = hook(&["Stop", "--", "printenv", "MY_TOKEN"]);
    assert_eq!(ran.report["hooks"][0]["stdout"], "[masked]\n");
    assert!(ran.stdout.ends_with("stdout: [masked]\n"), "{}", ran.stdout);
    let given = hook(&[
        "Stop",
        "--env",
        "A_KEY=made-up-too",
        "--",
        "printenv",
        "A_KEY",
    ]);
    assert_eq!(given.report["hooks"][0]["stdout"], "[masked]\n");
}

#[test]
fn a_plugin_that_would_not_load_fails_with_the_cause() {
    let ran = hook(&["Stop", "--plugin", "."]);
    assert_eq!(
        (ran.code, ran.report),
        (1, json!({"verdict": null, "hooks": []}))
    );
    assert!(
        ran.stderr
            .contains("hooks/hooks.json: the file is not valid JSON"),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_signal_still_leaves_a_report() {
    // The hook's parent is its keeper, whose parent is the command.
    let script = "kill $(awk '/^PPid/ { print $2 }' /proc/$PPID/status); exec sleep 100";
    let ran = hook(&["Stop", "--", "sh", "-c", script]);
    assert_eq!(
        (ran.code, &*ran.stderr),
        (2, "rehearsal: stopped by signal 15\n")
    );
    assert_eq!(ran.report, json!({"verdict": null, "hooks": []}));
}

#[test]
fn wrong_usage_is_named() {
    for (args, cause) in [
        (&["Stop"][..], "--plugin"),
        (
            &["Stop", "--plugin", ".", "--", "true"],
            "cannot be used with",
        ),
        (&["Stop", "--plugin", "gone"], "gone is not a folder"),
        (
            &["Stop", "--dir", "r.json", "--", "true"],
            "cannot use r.json as the project",
        ),
        (
            &["Stop", "--input", "[]", "--", "true"],
            "not a JSON object",
        ),
        (&["Stop", "--env", "UNSET", "--", "true"], "it is not set"),
        (&["Stop", "--timeout", "0", "--", "true"], "above 0"),
    ] {
        let ran = hook(args);
        assert_eq!((ran.code, &*ran.stdout), (2, ""), "{args:?}");
        assert!(ran.stderr.contains(cause), "{}", ran.stderr);
    }
}

#[test]
fn a_dash_puts_the_report_on_stdout_and_the_text_on_stderr() {
    let args = ["hook", "Stop", "--report", "-", "--", "sh", "-c", "exit 2"];
    let output = rehearsal().args(args).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["verdict"]["decision"], "block");
    assert!(output.stderr.starts_with(b"Stop: block\n"));
}
