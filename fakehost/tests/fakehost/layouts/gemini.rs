use super::*;
use crate::tripping::trips;

const MANIFEST: &str = "gemini-extension.json";

fn with(path: &str, text: &str) -> Report {
    checked(&[(MANIFEST, NAMED), (path, text)])
}

trips! { "gemini";
    no_version: "gemini.manifest", "version is missing" => with(MANIFEST, r#"{"name": "a"}"#);
    marked_manifest: "gemini.manifest", "byte order mark" => with(MANIFEST, &marked(NAMED));
    missing_context: "gemini.manifest", "names a.md, which does not exist" => with(MANIFEST, r#"{"name": "a", "version": "1.0.0", "contextFileName": "a.md"}"#);
    odd_version: "gemini.metadata", "such as 1.0.0" => with(MANIFEST, r#"{"name": "a", "version": "1"}"#);
    command_in_markdown: "gemini.layout", "takes commands in TOML" => with("commands/a.md", TEXT);
    nameless_skill: "gemini.skills", "name is missing" => with(SKILL, "---\ndescription: A\n---\n");
    broken_command: "gemini.skills", "a.toml:2: it is not valid TOML" => with("commands/a.toml", "prompt = 'A'\r\nb = \r\n");
    listed_prompt: "gemini.skills", "a.toml:2: prompt must be a string" => with("commands/a.toml", "\nprompt = []");
    marked_command: "gemini.skills", "byte order mark" => with("commands/a.toml", &marked("prompt = 'A'"));
    coloured_subagent: "gemini.skills", "a.md:4: color is not a field" => with("agents/a.md", "---\nname: a\ndescription: A\ncolor: red\n---\n");
    no_outer_key: "gemini.hooks", "hooks is missing" => with(HOOKS, r#"{"BeforeTool": []}"#);
    another_agents_event: "gemini.hook_events", "Gemini CLI calls it BeforeTool" => with(HOOKS, &grouped("PreToolUse", "", "true"));
    pattern_for_a_word: "gemini.matchers", "one whole word" => with(HOOKS, &grouped("SessionStart", "startup|clear", "true"));
    missing_script: "gemini.hook_scripts", "s.sh does not exist" => with(HOOKS, &grouped("AfterAgent", "", r#""${extensionPath}${/}s.sh""#));
    unquoted_root: "gemini.hook_quoting", "outside quotes" => with(HOOKS, &grouped("AfterAgent", "", "ls ${extensionPath}"));
    no_transport: "gemini.servers", "command is missing" => with(MANIFEST, r#"{"name": "a", "version": "1.0.0", "mcpServers": {"a": {}}}"#);
    no_priority: "gemini.settings", "a.toml:2: rule[0].priority is missing" => with("policies/a.toml", "\n[[rule]]\ntoolName = 'a'\ndecision = 'deny'");
}

#[test]
fn what_it_forgives_passes() {
    assert_clean(&with(
        SKILL,
        &marked("---\nname: a\ndescription: Use when: x\n---\n"),
    ));
    assert_clean(&with("agents/_a.md", "---\ncolor: red\n---\n"));
    let hooks = r#"{"hooks": {"AfterAgent": [{"hooks": [{"type": "command", "command": "true", "timeout": 30}]}]}}"#;
    assert_warns(&with(HOOKS, hooks), "gemini.hooks", "timeout of 30ms");
}

#[test]
fn in_a_file_that_it_shares_what_is_for_the_other_agent_is_no_fault() {
    let manifest = Folder::manifest(serde_json::json!({}));
    let shared = |event, matcher| {
        let hooks = grouped(event, matcher, r#"sh "${CLAUDE_PLUGIN_ROOT}/s.sh""#);
        checked(&[
            (MANIFEST, NAMED),
            (".claude-plugin/plugin.json", &manifest),
            (HOOKS, &hooks),
            ("s.sh", ""),
        ])
    };
    assert_clean(&shared("PreToolUse", "Bash"));
    assert_clean(&shared("SessionStart", "startup|clear"));
    // This one it does run.
    assert_eq!(
        shared("SessionStart", "startup").ids(Outcome::Fail),
        ["gemini.hook_scripts"]
    );
}

#[test]
fn its_documents_have_the_names_that_it_gives_them() {
    let files = [
        (MANIFEST, NAMED),
        (SKILL, "---\nname: b:c\ndescription: A\n---\n"),
        ("commands/d/e f.toml", "prompt = 'A'"),
        ("agents/g.md", TEXT),
        ("GEMINI.md", "Text."),
    ];
    let expected = [
        "Skill b-c",
        "(Command d:e_f)",
        "Subagent a",
        "Context GEMINI.md",
    ];
    assert_eq!(documents(Layout::Gemini, &files), expected);
}

#[test]
fn a_server_gets_its_placeholders_and_no_variable_that_loads_code() {
    let server = r#"{"command": "SERVER", "args": ["${extensionPath}${/}a", "$GIVEN"], "env": {"RUBYLIB": "a"}}"#;
    let manifest =
        format!(r#"{{"name": "a", "version": "1.0.0", "mcpServers": {{"a": {server}}}}}"#);
    let (launch, root) = launched(&[(MANIFEST, &manifest)]);
    assert_eq!(launch.args(), [&format!("{root}/a"), "g"]);
    assert!(!launch.env.contains_key("RUBYLIB"));
}
