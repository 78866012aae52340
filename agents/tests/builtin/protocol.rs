//! RogerRoger's executable for the external agent protocol.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use rehearsal_agents::{Output, RogerRoger, roger_roger};
use rehearsal_support::{Scratch, StandIn, wait};
use serde_json::{Value, json};

use crate::{Repo, fixture, json_lines, take_time};

/// The time in the vectors' inputs. Any other is that of the call.
const GIVEN_TIME: &str = "2026-01-02T03:04:05Z";

fn call(roger: &RogerRoger, dir: &Scratch, args: &[&str], stdin: &str) -> Output {
    let mut command = Command::new("entire-agent-roger-roger");
    command.args(args).current_dir(dir);
    command.env_clear().envs(roger.env_for(dir));
    Output::of(&command, stdin, wait::DEFAULT_LIMIT).block()
}

fn answer(roger: &RogerRoger, dir: &Scratch, args: &[&str], stdin: &str) -> Value {
    let output = call(roger, dir, args, stdin);
    assert!(output.success(), "{output}");
    serde_json::from_str(&output.stdout).unwrap()
}

/// Without what may differ: the order of keys, the time, our own words, and `null` for no items.
fn comparable(stdout: &str) -> Value {
    let Ok(Value::Object(mut object)) = serde_json::from_str(stdout) else {
        return stdout.into();
    };
    object.remove("description");
    for (key, value) in &mut object {
        match (key.as_str(), &*value) {
            ("files" | "prompts" | "chunks", Value::Null) => *value = json!([]),
            ("transcript", Value::String(encoded)) => {
                let text = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
                *value = text.split('\n').map(comparable).collect();
            }
            _ => {}
        }
    }
    let mut object = Value::Object(object);
    for key in ["timestamp", "start_time"] {
        if object.get(key).is_some_and(|time| time != GIVEN_TIME) {
            take_time(&mut object, key);
            object[key] = "now".into();
        }
    }
    object
}

#[test]
fn every_subcommand_answers_as_the_original_did() {
    let variables = [("HOME", "/home/someone"), ("ENTIRE_CLI_VERSION", "1.2.3")];
    let (roger, dir) = (
        roger_roger().host("entire").envs(variables),
        Scratch::new("dir"),
    );
    for name in ["t.jsonl", "torn.jsonl"] {
        fs::copy(fixture(name), dir.path().join(name)).unwrap();
    }
    let vectors = json_lines(fixture("protocol.jsonl"));
    assert_eq!(vectors.len(), 64);
    for theirs in vectors {
        let args = theirs["args"].as_array().unwrap();
        let args = Vec::from_iter(args.iter().filter_map(Value::as_str));
        let ours = call(&roger, &dir, &args, theirs["stdin"].as_str().unwrap());
        assert_eq!(ours.exit_code, theirs["exit_code"], "{ours}");
        let expected = comparable(theirs["stdout"].as_str().unwrap());
        assert_eq!(comparable(&ours.stdout), expected, "{ours}");
        let gives_reason = ours.stderr.starts_with("entire-agent-roger-roger: ");
        assert_eq!(gives_reason, !ours.success(), "{ours}");
    }
}

#[test]
fn chunks_lose_nothing() {
    let (roger, dir) = (roger_roger().host("entire"), Scratch::new("dir"));
    let text = format!("a\n\n\r\n{}\nb\nno newline", "é".repeat(100_000));
    let chunks = answer(
        &roger,
        &dir,
        &["chunk-transcript", "--max-size", "12"],
        &text,
    );
    assert_eq!(chunks["chunks"].as_array().unwrap().len(), 3);
    let whole = call(
        &roger,
        &dir,
        &["reassemble-transcript"],
        &chunks.to_string(),
    );
    assert!(whole.stdout == text);
}

#[test]
fn a_summary_is_cut_between_characters() {
    let (roger, dir) = (roger_roger().host("entire"), Scratch::new("dir"));
    let line = json!({"type": "user", "message": {"content": "日".repeat(40)}});
    fs::write(dir.path().join("t"), line.to_string()).unwrap();
    let summary = answer(&roger, &dir, &["extract-summary", "--session-ref", "t"], "");
    assert_eq!(summary["summary"], "日".repeat(33) + "...");
}

#[test]
fn its_variables_are_named_after_the_host() {
    let (dir, root) = (Scratch::new("dir"), Scratch::new("root"));
    let roger = (roger_roger().host("entire"))
        .env("ENTIRE_REPO_ROOT", root.path())
        .env("ENTIRE_TEST_ROGER_ROGER_PROJECT_DIR", "/elsewhere");
    assert_eq!(
        answer(&roger, &dir, &["install-hooks"], "")["hooks_installed"],
        4
    );
    let marker = root.path().join(".roger-roger/hooks/stop.json");
    assert_eq!(
        json_lines(&marker),
        [json!({"hook": "stop", "agent": "roger-roger"})]
    );
    fs::remove_file(marker).unwrap();
    assert_eq!(
        answer(&roger, &dir, &["are-hooks-installed"], "")["installed"],
        false
    );
    assert_eq!(
        answer(&roger, &dir, &["install-hooks"], "")["hooks_installed"],
        1
    );
    let sessions = answer(&roger, &dir, &["get-session-dir", "--repo-path", "."], "");
    assert_eq!(sessions["session_dir"], "/elsewhere");
}

#[test]
fn a_host_finds_it_on_path_from_inside_a_hook() {
    let script = r#"
        event=$(trace-agent-$1 parse-hook --hook $2)
        echo "$event"
        trace-agent-$1 extract-modified-files --offset 0 --path "$HOME"/.$1/sessions/*
    "#;
    let host = StandIn::start("trace", move |process| {
        let args = process.launch().args().iter().map(String::as_str);
        process.run("sh", ["-ec", script].into_iter().chain(args))
    });
    let roger = roger_roger().envs(host.env());
    Repo::new().run(&roger, "create a file called a.txt");

    let summary = |call: rehearsal_agents::HookRun| {
        assert_eq!(call.exit_code, Some(0), "{call:?}");
        let mut answers = call.stdout.lines().map(comparable);
        let (event, changes) = (answers.next().unwrap(), answers.next().unwrap());
        assert_eq!(event["session_ref"], call.input["transcript_path"]);
        json!([event["type"], changes["files"], changes["current_position"]])
    };
    let seen: Value = roger.hooks().into_iter().map(summary).collect();
    let expected = json!([[1, [], 0], [2, [], 0], [3, ["a.txt"], 2], [5, ["a.txt"], 2]]);
    assert_eq!(seen, expected);
}
