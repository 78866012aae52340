use super::*;
use crate::tripping::trips;

const CONFIG: &str = "opencode.json";

fn with(path: &str, text: &str) -> Report {
    checked(&[(path, text)])
}

trips! { "opencode";
    broken_config: "opencode.manifest", "opencode.json:2: it is not valid JSON" => with(CONFIG, "{\r\n]");
    another_agents_key: "opencode.manifest", "mcpServers is ignored" => with(CONFIG, r#"{"mcpServers": {"a": {}}}"#);
    unfound_module: "opencode.layout", "only .js and .ts files" => with(".opencode/plugins/a.mjs", "");
    nameless_skill: "opencode.skills", "name is missing" => with(".opencode/skills/a/SKILL.md", "---\ndescription: A\n---\n");
    listed_tools: "opencode.skills", "tools must be an object" => with(".opencode/agents/a.md", "---\ntools: Read\n---\n");
    undescribed_command: "opencode.descriptions", "has no front matter" => with(".opencode/command/a.md", "Text.");
    broken_module: "opencode.modules", "a.js:2: it does not load" => with(".opencode/plugins/a.js", "export const a = {\n]");
    missing_main: "opencode.modules", "names a.js, which does not exist" => with("package.json", r#"{"keywords": ["opencode-plugin"], "main": "a.js"}"#);
    missing_plugin: "opencode.modules", "plugin[0][0] names a.js" => with(CONFIG, r#"{"plugin": [["./a.js", {}]]}"#);
    unlisted_command: "opencode.servers", "must be a list of the program" => with(CONFIG, r#"{"mcp": {"a": {"type": "local", "command": "a"}}}"#);
    unlisted_lsp_command: "opencode.lsp_servers", "must be a list" => with(CONFIG, r#"{"lsp": {"a": {"command": "a"}}}"#);
}

#[test]
fn what_it_forgives_passes() {
    assert_clean(&with(
        "opencode.jsonc",
        &marked("{\n// A\n\"mcp\": {\"a\": {\"enabled\": true}},}"),
    ));
    assert_clean(&with(".opencode/skill/a/SKILL.md", &marked(TEXT)));
    let importer = (".opencode/plugins/a.js", "export * from './b.mjs'");
    assert_clean(&checked(&[importer, (".opencode/plugins/b.mjs", "")]));
    let package =
        r#"{"keywords": ["opencode-plugin"], "main": "dist/a.js", "scripts": {"build": "a"}}"#;
    assert_warns(
        &with("package.json", package),
        "opencode.modules",
        "build the package",
    );
}

#[test]
fn the_folders_at_the_top_of_a_package_are_its_own() {
    let package =
        r#"{"keywords": ["opencode-plugin"], "exports": {"./server": {"import": "./a.js"}}}"#;
    let report = checked(&[
        ("package.json", package),
        ("a.js", ""),
        ("agents/a.md", "---\ntools: Read\n---\n"),
    ]);
    assert_clean(&report);
    assert_eq!(
        report.get("opencode.modules").unwrap().outcome,
        Outcome::Pass
    );
}

#[test]
fn its_documents_have_the_names_that_it_gives_them() {
    let files = [
        (
            CONFIG,
            r#"{"agent": {"b": {"mode": "primary"}, "build": {}}}"#,
        ),
        ("skills/x/SKILL.md", TEXT),
        ("commands/c/d.md", "Text."),
        ("agents/e/f.md", "Text."),
    ];
    let expected = [
        "(Subagent b)",
        "(Subagent build)",
        "Skill a",
        "(Command c/d)",
        "Subagent e/f",
    ];
    assert_eq!(documents(Layout::OpenCode, &files), expected);
}

#[test]
fn a_server_starts_in_the_project_with_its_variables_filled_in() {
    let config =
        r#"{"mcp": {"a": {"type": "local", "command": ["SERVER", "{env:GIVEN}-{env:NONE}"]}}}"#;
    let (launch, root) = launched(&[(CONFIG, config)]);
    assert_eq!(launch.args(), ["g-"]);
    assert_eq!(launch.dir.to_str(), Some(&*root));
}
