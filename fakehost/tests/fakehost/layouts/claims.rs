//! Which readers a folder is given to, and that none of them trips over a file.

use serde_json::{Value, json};

use super::*;

fn readers(files: Files<'_>) -> Vec<&'static str> {
    Vec::from_iter(
        plugins::readers_of(folder(files).as_ref())
            .iter()
            .map(|it| it.id),
    )
}

#[test]
fn a_folder_is_read_for_those_that_it_is_meant_for() {
    let standard = super::standards::manifest("");
    let cases: [(Files<'_>, &[&str]); 15] = [
        (&[(SKILL, TEXT)], &["claude"]),
        (&[("a/SKILL.md", TEXT)], &["agent-skills"]),
        (&[("a/SKILL.md", TEXT), ("b/skills/c/SKILL.md", TEXT)], &[]),
        (&[("droids/a.md", TEXT)], &["droid"]),
        (&[("plugin.json", NAMED)], &["copilot"]),
        (&[(".plugin/plugin.json", NAMED)], &["copilot"]),
        (&[(".goose-plugin/plugin.json", NAMED)], &["goose"]),
        (&[(".kimi-plugin/plugin.json", NAMED)], &["kimi"]),
        (&[("qwen-extension.json", NAMED)], &["qwen"]),
        (&[("plugin.json", &standard)], &["agent-plugins"]),
        (
            &[
                ("plugin.json", &standard),
                ("com.github.copilot/lsp.json", "{}"),
            ],
            &["copilot", "agent-plugins"],
        ),
        (
            &[
                ("package.json", NAMED),
                ("prompts/a.md", ""),
                ("index.js", ""),
            ],
            &[],
        ),
        (
            &[("package.json", r#"{"pi": {}, "main": ".opencode/a.js"}"#)],
            &["opencode", "pi"],
        ),
        (
            &[("opencode.json", "{}"), (".claude/settings.json", "{}")],
            &["claude", "opencode"],
        ),
        (
            &[
                ("gemini-extension.json", "{"),
                (".codex-plugin/plugin.json", "{"),
            ],
            &["codex", "gemini"],
        ),
    ];
    for (files, expected) in cases {
        assert_eq!(readers(files), expected, "{files:?}");
    }
}

#[test]
fn each_agent_takes_the_skill_of_a_plugin_for_claude_code_unless_it_needs_its_own_manifest() {
    let files = [(".claude-plugin/plugin.json", NAMED), (SKILL, TEXT)];
    for &layout in Layout::ALL {
        let expected: &[&str] = match layout {
            Layout::Gemini | Layout::Kimi | Layout::Qwen => &[],
            _ => &["Skill a"],
        };
        assert_eq!(documents(layout, &files), expected, "{layout}");
    }
}

/// Each way of putting a value of another type in one place of `whole`.
fn damaged(whole: &Value) -> Vec<Value> {
    let mut all = vec![json!(""), json!([null])];
    let keys = whole
        .as_object()
        .into_iter()
        .flat_map(|it| it.keys().cloned());
    let indexes = (0..whole.as_array().map_or(0, Vec::len)).map(|it| it.to_string());
    for pointer in keys.chain(indexes).map(|it| format!("/{it}")) {
        for inner in damaged(whole.pointer(&pointer).unwrap()) {
            *all.push_mut(whole.clone()).pointer_mut(&pointer).unwrap() = inner;
        }
    }
    all
}

#[test]
fn any_value_in_any_field_is_read_and_each_problem_has_a_rule() {
    let server = json!({"a": {"type": "local", "command": "a", "args": ["b"], "cwd": "."}});
    let events = json!({"SessionStart": [{"matcher": "a", "hooks": [{"type": "command", "command": "a", "timeout": 1}]}]});
    let whole = json!({
        "name": "a", "version": "1", "skills": ["./skills"], "commands": "./", "hooks": events,
        "mcpServers": server, "mcp": server, "lspServers": server, "contextFileName": ["a"],
        "plugin": ["./"], "main": "a", "agent": {"a": {"prompt": "{file:a}"}}, "pi": {"skills": ["*"]},
    });
    let folder = folder(&[(SKILL, TEXT)]);
    let manifests = ".codex-plugin/plugin.json .factory-plugin/plugin.json gemini-extension.json \
        .goose-plugin/plugin.json kimi.plugin.json qwen-extension.json \
        plugin.json opencode.json package.json hooks/hooks.json .mcp.json mcp.json";
    damaged(&whole).iter().fold(folder, |folder, value| {
        let files = manifests.split_whitespace();
        let folder = files.fold(folder, |folder, file| folder.file(file, value.to_string()));
        for &layout in Layout::ALL {
            let parts = plugins::reader_for(layout, folder.as_ref()).parts;
            for problem in plugins::read(layout, folder.as_ref()).unwrap().problems {
                assert!(parts.contains(&problem.part), "{layout}: {problem}");
            }
        }
        folder
    });
}
