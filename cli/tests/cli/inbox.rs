use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use rehearsal_support::{Scratch, eventually};
use serde_json::{Value, json};

use crate::{rehearsal, signal};

const POSTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/inbox/post.py");

/// Runs `rehearsal inbox --report FILE` with `args`.
fn run(args: &[&str]) -> (Output, Value) {
    let dir = Scratch::new("cli");
    let output = inbox(&dir).args(args).output().unwrap();
    (output, report(&dir))
}

fn inbox(dir: &Scratch) -> Command {
    let mut command = rehearsal();
    command
        .args(["inbox", "--report"])
        .arg(dir.path().join("report.json"));
    command
}

fn report(dir: &Scratch) -> Value {
    serde_json::from_slice(&std::fs::read(dir.path().join("report.json")).unwrap()).unwrap()
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

fn first_lines<const N: usize>(child: &mut Child) -> [String; N] {
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    std::array::from_fn(|_| lines.next().unwrap().unwrap())
}

#[test]
fn a_python_poster_is_in_the_report() {
    let (output, report) = run(&["--", "python3", "-S", POSTER, "one", "two"]);
    assert_eq!(
        (output.status.code(), stderr(&output)),
        (Some(0), String::new())
    );
    assert_eq!(report["frames"], json!(["one", "two"]));
    let connection = &report["connections"][0];
    assert_eq!(connection["auth"][0].as_str().unwrap().len(), 32);
    let keys = ["frames", "invalid", "lines", "held", "done"].map(|key| &connection[key]);
    assert_eq!(json!(keys), json!([["one", "two"], [], 3, false, true]));
}

#[test]
fn the_claude_profile_says_why_it_dropped_a_message() {
    let (_, report) = run(&[
        "--profile",
        "claude",
        "--",
        "python3",
        "-S",
        POSTER,
        "same",
        "same",
    ]);
    assert_eq!(report["frames"], json!(["same"]));
    assert_eq!(report["connections"][0]["dropped"][0]["verdict"], "repeat");
}

#[test]
fn each_fault_flag_has_its_own_effect() {
    let (_, stalled) = run(&["--stall", "--", "python3", "-S", POSTER, "hi"]);
    assert_eq!(stalled["connections"][0]["held"], true);
    let (_, closed) = run(&["--close-at-once", "--", "python3", "-S", POSTER, "hi"]);
    assert_eq!(closed["connections"][0]["end"], "closed_at_once");
    let (output, abandoned) = run(&["--abandon", "--", "python3", "-S", POSTER, "hi"]);
    assert!(stderr(&output).contains("Connection refused"), "{output:?}");
    assert_eq!(
        (output.status.code(), &abandoned["connections"]),
        (Some(1), &json!([]))
    );
    assert_eq!([&stalled["frames"], &closed["frames"]], [&json!([]); 2]);
}

#[test]
fn the_commands_output_and_status_are_passed_on() {
    let (output, report) = run(&["--", "sh", "-c", "echo out; echo err >&2; exit 7"]);
    assert_eq!(
        (output.status.code(), &*output.stdout, &*output.stderr),
        (Some(7), &b"out\n"[..], &b"err\n"[..])
    );
    let error = "the command exited with 7";
    assert_eq!(
        report,
        json!({"frames": [], "connections": [], "error": error})
    );
    assert_eq!(
        run(&["--", "sh", "-c", "kill -9 $$"]).0.status.code(),
        Some(128 + 9)
    );
}

#[test]
fn the_command_gets_every_fd_that_its_caller_opened_and_no_other() {
    let command = "echo three >&3; echo nine >&9; ls /proc/$$/fd";
    let output = |prefix: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{prefix} sh -c '{command}' 3>&1 9>&1")]);
        let output = shell.arg(rehearsal().get_program()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let direct = output("");
    assert!(direct.starts_with("three\nnine\n"), "{direct}");
    assert_eq!(output("\"$0\" inbox --"), direct);
}

#[test]
fn what_the_command_leaves_running_is_ended() {
    // `output` returns only when nothing holds the pipes.
    let (output, _) = run(&["--", "sh", "-c", "sleep 600 & echo $!"]);
    let pid = String::from_utf8(output.stdout).unwrap();
    assert!(!Path::new("/proc").join(pid.trim()).exists());
}

#[test]
fn without_a_command_it_serves_until_a_signal() {
    for name in ["INT", "TERM"] {
        let dir = Scratch::new("cli");
        let mut child = inbox(&dir).stdout(Stdio::piped()).spawn().unwrap();
        let [socket, token] = first_lines(&mut child);
        let socket = Path::new(
            socket
                .strip_prefix("CLAUDE_CODE_MESSAGING_SOCKET=")
                .unwrap(),
        );
        assert!(token.starts_with("CLAUDE_CODE_MESSAGING_TOKEN="));
        let line = json!({"type": "user", "message": {"role": "user", "content": name}});
        write!(UnixStream::connect(socket).unwrap(), "{line}").unwrap();
        signal(&child, name);
        assert_eq!(child.wait().unwrap().code(), Some(0));
        assert_eq!(report(&dir)["frames"], json!([name]));
        assert!(!socket.parent().unwrap().exists());
    }
}

#[test]
fn a_signal_reaches_the_command_and_a_second_kills_it() {
    let dir = Scratch::new("cli");
    let script = "trap 'echo spared' TERM; echo ready; while :; do sleep 600 & wait; done";
    let mut child = inbox(&dir)
        .args(["--", "sh", "-c", script])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    assert_eq!(first_lines(&mut child), ["ready"]);
    signal(&child, "TERM");
    assert_eq!(first_lines(&mut child), ["spared"]);
    signal(&child, "TERM");
    assert_eq!(child.wait().unwrap().code(), Some(128 + 9));
    assert_eq!(report(&dir)["frames"], json!([]));
}

#[test]
fn under_nohup_it_does_not_catch_a_hangup() {
    let mut command = Command::new("nohup");
    command
        .arg(rehearsal().get_program())
        .arg("inbox")
        .env_clear();
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let [_ready] = first_lines(&mut child);
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    signal(&child, "TERM");
    assert!(child.wait().unwrap().success());
    let ignored = status
        .lines()
        .find_map(|line| line.strip_prefix("SigIgn:\t"))
        .unwrap();
    assert_eq!(u64::from_str_radix(ignored, 16).unwrap() & 1, 1);
}

#[test]
fn a_killed_run_leaves_no_socket() {
    let mut child = rehearsal()
        .arg("inbox")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let [line] = first_lines(&mut child);
    let dir = Path::new(line.split_once('=').unwrap().1)
        .parent()
        .unwrap()
        .to_owned();
    assert!(dir.exists());
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("the directory to go", move || !dir.exists()).block();
}

#[test]
fn a_full_journal_fails_the_run_and_names_the_limit() {
    let dir = Scratch::new("cli");
    let text = "x".repeat(100_000);
    let mut command = inbox(&dir);
    command
        .env("REHEARSAL_JOURNAL_MIB", "1")
        .args(["--", "python3", "-S", POSTER])
        .args([&text; 11]);
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        stderr(&output).contains("limit of 1 MiB"),
        "{}",
        stderr(&output)
    );
    assert_eq!(report(&dir)["frames"].as_array().unwrap().len(), 10);
}

#[test]
fn wrong_usage_or_set_up_exits_2_and_says_why() {
    let cases: [(&[&str], &str); 6] = [
        (&["--report", "-", "--", "echo", "ran"], "stdout is in use"),
        (&["--stall", "--abandon"], "cannot be used with"),
        (&["--profile", "lax"], "strict, claude"),
        (
            &["--", "no-such-program"],
            "cannot start \"no-such-program\": No such file",
        ),
        (
            &["--report", "/no/such/dir/r.json", "--", "echo", "ran"],
            "cannot write the report /no/such",
        ),
        (&["echo", "ran"], "unexpected argument"),
    ];
    for (args, reason) in cases {
        let output = rehearsal().arg("inbox").args(args).output().unwrap();
        assert_eq!(
            (output.status.code(), &*output.stdout),
            (Some(2), &b""[..]),
            "{args:?}"
        );
        assert!(
            stderr(&output).contains(reason),
            "{args:?}: {}",
            stderr(&output)
        );
    }
    assert_eq!(run(&["--", "no-such-program"]).1["connections"], json!([]));
}
