//! `rehearsal check`.

use std::process::{Command, Stdio};

use rehearsal_fakeplugin::{FakePlugin, On};
use rehearsal_support::{Scratch, eventually};
use serde_json::{Value, json};

use crate::plugin::ReportFile;
use crate::rehearsal;

struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
    report: Value,
}

fn check(args: &[&str]) -> Ran {
    let report = ReportFile::new();
    let mut command = rehearsal();
    let output = command
        .arg("check")
        .arg("--report")
        .arg(report.path())
        .args(args)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        code: output.status.code(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
        report: serde_json::from_slice(&std::fs::read(report.path()).unwrap_or_default())
            .unwrap_or_default(),
    }
}

fn check_fake(protocol: &str, mode: &str, flags: &[&str]) -> Ran {
    let binary = rehearsal().get_program().to_str().unwrap().to_owned();
    let fake = [
        "--",
        &binary,
        "plugin",
        "--protocol",
        protocol,
        "--mode",
        mode,
    ];
    check(&[&["--protocol", protocol], flags, &fake].concat())
}

fn outcome<'a>(ran: &'a Ran, id: &str) -> &'a Value {
    let mut checks = ran.report["checks"].as_array().unwrap().iter();
    &checks.find(|check| check["id"] == id).unwrap()["outcome"]
}

#[test]
fn a_command_gets_the_checks_of_its_protocol() {
    for protocol in ["synaps", "byob", "mcp"] {
        let ran = check(&["--protocol", protocol, "--", "false"]);
        assert_eq!((ran.code, &*ran.stderr), (Some(1), ""), "{}", ran.stdout);
        assert_eq!(outcome(&ran, &format!("{protocol}.starts")), "fail");
    }
    let sound = check_fake("lip", "valid", &[]);
    assert_eq!(
        (sound.code, &*sound.stderr),
        (Some(0), ""),
        "{}",
        sound.stdout
    );
    assert_eq!(outcome(&sound, "lip.starts"), "pass");
}

#[test]
fn each_root_that_it_stages_is_told_by_its_manifest_and_passes() {
    for (protocol, family) in [
        ("lip", "lip"),
        ("synaps", "synaps"),
        ("byob", "byob"),
        ("mcp", "mcp"),
    ] {
        let dir = Scratch::new("root");
        let mut stage = rehearsal();
        let staged = stage
            .args(["stage", protocol, "fake", "--into"])
            .arg(dir.path())
            .output()
            .unwrap();
        let ran = check(&[String::from_utf8(staged.stdout).unwrap().trim_end()]);
        assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
        assert_eq!(outcome(&ran, &format!("{family}.starts")), "pass");
    }
}

#[test]
fn a_broken_plugin_fails_unless_the_failure_is_known() {
    let ran = check_fake("mcp", "error", &["--call", r#"echo={"a":"b=c"}"#]);
    assert_eq!(
        (ran.code, outcome(&ran, "mcp.named_calls")),
        (Some(1), &"fail".into())
    );
    assert!(ran.stdout.contains("fake:error"), "{}", ran.stdout);

    let dir = Scratch::new("known");
    let known = dir.path().join("known.yaml");
    std::fs::write(&known, "- mcp.clean_stdout\n").unwrap();
    let flags = ["--known-failures", known.to_str().unwrap()];
    assert_eq!(check_fake("mcp", "banner", &flags).code, Some(0));
    assert_eq!(check_fake("mcp", "valid", &flags).code, Some(1));
}

#[test]
fn an_xml_parser_reads_the_junit_file_whatever_the_plugin_wrote() {
    let dir = Scratch::new("junit");
    let file = dir.path().join("junit.xml");
    let server = r#"printf '<a b="&">]]>\033[1m\001\377' >&2; exit 1"#;
    let ran = check(&[
        "--junit",
        file.to_str().unwrap(),
        "--protocol",
        "mcp",
        "--",
        "sh",
        "-c",
        server,
    ]);
    let script = "import sys, xml.etree.ElementTree as tree
suite = tree.parse(sys.argv[1]).find('testsuite')
print(len(suite), suite.get('tests'), suite.find('testcase[failure]').get('name'), suite.find('*/failure').text)";
    let read = Command::new("python3")
        .args(["-X", "utf8", "-c", script])
        .arg(file)
        .output()
        .unwrap();
    let (read, n) = (
        String::from_utf8(read.stdout).unwrap(),
        ran.report["checks"].as_array().unwrap().len(),
    );
    assert!(read.starts_with(&format!("{n} {n} mcp.starts ")), "{read}");
    assert!(
        read.contains(r#"<a b="&">]]>"#) && !ran.stdout.contains('\x1b'),
        "{read}"
    );
}

#[test]
fn wrong_usage_exits_with_2() {
    let cases: [(&[&str], _); 5] = [
        (&[], "<PATH>"),
        (&["--", "cat"], "--protocol"),
        (&["--call", "add={n:2}", "."], "not JSON"),
        (&["--timeout", "soon", "."], "number of seconds"),
        (&["/no/such/folder"], "cannot check /no/such/folder"),
    ];
    for (args, wanted) in cases {
        let ran = check(args);
        assert_eq!((ran.code, &*ran.stdout), (Some(2), ""), "{args:?}");
        assert!(ran.stderr.contains(wanted), "{}", ran.stderr);
    }
    assert_eq!(
        check(&["/no/such/folder"]).report["checks"],
        Value::Array(vec![])
    );
}

#[test]
fn a_signal_ends_the_run_with_all_that_was_found() {
    for (name, number) in [("INT", 2), ("TERM", 15)] {
        let (dir, report) = (Scratch::new("signal"), ReportFile::new());
        let (junit, pid) = (dir.path().join("junit.xml"), dir.path().join("pid"));
        // The answer to its ping shows that the banner has been read.
        let server = r#"read -r _; echo banner; echo '{"jsonrpc":"2.0","id":1,"method":"ping"}'
read -r _; echo $$ >"$0.new"; mv "$0.new" "$0"; exec sleep 100"#;
        let mut command = rehearsal();
        command
            .args(["check", "--protocol", "mcp", "--report"])
            .arg(report.path());
        command
            .arg("--junit")
            .arg(&junit)
            .args(["--", "sh", "-c", server])
            .arg(&pid);
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        let written = pid.clone();
        eventually("the server to start", move || written.exists()).block();
        crate::signal(&child, name);
        assert_eq!(child.wait().unwrap().code(), Some(1));
        for file in [report.path(), junit] {
            let text = std::fs::read_to_string(file).unwrap();
            assert!(
                text.contains("it is not JSON")
                    && text.contains(&format!("stopped by signal {number}")),
                "{text}"
            );
        }
        let server = std::fs::read_to_string(&pid).unwrap();
        assert!(!std::path::Path::new("/proc").join(server.trim()).exists());
    }
}

#[test]
fn a_run_that_cannot_be_made_is_an_error_in_junit() {
    let dir = Scratch::new("junit");
    let file = dir.path().join("junit.xml");
    check(&["--junit", file.to_str().unwrap(), "/no/such/folder"]);
    let error = r#"<error message="cannot check /no/such/folder: "#;
    assert!(std::fs::read_to_string(file).unwrap().contains(error));
}

#[test]
fn lists_the_checks_of_a_protocol() {
    let listed = check(&["--list", "--protocol", "mcp"]).stdout;
    assert!(listed.starts_with("mcp.starts ") && listed.lines().all(|it| it.starts_with("mcp.")));
}

/// A folder with these files, and the path of the first.
fn folder(files: &[(&str, &str)]) -> (Scratch, String) {
    let dir = Scratch::new("plugin");
    for (name, text) in files {
        let file = dir.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }
    let first = dir.path().join(files[0].0).to_str().unwrap().into();
    (dir, first)
}

#[test]
fn warnings_fail_a_strict_run_and_a_call_that_nothing_offers_fails_any() {
    let (_dir, manifest) = folder(&[(".claude-plugin/plugin.json", r#"{"name": "a"}"#)]);
    assert_eq!(check(&[&manifest]).code, Some(0));
    for (flag, id) in [
        ("--strict", "claude.metadata"),
        ("--call=add", "check.named_tools"),
    ] {
        let ran = check(&[flag, &manifest]);
        assert_eq!((ran.code, outcome(&ran, id)), (Some(1), &"fail".into()));
    }
}

#[test]
fn a_named_call_whose_result_is_an_error_fails() {
    let server = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../fixtures/plugins/mcp-notes/server.py"
    );
    let failing = r#""$0" | while read -r line; do
        printf '%s\n' "$line" | sed 's/"structuredContent"/"isError": true, &/'; done"#;
    let call = r#"--call=search={"text": "why"}"#;
    let ran = check(&["--protocol=mcp", call, "--", "sh", "-c", failing, server]);
    assert_eq!(
        (ran.code, outcome(&ran, "mcp.named_calls")),
        (Some(1), &"fail".into())
    );
    assert!(ran.stdout.contains("`search` failed: "), "{}", ran.stdout);
}

#[test]
fn a_file_is_checked_or_refused_whatever_lies_beside_it() {
    let beside = (
        ".mcp.json",
        r#"{"a": {"type": "http", "url": "http://localhost"}}"#,
    );
    for (name, code, cause) in [
        ("prod.mcp.json", 1, "prod.mcp.json:1: it is not valid JSON"),
        ("package.json", 2, "package.json: it is none of"),
    ] {
        let (_dir, file) = folder(&[(name, "no JSON"), beside]);
        let ran = check(&[&file]);
        assert_eq!(ran.code, Some(code));
        assert!(ran.report.to_string().contains(cause), "{}", ran.report);
    }
}

#[test]
fn a_plugin_writes_to_the_real_home_only_if_that_is_passed_on() {
    let home = Scratch::new("real");
    let is_written = |flags: &[&str]| {
        let mut command = rehearsal();
        command
            .env("HOME", home.path())
            .args(["check", "--protocol=mcp"])
            .args(flags);
        let output = command
            .args(["--", "sh", "-c", "touch ~/a && echo written >&2"])
            .output();
        assert!(
            String::from_utf8(output.unwrap().stdout)
                .unwrap()
                .contains("stderr: written")
        );
        home.path().join("a").exists()
    };
    assert_eq!(
        [is_written(&[]), is_written(&["--env", "HOME"])],
        [false, true]
    );
}

#[test]
fn a_folder_does_not_pass_for_a_protocol_that_it_has_nothing_of() {
    let (dir, _) = folder(&[("byob-plugin.json", r#"{"id": "a", "name": "A"}"#)]);
    let as_a = |protocol| check(&["--protocol", protocol, dir.path().to_str().unwrap()]);
    assert_eq!(as_a("byob").code, Some(0));
    let ran = as_a("synaps");
    assert_eq!(ran.code, Some(2));
    assert!(
        ran.stderr.contains("nothing was checked as synaps"),
        "{}",
        ran.stderr
    );
}

#[test]
fn empty_synaps_capabilities_and_a_byob_card_for_a_page_pass() {
    let declared = json!({"protocol_version": 1, "capabilities": []});
    let synaps = FakePlugin::synaps()
        .answer(On::handshake(), declared)
        .start();
    let ran = check(&["--protocol=synaps", synaps.path().to_str().unwrap()]);
    assert_eq!(
        (ran.code, outcome(&ran, "synaps.initialize")),
        (Some(0), &"pass".into())
    );

    let byob = FakePlugin::byob()
        .answer(On::any_tool(), json!({"card": {"tins": 3}}))
        .start();
    let manifest = json!({
        "id": "a", "name": "A", "backend": {"command": byob.path()},
        "views": [{"site": "card", "html": "card.html"}],
        "tools": [{"name": "echo", "description": "A", "run": "backend"}],
    });
    let (_dir, manifest) = folder(&[
        ("byob-plugin.json", &manifest.to_string()),
        ("card.html", ""),
    ]);
    let ran = check(&["--call=echo", &manifest]);
    assert_eq!(
        (ran.code, outcome(&ran, "byob.results")),
        (Some(0), &"pass".into())
    );
}

#[test]
fn under_github_actions_each_finding_is_an_annotation() {
    let hooks = "{\"hooks\": {\n\"preToolUse\": [],\n\"100%\": []}}";
    let (dir, _) = folder(&[("a,b/hooks/hooks.json", hooks)]);
    let annotations = |value| {
        let mut command = rehearsal();
        command.args(["check", "a,b"]).current_dir(&dir);
        command
            .env("GITHUB_ACTIONS", value)
            .env("GITHUB_WORKSPACE", dir.path());
        let stdout = String::from_utf8(command.output().unwrap().stdout).unwrap();
        Vec::from_iter(
            stdout
                .lines()
                .filter(|it| it.starts_with("::"))
                .map(String::from),
        )
    };
    let place = "file=a%2Cb/hooks/hooks.json,line";
    let expected = [
        format!(
            "::error {place}=2,title=claude.hook_events::hooks.preToolUse is not an event; PreToolUse is"
        ),
        format!(
            "::warning {place}=3,title=claude.hook_events::hooks.100%25 is not an event that is known to fire"
        ),
    ];
    assert_eq!(annotations("true")[..2], expected);
    assert_eq!(annotations(""), [""; 0]);
}

#[test]
fn the_report_has_each_named_calls_result_and_the_table_all_checks_if_asked() {
    let plugin = FakePlugin::mcp().start();
    let call = [
        "--protocol=mcp",
        "--env=MY_TOKEN=hunter2hunter2",
        r#"--call=echo={"text": "a hunter2hunter2"}"#,
    ];
    let run =
        |flags: &[&str]| check(&[&call, flags, &["--", plugin.path().to_str().unwrap()]].concat());
    let ran = run(&[]);
    let [call] = &ran.report["calls"].as_array().unwrap()[..] else {
        panic!("{}", ran.report);
    };
    let text = call["result"]["structuredContent"]["text"]
        .as_str()
        .unwrap();
    assert!(
        call["tool"] == "echo" && text.starts_with("a ") && !call.to_string().contains("hunter2"),
        "{call}"
    );
    assert!(!ran.stdout.contains("\npass "), "{}", ran.stdout);
    assert!(
        run(&["--verbose"])
            .stdout
            .contains("\npass mcp.named_calls")
    );
}
