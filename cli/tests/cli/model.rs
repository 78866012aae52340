use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use rehearsal_support::Scratch;
use serde_json::{Value, json};

use crate::rehearsal;

const ASK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/model/ask.py");

struct Run {
    code: Option<i32>,
    stdout: String,
    stderr: String,
    report: Value,
}

fn model(dir: &Scratch, script: &str) -> Command {
    std::fs::write(dir.path().join("script.yaml"), script).unwrap();
    let mut command = rehearsal();
    command.current_dir(dir.path());
    command.args([
        "model",
        "--script",
        "script.yaml",
        "--report",
        "report.json",
    ]);
    command
}

fn report(dir: &Scratch) -> Value {
    serde_json::from_slice(&std::fs::read(dir.path().join("report.json")).unwrap()).unwrap()
}

fn run(script: &str, args: &[&str]) -> Run {
    let dir = Scratch::new("cli");
    let mut command = model(&dir, script);
    command
        .env("OPENAI_API_KEY", "the-users-own")
        .env("GOOGLE_API_KEY", "the-users-own")
        .env("DEPLOY_TOKEN", "hunter2hunter2");
    let output = command.args(args).output().unwrap();
    Run {
        code: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
        report: report(&dir),
    }
}

#[test]
fn a_command_is_served_the_script_and_reported() {
    let script =
        "- tool: {name: get_time, input: {zone: UTC}}\n- status: 429\n- text: I could not.";
    let run = run(script, &["--", "python3", "-S", ASK, "one", "two", "three"]);
    assert_eq!((run.code, &*run.stderr), (Some(0), ""));
    assert_eq!(run.stdout, "get_time\n429\nI could not.\n");
    let requests = run.report["requests"].as_array().unwrap();
    let marks = Value::from_iter(requests.iter().map(|own| json!([own["api"], own["side"]])));
    assert_eq!(
        marks,
        json!([
            ["chat", true],
            ["chat", false],
            ["chat", false],
            ["chat", false]
        ])
    );
    assert_eq!(requests[3]["body"]["messages"][0]["content"], "three");
}

#[test]
fn the_command_gets_made_up_keys_in_place_of_the_users() {
    let run = run("[]", &["--", "env"]);
    let env = BTreeMap::from_iter(run.stdout.lines().filter_map(|line| line.split_once('=')));
    let url = env["ANTHROPIC_BASE_URL"];
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    assert_eq!(
        [env["OPENAI_BASE_URL"], env["GOOGLE_GEMINI_BASE_URL"]],
        [&format!("{url}/v1"), url]
    );
    for name in [
        "ANTHROPIC_API_KEY",
        "OPENAI_API_KEY",
        "GEMINI_API_KEY",
        "GOOGLE_API_KEY",
    ] {
        assert_eq!(env[name], "rehearsal-made-up-key");
    }
}

#[test]
fn an_unanswered_request_or_an_unused_reply_is_exit_1() {
    let unanswered = run("[]", &["--", "python3", "-S", ASK, "anyone?"]);
    assert_eq!((unanswered.code, &*unanswered.stdout), (Some(1), "400\n"));
    let expected = "model: request 2 has no reply: the script is empty";
    assert!(
        unanswered.stderr.starts_with(expected),
        "{}",
        unanswered.stderr
    );

    let unused = run("- text: spare", &["--", "true"]);
    assert_eq!(unused.code, Some(1));
    assert!(
        unused
            .stderr
            .contains("reply 1 (text \"spare\") was never given")
    );
    assert_eq!(
        run("- text: spare", &["--allow-unreached", "--", "true"]).code,
        Some(0)
    );
}

#[test]
fn the_commands_own_failure_comes_first() {
    let run = run("- text: spare", &["--", "sh", "-c", "exit 7"]);
    assert_eq!((run.code, &run.report["requests"]), (Some(7), &json!([])));
    let error = run.report["error"].as_str().unwrap();
    assert!(error.starts_with("the command exited with 7\nmodel: reply 1"));
    assert!(run.stderr.contains("was never given"));
}

#[test]
fn a_bad_script_or_command_is_exit_2_with_the_error_in_the_report() {
    for (script, command, expected) in [
        (
            "- text: a\n- txt: b",
            "env",
            "script.yaml: line 2, column 3",
        ),
        ("- text: a", "/no/such/program", "/no/such/program"),
    ] {
        let run = run(script, &["--", command]);
        assert_eq!((run.code, &*run.stdout), (Some(2), ""));
        assert!(run.stderr.contains(expected), "{}", run.stderr);
        assert_eq!(run.report["requests"], json!([]));
        assert!(run.report["error"].as_str().unwrap().contains(expected));
    }
}

#[test]
fn no_secret_reaches_the_report_or_stderr() {
    let secrets = [
        "hunter2hunter2",
        "the-users-own",
        "rehearsal-made-up-key",
        "sk-proj-ABCDEFGHIJKLMNOP",
    ];
    let run = run("[]", &["--", "python3", "-S", ASK, &secrets.join(" ")]);
    let shown = format!("{} {}", run.report, run.stderr);
    assert!(
        run.stderr.contains("[masked] [masked] [masked] [masked]"),
        "{shown}"
    );
    assert!(
        !secrets.iter().any(|secret| shown.contains(secret)),
        "{shown}"
    );
}

#[test]
fn without_a_command_it_serves_until_a_signal_and_tells_of_a_failure_at_once() {
    for (requests, signal, code) in [(1, "TERM", 0), (1, "INT", 0), (2, "TERM", 1)] {
        let dir = Scratch::new("cli");
        let mut command = model(&dir, "- text: served");
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let first = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let address = first.strip_prefix("ANTHROPIC_BASE_URL=http://").unwrap();
        for expected in ["served", "has no reply"].iter().take(requests) {
            let (mut socket, mut response) = (TcpStream::connect(address).unwrap(), String::new());
            let request =
                "POST /v1/messages HTTP/1.0\r\ncontent-length: 15\r\n\r\n{\"messages\":[]}";
            socket.write_all(request.as_bytes()).unwrap();
            socket.read_to_string(&mut response).unwrap();
            assert!(response.contains(expected), "{response}");
        }
        let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines();
        if code == 1 {
            assert!(
                stderr
                    .next()
                    .unwrap()
                    .unwrap()
                    .contains("request 2 has no reply")
            );
        }
        crate::signal(&child, signal);
        assert_eq!(child.wait().unwrap().code(), Some(code));
        assert_eq!(report(&dir)["requests"].as_array().unwrap().len(), requests);
    }
}

/// Posts its argument to the model, and passes whatever comes of that.
const POST: &str = "import os, sys, urllib.request as u
try: u.urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', sys.argv[1].encode())
except OSError: pass";

#[test]
fn a_violation_is_exit_1_unless_it_is_waived() {
    let orphan = r#"{"messages": [{"role": "tool", "tool_call_id": "c1", "content": "x"}]}"#;
    for (script, body, why) in [
        ("- text: hi", orphan, "the tool result \"c1\" has no call"),
        ("[]", "{", "the body is not a JSON object"),
    ] {
        let command = ["--", "python3", "-S", "-c", POST, body];
        let failed = run(script, &command);
        assert_eq!(failed.code, Some(1));
        for text in [&failed.stderr, failed.report["error"].as_str().unwrap()] {
            assert!(
                text.contains(why) && text.contains("--allow-violations"),
                "{text}"
            );
        }
        let waived = run(script, &[&["--allow-violations"], &command[..]].concat());
        assert_eq!((waived.code, waived.report.get("error")), (Some(0), None));
        assert_ne!(waived.report["requests"][0]["violations"], json!([]));
    }
}

#[test]
fn a_reply_that_was_never_sent_is_not_reported_as_sent() {
    let command = ["--", "python3", "-S", "-c", POST, r#"{"messages": []}"#];
    let run = run("- fault: disconnect", &command);
    let answer = &run.report["requests"][0]["answer"];
    assert_eq!(
        json!([answer["fault"], answer["status"], answer["is_sent"]]),
        json!(["disconnect", 0, false])
    );
}

#[test]
fn requests_pass_by_the_users_proxy_and_no_variable_leads_elsewhere() {
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let elsewhere = format!("http://{}", proxy.local_addr().unwrap());
    drop(proxy);
    let dir = Scratch::new("cli");
    let mut command = model(&dir, "- text: direct");
    command.envs([
        ("http_proxy", &*elsewhere),
        ("OPENAI_API_BASE", &elsewhere),
        ("NO_PROXY", "a.test, localhost"),
        ("GOOGLE_GENAI_USE_VERTEXAI", "true"),
    ]);
    let ask = "import os, urllib.request as u
u.urlopen(os.environ['OPENAI_API_BASE'] + '/chat/completions', b'{\"messages\": []}')
print([os.environ.get(it) for it in ('no_proxy', 'GOOGLE_GENAI_USE_VERTEXAI', 'AZURE_API_BASE')])";
    let output = command.args(["--", "python3", "-S", "-c", ask]).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(output.stdout, b"['a.test,localhost,127.0.0.1', '', None]\n");
}

#[test]
fn the_report_of_a_killed_run_has_an_error() {
    let dir = Scratch::new("cli");
    let mut child = model(&dir, "[]").stdout(Stdio::piped()).spawn().unwrap();
    std::io::read_to_string(child.stdout.take().unwrap()).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(report(&dir)["error"], "the run has not ended");
}
