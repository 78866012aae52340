//! Cutting a stream of server-sent events into messages, as the HTML standard says.

use std::time::Duration;

#[derive(Debug, Default)]
pub(super) struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    has_another_type: bool,
    next_id: Option<String>,
    is_after_cr: bool,
    has_begun: bool,
    /// Where the stream can be resumed.
    pub(super) last_id: Option<String>,
    /// How long the server wants a client to wait before that.
    pub(super) retry: Option<Duration>,
    /// The bytes that have come since the last message.
    pub(super) unspent: usize,
}

impl Events {
    /// The data of each event that `bytes` completes. Clients ignore an empty one, and one of any
    /// type but `message`.
    pub(super) fn feed(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut messages = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            self.unspent += piece.len();
            let was_after_cr = std::mem::replace(&mut self.is_after_cr, piece.ends_with(b"\r"));
            match piece {
                b"\n" if was_after_cr => {}
                [text @ .., b'\r' | b'\n'] => {
                    self.line.extend(text);
                    messages.extend(self.end_line());
                }
                text => self.line.extend(text),
            }
        }
        messages
    }

    /// Whether an event has begun that no blank line has ended.
    pub(super) fn is_within_one(&self) -> bool {
        !self.data.is_empty() || self.line.starts_with(b"data")
    }

    /// Forgets all but what a new connection to the same stream needs.
    pub(super) fn restart(&mut self) {
        *self = Self {
            last_id: self.last_id.take(),
            retry: self.retry,
            ..Self::default()
        };
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let whole = std::mem::take(&mut self.line);
        let mut line = &whole[..];
        if !std::mem::replace(&mut self.has_begun, true) {
            line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        }
        if line.is_empty() {
            return self.end_event();
        }
        let mut halves = line.splitn(2, |byte| *byte == b':');
        let (field, value) = (halves.next()?, halves.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let text = || String::from_utf8_lossy(value);
        match field {
            b"data" => {
                self.data.extend(value);
                self.data.push(b'\n');
            }
            b"event" => self.has_another_type = !matches!(value, b"" | b"message"),
            b"id" if !value.contains(&0) => self.next_id = Some(text().into()),
            b"retry" => {
                self.retry = text()
                    .parse()
                    .ok()
                    .map(Duration::from_millis)
                    .or(self.retry)
            }
            _ => {}
        }
        None
    }

    fn end_event(&mut self) -> Option<Vec<u8>> {
        if let Some(id) = self.next_id.take() {
            self.last_id = Some(id).filter(|it| !it.is_empty());
        }
        let mut data = std::mem::take(&mut self.data);
        data.pop();
        if std::mem::take(&mut self.has_another_type) || data.is_empty() {
            return None;
        }
        self.unspent = 0;
        Some(data)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_gives_the_same_messages_however_it_is_cut() {
        let stream = "\u{feff}data: é\r\n\r\n: hi\nid: 1\nretry: 20\ndata:\n\nevent: ping\ndata: no\n\n\
            event: message\rdata:a\rdata:  b\r\rid: 2\ndata: half";
        for size in 1..=stream.len() {
            let mut events = Events::default();
            let pieces = stream.as_bytes().chunks(size);
            let messages = Vec::from_iter(pieces.flat_map(|it| events.feed(it)));
            assert_eq!(messages, ["é".as_bytes(), b"a\n b"]);
            assert_eq!(events.last_id.as_deref(), Some("1"));
            assert_eq!(events.retry, Some(Duration::from_millis(20)));
            assert!(events.is_within_one());
        }
    }
}
