//! The check of a server at a URL, bare or in a plugin. `checks` proves that each rule can fail.

use rehearsal_fakehost::mcp::Era;
use rehearsal_fakehost::{Checker, Outcome, Report};
use rehearsal_fakeplugin::{FakePlugin, FakePluginBuilder, Fault, On};
use serde_json::{Value, json};

use super::http::fake;
use super::relay::{Relay, Request, Response};
use crate::claude::folder::Folder;

const SECRET: &str = "open-sesame-4711";

fn calling() -> Checker {
    Checker::new().call("echo", json!({"n": 1}))
}

/// The check breaks rules on purpose.
fn lenient(fake: FakePluginBuilder) -> FakePlugin {
    fake.allow_violations().start()
}

pub(super) fn check(fake: FakePluginBuilder) -> Report {
    let plugin = lenient(fake);
    calling().mcp_url(plugin.url()).block()
}

pub(super) fn faulty(era: Era, method: &str, fault: Fault) -> Report {
    check(fake(era).fault(On::method(method), fault))
}

pub(super) fn meddled(
    era: Era,
    meddle: impl Fn(&mut Request) -> Option<Response> + Send + Sync + 'static,
) -> Report {
    let plugin = lenient(fake(era));
    calling().mcp_url(Relay::start(&plugin, meddle).url).block()
}

/// The server behind it never sees what is wrong with this header.
pub(super) fn mending(era: Era, name: &'static str, right: fn(&Request) -> Option<&str>) -> Report {
    meddled(era, move |request| {
        match right(request).map(str::to_owned) {
            Some(value) => request.headers.insert(name.into(), value),
            None => request.headers.remove(name),
        };
        None
    })
}

/// Gives an error with the status 200 to the requests that `is_it`.
pub(super) fn with_200(code: i64, is_it: fn(&Value) -> bool) -> Report {
    meddled(Era::Modern, move |Request { json, .. }| {
        let reply =
            json!({"jsonrpc": "2.0", "id": json["id"], "error": {"code": code, "message": "no"}});
        Response::new(200, "application/json", reply.to_string()).filter(|_| is_it(json))
    })
}

#[test]
fn a_sound_server_passes_each_check_of_the_transport_and_gets_none_of_stdio() {
    for (era, of_http) in [(Era::Both, 10), (Era::Legacy, 7), (Era::Modern, 7)] {
        let plugin = lenient(fake(era));
        let report = calling().strict().mcp_url(plugin.url()).block();
        report.assert_passed();
        let passed = report.ids(Outcome::Pass);
        let passed = passed.iter().filter(|id| id.starts_with("mcp.http_"));
        assert_eq!(passed.count(), of_http, "{report:#}");
        assert!(
            !report.to_string().contains("stopped answering"),
            "{report}"
        );
        assert_eq!(
            [
                report.get("mcp.clean_stdout"),
                report.get("mcp.exits_on_eof")
            ],
            [None; 2]
        );
    }
}

#[test]
fn no_tool_is_called_unless_it_is_named_and_each_session_is_ended() {
    let plugin = lenient(fake(Era::Both));
    let relay = Relay::start(&plugin, |_| None);
    Checker::new().mcp_url(&relay.url).block().assert_passed();
    let count = |is_it: fn(&Request) -> bool| relay.seen().into_iter().filter(is_it).count();
    assert_eq!(count(|it| it.json["method"] == "tools/call"), 0);
    assert_eq!(count(|it| it.json["method"] == "initialize"), 2);
    assert_eq!(count(|it| it.method == "DELETE"), 2);
}

#[test]
fn a_rate_limit_is_not_held_against_the_server() {
    let report = faulty(Era::Legacy, "rehearsal/unknown", Fault::Status(429));
    let check = report.get("mcp.unknown_method").unwrap();
    assert!(
        check.outcome == Outcome::Skip && check.detail.contains("HTTP 429"),
        "{report}"
    );
}

#[test]
fn a_header_opens_the_server_and_is_masked_in_the_report() {
    let tell = |_| Ok(format!("I was given {SECRET}").into());
    let plugin = lenient(fake(Era::Both).bearer_token(SECRET).tool("echo", tell));
    let checker = calling().header("Authorization", format!("Bearer {SECRET}"));
    let report = checker.mcp_url(plugin.url()).block();
    report.assert_passed();
    assert_eq!(
        report.calls[0].result["content"][0]["text"],
        "I was given [masked]"
    );

    let report = Checker::new().mcp_url(plugin.url()).block();
    assert_eq!(report.ids(Outcome::Fail), ["mcp.starts"], "{report}");
    assert!(report.to_string().contains("HTTP 401"), "{report}");
}

/// The agent, and its files with a server at `URL` that gets the variable `PASS` as its token.
const PLUGINS: [(&str, &[(&str, &str)]); 6] = [
    (
        "claude",
        &[(".claude-plugin/plugin.json", NAMED), (".mcp.json", TYPED)],
    ),
    (
        "copilot",
        &[(".github/plugin/plugin.json", NAMED), (".mcp.json", TYPED)],
    ),
    (
        "droid",
        &[(".factory-plugin/plugin.json", NAMED), ("mcp.json", TYPED)],
    ),
    (
        "codex",
        &[
            (".codex-plugin/plugin.json", NAMED),
            (
                ".mcp.json",
                r#"{"mcpServers": {"s": {"url": "URL", "bearer_token_env_var": "PASS", "http_headers": {"X-Own": "1"}}}}"#,
            ),
        ],
    ),
    (
        "gemini",
        &[(
            "gemini-extension.json",
            r#"{"name": "a", "version": "1.0.0", "mcpServers": {"s": {"httpUrl": "URL", "headers": {"Authorization": "Bearer $PASS", "X-Own": "1"}}}}"#,
        )],
    ),
    (
        "opencode",
        &[(
            "opencode.json",
            r#"{"mcp": {"s": {"type": "remote", "url": "URL", "headers": {"Authorization": "Bearer {env:PASS}", "X-Own": "1"}}}}"#,
        )],
    ),
];
const NAMED: &str = r#"{"name": "a", "version": "1.0.0", "description": "A"}"#;
const TYPED: &str = r#"{"mcpServers": {"s": {"type": "http", "url": "URL", "headers": {"Authorization": "Bearer ${PASS}", "X-Own": "1"}}}}"#;

fn of_plugin(checker: Checker, (agent, files): (&str, &[(&str, &str)]), url: &str) -> Report {
    let add =
        |folder: Folder, (path, text): &(&str, &str)| folder.file(path, text.replace("URL", url));
    let folder = files.iter().fold(Folder::empty(), add);
    checker.agent(agent).path(&folder).block()
}

#[test]
fn each_agents_remote_server_is_dialled_with_its_headers() {
    let plugin = lenient(fake(Era::Modern).bearer_token(SECRET));
    for files in PLUGINS {
        let relay = Relay::start(&plugin, |_| None);
        let report = of_plugin(
            calling().allow_network().env("PASS", SECRET),
            files,
            &relay.url,
        );
        report.assert_passed();
        let called = report.get("mcp.named_calls [s]").map(|it| it.outcome);
        assert_eq!(called, Some(Outcome::Pass), "{report}");
        assert!(relay.seen().iter().all(|it| it.headers["x-own"] == "1"));
    }
}

#[test]
fn a_remote_server_that_is_not_dialled_is_named() {
    let plugin = fake(Era::Both).start();
    let old = TYPED.replace("\"http\"", "\"sse\"");
    let over_sse = ("claude", &[PLUGINS[0].1[0], (".mcp.json", &old)][..]);
    let allowed = || Checker::new().allow_network();
    for (checker, files, why) in [
        (
            Checker::new().env("PASS", SECRET),
            PLUGINS[0],
            "`--allow-network` would dial",
        ),
        (
            allowed(),
            PLUGINS[0],
            "needs ${PASS}, which has no value here",
        ),
        (
            allowed().env("PASS", SECRET),
            over_sse,
            "its transport is not Streamable HTTP",
        ),
    ] {
        let report = of_plugin(checker, files, plugin.url());
        assert!(report.not_checked[0].text.ends_with(why), "{report}");
    }
    assert_eq!(plugin.journal(), []);
}

#[test]
fn a_plugins_server_is_to_blame_only_where_its_agent_would_fail_too() {
    let plugin = fake(Era::Both).start();
    for (files, status, outcome, why) in [
        (PLUGINS[0], 401, Outcome::Skip, "log in"),
        (PLUGINS[0], 405, Outcome::Fail, "HTTP 405"),
        (PLUGINS[5], 405, Outcome::Skip, "HTTP+SSE"),
    ] {
        let relay = Relay::start(&plugin, move |_| Response::new(status, "text/plain", "no"));
        let report = of_plugin(
            Checker::new().allow_network().env("PASS", SECRET),
            files,
            &relay.url,
        );
        let starts = report.get("mcp.starts").unwrap();
        assert!(
            starts.outcome == outcome && starts.detail.contains(why),
            "{report}"
        );
    }
}
