use std::fs;

use rehearsal_fakeplugin::{FakePlugin, On};
use rehearsal_staging::synaps::{Plugin, Root};
use rehearsal_support::{Error, Scratch};
use serde_json::{Value, json};

use super::{SYNAPS_MANIFEST, json_in, talk, text, write};
use crate::{NATIVE, assert_says};

fn stage(plugin: Plugin) -> Result<Root, Error> {
    Root::builder().plugin(plugin).try_build()
}

fn native() -> Plugin {
    Plugin::new("tally").executable(NATIVE)
}

fn extension(root: &Root) -> Value {
    json_in(root.plugin_dir(), SYNAPS_MANIFEST)["extension"].take()
}

#[test]
fn the_variables_lead_a_host_to_a_fake_that_only_the_root_keeps_alive() {
    let fake = FakePlugin::synaps().tool("add", |_| Ok(json!(2))).start();
    let root = Root::builder().fake(&fake).build();
    drop(fake);
    let expected = [
        ("SYNAPS_BASE_DIR", root.path().into()),
        ("SYNAPS_DISABLE_PROJECT_PLUGINS", "1".into()),
    ];
    assert_eq!(root.env(), expected);
    assert_eq!(root.plugin_dir(), root.path().join("plugins/fake"));

    let params = json!({"synaps_version": "0.11.1", "extension_protocol_version": 1,
        "plugin_id": "fake", "plugin_root": null, "config": {}});
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    let frame = format!("Content-Length: {}\r\n\r\n{body}", body.to_string().len());
    let reply = talk(root.plugin_dir(), &extension(&root)["command"], &frame);
    assert!(reply.contains(r#""name":"add""#), "{reply}");

    let path = root.path().to_owned();
    drop(root);
    assert!(!path.exists());
}

#[test]
fn a_fake_is_granted_what_it_declares_and_what_it_can_request() {
    let fake = FakePlugin::synaps()
        .provider("lab", ["tiny"])
        .command("count")
        .answer(On::hook("after_tool_call"), json!({"action": "continue"}))
        .answer(On::hook("before_message"), json!({"action": "continue"}))
        .allow_unreached()
        .start();
    let filtered = json!({"hook": "after_tool_call", "tool": "bash"});
    let root = stage(Plugin::new("all").fake(&fake).hook(filtered.clone())).unwrap();
    let expected = json!({"name": "all", "version": "0.1.0",
        "commands": [{"name": "count", "interactive": true}],
        "extension": {"runtime": "process", "command": "./bin/all",
            "hooks": [filtered, {"hook": "before_message"}],
            "permissions": ["tools.intercept", "tools.transform_output", "tools.register",
                "providers.register", "privacy.llm_content", "memory.read", "memory.write",
                "config.write", "config.subscribe"]}});
    assert_eq!(json_in(root.plugin_dir(), SYNAPS_MANIFEST), expected);
}

#[test]
fn stated_permissions_replace_the_derived_ones() {
    let fake = FakePlugin::synaps().start();
    let plugin = Plugin::new("bare").fake(&fake).permissions(["memory.read"]);
    let root = stage(plugin.clone()).unwrap();
    assert_eq!(extension(&root)["permissions"], json!(["memory.read"]));
    assert_says(
        stage(plugin.hook("on_session_end")),
        "cannot stage the plugin \"bare\": .synaps-plugin/plugin.json: extension.hooks[0] \
         needs \"session.lifecycle\" in extension.permissions",
    );
}

#[test]
fn a_script_is_staged_with_its_settings_tools_skills_and_files() {
    let dir = Scratch::new("script");
    write(dir.path(), "run.sh", "#!/bin/sh\necho ran\n");
    let plugin = Plugin::new("tally")
        .executable(dir.path().join("run.sh"))
        .setting("unit", "a = b")
        .deferred_tool("add", "Adds", json!({"type": "object"}))
        .skill("count", "Counts: \"well\", too", "Count them.")
        .manifest(json!({"version": null, "extension": {"args": ["-v"]}}))
        .file("data/seed.txt", "7");
    let root = Root::builder().plugin(plugin);
    let root = root.file("config", "model = local/m\n").build();
    let (dir, extension) = (root.plugin_dir(), extension(&root));
    assert_eq!(talk(dir, &extension["command"], ""), "ran\n");
    assert_eq!(extension["args"], json!(["-v"]));
    assert_eq!(json_in(dir, SYNAPS_MANIFEST).get("version"), None);
    assert_eq!(extension["config"], json!([{"key": "unit"}]));
    assert_eq!(text(dir.join("config")), "unit = a = b\n");
    assert_eq!(extension["deferred"]["tools"][0]["name"], "add");
    assert_eq!(
        text(dir.join("skills/count/SKILL.md")),
        "---\nname: count\ndescription: Counts: \"well\", too\n---\nCount them.\n"
    );
    assert_eq!(text(dir.join("data/seed.txt")), "7");
    assert_eq!(text(root.path().join("config")), "model = local/m\n");
}

#[test]
fn a_plugin_of_skills_alone_has_no_extension() {
    let root = stage(Plugin::new("notes").skill("note", "Notes", "Note it.")).unwrap();
    assert_eq!(extension(&root), Value::Null);
    assert!(root.plugin_dir().join("skills/note/SKILL.md").is_file());
}

#[test]
fn what_the_host_would_refuse_or_misread_is_refused_with_the_cause() {
    let mcp = FakePlugin::mcp().start();
    let skill = |name, description, body| native().skill(name, description, body);
    for (plugin, cause) in [
        (Plugin::new("../up"), "must be the name of one folder"),
        (Plugin::new("a.old"), "for a backup, and passes over it"),
        (
            native().fake(&mcp),
            "speaks mcp, where one that speaks synaps",
        ),
        (native().executable("/no/such"), "cannot read /no/such"),
        (
            native().cargo("no-such"),
            "cannot build the package `no-such`",
        ),
        (Plugin::new("a").hook("on_compaction"), "command is missing"),
        (native().hook("Stop"), "hooks[0].hook must be one of"),
        (native().setting("a.b", "1"), "config[0].key must be a name"),
        (native().setting("a=b", "1"), "has the key \"a=b\""),
        (native().setting("a", "1\nb = 2"), "must be one line"),
        (native().file("../x", ""), "must stay inside"),
        (skill("a/b", "d", "b"), "the skill \"a/b\": its name must"),
        (skill("a", "one\ntwo", "b"), "description must be one line"),
        (skill("a", "Says \"hi\"", "b"), "would strip the quotes"),
        (skill("a", "d", "\n"), "its body is blank"),
    ] {
        assert_says(stage(plugin), cause);
    }
    let pair = |a, b| {
        Root::builder()
            .plugin(Plugin::new(a))
            .plugin(Plugin::new(b))
    };
    assert_says(pair("a", "a").try_build(), "two plugins have the id \"a\"");
    assert_says(pair("a-b", "A_b").try_build(), "\"A_b\" from \"a-b\"");
}

#[test]
fn a_skill_reaches_the_hosts_limits_and_no_further() {
    let skill = |description: usize, body: usize| {
        stage(Plugin::new("p").skill("s", "d".repeat(description), "b".repeat(body)))
    };
    let size = |root: Root| fs::metadata(root.plugin_dir().join("skills/s/SKILL.md")).unwrap();
    assert_eq!(size(skill(8162, 1).unwrap()).len(), 8192 + 2);
    assert_says(skill(8163, 1), "takes 8193 bytes, and the limit is 8192");
    assert_eq!(size(skill(1, 1_048_544).unwrap()).len(), 1 << 20);
    assert_says(skill(1, 1_048_545), "takes 1048577 bytes");
}

#[test]
#[should_panic(expected = "this root has no plugin")]
fn an_empty_root_has_a_directory_for_plugins_and_no_first_one() {
    let root = Root::builder().build();
    assert!(root.path().join("plugins").is_dir());
    root.plugin_dir();
}
