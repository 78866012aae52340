//! Pushing, holding and waiting from the test.

use std::sync::Barrier;
use std::time::Duration;

use rehearsal_fakeplugin::{FakePlugin, On, Protocol, Record};
use serde_json::json;

use crate::host::Host;
use crate::{STDIO, panic_of};

#[test]
fn a_reply_is_held_until_it_is_released() {
    for protocol in STDIO {
        let plugin = FakePlugin::builder(protocol).start();
        let hold = plugin.hold(On::tool("echo").once());
        let mut host = Host::start(&plugin);
        host.echo(1);
        assert_eq!(hold.wait_held(1).block()[0].id, Some(json!(1)));
        host.fence(2);
        let second = hold.wait_held(2).within(Duration::MAX).fallible();
        hold.release();
        assert_eq!(host.receive()["id"], 1);
        assert!(
            second
                .block()
                .unwrap_err()
                .to_string()
                .contains("but the hold was released")
        );
    }
}

#[test]
fn a_held_reply_that_was_cancelled_is_never_sent_and_does_not_delay_the_exit() {
    let plugin = FakePlugin::mcp().start();
    let (cancelled, _kept) = (
        plugin.hold(On::any_tool().nth(1)),
        plugin.hold(On::any_tool().nth(2)),
    );
    let mut host = Host::start(&plugin);
    host.echo(1);
    host.echo(2);
    host.cancel(1);
    host.fence(3);
    cancelled.release();
    let (rest, status) = host.finish();
    assert!(rest.is_empty() && status.success());
}

#[test]
fn a_push_goes_to_the_running_launch_or_else_the_next() {
    let plugin = FakePlugin::byob().start();
    plugin.notify("notice", json!({"text": "early"}));
    let mut host = Host::start(&plugin);
    assert_eq!(host.receive(), json!({"type": "notice", "text": "early"}));
    plugin.send(json!(["as it is"]));
    host.echo(1);
    assert_eq!(
        (host.receive(), host.receive()["id"].take()),
        (json!(["as it is"]), json!(1))
    );

    drop(host);
    plugin.wait_gone(1).block();
    plugin.notify("log", json!({"text": "late"}));
    assert!(panic_of(|| drop(plugin)).contains("no launch came to send `log`"));
}

#[test]
fn a_request_gives_the_hosts_response_or_fails_when_there_can_be_none() {
    let plugin = FakePlugin::synaps().start();
    let mut host = Host::start(&plugin);
    let [good, bad, lost] =
        ["a", "b", "c"].map(|key| plugin.request("config.get", json!({"key": key})));
    let ids = [(); 3].map(|()| host.receive()["id"].take());
    host.send(&json!({"jsonrpc": "2.0", "id": ids[1], "error": {"code": -32602, "message": "no"}}));
    host.send(&json!({"jsonrpc": "2.0", "id": ids[0], "result": {"value": "1"}}));
    assert_eq!(good.block(), Ok(json!({"value": "1"})));
    assert_eq!(bad.block().unwrap_err().code, Some(-32602));
    drop(host);
    let error = lost
        .within(Duration::MAX)
        .fallible()
        .block()
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("wanted a response to `config.get`, but the launch has ended"),
        "{error}"
    );
}

#[test]
fn a_closure_that_blocks_delays_no_other_call() {
    let both = Barrier::new(2);
    let plugin = FakePlugin::byob()
        .tool("echo", move |args| Ok((both.wait(), args).1))
        .start();
    let mut host = Host::start(&plugin);
    host.echo(1);
    host.echo(2);
    assert_eq!(
        [host.receive(), host.receive()]
            .map(|reply| reply["id"].as_u64().unwrap())
            .iter()
            .sum::<u64>(),
        3
    );
}

#[test]
fn the_journal_has_every_message_both_ways_in_order() {
    let plugin = FakePlugin::builder(Protocol::Byob).start();
    let mut host = Host::start(&plugin);
    host.fence(1);
    let call = plugin.wait_calls("echo", 1).block().remove(0);
    assert_eq!(
        (call.launch, call.number, &call.params["args"]),
        (1, 2, &json!({"n": 1}))
    );
    assert_eq!(
        plugin.calls("init")[0].params,
        json!({"type": "init", "v": 1})
    );
    let journal = plugin.journal();
    assert!(matches!(journal[0], Record::Launched(_)));
    assert_eq!(
        json!(journal[1..]),
        json!([
            {"event": "received", "launch": 1, "message": {"type": "init", "v": 1}},
            {"event": "received", "launch": 1, "message": {"type": "request", "id": 1, "method": "tool", "params": call.params}},
            {"event": "sent", "launch": 1, "message": {"type": "reply", "id": 1, "result": {"n": 1}}},
        ])
    );
}
