//! The same over Streamable HTTP.

use rehearsal::fakehost::mcp::{Era, Host};
use rehearsal::fakehost::{Checker, Report};
use serde_json::json;

use crate::served::Served;
use crate::{LONG, Server, assert_found, node, python, rmcp, use_the_rest_of_everything};

const OF_BOTH_ERAS: [&str; 11] = [
    "mcp.named_calls",
    "mcp.http_response",
    "mcp.http_accepted",
    "mcp.http_stream_ends",
    "mcp.http_origin",
    "mcp.http_get",
    "mcp.http_version",
    "mcp.http_headers",
    "mcp.http_status",
    "mcp.http_params",
    "mcp.http_session",
];

/// Each server is asked in both ways of opening, and then checked.
fn use_and_check(mut server: Server, newest: Era, checker: Checker) -> Report {
    let served = Served::start(server.command.arg("http"));
    let arguments = json!({"text": "hi", "message": "hi"});
    for (asked, era) in [(Era::Both, newest), (Era::Legacy, Era::Legacy)] {
        let host = Host::builder()
            .era(asked)
            .connect(&served.url)
            .block()
            .unwrap();
        assert_eq!(host.era(), era);
        assert_eq!(host.tools().block().unwrap()[0].name, "echo");
        assert!(
            !host
                .call_tool("echo", arguments.clone())
                .block()
                .unwrap()
                .is_error
        );
        assert_eq!(host.violations(), []);
    }
    checker.call("echo", arguments).mcp_url(&served.url).block()
}

#[test]
fn rmcp_passes() {
    let report = use_and_check(rmcp(), Era::Modern, Checker::new());
    assert_found(
        &report,
        &[],
        &["mcp.bad_cursor", "mcp.unknown_tool"],
        &OF_BOTH_ERAS,
    );
}

#[test]
fn the_python_sdk_passes() {
    let report = use_and_check(python(), Era::Modern, Checker::new());
    assert_found(
        &report,
        &[],
        &["mcp.bad_cursor", "mcp.unknown_tool"],
        &OF_BOTH_ERAS,
    );
}

#[test]
fn the_npm_server_passes() {
    let report = use_and_check(node("server.js"), Era::Modern, Checker::new());
    // It has no sessions.
    assert_found(&report, &[], &["mcp.bad_cursor"], &OF_BOTH_ERAS[..10]);
}

#[test]
fn server_everything_fails_only_for_serving_any_origin() {
    let checker = Checker::new().call(LONG, json!({"duration": 1, "steps": 2}));
    let report = use_and_check(node("everything.js"), Era::Legacy, checker);
    let warned = ["mcp.bad_cursor", "mcp.unknown_tool", "mcp.http_session"];
    let passed = [
        "mcp.probe",
        "mcp.reads",
        "mcp.progress",
        "mcp.cancel",
        "mcp.http_get",
    ];
    assert_found(&report, &["mcp.http_origin"], &warned, &passed);
    let evidence = "a request after DELETE got HTTP 400, not 404";
    assert_eq!(report.get("mcp.http_session").unwrap().detail, evidence);
}

#[test]
fn the_host_uses_the_rest_of_server_everything() {
    let mut server = node("everything.js");
    let served = Served::start(&mut server.command);
    use_the_rest_of_everything(|builder| builder.connect(&served.url).block().unwrap());
}
