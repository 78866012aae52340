use rehearsal_fakeplugin::{CallError, Era, FakePlugin, On};
use serde_json::{Value, json};

use crate::host::Host;

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

fn modern(mut params: Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    params
}

fn initialize(host: &mut Host, version: &str) -> Value {
    host.ask(
        0,
        "initialize",
        json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {}}),
    )
}

#[test]
fn each_era_answers_its_own_opening_and_refuses_the_other() {
    for (era, discover, legacy) in [
        (Era::Both, json!(["2026-07-28"]), json!("2025-06-18")),
        (Era::Legacy, json!(-32601), json!("2025-06-18")),
        (Era::Modern, json!(["2026-07-28"]), json!(-32022)),
    ] {
        let plugin = FakePlugin::mcp().era(era).start();
        let mut host = Host::launch(&plugin);
        let found = |reply: Value, key| {
            reply["result"]
                .get(key)
                .unwrap_or(&reply["error"]["code"])
                .clone()
        };
        assert_eq!(
            found(
                host.ask(0, "server/discover", modern(json!({}))),
                "supportedVersions"
            ),
            discover
        );
        assert_eq!(
            found(initialize(&mut host, "2025-06-18"), "protocolVersion"),
            legacy
        );
        assert_eq!(plugin.violations(), []);
    }
    let plugin = FakePlugin::mcp().start();
    assert_eq!(
        initialize(&mut Host::launch(&plugin), "1900-01-01")["result"]["protocolVersion"],
        "2025-11-25"
    );
}

#[test]
fn a_modern_request_needs_its_metadata_and_its_result_has_the_eras_fields() {
    let plugin = FakePlugin::mcp().era(Era::Modern).start();
    let mut host = Host::launch(&plugin);
    let list = host.ask(1, "tools/list", modern(json!({})))["result"].take();
    assert_eq!(
        json!([list["resultType"], list["ttlMs"], list["cacheScope"]]),
        json!(["complete", 0, "private"])
    );
    // An id is free again once it is answered.
    assert_eq!(
        host.ask(1, "ping", modern(json!({})))["error"]["code"],
        -32601
    );
    let mut future = modern(json!({}));
    future["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2999-01-01".into();
    assert_eq!(
        host.ask(2, "tools/list", future)["error"]["data"],
        json!({"supported": ["2026-07-28"], "requested": "2999-01-01"})
    );
    assert_eq!(plugin.violations(), []);
    assert_eq!(
        host.ask(3, "tools/list", json!({}))["error"]["code"],
        -32602
    );
    assert_eq!(plugin.violations().len(), 1);
}

#[test]
fn a_tools_outcome_becomes_a_result_or_an_error() {
    let text = |text: &str| json!([{"type": "text", "text": text}]);
    for (outcome, key, expected) in [
        (Ok(json!("hi")), "result", json!({"content": text("hi")})),
        (Ok(json!(2)), "result", json!({"content": text("2")})),
        (
            Ok(json!({"a": 1})),
            "result",
            json!({"content": text("{\"a\":1}"), "structuredContent": {"a": 1}}),
        ),
        (
            Ok(json!({"content": [], "x": 1})),
            "result",
            json!({"content": [], "x": 1}),
        ),
        (
            Err("no".into()),
            "result",
            json!({"content": text("no"), "isError": true}),
        ),
        (
            Err(CallError::new(5, "no").data(json!(1))),
            "error",
            json!({"code": 5, "message": "no", "data": 1}),
        ),
    ] {
        let plugin = FakePlugin::mcp()
            .tool("echo", move |_| outcome.clone())
            .start();
        let mut host = Host::start(&plugin);
        host.echo(1);
        assert_eq!(host.receive()[key], expected);
    }
}

#[test]
fn resources_and_prompts_are_listed_read_and_filled() {
    let builder = FakePlugin::mcp()
        .resource("note://a", "A")
        .resource("note://b", "B")
        .page_size(1);
    let plugin = builder.prompt("greet", "Hi {name} {} {\"a\": 1}").start();
    let mut host = Host::start(&plugin);
    for (id, (method, params, pointer, expected)) in (1..).zip([
        (
            "resources/list",
            json!({}),
            "/result/nextCursor",
            json!("from-1"),
        ),
        (
            "resources/list",
            json!({"cursor": "from-1"}),
            "/result/resources/0/uri",
            json!("note://b"),
        ),
        (
            "resources/list",
            json!({"cursor": "made up"}),
            "/error/code",
            json!(-32602),
        ),
        (
            "resources/read",
            json!({"uri": "note://b"}),
            "/result/contents/0/text",
            json!("B"),
        ),
        (
            "resources/read",
            json!({"uri": "note://c"}),
            "/error/code",
            json!(-32002),
        ),
        (
            "resources/read",
            modern(json!({"uri": "note://c"})),
            "/error/code",
            json!(-32602),
        ),
        (
            "prompts/list",
            json!({}),
            "/result/prompts/0/arguments",
            json!([{"name": "name", "required": true}]),
        ),
        (
            "prompts/get",
            json!({"name": "greet", "arguments": {"name": "you"}}),
            "/result/messages/0/content/text",
            json!("Hi you {} {\"a\": 1}"),
        ),
        (
            "prompts/get",
            json!({"name": "greet"}),
            "/error/message",
            json!("missing argument: name"),
        ),
    ]) {
        assert_eq!(
            host.ask(id, method, params).pointer(pointer),
            Some(&expected),
            "{method} {id}"
        );
    }
}

#[test]
fn progress_goes_only_to_a_call_that_asked_for_it() {
    let plugin = FakePlugin::mcp()
        .answer_with(On::tool("echo"), |call| {
            call.notify("notifications/progress", json!({"progress": 1}));
            Ok(json!("done"))
        })
        .start();
    let mut host = Host::start(&plugin);
    host.fence(1);
    host.request(
        2,
        "tools/call",
        json!({"name": "echo", "_meta": {"progressToken": "t"}}),
    );
    assert_eq!(
        host.receive()["params"],
        json!({"progress": 1, "progressToken": "t"})
    );
}

#[test]
fn a_list_change_reaches_a_legacy_host_always_and_a_modern_one_by_subscription() {
    let plugin = FakePlugin::mcp().start();
    let mut host = Host::start(&plugin);
    host.fence(1);
    plugin.set_tool("new", Ok);
    assert_eq!(
        host.receive(),
        json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
    );

    let mut host = Host::launch(&plugin);
    host.request(
        "s",
        "subscriptions/listen",
        modern(json!({"notifications": {"toolsListChanged": true, "unknown": true}})),
    );
    assert_eq!(
        host.receive()["params"],
        json!({"_meta": {SUBSCRIPTION: "s"}, "notifications": {"toolsListChanged": true}})
    );
    plugin.notify("notifications/prompts/list_changed", json!(null));
    plugin.remove_tool("echo");
    let changed = host.receive();
    assert_eq!(
        json!([changed["method"], changed["params"]["_meta"][SUBSCRIPTION]]),
        json!(["notifications/tools/list_changed", "s"])
    );

    host.notify("notifications/cancelled", json!({"requestId": "s"}));
    assert_eq!(
        host.ask(1, "tools/list", modern(json!({})))["result"]["tools"][0]["name"],
        "new"
    );
    plugin.remove_tool("new");
    assert_eq!(
        host.ask(2, "tools/list", modern(json!({})))["result"]["tools"],
        json!([])
    );
}

#[test]
fn one_closure_asks_the_client_in_either_era() {
    let plugin = FakePlugin::mcp()
        .answer_with(On::tool("ask"), |call| {
            call.request("roots/list", json!(null))
        })
        .start();
    let roots = json!({"roots": []});
    let mut host = Host::start(&plugin);
    host.call(1, "ask", json!({}));
    let request = host.receive();
    assert_eq!(request["method"], "roots/list");
    host.send(&json!({"jsonrpc": "2.0", "id": request["id"], "result": roots}));
    assert_eq!(host.receive()["result"]["structuredContent"], roots);

    let mut host = Host::launch(&plugin);
    let first = host.ask(1, "tools/call", modern(json!({"name": "ask"})))["result"].take();
    assert_eq!(
        json!([first["resultType"], first["inputRequests"]]),
        json!(["input_required", {"input": {"method": "roots/list"}}])
    );
    let again = json!({"name": "ask", "requestState": first["requestState"], "inputResponses": {"input": roots}});
    assert_eq!(
        host.ask(2, "tools/call", modern(again))["result"]["structuredContent"],
        roots
    );
    let error = plugin
        .request("roots/list", json!(null))
        .fallible()
        .block()
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("can ask only while it answers a call"),
        "{error}"
    );
}

#[test]
fn the_one_revision_with_batches_gets_a_batch_back() {
    let plugin = FakePlugin::mcp().tool("echo", Ok).start();
    let mut host = Host::launch(&plugin);
    initialize(&mut host, "2025-03-26");
    host.send(&json!([
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "id": 1, "method": "ping"},
        {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "echo"}},
    ]));
    let replies = host.receive();
    assert_eq!(
        json!([replies[0]["id"], replies[1]["id"], replies[2]]),
        json!([1, 2, null])
    );
    assert_eq!(plugin.violations(), []);
}
