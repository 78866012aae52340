//! Cutting a byte stream into messages: one a line, or each behind a `Content-Length` header.

use std::ops::Range;

/// How messages are told apart on a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// Each ends in LF.
    Lines,
    /// Each follows `Content-Length: N` and a blank line.
    ContentLength,
}

impl Framing {
    /// `body` as it goes on the wire.
    pub fn frame(self, body: &[u8]) -> Vec<u8> {
        match self {
            Self::Lines => [body, b"\n"].concat(),
            Self::ContentLength => [length_header(body.len()).as_bytes(), body].concat(),
        }
    }
}

/// The header that announces `length`, with its blank line.
pub fn length_header(length: impl std::fmt::Display) -> String {
    format!("Content-Length: {length}\r\n\r\n")
}

/// A stretch of the stream. All pieces together are the stream, byte for byte.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The bytes as they came.
    pub raw: Vec<u8>,
    body: Option<Range<usize>>,
    /// What is wrong with the framing. There may still be a body.
    pub flaw: Option<String>,
}

impl Piece {
    /// The message, without its framing.
    pub fn body(&self) -> Option<&[u8]> {
        self.body.clone().map(|body| &self.raw[body])
    }
}

/// Reads on after any flaw, and never holds much more than its cap.
#[derive(Debug)]
pub struct Decoder {
    framing: Framing,
    cap: usize,
    buffer: Vec<u8>,
    /// Where the next piece starts, where its current line does, and how far that was searched.
    start: usize,
    line: usize,
    searched: usize,
    /// What the headers so far have said, and once they have ended, where the body starts.
    length: Option<Result<usize, String>>,
    body_start: Option<usize>,
    flaw: Option<String>,
}

impl Decoder {
    /// A piece that would be longer than `cap` is given in flawed parts.
    pub fn new(framing: Framing, cap: usize) -> Self {
        Self {
            framing,
            cap,
            buffer: Vec::new(),
            start: 0,
            line: 0,
            searched: 0,
            length: None,
            body_start: None,
            flaw: None,
        }
    }

    /// Adds the bytes of one read.
    pub fn feed(&mut self, bytes: &[u8]) {
        let used = std::mem::take(&mut self.start);
        self.buffer.drain(..used);
        let marks = [&mut self.line, &mut self.searched];
        (marks.into_iter().chain(&mut self.body_start)).for_each(|mark| *mark -= used);
        self.buffer.extend_from_slice(bytes);
    }

    /// The next piece, if all of it is there.
    pub fn next_piece(&mut self) -> Option<Piece> {
        let over_cap = |cap| format!("a message is longer than the limit of {cap} bytes");
        while self.body_start.is_none() {
            let window = self.buffer.len().min(self.start + self.cap);
            let Some(found) = memchr::memchr(b'\n', &self.buffer[self.searched..window]) else {
                self.searched = window;
                return (window < self.buffer.len())
                    .then(|| self.flawed(window, over_cap(self.cap)));
            };
            let (line, end) = (self.line, self.searched + found + 1);
            (self.line, self.searched) = (end, end);
            let text = &self.buffer[line..end - 1];
            let text = line..line + text.strip_suffix(b"\r").unwrap_or(text).len();
            if self.framing == Framing::Lines {
                return Some(self.cut(end, Some(text)));
            } else if !text.is_empty() {
                self.read_header(text);
                continue;
            }
            match self.length.clone() {
                Some(Ok(length)) if length <= self.cap => self.body_start = Some(end),
                Some(Ok(_)) => return Some(self.flawed(end, over_cap(self.cap))),
                Some(Err(flaw)) => return Some(self.flawed(end, flaw)),
                None => return Some(self.flawed(end, "there is no Content-Length header".into())),
            }
        }
        let start = self.body_start?;
        let end = start + self.length.clone()?.ok()?;
        (end <= self.buffer.len()).then(|| self.cut(end, Some(start..end)))
    }

    /// What is left at the end of the stream. A last line without its LF still has a body.
    pub fn finish(&mut self) -> Option<Piece> {
        let rest = Some(self.start..self.buffer.len()).filter(|rest| !rest.is_empty())?;
        self.flaw = Some("the input ended inside a message".into());
        Some(self.cut(rest.end, (self.framing == Framing::Lines).then_some(rest)))
    }

    fn read_header(&mut self, text: Range<usize>) {
        let text = String::from_utf8_lossy(&self.buffer[text]);
        let is_name = |name: &str| {
            name.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        match text.split_once(':').filter(|(name, _)| is_name(name)) {
            Some((name, value)) if name.eq_ignore_ascii_case("content-length") => {
                let not_a_number =
                    |_| format!("the Content-Length {:?} is not a number", value.trim());
                self.length = Some(value.trim().parse().map_err(not_a_number));
            }
            Some(_) => {}
            None => self.flaw = Some("a line before the body is not a header".into()),
        }
    }

    fn flawed(&mut self, end: usize, flaw: String) -> Piece {
        self.flaw = Some(flaw);
        self.cut(end, None)
    }

    fn cut(&mut self, end: usize, body: Option<Range<usize>>) -> Piece {
        let start = std::mem::replace(&mut self.start, end);
        (self.line, self.searched, self.length, self.body_start) = (end, end, None, None);
        Piece {
            raw: self.buffer[start..end].to_vec(),
            body: body.map(|body| body.start - start..body.end - start),
            flaw: self.flaw.take(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(framing: Framing, cap: usize, bytes: &[u8], chunk: usize) -> Vec<Piece> {
        let (mut decoder, mut pieces) = (Decoder::new(framing, cap), Vec::new());
        for chunk in bytes.chunks(chunk) {
            decoder.feed(chunk);
            pieces.extend(std::iter::from_fn(|| decoder.next_piece()));
        }
        pieces.extend(decoder.finish());
        pieces
    }

    /// Each piece as its body, with `!` and the flaw if it has one.
    fn read(framing: Framing, cap: usize, text: &str) -> Vec<String> {
        let show = |piece: &Piece| {
            let flaw = piece
                .flaw
                .as_ref()
                .map(|flaw| format!("!{flaw}"))
                .unwrap_or_default();
            String::from_utf8_lossy(piece.body().unwrap_or_default()).into_owned() + &flaw
        };
        pieces(framing, cap, text.as_bytes(), 1000)
            .iter()
            .map(show)
            .collect()
    }

    #[test]
    fn lines_end_in_lf_or_crlf_and_fit_the_cap_with_their_ending() {
        assert_eq!(
            read(Framing::Lines, 4, "a\r\n\nabc\nabcd\nz"),
            [
                "a",
                "",
                "abc",
                "!a message is longer than the limit of 4 bytes",
                "",
                "z!the input ended inside a message"
            ]
        );
    }

    #[test]
    fn each_flaw_of_a_header_is_named_and_reading_goes_on() {
        for (text, expected) in [
            ("content-length:2\nOther: x\n\nab", "ab"),
            ("Content-Length: 0\r\n\r\n", ""),
            (
                "{\"a\":1}\nContent-Length: 1\r\n\r\nx",
                "x!a line before the body is not a header",
            ),
            ("\n", "!there is no Content-Length header"),
            (
                "Content-Length: x\r\n\r\n",
                "!the Content-Length \"x\" is not a number",
            ),
            (
                "Content-Length: 41\r\n\r\n",
                "!a message is longer than the limit of 40 bytes",
            ),
        ] {
            let next = "y".repeat(40);
            let text = format!("{text}{}{next}", length_header(40));
            assert_eq!(read(Framing::ContentLength, 40, &text), [expected, &next]);
        }
    }

    #[test]
    fn any_split_of_any_bytes_gives_the_same_pieces_and_loses_none() {
        let parts: [&[u8]; 8] = [
            b"Content-Length: ",
            b"3",
            b"12",
            b"\r\n",
            b"\n",
            b"\r\n\r\n",
            b"ab",
            b"\xff",
        ];
        let mut rng = fastrand::Rng::with_seed(10);
        for round in 0..800 {
            let framing = [Framing::Lines, Framing::ContentLength][round % 2];
            let bytes: Vec<u8> = (0..30)
                .flat_map(|_| parts[rng.usize(..parts.len())])
                .copied()
                .collect();
            let whole = pieces(framing, 48, &bytes, bytes.len());
            assert_eq!(
                whole,
                pieces(framing, 48, &bytes, rng.usize(1..9)),
                "{}",
                bytes.escape_ascii()
            );
            assert_eq!(
                whole
                    .into_iter()
                    .flat_map(|piece| piece.raw)
                    .collect::<Vec<u8>>(),
                bytes
            );
        }
    }
}
