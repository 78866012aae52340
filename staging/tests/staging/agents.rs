//! Each agent's layout. That the agents load these is shown in `tests/peers/agents`.

use std::io::Write;
use std::process::{Command, Stdio};

use rehearsal_fakeplugin::FakePlugin;
use rehearsal_staging::agents::{Decision, Event, Layout, Plugin};
use rehearsal_vendors::rules;
use serde_json::{Value, json};

use crate::{assert_says, mode};

fn files(dir: &std::path::Path, prefix: &str) -> Vec<String> {
    let mut all = Vec::new();
    for entry in dir.read_dir().unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().to_str().unwrap());
        if entry.path().is_dir() {
            all.extend(files(&entry.path(), &format!("{name}/")))
        } else {
            all.push(name)
        }
    }
    all.sort();
    all
}

#[test]
fn each_layout_has_its_own_files() {
    let server = FakePlugin::mcp().start();
    let wanted = [
        ".claude-plugin/plugin.json .mcp.json commands/go.md hooks/hooks.json",
        ".codex-plugin/plugin.json .mcp.json hooks/hooks.json",
        ".mcp.json commands/go.md hooks.json plugin.json",
        ".factory-plugin/plugin.json commands/go.md hooks/hooks.json mcp.json",
        "commands/go.toml gemini-extension.json hooks/hooks.json",
        "bridge.mjs commands/go.md opencode.json plugins/demo.js",
        "bridge.mjs extensions/demo.js package.json prompts/go.md",
        ".goose-plugin/plugin.json .mcp.json hooks/hooks.json",
        "commands/go.md kimi.plugin.json",
        "commands/go.md hooks/hooks.json qwen-extension.json",
    ];
    assert_eq!(wanted.len(), Layout::ALL.len());
    for (&layout, wanted) in Layout::ALL.iter().zip(wanted) {
        let mut plugin = Plugin::new("demo")
            .skill("greet", "Says: \"hi\"", "Hi")
            .hook_command(Event::Stop, "true");
        if !matches!(layout, Layout::Codex | Layout::Goose) {
            plugin = plugin.command("go", "Go $ARGUMENTS");
        }
        if layout != Layout::Pi {
            plugin = plugin.mcp("notes", &server);
        }
        let staged = plugin.stage(layout);
        assert_eq!(
            files(staged.path(), "").join(" "),
            format!("{wanted} skills/greet/SKILL.md")
        );
        assert_eq!(layout.name().parse::<Layout>().unwrap(), layout);
    }
}

#[test]
fn a_closure_denies_as_each_agent_expects() {
    let plugin = Plugin::new("guard").hook(Event::BeforeTool, |call| {
        if call.tool_input["path"] == ".env" {
            Decision::Block(format!("not with {}", call.tool))
        } else {
            Decision::Proceed
        }
    });
    let run = |layout: Layout, pointer: &str, input: Value| {
        let staged = plugin.stage(layout);
        let hooks = std::fs::read(staged.path().join(rules(layout).hooks_file.unwrap())).unwrap();
        let hooks: Value = serde_json::from_slice(&hooks).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", hooks.pointer(pointer).unwrap().as_str().unwrap()]);
        let mut child = shell
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        write!(child.stdin.take().unwrap(), "{input}").unwrap();
        let output = child.wait_with_output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let (gemini, call) = (
        "/hooks/BeforeTool/0/hooks/0/command",
        |path| json!({"tool_name": "write", "tool_input": {"path": path}}),
    );
    assert_eq!(
        run(Layout::Gemini, gemini, call(".env")),
        (2, "not with write\n".into())
    );
    assert_eq!(
        run(Layout::Gemini, gemini, call("a.txt")),
        (0, String::new())
    );
    let (code, answer) = run(
        Layout::Copilot,
        "/hooks/preToolUse/0/bash",
        json!({"toolName": "create", "toolArgs": {"path": ".env"}}),
    );
    let wanted =
        json!({"permissionDecision": "deny", "permissionDecisionReason": "not with create"});
    assert_eq!(
        (code, serde_json::from_str::<Value>(&answer).unwrap()),
        (0, wanted)
    );
}

#[test]
fn a_file_replaces_the_layouts_own_and_the_folder_goes_with_its_handle() {
    let plugin = Plugin::new("demo")
        .file("plugin.json", "mine")
        .file("bin/run", "#!/bin/sh\n");
    let staged = plugin.stage(Layout::Copilot);
    let path = staged.path().to_owned();
    assert_eq!(
        std::fs::read_to_string(path.join("plugin.json")).unwrap(),
        "mine"
    );
    assert_eq!(mode(path.join("bin/run")), 0o755);
    drop(staged);
    assert!(!path.exists());
}

#[test]
fn what_a_layout_cannot_hold_is_an_error() {
    let demo = || Plugin::new("demo");
    assert_says(
        demo().command("go", "").try_stage(Layout::Codex),
        "a plugin for codex can have no commands",
    );
    assert_says(
        demo()
            .hook_command(Event::SessionEnd, "true")
            .try_stage(Layout::OpenCode),
        "no hook for SessionEnd",
    );
    assert_says(
        Plugin::new("../up").try_stage(Layout::Claude),
        "the plugin \"../up\": a name is made of",
    );
    assert_says(
        demo()
            .skill("a", "", "")
            .skill("a", "", "")
            .try_stage(Layout::Claude),
        "two of that name",
    );
    assert_says(
        demo().file("../out", "").try_stage(Layout::Claude),
        "must stay inside",
    );
    assert_says(
        demo()
            .mcp("notes", &FakePlugin::synaps().start())
            .try_stage(Layout::Claude),
        "speaks synaps",
    );
    assert_says("cursor".parse::<Layout>(), "expected one of claude, codex");
}
