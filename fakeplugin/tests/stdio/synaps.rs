use rehearsal_fakeplugin::{FakePlugin, On};
use serde_json::json;

use crate::host::Host;

#[test]
fn every_method_has_an_answer_with_no_set_up() {
    let plugin = FakePlugin::synaps().start();
    let mut host = Host::start(&plugin);
    for (id, (method, pointer, expected)) in (1..).zip([
        ("hook.handle", "/action", json!("continue")),
        ("provider.complete", "/content/0/text", json!("fake reply")),
        ("info.get", "/build/backend", json!("fake")),
        ("sidecar.spawn_args", "/args", json!([])),
        (
            "settings.editor.open",
            "/render/rows/0/label",
            json!("fake"),
        ),
        ("settings.editor.key", "/render/cursor", json!(0)),
        ("settings.editor.commit", "/value", json!("chosen")),
    ]) {
        let reply = host.ask(id, method, json!({"value": "chosen"}));
        assert_eq!(
            reply["result"].pointer(pointer),
            Some(&expected),
            "{method}"
        );
    }
    assert_eq!(host.ask(20, "nope", json!(null))["error"]["code"], -32601);
    assert_eq!(
        host.ask(21, "tool.call", json!({"name": "nope"}))["error"]["message"],
        "unknown tool: nope"
    );

    host.request(22, "provider.stream", json!({}));
    let [text, done, reply] = [(); 3].map(|()| host.receive());
    assert_eq!(
        json!([text["params"]["delta"], done["params"]["type"], reply["id"]]),
        json!(["fake reply", "done", 22])
    );
    host.request(
        23,
        "command.invoke",
        json!({"command": "say", "args": ["hi"], "request_id": "r"}),
    );
    assert_eq!(
        host.receive()["params"],
        json!({"request_id": "r", "event": {"kind": "text", "content": "say hi"}})
    );
}

#[test]
fn initialize_declares_the_tools_and_providers() {
    let builder = FakePlugin::synaps().describe_tool(
        "add",
        "Adds",
        json!({"type": "object", "required": ["n"]}),
    );
    let plugin = builder.provider("lab", ["tiny"]).start();
    let declared =
        Host::launch(&plugin).ask(0, "initialize", json!({}))["result"]["capabilities"].take();
    assert_eq!(
        declared["tools"],
        json!([{"name": "add", "description": "Adds", "input_schema": {"type": "object", "required": ["n"]}}])
    );
    assert_eq!(
        json!([
            declared["providers"][0]["id"],
            declared["providers"][0]["models"][0]["id"]
        ]),
        json!(["lab", "tiny"])
    );
}

#[test]
fn a_hook_can_ask_the_host_before_it_answers() {
    let plugin = FakePlugin::synaps()
        .answer_with(On::hook("before_tool_call"), |call| {
            let found = call.request("config.get", json!({"key": "why"}))?;
            Ok(json!({"action": "block", "reason": found["value"]}))
        })
        .start();
    let mut host = Host::start(&plugin);
    host.request(1, "hook.handle", json!({"kind": "before_tool_call"}));
    // Its ids are its own, so this one equals the host's.
    assert_eq!(
        host.receive(),
        json!({"jsonrpc": "2.0", "id": 1, "method": "config.get", "params": {"key": "why"}})
    );
    host.send(&json!({"jsonrpc": "2.0", "id": 1, "result": {"value": "because"}}));
    assert_eq!(
        host.receive()["result"],
        json!({"action": "block", "reason": "because"})
    );
    assert_eq!(
        (plugin.calls("before_tool_call").len(), plugin.violations()),
        (1, vec![])
    );
}
