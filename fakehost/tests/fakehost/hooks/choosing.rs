use rehearsal_fakehost::HostErrorKind;
use rehearsal_fakehost::hooks::{Event, Host};
use serde_json::{Value, json};

use super::{fire, through};
use crate::claude::folder::Folder;

fn runs(matcher: &str, hook: Value, tool: &str, input: Value) -> bool {
    let folder = Folder::claude().hooks("PreToolUse", matcher, json!([hook]));
    let fired = fire(&folder, Event::new("PreToolUse").tool(tool, input));
    assert_eq!(fired.hooks.len() + fired.skipped.len(), 1);
    fired.skipped.is_empty()
}

#[test]
fn a_matcher_is_whole_names_or_a_javascript_pattern() {
    let matches = |matcher| runs(matcher, json!("true"), "Write", json!({}));
    for matcher in [
        "",
        "*",
        "Write",
        "Edit|Write",
        "Edit, Write",
        " Write ",
        "Wri.*",
        "rit.",
        "^(?!Bash)",
    ] {
        assert!(matches(matcher), "{matcher}");
    }
    for matcher in ["Writ", "write", "Edit Write", "(", "Write(*)", "^(?!Write)"] {
        assert!(!matches(matcher), "{matcher}");
    }
}

#[test]
fn each_event_has_its_own_field_to_match_or_none() {
    let folder = Folder::claude().hooks("SessionStart", "resume", json!(["true"]));
    let fired = fire(&folder, "SessionStart");
    assert_eq!(
        fired.skipped[0].reason,
        r#"its matcher "resume" does not match "startup""#
    );
    let resumed = Event::new("SessionStart").field("source", "resume");
    assert_eq!(fire(&folder, resumed).hooks.len(), 1);
    let folder = Folder::claude().hooks("Stop", "anything", json!(["true"]));
    assert_eq!(fire(&folder, "Stop").hooks.len(), 1);
    assert_eq!(
        fire(&folder, "SessionEnd").to_string(),
        "SessionEnd: proceed\nno hook ran"
    );
}

#[test]
fn an_if_narrows_a_hook_to_some_calls() {
    let holds = |rule, tool, input| runs("", json!({"command": "true", "if": rule}), tool, input);
    let writes = |rule| holds(rule, "Write", json!({"file_path": "sub/out.txt"}));
    for rule in [
        "Write",
        "Write(*)",
        "Write(*.txt)",
        "Write(sub/**)",
        "Write(/sub/*)",
        "Write(./sub/out.txt)",
        "Write(out.txt)",
        "Write(*.TXT)",
        "Write([m-p]u?.txt)",
    ] {
        assert!(writes(rule), "{rule}");
    }
    for rule in [
        "Edit",
        "Edit(*.txt)",
        "Write(*.rs)",
        "Write(~/sub/**)",
        "Wri*",
    ] {
        assert!(!writes(rule), "{rule}");
    }
    for (rule, line, expected) in [
        ("Bash(git *)", "A=b git push", true),
        ("Bash(git *)", "make && git push", true),
        ("Bash(git *)", "$TOOL push", true),
        ("Bash(git *)", "gitk", false),
        ("Bash(rm *)", "echo $(rm x)", true),
        ("Bash(rm *)", "echo $(date)", false),
        ("Bash(rm -r *)", "echo $(date)", true),
        ("Bash(rm *)", r#"echo "x | rm y""#, false),
        ("Bash(rm *)", "cat <<'E'\nrm x\nE", false),
        ("Bash(rm *)", "echo x | xargs -n 1 rm", true),
        ("Bash(rm *)", "bash -c 'rm x'", false),
        ("Bash(rm *)", "{ echo; }", true),
        ("Bash(git push *)", "sudo -u me timeout 5 git push", true),
        ("Bash(git push *)", r#"A="x y" git push"#, true),
        ("Bash(git push *)", "if true; then git push; fi", true),
        ("Bash(git push *)", "X=pull; git $X", false),
        ("Bash(git status)", "git status 2>&1", true),
    ] {
        assert_eq!(
            holds(rule, "Bash", json!({"command": line})),
            expected,
            "{rule} {line}"
        );
    }
}

#[test]
fn an_if_with_a_pattern_fits_no_tool_but_the_shell_and_those_of_files() {
    let holds = |rule| {
        let input = json!({"subagent_type": "Explore"});
        runs("", json!({"command": "true", "if": rule}), "Agent", input)
    };
    assert_eq!(
        ["Agent", "Task", "Agent(Explore)"].map(holds),
        [true, true, false]
    );
}

#[test]
fn a_line_that_does_not_parse_fails_the_check() {
    let has_passed = |line| {
        let folder = Folder::claude().hooks("Stop", "", json!([line]));
        let report = rehearsal_fakehost::check(folder.as_ref())
            .block()
            .to_string();
        !report.contains("no shell can parse")
    };
    assert_eq!(["echo 'a'", "echo 'a"].map(has_passed), [true, false]);
}

#[test]
fn a_repeated_hook_runs_once_and_one_that_needs_a_model_is_named() {
    let fired = through(
        "Stop",
        json!(["true", "true", {"type": "prompt", "prompt": "Done?"}]),
    );
    let reasons = Vec::from_iter(fired.skipped.iter().map(|it| &*it.reason));
    assert_eq!(
        reasons,
        [
            "the same hook runs already",
            "only Claude Code can run a prompt hook"
        ]
    );
    assert_eq!(fired.hooks.len(), 1);
}

#[test]
fn the_manifest_adds_hooks_to_those_of_the_usual_file() {
    let echoes = |text| json!({"Stop": [{"hooks": [{"type": "command", "command": format!("echo {text}")}]}]});
    let sources = json!(["./hooks/hooks.json", "./more.json", echoes("c")]);
    let folder = Folder::declaring(json!({"hooks": sources})).events(echoes("a"));
    let folder = folder.file("more.json", json!({"hooks": echoes("b")}).to_string());
    let fired = fire(&folder, "Stop");
    assert_eq!(
        String::from_iter(fired.hooks.iter().map(|it| &*it.stdout)),
        "a\nb\nc\n"
    );
    assert_eq!(fired.skipped, []);
}

#[test]
fn a_broken_hook_is_left_out_unless_it_may_be_a_guard() {
    let with_one_broken = |event| Folder::claude().hooks(event, "", json!([{}, "true"]));
    let folder = with_one_broken("Stop");
    let host = Host::load(&folder).block().unwrap();
    assert_eq!(host.fire("Stop").block().hooks.len(), 1);
    assert_eq!(
        Vec::from_iter(host.violations().iter().map(|it| it.id)),
        ["claude.hooks"]
    );

    let error = Host::load(with_one_broken("PreToolUse"))
        .block()
        .unwrap_err();
    assert_eq!(error.kind, HostErrorKind::Manifest);
    let cause = "hooks/hooks.json:1: hooks.PreToolUse[0].hooks[0].command is missing";
    assert!(error.message.contains(cause), "{error}");
}

#[test]
fn a_path_that_leads_nowhere_is_a_violation_and_the_other_hooks_run() {
    let folder = Folder::declaring(json!({"hooks": "./gone.json"}));
    let folder = folder.hooks("Stop", "", json!(["true"]));
    let host = Host::load(&folder).block().unwrap();
    assert_eq!(host.fire("Stop").block().hooks.len(), 1);
    assert_eq!(host.violations()[0].id, "claude.manifest");
}

#[test]
fn a_folder_that_is_no_plugin_is_refused() {
    let error = Host::load(Folder::empty()).block().unwrap_err();
    assert!(
        error
            .message
            .contains("it has no .claude-plugin/plugin.json"),
        "{error}"
    );
}
