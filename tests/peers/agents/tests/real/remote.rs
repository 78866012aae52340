//! A plugin's remote MCP server, replaced by the fake over HTTP, in each agent that has a client.

use std::time::Duration;

use rehearsal::agents::{Agent, AgentBuilder, PartKind, PartState, RealAgent};
use rehearsal::fakemodel::{FakeModel, Reply};
use rehearsal::fakeplugin::{FakePlugin, Fault, On};
use rehearsal::scenario::Outcome::{Fail, Pass};
use rehearsal::scenario::Suite;
use rehearsal::staging::agents::{Layout, Plugin, Staged};
use serde_json::json;

use crate::pinned::{self, Mode, cells, offline};

const TOKEN: &str = "made-up-token";

/// It declares the server `notes` at an address that does not exist, with two headers.
fn plugin(agent: RealAgent, kind: &str) -> Staged {
    let (url, layout) = ("https://notes.invalid/mcp", agent.name().parse().unwrap());
    let headers = json!({"Authorization": format!("Bearer {TOKEN}"), "X-Team": "blue"});
    let usual = |entry| json!({"mcpServers": {"notes": entry}});
    let (file, config) = match layout {
        Layout::Codex => (
            ".mcp.json",
            usual(json!({"url": url, "http_headers": headers})),
        ),
        Layout::Copilot => (
            ".mcp.json",
            usual(json!({"type": kind, "url": url, "headers": headers, "tools": ["*"]})),
        ),
        Layout::Droid => (
            "mcp.json",
            usual(json!({"type": kind, "url": url, "headers": headers})),
        ),
        Layout::Gemini => (
            "gemini-extension.json",
            json!({"name": "demo", "version": "1.0.0", "mcpServers": {"notes": {"httpUrl": url, "headers": headers}}}),
        ),
        Layout::Kimi => (
            "kimi.plugin.json",
            json!({"name": "demo", "mcpServers": {"notes": {"url": url, "headers": headers}}}),
        ),
        Layout::Qwen => (
            "qwen-extension.json",
            json!({"name": "demo", "version": "1.0.0", "mcpServers": {"notes": {"httpUrl": url, "headers": headers}}}),
        ),
        Layout::OpenCode => (
            "opencode.json",
            json!({"mcp": {"notes": {"type": "remote", "url": url, "headers": headers}}}),
        ),
        _ => (
            ".mcp.json",
            usual(json!({"type": kind, "url": url, "headers": headers})),
        ),
    };
    Plugin::new("demo")
        .file(file, config.to_string())
        .stage(layout)
}

fn fake(token: &str) -> FakePlugin {
    pinned::isolate();
    let echo = |args: serde_json::Value| Ok(json!(format!("heard {}", args["text"])));
    FakePlugin::mcp_over_http()
        .bearer_token(token)
        .tool("echo", echo)
        .start()
}

fn calling_model() -> FakeModel {
    let model = pinned::model();
    model.add([
        Reply::mcp_tool("notes", "echo", json!({"text": "ping"})),
        Reply::text("Done."),
    ]);
    model
}

/// Gives the state of the server and of each of its tools.
fn assert_calls(builder: AgentBuilder, server: &FakePlugin) -> Vec<PartState> {
    let session = builder.start();
    let turn = session.prompt("Call the tool").block();
    assert!(!turn.tools[0].is_error && turn.model_saw("heard"), "{turn}");
    let [call] = &server.calls("echo")[..] else {
        panic!("{turn}")
    };
    assert_eq!(call.params["arguments"], json!({"text": "ping"}));
    assert_eq!(
        [&call.headers["x-team"], &call.headers["authorization"]],
        ["blue", "[masked]"]
    );
    session.exit().block();
    assert!(
        !session
            .network_attempts()
            .contains(&"notes.invalid:443".into())
    );
    assert_eq!(server.violations(), []);
    let of_servers = session
        .parts()
        .into_iter()
        .filter(|it| matches!(it.kind, PartKind::McpServer | PartKind::McpTool));
    of_servers.map(|it| it.state).collect()
}

fn calls_the_fake(agent: RealAgent, mode: Mode) {
    let (plugin, server, model) = (plugin(agent, "http"), fake(TOKEN), calling_model());
    // These wait for a slow server only because the session tells them to.
    if matches!(agent.binary(), "codex" | "droid") {
        server.fault(On::handshake().once(), Fault::Delay(Duration::from_secs(2)));
    }
    let builder = offline(agent, mode, &model)
        .plugin(&plugin)
        .fake_server("notes", &server);
    assert_eq!(assert_calls(builder, &server), [PartState::Loaded; 2]);
    // Copilot falls back to a session if its probe takes a second, so the era itself is not certain.
    let probes = matches!(agent.binary(), "claude" | "copilot");
    assert_eq!(!server.calls("server/discover").is_empty(), probes);
}

fn calls_the_fake_in_place_of_an_older_transport(agent: RealAgent, mode: Mode) {
    let (plugin, server, model) = (plugin(agent, "sse"), fake(TOKEN), calling_model());
    let builder = offline(agent, mode, &model).plugin(&plugin);
    assert_calls(builder.fake_server("notes", &server), &server);
}

fn calls_a_local_url(agent: RealAgent, mode: Mode) {
    let (plugin, server, model) = (plugin(agent, "http"), fake(TOKEN), calling_model());
    let builder = offline(agent, mode, &model)
        .plugin(&plugin)
        .local_server("notes", server.url());
    assert_eq!(assert_calls(builder, &server), [PartState::Unchecked]);
}

fn a_wrong_token_fails_the_turn(agent: RealAgent, mode: Mode) {
    let (plugin, server, model) = (plugin(agent, "http"), fake("another"), pinned::model());
    // Codex ends before it asks.
    model.add([Reply::text("Done.")]);
    model.allow_unreached();
    let session = offline(agent, mode, &model)
        .plugin(&plugin)
        .fake_server("notes", &server)
        .start();
    let error = session
        .prompt("Say so")
        .fallible()
        .block()
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("its fake refused the agent: POST /mcp gets 401"),
        "{error}"
    );
}

fn a_scenario_file_replaces_it(agent: RealAgent, _: Mode) {
    pinned::isolate();
    let plugin = plugin(agent, "http");
    let file = plugin.path().join("a.rehearsal.yaml");
    let cases = format!(
        "servers:
  notes:
    token: {TOKEN}
    tools: {{find: {{result: two notes}}, drop: {{error: read only}}}}
cases:
  - name: answers
    steps:
      - prompt: Look
        model: [{{mcp_tool: {{server: notes, tool: find}}}}, {{mcp_tool: {{server: notes, tool: drop}}}}, {{text: Done.}}]
        expect: {{tools: [{{result: {{contains: two notes}}}}, {{is_error: true, result: {{contains: read only}}}}]}}
  - name: never meets its mode
    servers: {{notes: {{mode: forbidden}}}}
    steps: [{{prompt: Look}}]
"
    );
    std::fs::write(&file, cases).unwrap();
    let report = Suite::new()
        .env("PATH", pinned::path())
        .agent(agent.name())
        .file(file)
        .run();
    let outcome = |name| {
        report
            .cases
            .iter()
            .find(|it| it.name == name)
            .unwrap()
            .outcome
    };
    assert_eq!(
        ["loads", "answers", "never meets its mode"].map(outcome),
        [Pass, Pass, Fail],
        "{report}"
    );
    assert!(
        report
            .to_string()
            .contains("Status(403) for On::any_tool() never fired"),
        "{report}"
    );
}

cells! {
    claude_headless: claude Headless [
        calls_the_fake calls_the_fake_in_place_of_an_older_transport calls_a_local_url
        a_wrong_token_fails_the_turn a_scenario_file_replaces_it
    ];
    claude_pty: claude Pty [calls_the_fake];
    codex_headless: codex Headless [calls_the_fake a_wrong_token_fails_the_turn];
    copilot_headless: copilot Headless [calls_the_fake];
    droid_headless: droid Headless [calls_the_fake];
    gemini_headless: gemini Headless [calls_the_fake];
    kimi_headless: kimi Headless [] full [calls_the_fake];
    opencode_headless: opencode Headless [calls_the_fake];
    qwen_headless: qwen Headless [] full [calls_the_fake];
}
