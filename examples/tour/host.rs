//! The smallest LIP host that can ask a plugin one question. It stands where your host would, and
//! uses nothing but `std`: HTTP/2 and protobuf are spelled out by hand.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;

#[derive(Debug, PartialEq)]
pub(crate) struct Answer {
    pub(crate) text: String,
    /// Whether the plugin ended its reply properly.
    pub(crate) finished: bool,
}

/// Launches the one plugin in `root`, and sends it `prompt`.
pub(crate) fn ask(root: &Path, prompt: &str) -> io::Result<Answer> {
    let manifest = std::fs::read_to_string(root.join("plugin.backendplugin.json"))?;
    let executable = manifest.split('"').find(|word| word.starts_with("bin/"));
    let executable = root.join(executable.ok_or(io::ErrorKind::InvalidData)?);

    // The shell only moves the socket to fd 3.
    let (ours, theirs) = UnixStream::pair()?;
    let mut plugin = Command::new("/bin/sh")
        .args(["-c", r#"exec "$0" 3<&0 </dev/null"#])
        .arg(executable)
        .env_clear()
        .env("LIP_PLUGIN_CHANNEL_FD", "3")
        .stdin(OwnedFd::from(theirs))
        .spawn()?;
    let answer = converse(ours, prompt);
    plugin.kill()?;
    plugin.wait()?;
    answer
}

fn converse(mut socket: UnixStream, prompt: &str) -> io::Result<Answer> {
    socket.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")?;
    socket.write_all(&frame(SETTINGS, 0, 0, &[]))?;

    // Version 1.0, with transport retries off.
    let agreed = call(&mut socket, 1, "Negotiate", &[number(1, 1), number(4, 1)])?;
    let token = field(agreed.first().ok_or(io::ErrorKind::InvalidData)?, 9);
    let configure = [
        text(1, "i1"),
        text(2, "fake"),
        text(5, number(10, 1)),
        text(6, token),
    ];
    call(&mut socket, 3, "Configure", &configure)?;

    let part = [number(1, 1), text(2, prompt)].concat();
    let mut invocation: Vec<u8> = (1..=5).flat_map(|id| text(id, "tour")).collect();
    invocation.extend(text(8, [number(1, 2), text(2, part)].concat()));
    let start = [number(1, 1), text(3, "i1"), text(4, invocation)];
    let frames = call(&mut socket, 5, "Execute", &start)?;

    let events = frames.iter().map(|frame| field(frame, 3));
    let deltas = events.filter(|event| event.starts_with(&number(1, TEXT_DELTA)));
    Ok(Answer {
        text: deltas
            .map(|event| String::from_utf8_lossy(field(event, 3)))
            .collect(),
        finished: frames
            .iter()
            .any(|frame| frame.starts_with(&number(1, TERMINAL))),
    })
}

const TEXT_DELTA: u8 = 3;
const TERMINAL: u8 = 5;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

/// One gRPC call, and the messages of its reply.
fn call(
    socket: &mut UnixStream,
    stream: u32,
    method: &str,
    fields: &[Vec<u8>],
) -> io::Result<Vec<Vec<u8>>> {
    let path = format!("/golip.backendplugin.v1.BackendPlugin/{method}");
    let mut headers = Vec::new();
    for (name, value) in [
        (":method", "POST"),
        (":scheme", "http"),
        (":path", &path),
        (":authority", "backendplugin"),
        ("content-type", "application/grpc"),
    ] {
        headers.extend(
            [
                &[0, name.len() as u8],
                name.as_bytes(),
                &[value.len() as u8],
                value.as_bytes(),
            ]
            .concat(),
        );
    }
    let message = fields.concat();
    let body = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    socket.write_all(&frame(HEADERS, END_HEADERS, stream, &headers))?;
    socket.write_all(&frame(DATA, END_STREAM, stream, &body))?;

    let mut reply = Vec::new();
    loop {
        let mut head = [0; 9];
        socket.read_exact(&mut head)?;
        let [l0, l1, l2, kind, flags, id @ ..] = head;
        let mut payload = vec![0; u32::from_be_bytes([0, l0, l1, l2]) as usize];
        socket.read_exact(&mut payload)?;
        match kind {
            _ if u32::from_be_bytes(id) != stream => {}
            DATA => reply.extend(payload),
            HEADERS if flags & END_STREAM != 0 => break,
            RST_STREAM => break,
            _ => {}
        }
    }
    let (mut messages, mut rest) = (Vec::new(), &reply[..]);
    while let [_, l0, l1, l2, l3, more @ ..] = rest {
        let message;
        (message, rest) = more.split_at(u32::from_be_bytes([*l0, *l1, *l2, *l3]) as usize);
        messages.push(message.to_vec());
    }
    Ok(messages)
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let len = (payload.len() as u32).to_be_bytes();
    [&len[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

// Protobuf, as far as one byte holds each tag, number and length.

fn number(id: u8, value: u8) -> Vec<u8> {
    vec![id << 3, value]
}

fn text(id: u8, value: impl AsRef<[u8]>) -> Vec<u8> {
    let value = value.as_ref();
    assert!(value.len() < 128, "too long for this little host");
    [&[id << 3 | 2, value.len() as u8], value].concat()
}

/// The bytes of field `id`, which are none if it is absent.
fn field(mut message: &[u8], id: u8) -> &[u8] {
    while let [tag, value, rest @ ..] = message {
        let bytes;
        (bytes, message) = rest.split_at(if tag & 7 == 2 { usize::from(*value) } else { 0 });
        if tag >> 3 == id {
            return bytes;
        }
    }
    &[]
}
