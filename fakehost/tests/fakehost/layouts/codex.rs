use std::time::Duration;

use super::*;
use crate::tripping::trips;

const MANIFEST: &str = ".codex-plugin/plugin.json";
const MARKETPLACE: &str = ".agents/plugins/marketplace.json";

fn with(path: &str, text: &str) -> Report {
    checked(&[(MANIFEST, NAMED), (path, text)])
}

trips! { "codex";
    undotted_source: "codex.marketplace", "source must be a path that starts with ./" => with(MARKETPLACE, r#"{"name": "m", "plugins": [{"name": "a", "source": "a"}]}"#);
    renamed_entry: "codex.marketplace", r#"but the plugin is called "a""# => with(MARKETPLACE, r#"{"name": "m", "plugins": [{"name": "b", "source": "./"}]}"#);
    entry_without_a_manifest: "codex.manifest", "names a folder that has no" => checked(&[(MARKETPLACE, r#"{"name": "m", "plugins": [{"name": "a", "source": "./"}]}"#)]);
    marked_manifest: "codex.manifest", "byte order mark" => with(MANIFEST, &marked(NAMED));
    undotted_path: "codex.manifest", "skills must be a path inside" => with(MANIFEST, r#"{"skills": "other"}"#);
    no_version: "codex.metadata", "version is missing" => with(MANIFEST, r#"{"name": "a"}"#);
    stray_hooks: "codex.layout", "it belongs in hooks/hooks.json" => with("hooks.json", "{}");
    marked_skill: "codex.skills", "byte order mark" => with(SKILL, &marked(TEXT));
    undescribed_skill: "codex.skills", "description is missing" => with(SKILL, "---\nname: a\n---\n");
    versioned_hooks: "codex.hooks", "hooks.json:2: version is not a field" => with(HOOKS, "{\r\n\"version\": 1}");
    prompt_hook: "codex.hooks", "prompt, which is never run" => with(HOOKS, r#"{"hooks": {"Stop": [{"hooks": [{"type": "prompt"}]}]}}"#);
    another_agents_event: "codex.hook_events", "Codex calls it PreToolUse" => with(HOOKS, &grouped("BeforeTool", "", "true"));
    looking_ahead: "codex.matchers", "look-around" => with(HOOKS, &grouped("PreToolUse", "^(?!Bash)", "true"));
    missing_script: "codex.hook_scripts", "s.sh does not exist" => with(HOOKS, &grouped("Stop", "", r#""$PLUGIN_ROOT/s.sh""#));
    unquoted_root: "codex.hook_quoting", "outside quotes" => with(HOOKS, &grouped("Stop", "", "ls $PLUGIN_ROOT"));
    placeholder: "codex.servers", "is not replaced" => with(".mcp.json", r#"{"a": {"command": "${CLAUDE_PLUGIN_ROOT}/s"}}"#);
}

#[test]
fn what_it_forgives_passes() {
    assert_clean(&with(
        SKILL,
        "---\r\ndescription: Use when: x\r\nhint: [a] [b]\r\nhint: c\r\n---\r\n",
    ));
    assert_clean(&with(HOOKS, &grouped("PreToolUse", "(?i)bash", "true")));
    assert_clean(&with(
        ".mcp.json",
        r#"{"a": {"command": "gone", "enabled": false}}"#,
    ));
    let entry = r#"{"name": "m", "plugins": [{"name": "a", "source": "./", "version": "1", "description": "A"}]}"#;
    assert_clean(&checked(&[(MARKETPLACE, entry), (SKILL, TEXT)]));
    assert_warns(
        &with(MANIFEST, r#"{"skills": "skills"}"#),
        "codex.manifest",
        "starts with ./",
    );
}

#[test]
fn its_documents_have_the_names_that_it_gives_them() {
    let files = [
        (MANIFEST, NAMED),
        ("skills/x/b/SKILL.md", "---\ndescription: B\n---\n"),
        ("skills/y/SKILL.md", TEXT),
        (
            "skills/y/agents/openai.yaml",
            "policy: {allow_implicit_invocation: false}",
        ),
        ("commands/c/d.md", TEXT),
        ("commands/e.md", "---\ndescription: E\n---\n$ARGUMENTS"),
    ];
    assert_eq!(
        documents(Layout::Codex, &files),
        ["Skill b", "(Skill a)", "Skill source-command-c-d"]
    );
}

#[test]
fn one_broken_hook_takes_those_of_its_file_and_no_others() {
    let sound = r#"{"hooks": [{"type": "command", "command": "true", "timeout": 5}]}"#;
    let folder = folder(&[
        (MANIFEST, r#"{"hooks": ["./a.json", "./b.json"]}"#),
        ("a.json", &format!(r#"{{"hooks": {{"Stop": [{sound}]}}}}"#)),
        (
            "b.json",
            &format!(r#"{{"hooks": {{"PreToolUse": [{sound}, 1]}}}}"#),
        ),
    ]);
    let hooks = plugins::read(Layout::Codex, folder.as_ref()).unwrap().hooks;
    let hooks = Vec::from_iter(hooks.iter().map(|it| (&*it.event, it.timeout)));
    assert_eq!(hooks, [("Stop", Duration::from_secs(5))]);
}

#[test]
fn a_server_gets_its_words_as_they_are_and_few_variables() {
    let server = r#"{"a": {"command": "SERVER", "args": ["$GIVEN"], "cwd": ".", "env_vars": ["CARGO_PKG_NAME"]}}"#;
    let (launch, root) = launched(&[(MANIFEST, NAMED), (".mcp.json", server)]);
    assert_eq!(launch.args(), ["$GIVEN"]);
    assert_eq!(launch.dir.to_str(), Some(&*root));
    let has = |name| launch.env.contains_key(name);
    assert_eq!(
        (has("CARGO_PKG_NAME"), has("CARGO_PKG_VERSION")),
        (true, false)
    );
}
