use std::time::Duration;

use rehearsal_fakeplugin::Protocol::{Byob, Mcp, Synaps};
use rehearsal_fakeplugin::{FakePlugin, Fault, On};
use serde_json::{Value, json};

use crate::host::Host;
use crate::{STDIO, faulty};

#[test]
fn each_fault_sends_exactly_its_messages() {
    let reply = |id: Value| json!({"type": "reply", "id": id, "result": {"n": 1}});
    let rpc = |version: &str| json!({"jsonrpc": version, "id": 1, "result": {"n": 1}});
    let log = |n: u8| json!({"type": "log", "text": format!("notification {n}")});
    let one = || reply(json!(1));
    for (protocol, fault, expected) in [
        (
            Byob,
            Fault::Error(7, "no".into()),
            vec![json!({"type": "reply", "id": 1, "error": "no"})],
        ),
        (
            Mcp,
            Fault::Error(7, "no".into()),
            vec![json!({"jsonrpc": "2.0", "id": 1, "error": {"code": 7, "message": "no"}})],
        ),
        (Byob, Fault::NoReply, vec![]),
        (Byob, Fault::Duplicate, vec![one(), one()]),
        (Byob, Fault::WrongId, vec![reply(json!(1_000_000_002))]),
        (Byob, Fault::RetypedId, vec![reply(json!("1"))]),
        (
            Byob,
            Fault::Set("/id".into(), json!(-1.5)),
            vec![reply(json!(-1.5))],
        ),
        (
            Byob,
            Fault::Remove("/type".into()),
            vec![json!({"id": 1, "result": {"n": 1}})],
        ),
        (Byob, Fault::Send(json!(7)), vec![json!(7), one()]),
        (Byob, Fault::Flood(2), vec![log(1), log(2), one()]),
        (Synaps, Fault::Batch, vec![json!([rpc("2.0")])]),
        (Synaps, Fault::WrongVersion, vec![rpc("1.0")]),
    ] {
        let plugin = faulty(protocol, [fault.clone()]);
        let mut host = Host::start(&plugin);
        host.echo(1);
        assert_eq!(
            Vec::from_iter(expected.iter().map(|_| host.receive())),
            expected,
            "{fault}"
        );
        host.fence(2);
        assert_eq!(plugin.fired(), [fault]);
    }
}

#[test]
fn a_reordered_or_late_reply_is_overtaken() {
    for protocol in STDIO {
        let plugin = faulty(protocol, [Fault::Reorder]);
        let mut host = Host::start(&plugin);
        host.echo(1);
        host.fence(2);
        assert_eq!(host.receive()["id"], 1);

        let plugin = faulty(protocol, [Fault::Delay(Duration::from_secs(3600))]);
        let mut host = Host::start(&plugin);
        host.echo(1);
        host.fence(2);
        assert_eq!(host.finish().0, b"");
    }
}

#[test]
fn a_reply_can_follow_its_cancel() {
    for protocol in [Mcp, Byob] {
        let plugin = faulty(
            protocol,
            [Fault::Error(1, "too late".into()), Fault::ReplyAfterCancel],
        );
        let mut host = Host::start(&plugin);
        host.echo(3);
        host.fence(4);
        host.cancel(3);
        let reply = host.receive();
        assert!(
            reply["id"] == 3 && reply["error"].to_string().contains("too late"),
            "{reply}"
        );

        // The hold keeps the reply back until the cancel has been read.
        let length = Duration::from_millis(200);
        let plugin = faulty(protocol, [Fault::Delay(length)]);
        let (mut host, hold) = (Host::start(&plugin), plugin.hold(On::any_tool().once()));
        let started = std::time::Instant::now();
        host.echo(3);
        host.cancel(3);
        host.fence(4);
        hold.wait_held(1).block();
        hold.release();
        assert_eq!(host.receive()["id"], 3);
        assert!(started.elapsed() >= length);
    }
}

#[test]
fn a_notification_can_get_a_reply() {
    let plugin = FakePlugin::mcp()
        .fault(On::any_call(), Fault::ReplyToNotification)
        .start();
    let mut host = Host::start(&plugin);
    assert_eq!(
        host.receive(),
        json!({"jsonrpc": "2.0", "id": null, "result": {}})
    );
    host.fence(1);
}

#[test]
fn a_handshake_can_claim_a_version_that_does_not_exist() {
    for (protocol, key, version) in [
        (Mcp, "protocolVersion", json!("1900-01-01")),
        (Synaps, "protocol_version", json!(999)),
    ] {
        let plugin = FakePlugin::builder(protocol)
            .fault(On::handshake(), Fault::WrongVersion)
            .start();
        let mut host = Host::launch(&plugin);
        host.open();
        let reply = host.receive();
        assert_eq!(
            (&reply["result"][key], &reply["jsonrpc"]),
            (&version, &json!("2.0"))
        );
    }
}

#[test]
fn cursors_can_be_endless_or_empty() {
    let list = |fault, on| {
        let tools = FakePlugin::mcp()
            .tool("a", Ok)
            .tool("b", Ok)
            .tool("c", Ok)
            .page_size(1);
        let plugin = tools.fault(on, fault).start();
        let (mut host, mut cursor, mut pages) = (Host::start(&plugin), None, Vec::new());
        while pages.len() < 50 && (pages.is_empty() || cursor.is_some()) {
            let params = cursor.map_or(json!({}), |cursor: Value| json!({"cursor": cursor}));
            let page = host.ask(pages.len() as u64 + 1, "tools/list", params)["result"].take();
            cursor = page.get("nextCursor").cloned();
            pages.push((page["tools"][0]["name"].clone(), cursor.clone()));
        }
        pages
    };
    let endless = list(Fault::EndlessCursor, On::method("tools/list"));
    assert!(endless.len() == 50 && endless.windows(2).all(|pair| pair[0].1 != pair[1].1));

    let empty = list(
        Fault::Set("/result/nextCursor".into(), json!("")),
        On::method("tools/list").once(),
    );
    assert_eq!(
        json!(empty),
        json!([["a", ""], ["b", "from-2"], ["c", null]])
    );
}

#[test]
fn calls_sent_at_once_are_answered_in_order() {
    for protocol in STDIO {
        let plugin = FakePlugin::builder(protocol).start();
        let mut host = Host::start(&plugin);
        (1..=300).for_each(|id| host.echo(id));
        assert!((1..=300).all(|id| host.receive()["id"] == id));
        assert_eq!(plugin.violations(), []);
    }
}
