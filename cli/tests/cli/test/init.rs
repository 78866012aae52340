//! `rehearsal init` and `rehearsal schema`.

use std::fs;

use super::Project;

fn stdout(project: &Project, args: &[&str]) -> String {
    let output = project.command(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_file_has_a_case_for_each_kind_of_part_and_points_at_its_schema() {
    let project = Project::kit();
    assert_eq!(
        stdout(&project, &["init"]),
        "tests/plugin.rehearsal.yaml\ntests/rehearsal.schema.json\n"
    );
    let read = |name| fs::read_to_string(project.path().join("tests").join(name)).unwrap();
    let text = read("plugin.rehearsal.yaml");
    assert!(text.starts_with("# yaml-language-server: $schema=rehearsal.schema.json\n"));
    assert_eq!(
        read("rehearsal.schema.json"),
        stdout(&project, &["schema", "scenario"])
    );
    for step in [
        "- hook: ",
        "- skill: tidy-notes",
        "- command: summarize",
        "- subagent: {name: reviewer",
        "model_saw: ",
        "- call: notes/count",
    ] {
        assert!(text.contains(step), "no {step} in:\n{text}");
    }
    project.lone().assert(0, &["16 passed"]);
}

#[test]
fn it_finds_a_call_that_a_matcher_takes() {
    for (event, matcher) in [
        ("PreToolUse", "Read|Grep"),
        ("PostToolUse", "Write"),
        ("SessionStart", "compact"),
        ("PreCompact", ""),
    ] {
        let hooks = serde_json::json!({"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": "true"}]}]}});
        let project = Project::plain().file("hooks/hooks.json", hooks.to_string());
        stdout(&project, &["init"]);
        project.lone().assert(0, &["1 of 1 parts exercised"]);
    }
}

#[test]
fn it_overwrites_nothing() {
    let project = Project::plain().file("tests/rehearsal.schema.json", "mine");
    assert_eq!(
        stdout(&project, &["init", "."]),
        "tests/plugin.rehearsal.yaml\n"
    );
    let project = project.file("tests/plugin.rehearsal.yaml", "mine");
    assert_eq!(
        project.command(&["init"]).output().unwrap().status.code(),
        Some(2)
    );
    for name in ["plugin.rehearsal.yaml", "rehearsal.schema.json"] {
        assert_eq!(
            fs::read_to_string(project.path().join("tests").join(name)).unwrap(),
            "mine"
        );
    }
}
