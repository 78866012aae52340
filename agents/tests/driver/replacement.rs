//! Replacing a plugin's remote server. The real agents call the fake in `tests/peers/agents`.

use rehearsal_agents::{AgentBuilder, claude};
use rehearsal_fakeplugin::FakePlugin;
use rehearsal_staging::agents::{Layout, Plugin};
use serde_json::{Value, json};

use crate::{assert_says, offline, stand_in};

fn config(kind: &str, url: &str) -> Value {
    json!({"mcpServers": {
        "notes": {"type": kind, "url": url, "headers": {"X-Team": "${TEAM}"}},
        "other": {"type": "http", "url": "https://other.invalid/mcp"},
        "local": {"command": "true"},
    }})
}

fn declared() -> Value {
    config("sse", "https://notes.invalid/sse")
}

fn read(path: &std::path::Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
fn only_the_agents_copy_of_that_server_changes() {
    let plugin = Plugin::new("demo")
        .file(".mcp.json", declared().to_string())
        .stage(Layout::Claude);
    let (agent, fake) = (
        stand_in(claude(), |_| Ok(0)),
        FakePlugin::mcp_over_http().start(),
    );
    let builder = || offline(claude(), &agent).headless().plugin(&plugin);
    let local = "http://localhost:1/sse";
    for (builder, wanted) in [
        (
            builder().fake_server("notes", &fake),
            config("http", fake.url()),
        ),
        (builder().local_server("notes", local), config("sse", local)),
    ] {
        let session = builder.start();
        let copy = read(
            &rehearsal_agents::internal::plugin_root(&session)
                .unwrap()
                .join(".mcp.json"),
        );
        for name in ["notes", "other"] {
            assert_eq!(copy["mcpServers"][name], wanted["mcpServers"][name]);
        }
    }
    assert_eq!(read(&plugin.path().join(".mcp.json")), declared());
}

#[test]
fn a_replacement_that_makes_no_sense_is_refused() {
    let plugin = Plugin::new("demo").file(".mcp.json", declared().to_string());
    let (agent, on_stdio) = (stand_in(claude(), |_| Ok(0)), FakePlugin::mcp().start());
    let builder = || offline(claude(), &agent).headless().fake_plugin(&plugin);
    let refuses = |builder: AgentBuilder, why| assert_says(builder.try_start(), &[why]);
    for name in ["note", "local"] {
        refuses(
            builder().local_server(name, "http://localhost/"),
            r#"their remote servers are ["notes", "other"]"#,
        );
    }
    refuses(
        builder().local_server("notes", "https://notes.invalid/"),
        "has to be on loopback",
    );
    refuses(
        builder().local_server("notes", "localhost:80"),
        "no whole URL",
    );
    refuses(builder().fake_server("notes", &on_stdio), "mcp_over_http");
    let over_http = FakePlugin::mcp_over_http().start();
    refuses(
        builder().fake_plugin(&Plugin::new("two").mcp("a", &over_http)),
        "replace that with `fake_server`",
    );
}
