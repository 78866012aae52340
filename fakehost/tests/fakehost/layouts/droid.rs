use super::*;
use crate::tripping::trips;

const MANIFEST: &str = ".factory-plugin/plugin.json";

fn with(path: &str, text: &str) -> Report {
    checked(&[(MANIFEST, NAMED), (path, text)])
}

trips! { "droid";
    missing_plugin: "droid.marketplace", "names gone, which does not exist" => with(".factory-plugin/marketplace.json", r#"{"name": "m", "plugins": [{"name": "a", "source": "gone"}]}"#);
    path_in_the_manifest: "droid.manifest", "hooks is ignored" => with(MANIFEST, r#"{"hooks": "./h.json"}"#);
    nameless: "droid.metadata", "name is missing" => with(MANIFEST, "{}");
    stray_subagent: "droid.layout", "it belongs in droids" => with("agents/a.md", TEXT);
    linked_skills: "droid.layout", "is a link" => {
        let folder = folder(&[(MANIFEST, NAMED), ("other/a/SKILL.md", TEXT)]);
        std::os::unix::fs::symlink("other", folder.as_ref().join("skills")).unwrap();
        check(&folder).block()
    };
    marked_skill: "droid.skills", "byte order mark" => with(SKILL, &marked(TEXT));
    capital_name: "droid.skills", "SKILL.md:2: name must be made of lower-case" => with(SKILL, &TEXT.replace("name: a", "name: A"));
    marked_subagent: "droid.descriptions", "byte order mark" => with("droids/a.md", &marked(TEXT));
    no_command: "droid.hooks", "command is missing" => with(HOOKS, r#"{"Stop": [{"hooks": [{}]}]}"#);
    another_agents_event: "droid.hook_events", "Droid calls it Stop" => with(HOOKS, &grouped("AfterAgent", "", "true"));
    bad_pattern: "droid.matchers", "is not a valid pattern" => with(HOOKS, &grouped("PreToolUse", "(", "true"));
    unknown_root: "droid.hook_scripts", "use ${DROID_PLUGIN_ROOT}" => with(HOOKS, &grouped("Stop", "", r#""$PLUGIN_ROOT"/s.sh"#));
    unquoted_root: "droid.hook_quoting", "outside quotes" => with(HOOKS, &grouped("Stop", "", "ls $DROID_PLUGIN_ROOT"));
    placeholder: "droid.servers", "tells no server where" => with("mcp.json", r#"{"mcpServers": {"a": {"command": "${DROID_PLUGIN_ROOT}/s"}}}"#);
}

#[test]
fn what_it_forgives_passes() {
    assert_clean(&with(
        SKILL,
        "---\r\nname: a\r\ndescription: \"Use when: x\r\n---\r\nText.",
    ));
    assert_clean(&with(
        "hooks.json",
        r#"{"Stop": [{"type": "command", "command": "true"}]}"#,
    ));
    assert_clean(&with("agents/openai.yaml", "a: b"));
    assert_warns(&with(MANIFEST, "{"), "droid.manifest", "is not valid JSON");
    let hooks = grouped("PreToolUse", "Bash", "true");
    assert_warns(&with(HOOKS, &hooks), "droid.matchers", "is called Execute");
}

#[test]
fn it_takes_the_subagents_of_a_layout_that_it_translates() {
    let files = [
        (".claude-plugin/plugin.json", NAMED),
        ("agents/b.md", TEXT),
        ("commands/c/d.sh", ""),
    ];
    assert_eq!(
        documents(Layout::Droid, &files),
        ["Subagent a", "(Command d)"]
    );
}

#[test]
fn only_a_servers_variables_are_filled_in() {
    let server = r#"{"mcpServers": {"a": {"command": "SERVER", "args": ["${GIVEN}"], "env": {"A": "${GIVEN}"}}}}"#;
    let (launch, _) = launched(&[(MANIFEST, NAMED), ("mcp.json", server)]);
    assert_eq!(launch.args(), ["${GIVEN}"]);
    assert_eq!(launch.env["A"], "g");
}
