use std::fs;
use std::path::Path;

use rehearsal_fakeplugin::{FakePlugin, On};
use rehearsal_staging::byob::{Plugin, Root};
use rehearsal_support::Error;
use serde_json::{Value, json};

use super::{BYOB_MANIFEST, json_in, talk, text};
use crate::{NATIVE, assert_says};

fn stage(plugin: Plugin) -> Result<Root, Error> {
    Root::builder().plugin(plugin).try_build()
}

#[test]
fn a_fake_is_declared_with_its_tools_and_hooks_and_runs_from_its_folder() {
    let fake = FakePlugin::byob()
        .tool("add", |_| Ok(json!("two")))
        .describe_tool("add", "Adds", json!({"type": "object"}))
        .answer(On::hook("on_turn_end"), Value::Null)
        .allow_unreached()
        .start();
    let root = Root::builder().fake(&fake).build();
    assert_eq!(root.env(), [("BYOB_HOME", root.path().into())]);
    let manifest = json_in(&root.path().join("plugins/fake"), BYOB_MANIFEST);
    let expected = json!({"id": "fake", "name": "fake", "version": "0.1.0",
        "backend": {"command": "./bin/fake"},
        "tools": [{"name": "add", "description": "Adds", "params": {"type": "object"},
            "run": "backend"}],
        "hooks": [{"event": "on_turn_end"}]});
    assert_eq!(manifest, expected);

    let init = json!({"type": "init", "v": 1});
    let call = json!({"type": "request", "id": 1, "method": "tool",
        "params": {"name": "add", "args": {}}});
    let input = format!("{init}\n{call}\n");
    let reply = talk(root.plugin_dir(), &manifest["backend"]["command"], &input);
    let reply: Value = serde_json::from_str(&reply).unwrap();
    assert_eq!(reply, json!({"type": "reply", "id": 1, "result": "two"}));
    assert_eq!(fake.launches()[0].dir, root.plugin_dir());
}

#[test]
fn an_executable_gets_what_the_builder_declares() {
    let closed = json!({"event": "before_tool_call", "fail": "closed"});
    let plugin = Plugin::new("tally")
        .executable(NATIVE)
        .tool("add", "Adds", json!({}))
        .hook(closed.clone())
        .hook("before_prompt")
        .event("turn_finished")
        .setting("UNIT", "lb")
        .setting("UNIT", "kg")
        .skill("count", "Counts: \"well\" # too", "Count them.");
    let root = stage(plugin).unwrap();
    let expected = json!({"id": "tally", "name": "tally", "version": "0.1.0",
        "backend": {"command": "./bin/tally", "events": ["turn_finished"]},
        "tools": [{"name": "add", "description": "Adds", "params": {}, "run": "backend"}],
        "hooks": [closed, {"event": "before_prompt"}],
        "settings": [{"key": "UNIT", "label": "UNIT", "default": "kg"}]});
    assert_eq!(json_in(root.plugin_dir(), BYOB_MANIFEST), expected);
    assert_eq!(
        text(root.plugin_dir().join("skills/count/SKILL.md")),
        "---\nname: count\ndescription: >\n  Counts: \"well\" # too\n---\nCount them.\n"
    );
}

#[test]
fn a_connector_is_a_fake_an_executable_or_an_entry() {
    let web = json!({"url": "https://example.invalid/mcp"});
    let plugin = Plugin::new("links")
        .connector("fake", &FakePlugin::mcp().start())
        .connector("own", Path::new(NATIVE))
        .connector("web", web.clone());
    let root = stage(plugin).unwrap();
    let servers = &json_in(root.plugin_dir(), BYOB_MANIFEST)["mcpServers"];
    assert_eq!(servers["web"], web);
    let anywhere = Path::new("/");
    assert_eq!(
        talk(anywhere, &servers["own"]["command"], "echo hi"),
        "hi\n"
    );
    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {
        "protocolVersion": "2025-06-18", "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"}}});
    let reply = talk(anywhere, &servers["fake"]["command"], &format!("{hello}\n"));
    assert!(reply.contains("serverInfo"), "{reply}");
}

#[test]
fn what_the_host_would_refuse_is_refused_with_the_cause() {
    let backend = FakePlugin::byob().tool("add-one", Ok).start();
    let plugin = || Plugin::new("p");
    for (plugin, cause) in [
        (Plugin::new("Tally"), "byob-plugin.json: id must be 1 to 48"),
        (plugin().fake(&backend), "tools[0].name must be"),
        (plugin().tool("a", "d", json!({})), "run needs a backend"),
        (plugin().event("turn_finished"), "backend must be a script"),
        (plugin().setting("unit", "kg"), "settings[0].key must be"),
        (
            plugin().skill("Count", "d", "b"),
            "its name must be 1 to 64",
        ),
        (
            plugin().connector("c", &backend),
            "the connector \"c\": the fake speaks byob, where one that speaks mcp",
        ),
        (
            plugin().manifest(json!({"backend": {"command": "./gone"}})),
            "backend.command names \"./gone\", which is not there",
        ),
    ] {
        assert_says(stage(plugin), cause);
    }
}

#[test]
fn a_skill_reaches_the_hosts_limit_and_no_further() {
    let skill = |body: usize| stage(Plugin::new("p").skill("s", "d", "b".repeat(body)));
    let root = skill(262_108).unwrap();
    let file = fs::metadata(root.plugin_dir().join("skills/s/SKILL.md"));
    assert_eq!(file.unwrap().len(), 256 << 10);
    assert_says(skill(262_109), "262145 bytes, and the limit is 262144");
}
