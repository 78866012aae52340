//! The MCP host and its checks against the official servers.

mod http;
#[path = "../shared/installed.rs"]
mod installed;
#[path = "../shared/served.rs"]
mod served;

use std::process::Command;

use rehearsal::fakehost::mcp::{Era, Host, HostBuilder};
use rehearsal::fakehost::{Checker, HostErrorKind, Outcome, Report};
use rehearsal::{Ending, Scratch};
use serde_json::{Value, json};

const EVERYTHING: &str = "node_modules/@modelcontextprotocol/server-everything/dist/index.js";
const LONG: &str = "trigger-long-running-operation";

struct Server {
    command: Command,
    _home: Scratch,
}

fn server(mut command: Command) -> Server {
    let home = Scratch::new("home");
    command.env_clear().env("HOME", home.path());
    Server {
        command,
        _home: home,
    }
}

fn rmcp() -> Server {
    server(Command::new(env!("CARGO_BIN_EXE_rmcp-server")))
}

fn node(script: &str) -> Server {
    server(installed::node(script))
}

fn python() -> Server {
    server(installed::python("server.py"))
}

fn check(checker: Checker, server: Server) -> Report {
    let checker = checker.call("echo", json!({"text": "hi", "message": "hi"}));
    checker.mcp(&server.command).block()
}

#[track_caller]
fn assert_found(report: &Report, failed: &[&str], warned: &[&str], passed: &[&str]) {
    assert_eq!(report.ids(Outcome::Fail), failed, "{report}");
    assert_eq!(report.ids(Outcome::Warn), warned, "{report}");
    let all_passed = report.ids(Outcome::Pass);
    assert!(passed.iter().all(|id| all_passed.contains(id)), "{report}");
}

#[test]
fn rmcp_passes() {
    // Both warnings are for our handler, which looks at neither the cursor nor the name.
    let warned = ["mcp.bad_cursor", "mcp.unknown_tool"];
    let passed = ["mcp.ping", "mcp.unknown_version", "mcp.named_calls"];
    assert_found(&check(Checker::new(), rmcp()), &[], &warned, &passed);
}

#[test]
fn the_python_sdk_passes() {
    let report = check(Checker::new().call("echo", json!({"text": 7})), python());
    let passed = [
        "mcp.ping",
        "mcp.unknown_version",
        "mcp.structured_output",
        "mcp.validates_input",
    ];
    assert_found(
        &report,
        &[],
        &["mcp.bad_cursor", "mcp.unknown_tool"],
        &passed,
    );
}

#[test]
fn server_everything_passes() {
    let checker = Checker::new()
        .call(LONG, json!({"duration": 1, "steps": 2}))
        .call("get-structured-content", json!({"location": "Chicago"}))
        .call("get-sum", json!({"a": "one"}));
    let passed = [
        "mcp.probe",
        "mcp.cancel",
        "mcp.progress",
        "mcp.structured_output",
        "mcp.validates_input",
    ];
    let warned = ["mcp.bad_cursor", "mcp.unknown_tool"];
    assert_found(&check(checker, node(EVERYTHING)), &[], &warned, &passed);
}

#[test]
fn the_npm_server_fails_only_for_serving_a_bad_version_after_a_good_request() {
    let report = check(Checker::new(), node("server.js"));
    assert_found(
        &report,
        &["mcp.unknown_version"],
        &["mcp.bad_cursor"],
        &["mcp.subscription"],
    );
    let evidence = "`tools/list` with the version 1900-01-01, after a good request, was served";
    assert_eq!(report.get("mcp.unknown_version").unwrap().detail, evidence);
}

#[test]
fn the_host_uses_each_server_in_each_era_that_it_serves() {
    let servers = [
        (rmcp(), Era::Modern),
        (python(), Era::Modern),
        (node("server.js"), Era::Modern),
        (node(EVERYTHING), Era::Legacy),
    ];
    for (server, newest) in servers {
        for (asked, era) in [(Era::Both, newest), (Era::Legacy, Era::Legacy)] {
            let host = Host::builder()
                .era(asked)
                .spawn(&server.command)
                .block()
                .unwrap();
            assert_eq!(host.era(), era, "{:?}", server.command);
            assert_eq!(host.tools().block().unwrap()[0].name, "echo");
            let result = host.call_tool("echo", json!({"text": "hi", "message": "hi"}));
            assert!(!result.block().unwrap().is_error);
            assert_eq!(host.shutdown().block(), Ending::Exited(0));
            assert_eq!(host.violations(), []);
        }
    }
}

#[test]
fn the_host_uses_the_rest_of_server_everything() {
    let server = node(EVERYTHING);
    use_the_rest_of_everything(|builder| builder.spawn(&server.command).block().unwrap());
}

fn use_the_rest_of_everything(open: impl FnOnce(HostBuilder) -> Host) {
    let sample = |params: Value| {
        let text = format!("{} tokens", params["maxTokens"]);
        Ok(json!({"role": "assistant", "model": "m", "content": {"type": "text", "text": text}}))
    };
    let host = open(Host::builder().answer("sampling/createMessage", sample));

    let resource = &host.resources().block().unwrap()[0].uri;
    assert_eq!(
        host.read_resource(resource).block().unwrap()["contents"][0]["uri"],
        **resource
    );
    assert!(
        host.resource_templates().block().unwrap()[0]
            .uri
            .contains('{')
    );
    let prompt = &host.prompts().block().unwrap()[0].name;
    assert_eq!(
        host.get_prompt(prompt, Value::Null).block().unwrap()["messages"][0]["role"],
        "user"
    );
    for tool in [
        "get-tiny-image",
        "get-resource-links",
        "get-resource-reference",
    ] {
        assert!(!host.call_tool(tool, json!({})).block().unwrap().is_error);
    }

    let sampled = host.call_tool(
        "trigger-sampling-request",
        json!({"prompt": "hi", "maxTokens": 7}),
    );
    assert!(sampled.block().unwrap().text.contains("7 tokens"));
    let long = host.begin_tool(LONG, json!({"duration": 100, "steps": 1000}));
    assert_eq!(long.wait_progress(2).block()[1]["progress"], 2);
    long.cancel();
    assert_eq!(
        long.finish().block().unwrap_err().kind,
        HostErrorKind::Cancelled
    );
    assert_eq!(host.violations(), []);
}
