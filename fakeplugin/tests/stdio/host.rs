//! A bare host.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rehearsal_fakeplugin::{FakePlugin, Protocol};
use serde_json::{Value, json};

pub(crate) struct Host {
    protocol: Protocol,
    pub(crate) child: Child,
    /// A socket, whose timeout turns a hang into a failure that prints the journal.
    pub(crate) stdout: BufReader<UnixStream>,
}

impl Host {
    pub(crate) fn launch(plugin: &FakePlugin) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(Duration::from_secs(30)))
            .unwrap();
        let mut command = Command::new(plugin);
        command
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::piped());
        Self {
            protocol: plugin.protocol(),
            child: command.spawn().unwrap(),
            stdout: BufReader::new(ours),
        }
    }

    /// Launches it, and gets through the handshake.
    pub(crate) fn start(plugin: &FakePlugin) -> Self {
        let mut host = Self::launch(plugin);
        host.open();
        if host.protocol != Protocol::Byob {
            assert_eq!(host.receive()["id"], 0);
        }
        if host.protocol == Protocol::Mcp {
            host.notify("notifications/initialized", json!({}));
        }
        host
    }

    /// Sends the opening message.
    pub(crate) fn open(&mut self) {
        let client = json!({"name": "bare", "version": "0"});
        match self.protocol {
            Protocol::Mcp => self.request(
                0,
                "initialize",
                json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
            ),
            Protocol::Synaps => {
                self.request(0, "initialize", json!({"extension_protocol_version": 1}))
            }
            _ => self.send(&json!({"type": "init", "v": 1})),
        }
    }

    /// A plugin that has died takes nothing, which the next read shows.
    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref());
    }

    pub(crate) fn send(&mut self, message: &Value) {
        let body = message.to_string();
        match self.protocol {
            Protocol::Synaps => self.write(format!("Content-Length: {}\r\n\r\n{body}", body.len())),
            _ => self.write(body + "\n"),
        }
    }

    pub(crate) fn request(&mut self, id: impl Into<Value>, method: &str, params: Value) {
        let (key, value) = if self.protocol == Protocol::Byob {
            ("type", "request")
        } else {
            ("jsonrpc", "2.0")
        };
        self.send(&json!({key: value, "id": id.into(), "method": method, "params": params}));
    }

    pub(crate) fn notify(&mut self, method: &str, params: Value) {
        self.send(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub(crate) fn call(&mut self, id: u64, tool: &str, arguments: Value) {
        let (method, key) = match self.protocol {
            Protocol::Mcp => ("tools/call", "arguments"),
            Protocol::Synaps => ("tool.call", "input"),
            _ => ("tool", "args"),
        };
        self.request(id, method, json!({"name": tool, key: arguments}));
    }

    /// Calls `echo` with `{"n": id}`.
    pub(crate) fn echo(&mut self, id: u64) {
        self.call(id, "echo", json!({"n": id}));
    }

    /// Shows that it is alive, and that it sent nothing else before this reply.
    #[track_caller]
    pub(crate) fn fence(&mut self, id: u64) {
        self.echo(id);
        assert_eq!(self.receive()["id"], id);
    }

    pub(crate) fn cancel(&mut self, id: u64) {
        match self.protocol {
            Protocol::Byob => self.send(&json!({"type": "cancel", "id": id})),
            _ => self.notify("notifications/cancelled", json!({"requestId": id})),
        }
    }

    #[track_caller]
    pub(crate) fn ask(&mut self, id: u64, method: &str, params: Value) -> Value {
        self.request(id, method, params);
        let reply = self.receive();
        assert_eq!(reply["id"], id, "{reply}");
        reply
    }

    pub(crate) fn line(&mut self) -> Vec<u8> {
        let mut line = Vec::new();
        self.stdout.read_until(b'\n', &mut line).unwrap();
        line
    }

    #[track_caller]
    pub(crate) fn body(&mut self) -> Vec<u8> {
        let mut line = self.line();
        if self.protocol != Protocol::Synaps {
            assert_eq!(line.pop(), Some(b'\n'));
            return line;
        }
        let header = String::from_utf8(line).unwrap();
        let mut body = vec![
            0;
            header
                .strip_prefix("Content-Length: ")
                .unwrap()
                .trim()
                .parse()
                .unwrap()
        ];
        assert_eq!(self.line(), b"\r\n");
        self.stdout.read_exact(&mut body).unwrap();
        body
    }

    #[track_caller]
    pub(crate) fn receive(&mut self) -> Value {
        serde_json::from_slice(&self.body()).unwrap()
    }

    /// Ends its input, and gives all that it still wrote, and its status.
    pub(crate) fn finish(mut self) -> (Vec<u8>, ExitStatus) {
        self.child.stdin.take();
        let mut rest = Vec::new();
        self.stdout.read_to_end(&mut rest).unwrap();
        (rest, self.child.wait().unwrap())
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
