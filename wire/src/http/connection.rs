//! Reading HTTP/1.1 requests. Responses are written by hand, since many are broken on purpose.

use std::time::Duration;

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Head;

const HEAD_LIMIT: usize = 64 * 1024;
const MOST_HEADERS: usize = 128;
const READ_SIZE: usize = 64 * 1024;
/// How long a refused caller may pause in sending the rest, which it has to before it reads.
const LINGER: Duration = Duration::from_secs(2);

/// Why a request is not read.
#[derive(Debug)]
pub struct Refusal {
    /// The status to answer with.
    pub status: u16,
    /// The cause, for the caller and the test.
    pub why: String,
}

/// Why a request is not read if its caller left first, which breaks no rule.
pub const CALLER_LEFT: &str = "the connection closed inside the body";

impl Refusal {
    /// One with the status 400.
    pub fn bad(why: impl Into<String>) -> Self {
        let why = why.into();
        Self { status: 400, why }
    }
}

/// One caller's connection.
#[derive(Debug)]
pub struct Connection {
    /// Responses are written to it.
    pub socket: TcpStream,
    /// What has come, and has not been read yet.
    buffer: BytesMut,
}

impl Connection {
    /// Takes a socket that was just accepted.
    pub fn new(socket: TcpStream) -> Self {
        let buffer = BytesMut::new();
        Self { socket, buffer }
    }

    /// So that a limit does not depend on how the bytes were cut.
    fn within_head_limit(&self) -> &[u8] {
        &self.buffer[..self.buffer.len().min(HEAD_LIMIT)]
    }

    /// Whether more came.
    async fn fill(&mut self) -> bool {
        self.buffer.reserve(READ_SIZE);
        matches!(self.socket.read_buf(&mut self.buffer).await, Ok(1..))
    }

    async fn fill_body(&mut self) -> Result<(), Refusal> {
        let has_more = self.fill().await;
        has_more
            .then_some(())
            .ok_or_else(|| Refusal::bad(CALLER_LEFT))
    }

    /// `None` once the caller has left.
    pub async fn head(&mut self) -> Option<Result<Head, Refusal>> {
        loop {
            match parse_head(self.within_head_limit()) {
                Ok(Some((head, len))) => {
                    self.buffer.advance(len);
                    return Some(Ok(head));
                }
                Ok(None) if self.buffer.len() >= HEAD_LIMIT => {
                    let why = format!("its head is over the limit of {HEAD_LIMIT} bytes");
                    return Some(Err(Refusal { status: 431, why }));
                }
                Ok(None) if self.fill().await => {}
                Ok(None) => return None,
                Err(refusal) => return Some(Err(refusal)),
            }
        }
    }

    /// The body that follows `head`, of at most `limit` bytes.
    pub async fn body(&mut self, head: &Head, limit: usize) -> Result<Vec<u8>, Refusal> {
        let within_limit = |len: u64| match usize::try_from(len) {
            Ok(len) if len <= limit => Ok(len),
            _ => Err(Refusal {
                status: 413,
                why: format!(
                    "the body is over the limit of {limit} bytes; REHEARSAL_REQUEST_MIB or \
                     `request_limit` raises it"
                ),
            }),
        };
        let len = head.header("content-length").unwrap_or("0");
        let not_a_length = |_| Refusal::bad(format!("{len:?} is not a content-length"));
        let len = within_limit(len.parse().map_err(not_a_length)?)?;
        if head.header_is("expect", "100-continue") {
            let _ = self
                .socket
                .write_all(b"HTTP/1.1 100 Continue\r\n\r\n")
                .await;
        }
        if head.header("transfer-encoding").is_none() {
            return self.take(len).await;
        }
        let mut body = Vec::new();
        loop {
            let line = self.line().await?;
            let Ok(httparse::Status::Complete((_, len))) = httparse::parse_chunk_size(&line) else {
                return Err(Refusal::bad("a chunk of the body has no valid size"));
            };
            if len == 0 {
                while self.line().await? != b"\r\n" {}
                return Ok(body);
            }
            let total = within_limit(len.saturating_add(body.len() as u64))?;
            body.append(&mut self.take(total - body.len()).await?);
            if self.line().await? != b"\r\n" {
                return Err(Refusal::bad("a chunk of the body is longer than it says"));
            }
        }
    }

    /// The next `len` bytes.
    async fn take(&mut self, len: usize) -> Result<Vec<u8>, Refusal> {
        while self.buffer.len() < len {
            self.fill_body().await?;
        }
        Ok(self.buffer.split_to(len).to_vec())
    }

    async fn line(&mut self) -> Result<Vec<u8>, Refusal> {
        loop {
            if let Some(end) = (self.within_head_limit().iter()).position(|&byte| byte == b'\n') {
                return self.take(end + 1).await;
            }
            if self.buffer.len() >= HEAD_LIMIT {
                return Err(Refusal::bad("a line between the body's chunks has no end"));
            }
            self.fill_body().await?;
        }
    }

    /// Whether the caller is known to have closed its side. It does not wait.
    pub fn has_input_ended(&mut self) -> bool {
        self.buffer.reserve(1);
        match self.socket.try_read_buf(&mut self.buffer) {
            Ok(len) => len == 0,
            Err(error) => error.kind() != std::io::ErrorKind::WouldBlock,
        }
    }

    /// Ends when the caller leaves. What it sends meanwhile is kept for the next request.
    pub async fn closed(&mut self) {
        while self.fill().await {
            if self.buffer.len() > HEAD_LIMIT {
                std::future::pending::<()>().await;
            }
        }
    }

    /// Closing with input unread would reset the connection, and the refusal would be lost.
    pub async fn linger(mut self) {
        let _ = self.socket.shutdown().await;
        while let Ok(true) = tokio::time::timeout(LINGER, self.fill()).await {
            self.buffer.clear();
        }
    }
}

fn parse_head(bytes: &[u8]) -> Result<Option<(Head, usize)>, Refusal> {
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let len = match request.parse(bytes) {
        Ok(httparse::Status::Complete(len)) => len,
        Ok(httparse::Status::Partial) => return Ok(None),
        Err(_) if bytes.starts_with(&[0x16, 3]) => {
            let why = "it is a TLS handshake, and this server's URL starts with http://";
            return Err(Refusal::bad(why));
        }
        Err(httparse::Error::TooManyHeaders) => {
            let why = format!("it is over the limit of {MOST_HEADERS} headers");
            return Err(Refusal { status: 431, why });
        }
        Err(error) => return Err(Refusal::bad(format!("it is not HTTP/1.1: {error}"))),
    };
    let headers = request.headers.iter().map(|header| {
        let value = String::from_utf8_lossy(header.value);
        (header.name.to_ascii_lowercase(), value.into_owned())
    });
    let head = Head {
        method: request.method.unwrap_or_default().to_owned(),
        target: request.path.unwrap_or_default().to_owned(),
        headers: headers.collect(),
        is_http_1_0: request.version == Some(0),
    };
    Ok(Some((head, len)))
}
