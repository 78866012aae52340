//! Any input, in any pieces.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::process::{Command, Stdio};

use fastrand::Rng;
use rehearsal_fakeplugin::{FakePlugin, Protocol, Record, Violation};
use serde_json::{Value, json};

use crate::STDIO;
use crate::host::Host;

/// Sound messages, with each member that the fake looks at.
fn messages(protocol: Protocol) -> Vec<Value> {
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {}});
    let params = json!({"name": "echo", "arguments": {"a": "€"}, "args": ["a"], "cursor": "from-1",
        "uri": "a:b", "protocolVersion": "2025-03-26", "requestId": 1, "requestState": "1",
        "notifications": {"toolsListChanged": true}});
    let methods = match protocol {
        Protocol::Mcp => {
            "initialize server/discover tools/list tools/call resources/read prompts/get \
            subscriptions/listen notifications/initialized notifications/cancelled"
        }
        Protocol::Synaps => "initialize tool.call hook.handle command.invoke provider.stream",
        _ => "tool hook web deliver",
    };
    let calls = (1..).zip(methods.split(' ')).flat_map(|(id, method)| {
        let call = json!({"jsonrpc": "2.0", "type": "request", "id": id, "method": method, "params": params});
        let (mut modern, mut notification) = (call.clone(), call.clone());
        modern["params"]["_meta"] = meta.clone();
        notification.as_object_mut().unwrap().remove("id");
        [json!([call, notification]), call, modern, notification]
    });
    let others = [
        json!({"type": "init"}),
        json!({"type": "cancel", "id": 1}),
        json!({"jsonrpc": "2.0", "id": 1, "error": {"code": 1}}),
    ];
    calls.chain(others).collect()
}

fn mangle(value: &mut Value, random: &mut Rng) {
    let inner = value
        .as_object_mut()
        .and_then(|members| random.choice(members.values_mut()));
    match inner {
        Some(inner) if random.u8(..8) > 0 => mangle(inner, random),
        _ => {
            *value = json!([null, true, -1.5, u64::MAX, "", [], [1], {}])[random.usize(..8)].take()
        }
    }
}

/// Messages, some of the wrong shape, and some with bytes spoilt.
fn any_input(protocol: Protocol, messages: &[Value], random: &mut Rng) -> Vec<u8> {
    let mut input = Vec::new();
    for _ in 0..12 {
        let mut message = random.choice(messages).unwrap().clone();
        (0..random.u8(..3)).for_each(|_| mangle(&mut message, random));
        let body = message.to_string();
        let mut frame = match protocol {
            Protocol::Synaps => format!("Content-Length: {}\r\n\r\n{body}", body.len()),
            _ => body + random.choice(["\n", "\r\n"]).unwrap(),
        }
        .into_bytes();
        if random.u8(..6) == 0 {
            let at = random.usize(..frame.len());
            frame[at] = random.choice(*b"\n\r\"\\{9\0\xff").unwrap();
        }
        input.extend(frame);
    }
    input
}

/// What the fake writes and finds wrong. Over datagrams, each piece is a read of its own.
fn feed<'i>(
    protocol: Protocol,
    pieces: impl Iterator<Item = &'i [u8]>,
) -> (String, Vec<Violation>) {
    let plugin = FakePlugin::builder(protocol).start();
    let (ours, theirs) = UnixDatagram::pair().unwrap();
    let mut command = Command::new(&plugin);
    command
        .env_clear()
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let stdout = child.stdout.take().unwrap();
    let output = std::thread::spawn(|| std::io::read_to_string(stdout).unwrap());
    // An empty datagram reads as the end of input.
    pieces
        .chain([&[][..]])
        .for_each(|piece| _ = ours.send(piece).unwrap());
    assert_eq!(
        plugin.wait_gone(1).block(),
        [rehearsal_support::Ending::Exited(0)]
    );
    child.wait().unwrap();
    (output.join().unwrap(), plugin.violations())
}

#[test]
fn any_split_of_any_input_gives_the_same_replies_and_violations() {
    for protocol in STDIO {
        let (messages, mut replies, mut violations) = (messages(protocol), 0, 0);
        for seed in 0..4 {
            let mut random = Rng::with_seed(seed);
            let input = any_input(protocol, &messages, &mut random);
            let outcomes = std::panic::catch_unwind(|| {
                let (mut rest, mut random) = (&input[..], Rng::with_seed(seed));
                let pieces = std::iter::from_fn(|| {
                    let length = random.usize(1..100).min(rest.len());
                    rest.split_off(..length).filter(|piece| !piece.is_empty())
                });
                let whole = feed(protocol, [&input[..]].into_iter());
                assert_eq!(whole, feed(protocol, pieces));
                whole
            });
            let whole =
                outcomes.unwrap_or_else(|_| panic!("{protocol} on {}", input.escape_ascii()));
            replies += whole.0.matches("\"id\"").count();
            violations += whole.1.len();
        }
        assert!(
            replies > 4 && violations > 4,
            "{protocol}: {replies}, {violations}"
        );
    }
}

#[test]
fn a_message_may_announce_64_mib_but_no_more() {
    for (length, flaw) in [
        (64 << 20, "the input ended inside a message"),
        (
            (64 << 20) + 1,
            "a message is longer than the limit of 67108864 bytes",
        ),
    ] {
        let header = format!("Content-Length: {length}\r\n\r\n");
        let (_, violations) = feed(Protocol::Synaps, [header.as_bytes()].into_iter());
        assert!(
            matches!(&violations[..], [one] if one.detail.starts_with(flaw)),
            "{violations:?}"
        );
    }
}

#[test]
fn a_message_may_nest_127_deep_but_no_deeper() {
    for depth in [127, 128] {
        let plugin = FakePlugin::byob().allow_violations().start();
        let mut host = Host::start(&plugin);
        let [open, close] = ["[", "]"].map(|bracket| bracket.repeat(depth - 1));
        host.write(format!("{{\"type\":\"deep\",\"a\":{open}{close}}}\n"));
        host.fence(1);
        let is_refusal = |record: &Record| record.to_string().contains("recursion limit exceeded");
        assert_eq!(
            (
                plugin.calls("deep").len(),
                plugin.journal().iter().any(is_refusal)
            ),
            (128 - depth, depth == 128)
        );
    }
}
