//! An HTTP client that shows exactly what came, and how it ended.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rehearsal_fakemodel::{Api, FakeModel};
use serde_json::{Value, json};

/// Only reached when the server hangs.
const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(crate) struct Post {
    pub(crate) path: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Value,
}

impl Post {
    pub(crate) fn new(api: Api, is_streamed: bool, prompt: &str) -> Self {
        let said = json!([{"role": "user", "content": prompt}]);
        let chat = json!({"model": "m", "stream": is_streamed, "messages": said});
        let (path, body) = match api {
            Api::Anthropic => ("/v1/messages", chat),
            Api::Chat => ("/v1/chat/completions", chat),
            Api::Responses => (
                "/v1/responses",
                json!({"model": "m", "stream": is_streamed, "input": said}),
            ),
            _ => {
                let path = if is_streamed {
                    "/v1beta/models/m:streamGenerateContent?alt=sse"
                } else {
                    "/v1beta/models/m:generateContent"
                };
                (
                    path,
                    json!({"contents": [{"role": "user", "parts": [{"text": prompt}]}]}),
                )
            }
        };
        Self::to(path, body)
    }

    pub(crate) fn to(path: &str, body: Value) -> Self {
        Self {
            path: path.into(),
            headers: Vec::new(),
            body,
        }
    }

    /// A whole Chat Completions reply.
    pub(crate) fn say(prompt: &str) -> Self {
        Self::new(Api::Chat, false, prompt)
    }

    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub(crate) fn with(mut self, key: &str, value: Value) -> Self {
        self.body[key] = value;
        self
    }

    pub(crate) fn bytes(&self) -> String {
        let headers = self.headers.iter();
        let headers =
            String::from_iter(headers.map(|(name, value)| format!("{name}: {value}\r\n")));
        post_bytes(&self.path, &headers, &self.body.to_string())
    }

    pub(crate) fn begin(&self, model: &FakeModel) -> Client {
        let mut client = Client::dial(model);
        client.write(self.bytes());
        client
    }

    pub(crate) fn send(&self, model: &FakeModel) -> Response {
        self.begin(model).response()
    }
}

pub(crate) fn post_bytes(path: &str, headers: &str, body: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

pub(crate) fn exchange(model: &FakeModel, bytes: impl AsRef<[u8]>) -> Response {
    let mut client = Client::dial(model);
    client.write(bytes);
    client.response()
}

/// The text that a prompt gets.
#[track_caller]
pub(crate) fn ask(model: &FakeModel, prompt: &str) -> String {
    Post::say(prompt).send(model).text()
}

pub(crate) struct Client(pub(crate) BufReader<TcpStream>);

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Response {
    /// 0 if the socket closed first.
    pub(crate) status: u16,
    pub(crate) headers: BTreeMap<String, String>,
    /// The chunks of a stream, or the one body.
    pub(crate) pieces: Vec<String>,
    /// Whether the body ended as HTTP says that it should.
    pub(crate) is_whole: bool,
}

impl Client {
    pub(crate) fn dial(model: &FakeModel) -> Self {
        let socket = TcpStream::connect(model.address()).unwrap();
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        Self(BufReader::new(socket))
    }

    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    pub(crate) fn take(&mut self, len: u64) -> String {
        let mut bytes = Vec::new();
        self.0.by_ref().take(len).read_to_end(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub(crate) fn head(&mut self) -> Response {
        let status = self
            .line()
            .split(' ')
            .nth(1)
            .map_or(0, |code| code.parse().unwrap());
        let headers = std::iter::from_fn(|| {
            let line = self.line();
            line.split_once(": ")
                .map(|(name, value)| (name.into(), value.into()))
        });
        Response {
            status,
            headers: headers.collect(),
            ..Response::default()
        }
    }

    /// The last is empty. `None` if the socket closed.
    pub(crate) fn chunk(&mut self) -> Option<String> {
        let len = u64::from_str_radix(&self.line(), 16).ok()?;
        let chunk = self.take(len);
        assert_eq!(self.line(), "");
        Some(chunk)
    }

    pub(crate) fn rest(&mut self, mut response: Response) -> Response {
        if let Some(len) = response.headers.get("content-length") {
            let body = self.take(len.parse().unwrap());
            response.is_whole = body.len().to_string() == *len;
            response.pieces.push(body);
            return response;
        }
        while !response.is_whole
            && let Some(chunk) = self.chunk()
        {
            response.is_whole = chunk.is_empty();
            response.pieces.extend((!chunk.is_empty()).then_some(chunk));
        }
        response
    }

    pub(crate) fn response(&mut self) -> Response {
        let head = self.head();
        self.rest(head)
    }

    /// Whether nothing waits to be read. Ask once the journal shows that all has been written.
    pub(crate) fn is_drained(&mut self) -> bool {
        self.0.get_ref().set_nonblocking(true).unwrap();
        let is_drained = self.0.fill_buf().is_err();
        self.0.get_ref().set_nonblocking(false).unwrap();
        is_drained
    }
}

impl Response {
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.pieces.concat()).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// The text of a whole Chat Completions reply.
    #[track_caller]
    pub(crate) fn text(&self) -> String {
        let json = self.json();
        let text = json["choices"][0]["message"]["content"].as_str();
        text.unwrap_or_else(|| panic!("{self:?}")).to_owned()
    }

    #[track_caller]
    pub(crate) fn error(&self) -> String {
        self.json()["error"]["message"].as_str().unwrap().to_owned()
    }
}
