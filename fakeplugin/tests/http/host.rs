//! A bare host. Each request has a connection of its own.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rehearsal_fakeplugin::FakePlugin;
use serde_json::{Value, json};

pub(crate) const MODERN: &str = "2026-07-28";

#[derive(Clone)]
pub(crate) struct Host {
    pub(crate) address: String,
    pub(crate) target: String,
    headers: BTreeMap<String, String>,
    is_modern: bool,
}

impl Host {
    /// One that has not said a word yet.
    pub(crate) fn new(plugin: &FakePlugin) -> Self {
        let (address, path) = plugin.url()["http://".len()..].split_once('/').unwrap();
        let host = Self {
            address: address.into(),
            target: format!("/{path}"),
            headers: BTreeMap::new(),
            is_modern: false,
        };
        host.with("accept", "application/json, text/event-stream")
            .with("content-type", "application/json; charset=utf-8")
    }

    pub(crate) fn modern(plugin: &FakePlugin) -> Self {
        Self {
            is_modern: true,
            ..Self::new(plugin).with("mcp-protocol-version", MODERN)
        }
    }

    pub(crate) fn legacy(plugin: &FakePlugin) -> Self {
        Self::new(plugin).in_session("2025-11-25")
    }

    pub(crate) fn both(plugin: &FakePlugin) -> [Self; 2] {
        [Self::legacy(plugin), Self::modern(plugin)]
    }

    pub(crate) fn initialize(&self, version: &str) -> Response {
        let client = json!({"name": "bare", "version": "0"});
        self.request(
            0,
            "initialize",
            json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client}),
        )
    }

    pub(crate) fn in_session(&self, version: &str) -> Self {
        let mut opened = self.initialize(version);
        assert!(opened.messages()[0]["result"].is_object());
        let host = self.with("mcp-session-id", opened.header("mcp-session-id"));
        let host = host.with("mcp-protocol-version", version);
        assert_eq!(
            host.notify("notifications/initialized", json!({})).status,
            202
        );
        host
    }

    /// An empty value leaves the header out.
    pub(crate) fn with(&self, header: &str, value: &str) -> Self {
        let mut host = self.clone();
        host.headers.insert(header.into(), value.into());
        host
    }

    pub(crate) fn write(&self, method: &str, body: &str) -> BufReader<TcpStream> {
        let mut headers = self.headers.clone();
        headers
            .entry("content-length".into())
            .or_insert(body.len().to_string());
        let mut text = format!("{method} {} HTTP/1.1\r\n", self.target);
        for (name, value) in headers.iter().filter(|it| !it.1.is_empty()) {
            text += &format!("{name}: {value}\r\n");
        }
        let mut socket = TcpStream::connect(&self.address).unwrap();
        // It turns a hang into a failure that prints the journal.
        socket
            .set_read_timeout(Some(Duration::from_secs(30)))
            .unwrap();
        socket
            .write_all(format!("{text}\r\n{body}").as_bytes())
            .unwrap();
        BufReader::new(socket)
    }

    pub(crate) fn send(&self, method: &str, body: &str) -> Response {
        Response::read(self.write(method, body))
    }

    pub(crate) fn post(&self, message: Value) -> Response {
        self.send("POST", &message.to_string())
    }

    pub(crate) fn notify(&self, method: &str, params: Value) -> Response {
        self.post(json!({"jsonrpc": "2.0", "method": method, "params": params}))
    }

    /// Sends a request, and does not wait for the response.
    pub(crate) fn begin(&self, id: u32, method: &str, mut params: Value) -> BufReader<TcpStream> {
        let mut host = self.clone();
        if self.is_modern {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = MODERN.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
            for (header, value) in [
                ("mcp-method", Some(method)),
                ("mcp-name", params["name"].as_str()),
            ] {
                host.headers
                    .entry(header.into())
                    .or_insert(value.unwrap_or_default().into());
            }
        }
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        host.write("POST", &request.to_string())
    }

    pub(crate) fn request(&self, id: u32, method: &str, params: Value) -> Response {
        Response::read(self.begin(id, method, params))
    }

    pub(crate) fn begin_call(&self, id: u32) -> BufReader<TcpStream> {
        self.begin(
            id,
            "tools/call",
            json!({"name": "echo", "arguments": {"n": id}}),
        )
    }

    pub(crate) fn call(&self, id: u32) -> Response {
        Response::read(self.begin_call(id))
    }

    /// Asserts that a call works.
    #[track_caller]
    pub(crate) fn echo(&self, id: u32) {
        assert_eq!(echoed(&self.call(id).messages()[0]), id);
    }
}

pub(crate) fn echoed(reply: &Value) -> &Value {
    &reply["result"]["structuredContent"]["n"]
}

pub(crate) struct Response {
    /// 0 if the connection closed with no status line.
    pub(crate) status: u16,
    headers: BTreeMap<String, String>,
    pub(crate) socket: BufReader<TcpStream>,
    /// Whether the stream's last chunk has come.
    pub(crate) has_ended: bool,
}

fn line(socket: &mut impl BufRead) -> String {
    let mut line = String::new();
    socket.read_line(&mut line).unwrap();
    line.trim_end().into()
}

impl Response {
    pub(crate) fn read(mut socket: BufReader<TcpStream>) -> Self {
        let status = line(&mut socket)
            .split(' ')
            .nth(1)
            .map_or(0, |it| it.parse().unwrap());
        let headers = std::iter::from_fn(|| {
            let line = line(&mut socket);
            line.split_once(": ")
                .map(|(name, value)| (name.into(), value.into()))
        });
        let headers = headers.collect();
        Self {
            status,
            headers,
            socket,
            has_ended: false,
        }
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value)
    }

    /// The next write of a stream. `None` at its end, or that of the connection.
    pub(crate) fn chunk(&mut self) -> Option<Vec<u8>> {
        let len = usize::from_str_radix(&line(&mut self.socket), 16).ok()?;
        let mut chunk = vec![0; len];
        self.socket.read_exact(&mut chunk).unwrap();
        assert_eq!(line(&mut self.socket), "");
        self.has_ended = len == 0;
        (len > 0).then_some(chunk)
    }

    pub(crate) fn event(&mut self) -> Value {
        messages_in(&String::from_utf8(self.chunk().unwrap()).unwrap()).remove(0)
    }

    /// All that is left of the body.
    pub(crate) fn text(&mut self) -> String {
        let mut body = Vec::new();
        if self.header("transfer-encoding") == "chunked" {
            body.extend(std::iter::from_fn(|| self.chunk()).flatten());
        } else {
            let len = self.header("content-length").parse().unwrap_or(u64::MAX);
            (&mut self.socket).take(len).read_to_end(&mut body).unwrap();
        }
        String::from_utf8_lossy(&body).into()
    }

    pub(crate) fn messages(&mut self) -> Vec<Value> {
        let text = self.text();
        match self.header("content-type") {
            "application/json" => vec![serde_json::from_str(&text).unwrap()],
            "text/event-stream" => messages_in(&text),
            other => panic!("{} has the type {other:?}: {text}", self.status),
        }
    }

    /// Its status, and the code of its error.
    pub(crate) fn error(mut self) -> (u16, i64) {
        (
            self.status,
            self.messages()[0]["error"]["code"].as_i64().unwrap(),
        )
    }
}

fn messages_in(stream: &str) -> Vec<Value> {
    let data =
        |event: &str| String::from_iter(event.lines().filter_map(|it| it.strip_prefix("data:")));
    let stream = stream.replace('\r', "");
    let events = stream
        .split("\n\n")
        .map(data)
        .filter(|data| !data.is_empty());
    events
        .map(|data| serde_json::from_str(&data).unwrap())
        .collect()
}
