use std::io::Read;
use std::time::Duration;

use rehearsal_fakeplugin::Protocol::{Byob, Mcp, Synaps};
use rehearsal_fakeplugin::{FakePlugin, Fault, On};
use serde_json::{Value, json};

use crate::host::Host;
use crate::{STDIO, faulty, panic_of};

#[test]
fn each_fault_writes_exactly_its_bytes() {
    let line = r#"{"id":1,"result":{"n":1},"type":"reply"}"#;
    let body = r#"{"id":1,"jsonrpc":"2.0","result":{"n":1}}"#;
    let text = |text: String| text.into_bytes();
    for (protocol, fault, expected) in [
        (
            Byob,
            Fault::Noise("hi\n\n".into()),
            text(format!("hi\n\n{line}\n")),
        ),
        (Byob, Fault::Bom, text(format!("\u{feff}{line}\n"))),
        (Byob, Fault::Crlf, text(format!("{line}\r\n"))),
        (Byob, Fault::CutFrame, text(line[..20].into())),
        (Byob, Fault::Body("[]".into()), text("[]\n".into())),
        (
            Byob,
            Fault::InvalidUtf8,
            [&b"{\"bad\":\"\xff\","[..], &line.as_bytes()[1..], b"\n"].concat(),
        ),
        (
            Byob,
            Fault::Size(43),
            text(format!("{{   {}\n", &line[1..])),
        ),
        (
            Byob,
            Fault::Drip {
                bytes: 3,
                pause: Duration::ZERO,
            },
            text(format!("{line}\n")),
        ),
        (
            Synaps,
            Fault::BareLf,
            text(format!("Content-Length: 41\n\n{body}")),
        ),
        (
            Synaps,
            Fault::WrongLength(5),
            text(format!("Content-Length: 46\r\n\r\n{body}")),
        ),
        (
            Synaps,
            Fault::Length("ten".into()),
            text(format!("Content-Length: ten\r\n\r\n{body}")),
        ),
        (
            Synaps,
            Fault::MissingLength,
            text(format!("Content-Type: application/json\r\n\r\n{body}")),
        ),
        (Synaps, Fault::Unframed, text(format!("{body}\n"))),
        (
            Synaps,
            Fault::CutFrame,
            text(format!("Content-Length: 41\r\n\r\n{}", &body[..20])),
        ),
        (
            Synaps,
            Fault::Body(Vec::new()),
            text("Content-Length: 0\r\n\r\n".into()),
        ),
    ] {
        let plugin = faulty(protocol, [fault.clone()]);
        let mut host = Host::start(&plugin);
        host.echo(1);
        assert_eq!(
            host.finish().0.escape_ascii().to_string(),
            expected.escape_ascii().to_string(),
            "{fault}"
        );
        assert_eq!(plugin.fired(), [fault]);
    }
}

#[test]
fn noise_comes_at_the_launch_or_after_a_body() {
    let builder = FakePlugin::synaps().fault(On::launch(), Fault::Noise("demo 1.0 ready\n".into()));
    let plugin = builder
        .fault(On::handshake().after_reply(), Fault::Noise("\n".into()))
        .start();
    let mut host = Host::launch(&plugin);
    assert_eq!(host.line(), b"demo 1.0 ready\n");
    host.open();
    assert_eq!(
        (host.receive()["id"].take(), host.line()),
        (json!(0), b"\n".to_vec())
    );
}

#[test]
fn a_split_cuts_inside_a_character_and_a_drip_after_its_bytes() {
    let hour = Duration::from_secs(3600);
    for (fault, first) in [
        (
            Fault::Split(hour),
            &b"{\"id\":1,\"result\":{\"a\":\"\xe2"[..],
        ),
        (
            Fault::Drip {
                bytes: 2,
                pause: hour,
            },
            b"{\"",
        ),
    ] {
        let plugin = faulty(Byob, [fault]);
        let mut host = Host::start(&plugin);
        host.call(1, "echo", json!({"a": "€"}));
        let mut buffer = [0; 100];
        let len = host.stdout.read(&mut buffer).unwrap();
        assert_eq!(&buffer[..len], first);
    }
}

#[test]
fn a_reply_is_exactly_at_or_one_over_the_limit_and_means_the_same() {
    for (protocol, fault, len) in [
        (Synaps, Fault::AtLimit, 4_194_304),
        (Synaps, Fault::OverLimit, 4_194_305),
        (Byob, Fault::AtLimit, 1_048_576),
        (Byob, Fault::OverLimit, 1_048_577),
        (Mcp, Fault::Size(5 << 20), 5 << 20),
    ] {
        let plugin = faulty(protocol, [fault]);
        let mut host = Host::start(&plugin);
        host.echo(1);
        let body = host.body();
        let (padding, rest) = body[1..].split_at(len - 200);
        assert!(body.len() == len && padding == vec![b' '; len - 200]);
        let reply: Value = serde_json::from_slice(&[&body[..1], rest].concat()).unwrap();
        assert_eq!(reply["id"], 1);
        host.fence(2);
    }
}

#[test]
fn a_size_that_cannot_be_had_fails_the_test() {
    let plugin = faulty(Byob, [Fault::Size(5)]);
    let mut host = Host::start(&plugin);
    host.echo(1);
    host.fence(2);
    assert!(panic_of(|| drop(plugin)).contains("a reply of 40 bytes cannot be padded to 5"));
}

#[test]
fn an_endless_line_goes_on_past_every_limit() {
    for protocol in STDIO {
        let plugin = faulty(protocol, [Fault::EndlessLine]);
        let mut host = Host::start(&plugin);
        host.echo(1);
        let mut bytes = vec![0; 5 << 20];
        host.stdout.read_exact(&mut bytes).unwrap();
        assert!(!bytes.contains(&b'\n'));
    }
}
