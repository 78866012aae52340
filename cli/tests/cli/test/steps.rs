//! Lone steps, and what fails them.

use super::Project;

#[test]
fn the_samples_own_lone_cases_pass_by_the_rules_of_each_agent() {
    let file = std::fs::read(format!("{}/tests/kit.rehearsal.yaml", super::KIT)).unwrap();
    let ran = Project::kit().file(super::FILE, file).lone();
    let passed = ran.assert(0, &["24 passed"]).outcomes();
    assert!(
        passed.contains(&"it blocks rm -rf / gemini pass".into()),
        "{passed:?}"
    );
}

#[test]
fn a_failure_has_its_line_both_values_the_evidence_and_the_command() {
    let project = Project::with_hook("PreToolUse", "echo too wide >&2; exit 2").cases(
        "- name: it lets ls through
  steps:
  - hook: before_tool
    tool: {shell: ls}
    expect:
      reason: too wide
      decision: proceed",
    );
    let wanted = "\
FAIL it lets ls through [claude]
  tests/a.rehearsal.yaml:8: decision: wanted \"proceed\", but it is \"block\"
  PreToolUse: block
    reason: too wide
  hook `echo too wide >&2; exit 2` exited with 2
    stderr: too wide
  to run it again: rehearsal test tests/a.rehearsal.yaml -k 'it lets ls through' --agent claude

                                             lone  claude
check                                        ok
loads                                              skip
it lets ls through                           FAIL

parts                                        claude
hook PreToolUse echo too wide >&2; exit 2    unchecked
";
    let squeezed =
        |text: &str| Vec::from_iter(text.split(' ').filter(|it| !it.is_empty())).join(" ");
    let ran = project.lone();
    assert!(
        squeezed(&ran.assert(1, &[]).stdout).starts_with(&squeezed(wanted)),
        "{}",
        ran.stdout
    );
}

#[test]
fn a_hook_that_fails_or_never_runs_fails_its_case_unless_that_is_expected() {
    let ran = Project::with_hook("PreToolUse", "exit 1")
        .cases(
            "- {name: crash, steps: [{hook: before_tool, expect: {decision: proceed}}]}
- {name: waived, allow: [failed_hooks], steps: [{hook: before_tool}]}
- {name: none, steps: [{hook: stop, expect: {decision: proceed}}]}
- {name: vague, steps: [{hook: stop, expect: {hooks: {not: {contains: {exit_code: 1}}}}}]}
- {name: counted, steps: [{hook: stop, expect: {hooks: {count: 0}}}]}",
        )
        .lone();
    ran.assert(
        1,
        &[
            "`allow: [failed_hooks]` would waive",
            "no hook ran; expect `hooks: {count: 0}`",
        ],
    );
    let wanted = [
        "crash claude fail",
        "waived claude pass",
        "none claude fail",
        "vague claude fail",
        "counted claude pass",
    ];
    assert_eq!(ran.outcomes(), wanted);
}

#[test]
fn a_step_that_needs_the_real_agent_says_so_and_fails() {
    let hooks = r#"{"hooks": {"Stop": [{"hooks": [{"type": "prompt", "prompt": "Done?"}, {"type": "command", "command": "true"}]}]}}"#;
    let case = "- {name: a, steps: [{hook: stop}]}";
    (Project::plain()
        .file("hooks/hooks.json", hooks)
        .cases(case)
        .lone())
    .assert(1, &["this step needs the real agent"]);
    let ran = Project::kit()
        .cases("- {name: a, agents: [pi], steps: [{hook: before_tool}]}")
        .lone();
    ran.assert(1, &["the hooks of Pi are code", "needs the real agent"]);
}

#[test]
fn the_folders_the_id_and_the_transcript_last_for_a_case_and_no_longer() {
    let hook = r#"payload=$(cat); echo "$payload" >> "$CLAUDE_PLUGIN_DATA/seen"; touch ~/home here "$CLAUDE_PLUGIN_ROOT/state""#;
    let ran = Project::with_hook("Stop", hook)
        .cases(
            r#"- name: row ${{ n }}
  each: [{n: 1}, {n: 2}, {n: 3}]
  steps:
  - run: test ! -e ~/home && test ! -e here && test ! -e "$REHEARSAL_PLUGIN/state" && test -z "$(git status --short)"
  - hook: stop
    transcript: [{user: Hello}, {assistant: Bye}]
  - hook: stop
  - run: |
      test "$(grep -c "$REHEARSAL_SESSION" "$REHEARSAL_DATA/seen")" = 2
      grep -q '"last_assistant_message":"Bye"' "$REHEARSAL_DATA/seen"
      grep -q '"role":"assistant"' "$REHEARSAL_HOME"/../*.jsonl
      test -e "$REHEARSAL_HOME/home"
    expect: {files: {here: ""}}"#,
        );
    ran.test(&["--no-agents", "--jobs", "1"])
        .assert(0, &["4 passed"]);
    assert!(!ran.path().join("state").exists());
}

#[test]
fn a_command_fails_by_its_status_and_by_any_line_of_it() {
    let ran = Project::plain()
        .cases(
            r#"- {name: status, steps: [{run: exit 3}]}
- {name: expected, steps: [{run: echo a; echo b >&2; exit 3, expect: {status: 3, stdout: "a\n", stderr: {contains: b}}}]}
- {name: set-up, setup: "false\ntrue", steps: [{run: 'true'}]}
- {name: middle, steps: [{run: "false\ntrue"}]}
- {name: killed, steps: [{run: kill -9 $$, expect: {status: {not: 0}}}]}"#,
        )
        .lone();
    let wanted = [
        "status claude fail",
        "expected claude pass",
        "set-up claude fail",
        "middle claude fail",
        "killed claude fail",
    ];
    assert_eq!(
        ran.assert(1, &["the command exited with 3"]).outcomes(),
        wanted
    );
}

#[test]
fn values_reach_a_command_as_text_and_the_users_variables_do_not() {
    let project = Project::plain().cases(
        r##"- name: a
  each: [{the-key: "$(touch ran); 'x' ${{ '${{' }} y }}"}]
  env: {GIVEN: "${{ agent }}", PASSED: }
  on_path: tool
  files: {bin/own: "#!/bin/sh\necho own"}
  setup: echo "$GIVEN" > made
  steps:
  - run: echo "$EACH_THE_KEY $PASSED ${OTHER-unset} $(bin/own) $(tool)"
    expect:
      stdout: "${{ the-key }} passed unset own tool\n"
      files: {ran: {exists: false}, made: "claude\n"}"##,
    );
    rehearsal_support::executable::write(
        &project.path().join("tests/tool"),
        b"#!/bin/sh\necho tool",
    )
    .unwrap();
    let mut command = project.command(&["test", "--no-agents"]);
    super::Ran::of(command.env("PASSED", "passed").env("OTHER", "other")).assert(0, &["2 passed"]);
}

#[test]
fn a_tool_that_fails_or_does_not_exist_fails_its_case() {
    let ran = Project::kit()
        .file(
            super::FILE,
            "agents: [claude]\ncases:
- {name: error, steps: [{call: add}]}
- {name: expected, steps: [{call: notes/add, expect: {error: {contains: needs text}}}]}
- {name: unknown, steps: [{call: cuont, expect: {error: {exists: true}}}]}
- {name: no server, agents: [droid], steps: [{call: add}]}",
        )
        .lone();
    ran.assert(
        1,
        &[
            "the call ended in an error: a note needs text",
            "did you mean `count`?",
            "no MCP server for droid",
        ],
    );
    assert_eq!(
        ran.outcomes(),
        [
            "error claude fail",
            "expected claude pass",
            "unknown claude fail",
            "no server droid fail"
        ]
    );
}

#[test]
fn a_link_cannot_lead_an_expectation_out_of_the_workspace() {
    let project = Project::plain().cases("- {name: a, steps: [{run: /bin/ln -s /etc/passwd a, expect: {files: {a: {contains: root}}}}]}");
    project
        .lone()
        .assert(1, &["a link leads out of the workspace"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_cannot_write_outside_the_temporary_directory() {
    let file = format!(
        "{}/unconfined-{}",
        env!("CARGO_TARGET_TMPDIR"),
        std::process::id()
    );
    let (project, tmp) = (
        Project::plain().cases(&format!("- {{name: a, steps: [{{run: touch '{file}'}}]}}")),
        rehearsal_support::Scratch::new("tmp"),
    );
    // The checkout itself may be in the usual temporary directory.
    super::Ran::of(
        project
            .command(&["test", "--no-agents"])
            .env("TMPDIR", tmp.path()),
    )
    .assert(1, &["Permission denied"]);
    assert!(!std::path::Path::new(&file).exists());
}

#[test]
fn a_known_failure_has_to_fail() {
    let ran = Project::plain()
        .cases(
            "- {name: fails, known: not yet, steps: [{run: 'false'}]}
- {name: passes, known: {claude-code: not yet}, steps: [{run: 'true'}]}
- {name: elsewhere, known: {codex: not yet}, steps: [{run: 'false'}]}
- {name: skipped, skip: too slow, steps: [{run: 'false'}]}",
        )
        .lone();
    ran.assert(
        1,
        &[
            "it passed, but is known to fail (not yet)",
            "not run: too slow (skipped [claude])",
        ],
    );
    assert_eq!(
        ran.outcomes(),
        [
            "fails claude known",
            "passes claude fail",
            "elsewhere claude fail",
            "skipped claude skip"
        ]
    );
}

#[test]
fn a_server_gets_its_options_and_has_to_outlive_its_last_call() {
    let server = std::fs::read_to_string(format!("{}/server/notes.py", super::KIT)).unwrap();
    let dies = "\n        if request['method'] == 'tools/call':\n            sys.exit(1)\n";
    let server = format!(
        "import os\nassert os.environ['OWNER'] == 'me'\n{}{dies}",
        server.trim_end()
    );
    let config = r#"{"mcpServers": {"notes": {"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/dies.py"], "env": {"OWNER": "${user_config.owner}"}}}}"#;
    let file = "options: {owner: me}\ncases: [{name: a, agents: claude, steps: [{call: count}]}]";
    let project = Project::kit()
        .file("dies.py", server)
        .file(".mcp.json", config)
        .file(super::FILE, file);
    let ran = project.lone();
    ran.assert(
        1,
        &["the server notes has stopped answering", "exited with 1"],
    );
    assert!(!ran.stdout.contains("mcp.starts [notes]"), "{}", ran.stdout);
}

#[test]
fn what_a_case_installs_or_commits_is_not_there_for_the_next() {
    let project = Project::plain().file("node_modules/a/b", "").cases(
        r#"- name: row ${{ n }}
  each: [{n: 1}, {n: 2}]
  steps: [{run: mkdir "$REHEARSAL_PLUGIN/node_modules/new" && git branch new}]"#,
    );
    project
        .test(&["--no-agents", "--jobs", "1"])
        .assert(0, &["3 passed"]);
}

#[test]
fn a_call_reaches_what_replaces_a_remote_server() {
    let local = rehearsal_fakeplugin::FakePlugin::mcp_over_http().start();
    let config = r#"{"mcpServers": {"far": {"type": "http", "url": "https://far.invalid/mcp", "headers": {"Authorization": "Bearer ${KEY}"}}}}"#;
    let file = format!(
        "env: {{KEY: made-up}}
cases:
- name: fake
  servers: {{far: {{token: made-up, tools: {{find: {{result: {{n: 2}}}}, drop: {{error: read only}}}}}}}}
  steps: [{{call: find, expect: {{structured: {{n: 2}}}}}}, {{call: drop, expect: {{error: read only}}}}]
- {{name: local, servers: {{far: '{}'}}, steps: [{{call: echo, with: {{a: b}}}}]}}
- {{name: token, servers: {{far: {{token: another}}}}, steps: [{{call: echo}}]}}
- {{name: mode, servers: {{far: {{mode: bad_gateway}}}}, steps: [{{call: echo}}]}}
- {{name: unmet, servers: {{far: {{mode: forbidden}}}}, steps: [{{run: 'true'}}]}}
- {{name: real, steps: [{{call: echo}}]}}",
        local.url()
    );
    let ran = Project::plain()
        .file(".mcp.json", config)
        .file(super::FILE, file)
        .lone();
    ran.assert(
        1,
        &[
            "401",
            "502",
            "Status(403) for On::any_tool() never fired",
            "only `allow: [network]` would dial",
        ],
    );
    let outcomes = [
        "fake claude pass",
        "local claude pass",
        "token claude fail",
        "mode claude fail",
        "unmet claude fail",
        "real claude fail",
    ];
    assert_eq!(ran.outcomes(), outcomes);
    assert_eq!(local.calls("echo")[0].params["arguments"]["a"], "b");
}
