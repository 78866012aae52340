//! Where the agents differ. `tests/peers` holds the same rules to the real programs.

use rehearsal_fakehost::hooks::{Decision, Event, Fired, HookStatus, Host};
use rehearsal_support::ErrorKind;
use serde_json::{Value, json};

use super::{fire, prints, sh, specific};
use crate::claude::folder::{Folder, MANIFEST};

const CODEX: &str = ".codex-plugin/plugin.json";
const COPILOT: &str = "plugin.json";
const DROID: &str = ".factory-plugin/plugin.json";
const GEMINI: &str = "gemini-extension.json";

fn plugin(manifests: &[&str]) -> Folder {
    let text = json!({"name": "demo", "version": "1.0.0"}).to_string();
    (manifests.iter()).fold(Folder::empty(), |it, path| it.file(path, &text))
}

fn group(commands: &[&str]) -> Value {
    let hook = |command| json!({"type": "command", "command": command});
    json!({"hooks": Vec::from_iter(commands.iter().map(hook))})
}

fn answered(agent: &str, event: &str, script: &str) -> Fired {
    let builder = Host::builder().agent(agent).allow_failed_hooks();
    let host = builder.spawn(sh(script)).block().unwrap();
    host.fire(event).block()
}

#[test]
fn the_default_agent_is_the_plugins_own() {
    for (manifests, agent) in [
        (&[CODEX][..], "codex"),
        (&[COPILOT], "copilot"),
        (&[DROID], "droid"),
        (&[GEMINI], "gemini"),
        (&[".goose-plugin/plugin.json"], "goose"),
        (&["kimi.plugin.json"], "kimi"),
        (&["qwen-extension.json"], "qwen"),
        (&[GEMINI, "opencode.json"], "gemini"),
        (&[GEMINI, CODEX, MANIFEST], "claude"),
    ] {
        assert_eq!(fire(&plugin(manifests), "SessionEnd").agent, agent);
    }
    for (manifests, why) in [
        (&[GEMINI, CODEX][..], "several agents (codex, gemini)"),
        (&["opencode.json"], "hooks for OpenCode are code"),
    ] {
        let error = Host::load(plugin(manifests))
            .fallible()
            .block()
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Setup);
        assert!(error.to_string().contains(why), "{error}");
    }
}

#[test]
fn one_file_gives_each_agent_its_own_hooks() {
    let events = json!({"PreToolUse": [group(&["echo a"])], "BeforeTool": [group(&["echo b"])]});
    let folder = plugin(&[MANIFEST, GEMINI]).events(events);
    for (agent, event, stdout) in [
        ("claude", "PreToolUse", "a\n"),
        ("gemini", "BeforeTool", "b\n"),
    ] {
        let host = Host::builder().agent(agent).load(&folder).block().unwrap();
        assert_eq!(host.fire(event).block().hooks[0].stdout, stdout);
    }
}

#[test]
fn another_agents_name_for_an_event_or_a_tool_is_refused() {
    let host = Host::builder().agent("gemini").spawn(sh("true"));
    let host = host.block().unwrap();
    let bash = Event::new("BeforeTool").tool("Bash", json!({"command": "ls"}));
    for (event, real) in [
        ("PreToolUse".into(), "BeforeTool"),
        (bash, "run_shell_command"),
    ] {
        let error = host.fire(event).fallible().block().unwrap_err();
        assert!(
            error.to_string().ends_with(&format!("calls it {real}")),
            "{error}"
        );
    }
}

#[test]
fn a_command_and_a_write_become_each_agents_own_call() {
    for (agent, event, shell, content) in [
        ("claude", "PreToolUse", "Bash", "/tool_input/content"),
        ("codex", "PreToolUse", "Bash", "/tool_input/command"),
        ("copilot", "preToolUse", "bash", "/toolArgs/file_text"),
        ("copilot", "PreToolUse", "Bash", "/tool_input/file_text"),
        ("goose", "PreToolUse", "shell", "/tool_input/content"),
        ("kimi", "PreToolUse", "Bash", "/tool_input/content"),
        (
            "qwen",
            "PreToolUse",
            "run_shell_command",
            "/tool_input/content",
        ),
        ("droid", "PreToolUse", "Execute", "/tool_input/content"),
        (
            "gemini",
            "BeforeTool",
            "run_shell_command",
            "/tool_input/content",
        ),
    ] {
        let host = Host::builder()
            .agent(agent)
            .spawn(sh("true"))
            .block()
            .unwrap();
        let input = host.fire(Event::new(event).shell("ls")).block().input;
        assert_eq!(input.get("tool_name").unwrap_or(&input["toolName"]), shell);
        let input = host
            .fire(Event::new(event).write_file("a", "tea"))
            .block()
            .input;
        assert!(input.pointer(content).unwrap().to_string().contains("tea"));
    }
}

#[test]
fn one_answer_means_different_things() {
    let deny = json!({"permissionDecision": "deny", "permissionDecisionReason": "no"});
    let block = json!({"decision": "block", "reason": "no"});
    let agents = [
        ("claude", "PreToolUse"),
        ("codex", "PreToolUse"),
        ("copilot", "preToolUse"),
        ("droid", "PreToolUse"),
        ("gemini", "BeforeTool"),
        ("goose", "PreToolUse"),
        ("kimi", "PreToolUse"),
        ("qwen", "PreToolUse"),
    ];
    for (script, expected) in [
        (
            "echo no >&2; exit 2".into(),
            "block block block block block block block block",
        ),
        (
            "exit 2".into(),
            "block open block block open block block open",
        ),
        (
            "echo no >&2; exit 1".into(),
            "open open closed open open open open open",
        ),
        (
            "no-such-tool".into(),
            "open open closed open closed open open open",
        ),
        (
            specific("PreToolUse", deny.clone()),
            "block block open block open open block block",
        ),
        (prints(deny), "open open block open open open open open"),
        (
            prints(block),
            "block block open open block block open block",
        ),
        (
            "echo a log".into(),
            "proceed proceed proceed proceed proceed proceed proceed proceed",
        ),
    ] {
        let outcome = |(agent, event)| match answered(agent, event, &script).verdict {
            it if !it.failed_open.is_empty() => "open".into(),
            it if !it.failed_closed.is_empty() => "closed".into(),
            it => it.decision.to_string(),
        };
        assert_eq!(agents.map(outcome).join(" "), expected, "{script}");
    }
}

#[test]
fn gemini_counts_a_timeout_in_milliseconds() {
    let hooks = json!([{"command": "sleep 4", "timeout": 5}]);
    let fired = fire(
        &plugin(&[GEMINI]).hooks("AfterAgent", "", hooks),
        "AfterAgent",
    );
    assert_eq!(fired.hooks[0].status, HookStatus::TimedOut);
}

#[test]
fn hooks_in_sequence_get_what_the_one_before_has_left() {
    let changes = specific("BeforeTool", json!({"tool_input": {"command": "changed"}}));
    for is_sequential in [true, false] {
        let mut hooks = group(&[&changes, "cat"]);
        hooks["sequential"] = is_sequential.into();
        let folder = plugin(&[GEMINI]).events(json!({"BeforeTool": [hooks]}));
        let fired = fire(&folder, "BeforeTool");
        assert_eq!(fired.hooks[1].stdout.contains("changed"), is_sequential);
    }
}

#[test]
fn copilot_runs_both_spellings_each_with_its_own_payload_until_one_denies() {
    let deny = prints(json!({"permissionDecision": "deny"}));
    let reads = || group(&["cat >&2"]);
    let fired = |events| fire(&plugin(&[COPILOT]).events(events), "preToolUse");
    let both = fired(json!({"preToolUse": [reads()], "PreToolUse": [reads()]}));
    let read = String::from_iter(both.hooks.iter().map(|it| &*it.stderr));
    assert!(read.contains(r#""toolName":"bash""#) && read.contains(r#""tool_name":"Bash""#));

    let denied = fired(json!({"preToolUse": [group(&[&deny, "true"])]}));
    assert_eq!(denied.skipped[0].reason, "an earlier hook has blocked");
}

#[test]
fn droid_loses_a_denial_that_comes_after_an_allowance() {
    let [allow, deny] =
        ["allow", "deny"].map(|it| specific("PreToolUse", json!({"permissionDecision": it})));
    let decided = |hooks: [&str; 2]| {
        let folder = plugin(&[DROID]).events(json!({"PreToolUse": [group(&hooks)]}));
        let verdict = fire(&folder, "PreToolUse").verdict;
        (verdict.decision, verdict.failed_open.len())
    };
    assert_eq!(decided([&allow, &deny]), (Decision::Allow, 1));
    assert_eq!(decided([&deny, &allow]), (Decision::Block, 0));
    assert_eq!(decided([&allow, "exit 2"]), (Decision::Block, 0));
}

#[test]
fn droid_narrows_a_group_by_its_pattern_of_commands() {
    let mut hooks = group(&["true"]);
    hooks["commandRegex"] = "^git ".into();
    let folder = plugin(&[DROID]).events(json!({"PreToolUse": [hooks]}));
    let runs = |line| {
        fire(&folder, Event::new("PreToolUse").shell(line))
            .hooks
            .len()
    };
    assert_eq!(["git push", "ls"].map(runs), [1, 0]);
}

#[test]
fn copilot_loses_a_block_of_the_stop_to_a_later_decision() {
    let [block, allow] =
        ["block", "allow"].map(|it| prints(json!({"decision": it, "reason": "a"})));
    let decided = |hooks: [&str; 2]| {
        let folder = plugin(&[COPILOT]).events(json!({"agentStop": [group(&hooks)]}));
        let verdict = fire(&folder, "agentStop").verdict;
        (verdict.decision, verdict.failed_open.len())
    };
    assert_eq!(decided([&block, &allow]), (Decision::Proceed, 1));
    assert_eq!(decided([&allow, &block]), (Decision::Block, 0));
    assert_eq!(decided([&block, "true"]), (Decision::Block, 0));
}

#[test]
fn a_goose_guard_can_ask_that_its_failure_blocks() {
    for (command, decision) in [
        ("exit 1", Decision::Block),
        ("echo a log", Decision::Block),
        ("cat > /dev/null", Decision::Proceed),
    ] {
        let hooks = json!([{"hooks": [{"command": command, "on_failure": "block"}]}]);
        let folder = plugin(&[".goose-plugin/plugin.json"]).events(json!({"PreToolUse": hooks}));
        let host = Host::builder()
            .allow_failed_hooks()
            .load(&folder)
            .block()
            .unwrap();
        let verdict = host.fire("PreToolUse").block().verdict;
        assert_eq!(verdict.decision, decision, "{command}");
        assert_eq!(
            verdict.failed_closed.is_empty(),
            decision == Decision::Proceed
        );
    }
}
