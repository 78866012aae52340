//! What agents and model APIs make of a server's tools.

use rehearsal_fakehost::{Checker, Outcome, Report, check};
use rehearsal_fakeplugin::FakePlugin;
use serde_json::{Value, json};

use super::{NAMED, folder};

fn outcome(report: &Report) -> Outcome {
    report.get("agents.mcp_tools").unwrap().outcome
}

fn serving(name: &str, schema: Value) -> FakePlugin {
    FakePlugin::mcp()
        .describe_tool(name, "A tool", schema)
        .start()
}

fn property(name: &str, schema: Value) -> Value {
    json!({"type": "object", "properties": {name: schema}})
}

/// The outcome and the text for a plugin that has the server as `s`.
fn in_plugin(agent: &str, server: &FakePlugin) -> (Outcome, String) {
    let servers = json!({"mcpServers": {"s": {"command": server.path()}}}).to_string();
    let config = json!({"mcp": {"s": {"type": "local", "command": [server.path()]}}}).to_string();
    let plugin = match agent {
        "opencode" => folder(&[("opencode.json", &config)]),
        _ => folder(&[
            (&format!(".{agent}-plugin/plugin.json"), NAMED),
            (".mcp.json", &servers),
        ]),
    };
    let report = check(&plugin).block();
    (outcome(&report), report.to_string())
}

#[test]
fn what_the_plugins_agent_drops_or_has_refused_fails_and_what_it_changes_warns() {
    use Outcome::{Fail, Pass, Warn};
    let plain = property("a", json!({}));
    let choice = json!({"type": "object", "properties": {}, "oneOf": [plain]});
    let array = property("a", json!({"type": "array"}));
    // Claude Code's prefix, `mcp__plugin_a_s__`, has 17 characters.
    let [fits, doubtful, long] = [47, 111, 112].map(|len| "n".repeat(len));
    for (agent, name, schema, outcome, words) in [
        ("claude", &*fits, &plain, Pass, ""),
        (
            "claude",
            &doubtful,
            &plain,
            Warn,
            "(anthropic.tool_reference)",
        ),
        (
            "claude",
            &long,
            &plain,
            Fail,
            "it is left out, since it has 129 characters",
        ),
        (
            "claude",
            "t",
            &property("a[b]", json!({})),
            Fail,
            "the property \"a[b]\"",
        ),
        (
            "claude",
            "t",
            &choice,
            Warn,
            "the agent takes `oneOf` out of the root",
        ),
        ("claude", "t", &array, Pass, ""),
        (
            "codex",
            "t",
            &choice,
            Warn,
            "OpenAI may refuse the request (openai.responses_root)",
        ),
        (
            "opencode",
            "t",
            &array,
            Fail,
            "OpenAI refuses the request (openai.array_items)",
        ),
    ] {
        let (found, text) = in_plugin(agent, &serving(name, schema.clone()));
        assert!(
            found == outcome && text.contains(words),
            "{agent}, {schema}: {text}"
        );
    }
}

#[test]
fn a_bare_server_gets_a_warning_that_tells_of_each_agent() {
    let server = serving("t", property("a[b]", json!({"type": "array"})));
    let report = Checker::new()
        .mcp(std::process::Command::new(server.path()))
        .block();
    assert_eq!(outcome(&report), Outcome::Warn);
    assert!(report.passed(), "{report}");
    for words in [
        "in Claude Code: it is left out",
        "in Codex: the agent says that an array without `items` holds strings",
        ": it is sent, and taken",
        ": it is sent, but has an array without `items` at `properties/a[b]`",
    ] {
        assert!(
            report.to_string().contains(words),
            "no {words:?} in {report}"
        );
    }
}
