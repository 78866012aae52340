//! The bytes of one response. They are written by hand, since many are broken on purpose.

use std::io::Write;

use rehearsal_wire::http::{Connection, Head};
use rehearsal_wire::mcp::http::JSON;
use tokio::io::AsyncWriteExt;

use super::Shared;
use crate::Fault;
use crate::engine::shape;

/// How much is gathered into one write.
pub(super) const BATCH: usize = 64 * 1024;

/// Each of its steps gives `None` if the connection can carry no more.
pub(super) struct Writer<'a> {
    connection: &'a mut Connection,
    shared: &'a Shared,
    head: &'a Head,
    /// Whether the connection closes after this response.
    pub(super) is_last: bool,
    /// Whether the head is out, and what follows is a body of unknown length.
    pub(super) is_streaming: bool,
    /// Whatever needs no pause between goes in one write.
    unsent: Vec<u8>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        connection: &'a mut Connection,
        shared: &'a Shared,
        head: &'a Head,
        is_last: bool,
    ) -> Self {
        Self {
            connection,
            shared,
            head,
            is_last,
            is_streaming: false,
            unsent: Vec::new(),
        }
    }

    /// Begins the response. A header with an empty value is left out.
    pub(super) fn head(&mut self, status: u16, headers: &[(&str, &str)], line_end: &str) {
        let reason = http::StatusCode::from_u16(status)
            .ok()
            .and_then(|it| it.canonical_reason());
        let _ = write!(
            self.unsent,
            "HTTP/1.1 {status} {}{line_end}",
            reason.unwrap_or_default()
        );
        let of_status = match status {
            401 => ("www-authenticate", "Bearer"),
            405 => ("allow", "POST"),
            429 => ("retry-after", "1"),
            _ => ("", ""),
        };
        let usual = [
            of_status,
            ("connection", if self.is_last { "close" } else { "" }),
        ];
        for (name, value) in headers.iter().chain(&usual).filter(|it| !it.1.is_empty()) {
            let _ = write!(self.unsent, "{name}: {value}{line_end}");
        }
        self.unsent.extend(line_end.as_bytes());
    }

    /// Begins a response whose body has no known length.
    pub(super) fn begin_stream(&mut self, headers: &[(&str, &str)], line_end: &str) {
        let encoding = if self.head.is_http_1_0 { "" } else { "chunked" };
        let own = [
            ("cache-control", "no-cache"),
            ("transfer-encoding", encoding),
        ];
        self.head(200, &[headers, &own].concat(), line_end);
        self.is_streaming = true;
    }

    /// Adds to the body, at the pace that `faults` ask for.
    pub(super) async fn body(&mut self, bytes: &[u8], faults: &[Fault]) -> Option<()> {
        let (parts, pause) = shape::paced(bytes, faults);
        // An empty chunk would end the body.
        for (index, part) in parts.into_iter().filter(|it| !it.is_empty()).enumerate() {
            if index > 0 {
                self.await_while_open(tokio::time::sleep(pause)).await?;
            }
            let is_chunk = self.is_streaming && !self.head.is_http_1_0;
            if is_chunk {
                let _ = write!(self.unsent, "{:x}\r\n", part.len());
            }
            self.unsent.extend_from_slice(part);
            self.unsent
                .extend(if is_chunk { &b"\r\n"[..] } else { &[] });
        }
        if self.unsent.len() >= BATCH {
            self.flush().await?;
        }
        Some(())
    }

    pub(super) async fn finish(&mut self) -> Option<()> {
        if self.is_streaming && !self.head.is_http_1_0 {
            self.unsent.extend(b"0\r\n\r\n");
        }
        self.flush().await.filter(|()| !self.is_last)
    }

    pub(super) async fn whole(
        &mut self,
        status: u16,
        header: (&str, &str),
        body: &str,
    ) -> Option<()> {
        self.head(
            status,
            &[header, ("content-length", &body.len().to_string())],
            "\r\n",
        );
        if self.head.method != "HEAD" {
            self.body(body.as_bytes(), &[]).await?;
        }
        self.finish().await
    }

    pub(super) async fn json(&mut self, status: u16, body: &str) -> Option<()> {
        self.whole(status, ("content-type", JSON), body).await
    }

    /// A response that says no more than its status, as a proxy's does.
    pub(super) async fn status(&mut self, status: u16) -> Option<()> {
        if status < 500 {
            return self.whole(status, ("", ""), "").await;
        }
        let page = format!("<html><body><h1>Error {status}</h1></body></html>\n");
        self.whole(status, ("content-type", "text/html"), &page)
            .await
    }

    /// Sends what is gathered, and waits for `event`, unless the host leaves or the service ends.
    pub(super) async fn await_while_open<T>(
        &mut self,
        event: impl Future<Output = T>,
    ) -> Option<T> {
        self.flush().await?;
        tokio::select! {
            biased;
            value = event => Some(value),
            () = self.connection.closed() => None,
            () = self.shared.service_ended() => None,
        }
    }

    pub(super) async fn flush(&mut self) -> Option<()> {
        self.shared.port_settled().await;
        self.connection.socket.write_all(&self.unsent).await.ok()?;
        self.unsent.clear();
        Some(())
    }
}
