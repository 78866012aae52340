use rehearsal_fakeplugin::{FakePlugin, On};
use serde_json::json;

use crate::host::Host;

#[test]
fn every_method_has_an_answer_with_no_set_up() {
    let plugin = FakePlugin::byob().start();
    let mut host = Host::start(&plugin);
    for (id, (method, pointer, expected)) in (1..).zip([
        ("view", "/result/view/type", json!("text")),
        ("web", "/result", json!("page")),
        ("hook", "/result/action", json!("continue")),
        ("deliver", "/result/ref", json!("fake-5")),
        ("pair_start", "/result/name", json!("fake")),
        ("unpair", "/result", json!(null)),
        ("nope", "/error", json!("unknown method: nope")),
    ]) {
        assert_eq!(
            host.ask(id, method, json!({"msg": "page"}))
                .pointer(pointer),
            Some(&expected),
            "{method}"
        );
    }
    host.send(&json!({"type": "from_the_future"}));
    host.fence(20);
    assert_eq!(plugin.violations(), []);
}

#[test]
fn closures_react_to_init_and_events_with_any_message() {
    let plugin = FakePlugin::byob()
        .answer_with(On::handshake(), |call| {
            call.notify("subscribe", json!({"events": ["turn_finished"]}));
            Ok(json!(null))
        })
        .answer_with(On::method("turn_finished"), |call| {
            call.notify("notify", call.message().params["chat"].clone());
            Err(call.request("anything", json!({})).unwrap_err())
        })
        .start();
    let mut host = Host::start(&plugin);
    assert_eq!(
        host.receive(),
        json!({"type": "subscribe", "events": ["turn_finished"]})
    );
    host.send(&json!({"type": "event", "event": "turn_finished", "chat": "c1"}));
    assert_eq!(host.receive(), json!({"type": "notify", "msg": "c1"}));
    assert_eq!(host.finish().0, b"");
}

#[test]
fn every_kind_of_message_to_the_host_can_be_pushed() {
    let plugin = FakePlugin::byob().start();
    let mut host = Host::start(&plugin);
    for (kind, mut fields) in [
        ("notify", json!({"msg": {"n": 1}, "client": 2})),
        ("notice", json!({"text": "hi", "level": "error"})),
        ("log", json!({"text": "hi"})),
        ("fault", json!({"text": "hi"})),
        ("subscribe", json!({"events": ["step_done"]})),
        ("unsubscribe", json!({"events": ["step_done"]})),
        ("view", json!({"id": "main", "view": {"type": "text"}})),
        ("web", json!({"view": "main", "msg": 1})),
        ("artifact", json!({"chat": "c1", "file": "out.md"})),
    ] {
        plugin.notify(kind, fields.clone());
        fields["type"] = kind.into();
        assert_eq!(host.receive(), fields);
    }
}

#[test]
fn a_closure_sees_its_cancel_and_its_reply_is_dropped() {
    let plugin = FakePlugin::byob()
        .answer_with(On::tool("slow"), |call| {
            call.notify("log", json!({"text": call.wait_cancelled().to_string()}));
            Ok(json!("unwanted"))
        })
        .start();
    let mut host = Host::start(&plugin);
    host.call(1, "slow", json!({}));
    host.cancel(1);
    assert_eq!(host.finish().0, b"{\"text\":\"true\",\"type\":\"log\"}\n");
}
