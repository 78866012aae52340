//! Coverage, and the files that a run writes.

use std::fs;

use serde_json::json;

use super::{Project, Ran};

#[test]
fn only_a_written_case_that_passes_exercises_a_part() {
    let project = Project::kit().file(
        super::FILE,
        "cases:
- {name: guard, steps: [{hook: before_tool}]}
- {name: count, steps: [{call: count}]}
- {name: start, known: why, steps: [{hook: session_start, expect: {decision: block}}]}",
    );
    let ran = project.test(&["--no-agents", "--agent=claude", "--fail-under", "28"]);
    let parts = ran.assert(0, &["2 of 7 parts exercised (28%)"]).report["parts"]
        .as_array()
        .unwrap()
        .iter();
    let used = parts
        .filter(|it| it["state"] == "exercised")
        .map(|it| json!([it["plugin"], it["kind"], it["name"], it["agent"]]));
    let wanted = [
        json!(["kit", "hook", "PreToolUse guard.sh", "claude"]),
        json!(["kit", "mcp_tool", "notes/count", "claude"]),
    ];
    assert_eq!(Vec::from_iter(used), wanted);
    (project.test(&["--no-agents", "--agent=claude", "--fail-under", "29"])).assert(
        1,
        &["FAIL written cases exercise 28.5% of the parts, which is under 29%"],
    );
}

#[test]
fn every_form_keeps_text_as_text_and_hides_secrets() {
    let project = Project::plain().cases(
        r#"- name: a <b> & "c"
  env: {API_TOKEN: hunter2-hunter2}
  steps: [{run: 'printf "<script>\033[31m $API_TOKEN"', expect: {stdout: d}}]
- {name: known, known: why, steps: [{run: 'false'}]}"#,
    );
    let mut command = project.command(&[
        "test",
        "--no-agents",
        "--junit",
        "j.xml",
        "--html",
        "r.html",
    ]);
    let ran = Ran::of(command.env("GITHUB_ACTIONS", "true"));
    ran.assert(1, &["::error file=tests/a.rehearsal.yaml,line=4,title=a <b> & \"c\" [claude]::tests/a.rehearsal.yaml:4: stdout"]);
    let [junit, html] =
        ["j.xml", "r.html"].map(|it| fs::read_to_string(project.path().join(it)).unwrap());
    for text in [&junit, &html, &ran.stdout, &ran.report.to_string()] {
        assert!(
            text.contains("[masked]") && !text.contains("hunter2") && !text.contains('\x1b'),
            "{text}"
        );
    }
    assert!(html.contains("a &lt;b&gt; &amp; &quot;c&quot;") && !html.contains("<script"));

    let parse = "import sys, xml.etree.ElementTree as E
for case in E.parse(sys.argv[1]).iter('testcase'): print(case.get('name'), *[it.tag for it in case])";
    let parsed = std::process::Command::new("python3")
        .args(["-c", parse])
        .arg(project.path().join("j.xml"))
        .output();
    let wanted =
        "check\nloads [claude] skipped\na <b> & \"c\" [claude] failure\nknown [claude] skipped\n";
    assert_eq!(String::from_utf8(parsed.unwrap().stdout).unwrap(), wanted);
}

#[test]
fn a_report_replaces_an_earlier_one_and_no_other_file() {
    let project = Project::plain().cases("- {name: a, steps: [{run: 'true'}]}");
    let args = [
        "test",
        "--no-agents",
        "--report",
        "r.json",
        "--junit",
        "j.xml",
        "--html",
        "r.html",
    ];
    for _ in 0..2 {
        assert!(project.command(&args).output().unwrap().status.success());
    }
    project
        .test(&["--html", super::FILE])
        .assert(2, &["it is an input of this run"]);
    let project = project.cases("- 1");
    assert_eq!(
        project.command(&args).output().unwrap().status.code(),
        Some(2)
    );
    for file in ["r.json", "j.xml", "r.html"] {
        assert!(
            fs::read_to_string(project.path().join(file))
                .unwrap()
                .contains("expected a case"),
            "{file}"
        );
    }
}
