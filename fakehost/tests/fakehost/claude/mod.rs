//! The checks of a Claude Code plugin folder. Where a case says what Claude Code or its validator
//! does, that was seen on 2.1.358.

pub(crate) mod folder;
mod marketplaces;
mod parts;

use rehearsal_fakehost::{Finding, Outcome, Report, check};
use rehearsal_fakeplugin::{FakePlugin, Mode};
use serde_json::{Value, json};

use self::folder::{Folder, MANIFEST, unit_option};
use crate::fixture;
use crate::tripping::trips;

const SKILL: &str = "skills/a/SKILL.md";
const DESCRIBED: &str = "---\ndescription: A\n---\n";
const SCRIPT: &str = r#""${CLAUDE_PLUGIN_ROOT}/s.sh""#;

fn checked(folder: Folder) -> Report {
    check(&folder).block()
}

fn with_manifest(more: Value) -> Report {
    checked(Folder::declaring(more))
}

fn with_file(path: &str, text: &str) -> Report {
    checked(Folder::claude().file(path, text))
}

fn with_matcher(event: &str, matcher: &str) -> Report {
    checked(Folder::claude().hooks(event, matcher, json!(["true"])))
}

fn running(hook: impl Into<Value>) -> Folder {
    Folder::claude().hooks("Stop", "", json!([hook.into()]))
}

fn with_servers(servers: Value) -> Folder {
    Folder::claude().file(".mcp.json", json!({"mcpServers": servers}).to_string())
}

fn with_module(text: &str) -> Report {
    let folder = Folder::claude().file("hooks/hooks.json", r#"{"modules": ["./r.js"]}"#);
    checked(folder.file("hooks/r.js", text))
}

fn findings(report: &Report) -> Vec<&Finding> {
    report.checks.iter().flat_map(|it| &it.findings).collect()
}

fn not_checked(report: &Report) -> Vec<&str> {
    report.not_checked.iter().map(|it| &*it.text).collect()
}

#[track_caller]
pub(crate) fn assert_clean(report: &Report) {
    assert!(
        report.passed() && report.ids(Outcome::Warn).is_empty(),
        "{report}"
    );
}

#[track_caller]
pub(crate) fn assert_warns(report: &Report, id: &str, evidence: &str) {
    let check = report.get(id).unwrap();
    let is_warned = check.outcome == Outcome::Warn && check.detail.contains(evidence);
    assert!(is_warned && report.passed(), "{report}");
}

trips! { "claude";
    malformed_manifest: "claude.manifest", "plugin.json:1: it is not valid JSON" => with_file(MANIFEST, "{");
    nameless: "claude.manifest", "name is missing" => with_file(MANIFEST, "{}");
    spaced_name: "claude.manifest", "a name without spaces" => with_manifest(json!({"name": "a b"}));
    author_as_text: "claude.manifest", "author must be an object" => with_manifest(json!({"author": "a"}));
    undotted_path: "claude.manifest", "starts with ./" => with_manifest(json!({"commands": "c"}));
    climbing_path: "claude.manifest", "commands[0] must be a path inside" => with_manifest(json!({"commands": ["./../c"]}));
    missing_path: "claude.manifest", "./h.json, which does not exist" => with_manifest(json!({"hooks": "./h.json"}));
    untitled_option: "claude.manifest", "userConfig.a.title is missing" => with_manifest(json!({"userConfig": {"a": {"type": "string"}}}));
    unknown_field: "claude.metadata", "colour is unknown" => with_manifest(json!({"colour": 1}));
    camel_name: "claude.metadata", "kebab-case" => with_manifest(json!({"name": "myPlugin"}));
    no_version: "claude.metadata", "version is missing" => with_file(MANIFEST, r#"{"name": "a"}"#);
    no_manifest: "claude.metadata", "has no .claude-plugin/plugin.json" => checked(Folder::empty().hooks("Stop", "", json!(["true"])));
    hidden_skills: "claude.layout", "move it to skills" => with_file(".claude-plugin/skills/a/SKILL.md", "");
    stray_hooks: "claude.layout", "move it to hooks/hooks.json" => with_file("hooks.json", "{}");
    bad_yaml: "claude.skills", "SKILL.md:2: it has front matter that is not YAML" => with_file(SKILL, "---\ndescription: \"a\" b\n---\n");
    listed_description: "claude.skills", "is not text" => with_file(SKILL, "---\ndescription:\n  - a\n---\n");
    miscased_skill: "claude.skills", "skill.md:1: it has to be named SKILL.md" => with_file("skills/a/skill.md", "");
    no_front_matter: "claude.descriptions", "commands/a/b.md:1: it has no front matter" => with_file("commands/a/b.md", "Hi");
    no_description: "claude.descriptions", "has no description" => with_file(SKILL, "---\nname: a\n---\n");
    no_outer_key: "claude.hooks", "hooks is missing" => with_file("hooks/hooks.json", r#"{"Stop": []}"#);
    marked_hooks: "claude.hooks", "byte order mark" => with_file("hooks/hooks.json", "\u{feff}{\"hooks\": {}}");
    no_command: "claude.hooks", "hooks.Stop[0].hooks[0].command is missing" => checked(running(json!({})));
    broken_guard: "claude.hooks", "none of the plugin loads" => checked(Folder::claude().events(json!({"PreToolUse": [{"command": "true"}]})));
    stray_guard: "claude.hooks", "inside `hooks` (so none of the plugin loads)" => with_file("hooks/hooks.json", r#"{"hooks": {}, "PreToolUse": []}"#);
    wrapped_inline_hooks: "claude.hooks", "one level too deep" => with_manifest(json!({"hooks": {"hooks": {"Stop": []}}}));
    miscased_event: "claude.hook_events", "is not an event; PreToolUse is" => with_matcher("preToolUse", "");
    bad_pattern: "claude.matchers", "is not a valid pattern" => with_matcher("PreToolUse", "Write(*)");
    if_without_a_tool: "claude.matchers", "never runs for Stop" => checked(running(json!({"command": "true", "if": "Bash"})));
    missing_script: "claude.hook_scripts", "hooks.Stop[0].hooks[0] cannot run: s.sh does not exist" => checked(running(SCRIPT));
    no_execute_bit: "claude.hook_scripts", "s.sh is not executable" => checked(running(SCRIPT).file("s.sh", "#!/bin/sh\n"));
    crlf_script: "claude.hook_scripts", "ends in CRLF" => checked(running(SCRIPT).script("s.sh", "#!/bin/sh\r\n"));
    crlf_for_a_shell: "claude.hook_scripts", "CRLF line endings" => checked(running(format!("sh {SCRIPT}")).file("s.sh", "true\r\n"));
    no_first_line: "claude.hook_scripts", "has no #! line" => checked(running(r#""$CLAUDE_PLUGIN_ROOT"/s.py"#).script("s.py", "pass\n"));
    missing_argument: "claude.hook_scripts", "s.sh does not exist" => checked(running(format!("A=1 sh -e {SCRIPT} 2>&1")));
    missing_after_cd: "claude.hook_scripts", "s.sh does not exist" => checked(running(r#"cd "$CLAUDE_PLUGIN_ROOT" && ./s.sh"#));
    missing_without_a_shell: "claude.hook_scripts", "s.sh does not exist" => checked(running(json!({"command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/s.sh"]})));
    relative_script: "claude.hook_scripts", "runs in the project" => checked(running("sh s.sh").file("s.sh", ""));
    script_in_bin: "claude.hook_scripts", "bin/ is not on a hook's PATH" => checked(running("my-tool").script("bin/my-tool", ""));
    option_in_a_shell: "claude.hook_scripts", "without `args`" => checked(running("echo ${user_config.a}"));
    unquoted_root: "claude.hook_quoting", "outside quotes" => checked(running("${CLAUDE_PLUGIN_ROOT}/s.sh").script("s.sh", ""));
    malformed_servers: "claude.servers", ".mcp.json:1: it is not valid JSON" => with_file(".mcp.json", "{,}");
    undeclared_option: "claude.servers", "`userConfig` has no a" => checked(with_servers(json!({"a": {"type": "http", "url": "${user_config.a}"}})));
    missing_plugin: "claude.marketplace", "plugins[0].source names gone, which does not exist" => checked(marketplaces::listing(json!([{"name": "a", "source": "./gone"}]), json!({})));
    misspelt_component: "claude.manifest", "mcpservers is not a field; mcpServers is" => with_manifest(json!({"mcpservers": {}}));
    reserved_name: "claude.metadata", "is reserved" => with_manifest(json!({"name": "claude-kit"}));
    numeric_tools: "claude.skills", "allowed-tools must be a string" => with_file("commands/a.md", "---\nallowed-tools: 7\n---\n");
    subagents_hooks: "claude.skills", "hooks is ignored in a plugin's subagent" => with_file("agents/a.md", "---\nhooks: {}\n---\n");
    broken_style: "claude.skills", "output-styles/a.md:2" => with_file("output-styles/a.md", "---\nname: \"a\" b\n---\n");
    another_agents_event: "claude.hook_events", "Claude Code calls it PreToolUse" => with_matcher("BeforeTool", "");
    skills_own_hook: "claude.hook_scripts", "SKILL.md:5: hooks.Stop[0].hooks[0] cannot run" => with_file(SKILL, &format!("---\nhooks:\n  Stop:\n    - hooks:\n        - {{type: command, command: '{SCRIPT}'}}\n---\n"));
    missing_module: "claude.modules", "names hooks/r.js, which does not exist" => with_file("hooks/hooks.json", r#"{"modules": ["./r.js"]}"#);
    broken_module: "claude.modules", "hooks/r.js:2: it does not load" => with_module("export function register() {\n]");
    module_without_its_export: "claude.modules", "does not export `register`" => with_module("export default 1");
    inline_lsp_server: "claude.lsp_servers", "go.command is missing" => with_manifest(json!({"lspServers": {"go": {"args": []}}}));
    undotted_extension: "claude.lsp_servers", "start with a dot" => with_file(".lsp.json", r#"{"go": {"command": "true", "extensionToLanguage": {"go": "go"}}}"#);
    wrapped_monitors: "claude.monitors", "must be a list" => with_file("monitors/monitors.json", "{}");
    monitor_without_its_script: "claude.monitors", "s.sh does not exist" => with_manifest(json!({"experimental": {"monitors": [{"name": "a", "description": "", "command": SCRIPT}]}}));
    hooks_in_settings: "claude.settings", "hooks go in hooks/hooks.json" => with_file("settings.json", r#"{"hooks": {}}"#);
    untyped_url: "claude.servers", "mcpServers.a.type is missing" => checked(with_servers(json!({"a": {"url": "http://127.0.0.1:1"}})));
}

#[test]
fn the_sample_passes_all_that_applies() {
    let report = check(fixture("plugins/claude-guard")).block();
    assert_clean(&report);
    let absent = ["modules", "servers", "lsp_servers", "monitors", "settings"];
    assert_eq!(
        report.ids(Outcome::Skip),
        absent.map(|it| format!("claude.{it}"))
    );
}

#[test]
fn one_run_names_every_fault() {
    let folder = Folder::declaring(json!({"author": "a", "keywords": 1}));
    let hooks = json!([SCRIPT, {"timeout": "5", "command": "true"}]);
    let report = checked(
        folder
            .hooks("PostToolUse", "(", hooks)
            .file(".mcp.json", "[]"),
    );
    let failed = ["manifest", "hooks", "matchers", "hook_scripts", "servers"];
    assert_eq!(
        report.ids(Outcome::Fail),
        failed.map(|it| format!("claude.{it}"))
    );
    assert_eq!(report.checks[0].detail.lines().count(), 2, "{report}");
}

#[test]
fn a_check_runs_no_hook() {
    let folder = running(r#"touch "$CLAUDE_PLUGIN_ROOT/ran""#);
    assert_clean(&check(&folder).block());
    assert!(!folder.as_ref().join("ran").exists());
}

#[test]
fn what_claude_code_forgives_passes() {
    for front in [
        "---\ndescription: Use when: x happens\nargument-hint: [a] [b]\n---\n",
        "\u{feff}---\r\ndescription: x\r\n---\r\n",
        "---\ndescription: a\ndescription: b\n---\n",
        "---\ndescription: a\nx:\n\t- b\n---\n",
        "---\ndescription: >-\n  a: b\nhint: [a] [b]\n---\n",
    ] {
        assert_clean(&with_file(SKILL, front));
    }
    let manifest = std::fs::read_to_string(Folder::claude().as_ref().join(MANIFEST));
    assert_clean(&with_file(
        MANIFEST,
        &format!("\u{feff}{}", manifest.unwrap()),
    ));
    assert_clean(&with_matcher("PreToolUse", "^(?!Bash)"));
    assert_clean(&with_matcher("PreToolUse", "Edit, Write"));
}

#[test]
fn commands_that_can_work_are_not_blamed() {
    for line in [
        format!("exec {SCRIPT} --out \"$CLAUDE_PLUGIN_ROOT/new\" >\"$CLAUDE_PLUGIN_ROOT/log\""),
        r#"R=$CLAUDE_PLUGIN_ROOT; "$R/s.sh""#.into(),
        r#""$CLAUDE_PROJECT_DIR"/lint.sh || ./other.sh"#.into(),
        "command -v no-such-program && no-such-program".into(),
        "sh -c 'exit 0'; case $1 in a) true;; esac".into(),
        "if true; then echo 'a; b' | cat; fi".into(),
    ] {
        assert_clean(&checked(
            running(line).script("s.sh", "#!/usr/bin/env sh\n"),
        ));
    }
}

#[test]
fn what_is_only_likely_to_be_wrong_is_a_warning() {
    for (event, matcher, evidence) in [
        ("PreToolUse", "write", "misses Write"),
        ("PreToolUse", "Edit Write", "for one name"),
        ("PreToolUse", "mcp__notes", "end it in __.*"),
        ("PreToolUse", "Bash(git *)", "goes in `if`"),
        ("Stop", "Bash", "is ignored for Stop"),
    ] {
        assert_warns(&with_matcher(event, matcher), "claude.matchers", evidence);
    }
    let remote = with_servers(json!({"notes": {"type": "http", "url": "http://127.0.0.1:1"}}));
    let report = checked(remote.hooks("PreToolUse", "mcp__notes__.*", json!(["true"])));
    assert_warns(&report, "claude.matchers", "mcp__plugin_demo_notes__");

    let scripts = "claude.hook_scripts";
    assert_warns(&checked(running("no-such-program")), scripts, "not on PATH");
    let guarded = running(format!("[ -f {SCRIPT} ] && {SCRIPT}"));
    assert_warns(&checked(guarded), scripts, "does not exist");
    assert_warns(
        &with_file("skills/a/notes.md", ""),
        "claude.skills",
        "has no SKILL.md",
    );
}

#[test]
fn each_server_is_checked_as_claude_code_starts_it() {
    let (good, bad) = (
        FakePlugin::mcp().start(),
        FakePlugin::mcp().mode(Mode::Banner).start(),
    );
    let args = [
        "${CLAUDE_PLUGIN_ROOT}/x",
        "${NO_SUCH_VARIABLE:-d}",
        "${user_config.unit}",
    ];
    let folder = Folder::declaring(json!({
        "userConfig": unit_option(),
        "mcpServers": {"good": {"command": good.path(), "args": args, "env": {"A": "${CLAUDECODE}"}}},
    }));
    let folder = folder.file(
        ".mcp.json",
        json!({"bad": {"command": bad.path()}}).to_string(),
    );
    let report = check(&folder).block();
    let failed = report
        .checks
        .iter()
        .filter(|it| it.outcome == Outcome::Fail);
    let failed = Vec::from_iter(failed.map(|it| (it.id, it.subject.as_deref())));
    assert_eq!(failed, [("mcp.clean_stdout", Some("bad"))], "{report}");
    let launch = &good.launches()[0];
    assert_eq!(
        launch.args(),
        [&format!("{}/x", folder.as_ref().display()), "d", "kg"]
    );
    assert_eq!(launch.env["A"], "1");
}

#[test]
fn a_missing_server_and_an_unset_variable_are_named() {
    let server = json!({"command": "${CLAUDE_PLUGIN_ROOT}/gone", "args": ["${NO_SUCH_VARIABLE}"]});
    let report = checked(with_servers(json!({"a": server})));
    assert_eq!(report.ids(Outcome::Fail), ["mcp.starts"], "{report}");
    let detail = &report.get("claude.servers").unwrap().detail;
    assert_eq!(
        detail,
        ".mcp.json:1: mcpServers.a uses ${NO_SUCH_VARIABLE}, which is not set here"
    );
}

#[test]
fn a_file_that_would_never_end_is_refused() {
    let folder = Folder::claude().file("hooks/keep", "");
    nix::unistd::mkfifo(
        &folder.as_ref().join("hooks/hooks.json"),
        nix::sys::stat::Mode::S_IRWXU,
    )
    .unwrap();
    let report = checked(folder);
    assert!(
        report
            .get("claude.hooks")
            .unwrap()
            .detail
            .contains("not a regular file")
    );
}
