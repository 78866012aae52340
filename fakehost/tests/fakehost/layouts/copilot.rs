use super::*;
use crate::tripping::trips;

const MANIFEST: &str = "plugin.json";

fn with(path: &str, text: &str) -> Report {
    checked(&[(MANIFEST, NAMED), (path, text)])
}

trips! { "copilot";
    no_owner: "copilot.marketplace", "owner is missing" => with(".github/plugin/marketplace.json", r#"{"name": "m", "plugins": []}"#);
    marked_manifest: "copilot.manifest", "byte order mark" => with(MANIFEST, &marked(NAMED));
    listed_hooks: "copilot.manifest", "hooks is ignored" => with(MANIFEST, r#"{"hooks": ["h.json"]}"#);
    nameless: "copilot.metadata", "name is missing" => with(MANIFEST, "{}");
    deep_command: "copilot.layout", "only the files directly in commands" => with("commands/a/b.md", TEXT);
    bare_colon: "copilot.skills", "SKILL.md:2: it has front matter that is not YAML" => with(SKILL, "---\ndescription: a: b\n---\n");
    long_description: "copilot.skills", "the limit is 1024" => with(SKILL, &format!("---\ndescription: {}\n---\n", "a".repeat(1025)));
    undescribed_subagent: "copilot.skills", "description is missing" => with("agents/a.md", "---\nname: a\n---\n");
    undescribed_skill: "copilot.descriptions", "has no description" => with(SKILL, "---\nname: a\n---\n");
    empty_matcher: "copilot.hooks", "so no hook of this file loads" => with(HOOKS, &grouped("PreToolUse", "", "true"));
    marked_hooks: "copilot.hooks", "byte order mark" => with(HOOKS, &marked(r#"{"hooks": {}}"#));
    miscased_event: "copilot.hook_events", "is not an event; Stop is" => with(HOOKS, &grouped("stop", "", "true"));
    bare_star: "copilot.matchers", "is not a valid pattern" => with(HOOKS, &grouped("preToolUse", "*", "true"));
    missing_script: "copilot.hook_scripts", "s.sh does not exist" => with(HOOKS, &grouped("agentStop", "", "./s.sh"));
    unquoted_root: "copilot.hook_quoting", "outside quotes" => with(HOOKS, &grouped("agentStop", "", "ls $PLUGIN_ROOT"));
    no_command: "copilot.servers", "so no server of this file loads" => with(".mcp.json", r#"{"a": {}}"#);
    no_extensions: "copilot.lsp_servers", "fileExtensions is missing" => with("lsp.json", r#"{"lspServers": {"a": {"command": "true"}}}"#);
}

#[test]
fn what_it_forgives_passes() {
    assert_clean(&with(SKILL, &marked(TEXT)));
    assert_clean(&with("agents/README.md", "About these."));
    assert_clean(&with(HOOKS, &grouped("PreToolUse", "*", "true")));
    // A hook runs in the plugin's folder.
    let hooks = grouped("agentStop", "", "sh s.sh");
    assert_clean(&checked(&[
        (MANIFEST, NAMED),
        (HOOKS, &hooks),
        ("s.sh", ""),
    ]));
}

#[test]
fn a_part_that_only_an_entry_names_is_a_warning() {
    let shop = r#"{"name": "m", "owner": {"name": "A"}, "plugins": [{"name": "a", "source": "a", "skills": "other"}]}"#;
    let report = checked(&[
        (".github/plugin/marketplace.json", shop),
        ("a/other/a/SKILL.md", TEXT),
        ("a/skills/b/SKILL.md", TEXT),
    ]);
    assert_warns(
        &report,
        "copilot.marketplace",
        "plugins[0].skills is ignored",
    );
}

#[test]
fn its_documents_have_the_names_that_it_gives_them() {
    let files = [
        (MANIFEST, NAMED),
        (
            SKILL,
            "---\nname: b c\ndisable-model-invocation: true\n---\n",
        ),
        ("agents/d.agent.md", TEXT),
        ("commands/e.md", "Text."),
    ];
    assert_eq!(
        documents(Layout::Copilot, &files),
        ["(Skill b-c)", "Subagent d", "Command e"]
    );
}

#[test]
fn a_server_starts_in_the_plugin_with_its_variables_filled_in() {
    let server =
        r#"{"a": {"command": "SERVER", "args": ["${PLUGIN_ROOT}", "$GIVEN-$NONE", "${NONE:-d}"]}}"#;
    let (launch, root) = launched(&[(MANIFEST, NAMED), (".mcp.json", server)]);
    assert_eq!(launch.args(), [&root, "g-$NONE", "d"]);
    assert_eq!(launch.dir.to_str(), Some(&*root));
}
