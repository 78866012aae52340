//! A plugin's stdout, as Synaps reads it.
//!
//! A [`Decoder`](crate::framing::Decoder) gives whole frames and reads on after a flaw. Synaps
//! judges each header line as it comes, skips those that it does not know, and gives up for good on
//! any other flaw.

use crate::manifest::excerpt;

/// One step of the reading.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// A frame's body.
    Body(Vec<u8>),
    /// A line that is no part of a frame, and is skipped.
    Stray(String),
    /// A frame of this length is announced, which is over the limit. Nothing more is read.
    TooLarge(usize),
    /// The framing is broken in this way. Nothing more is read.
    Broken(String),
}

/// Holds at most one frame, and one read.
#[derive(Debug)]
pub struct Reader {
    line_limit: usize,
    body_limit: usize,
    buffer: Vec<u8>,
    /// How much of the buffer has been dealt with.
    used: usize,
    length: Option<usize>,
    is_in_body: bool,
    /// The last stray line since the last frame.
    stray: Option<String>,
}

impl Reader {
    /// The limit of a header line includes its ending.
    pub fn new(line_limit: usize, body_limit: usize) -> Self {
        Self {
            line_limit,
            body_limit,
            buffer: Vec::new(),
            used: 0,
            length: None,
            is_in_body: false,
            stray: None,
        }
    }

    /// Adds the bytes of one read.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.used));
        self.buffer.extend_from_slice(bytes);
    }

    /// The next step, if its bytes are there.
    pub fn step(&mut self) -> Option<Step> {
        while !self.is_in_body {
            let rest = &self.buffer[self.used..];
            let window = &rest[..rest.len().min(self.line_limit)];
            let Some(end) = memchr::memchr(b'\n', window) else {
                return (rest.len() > window.len()).then(|| {
                    let (limit, start) = (self.line_limit, quoted(window));
                    Step::Broken(format!(
                        "a line where a header is due is longer than {limit} bytes: {start}"
                    ))
                });
            };
            let line = window[..=end].to_vec();
            self.used += line.len();
            if let Some(step) = self.header(&line) {
                return Some(step);
            }
        }
        let body = self.buffer[self.used..].get(..self.length?)?.to_vec();
        self.used += body.len();
        (self.length, self.is_in_body, self.stray) = (None, false, None);
        Some(Step::Body(body))
    }

    /// What it is in the middle of, if anything.
    pub fn unfinished(&self) -> Option<String> {
        let rest = &self.buffer[self.used..];
        match self.length {
            Some(length) if self.is_in_body => Some(format!(
                "{} of a frame's {length} bytes have come",
                rest.len()
            )),
            Some(_) => Some("a frame's headers have no blank line after them".into()),
            None if rest.is_empty() => None,
            None => Some(format!("{} has come with no header", quoted(rest))),
        }
    }

    fn header(&mut self, line: &[u8]) -> Option<Step> {
        let Ok(text) = str::from_utf8(line).map(str::trim) else {
            let why = format!(
                "a line where a header is due is not UTF-8: {}",
                quoted(line)
            );
            return Some(Step::Broken(why));
        };
        if text.is_empty() {
            return self.end_headers();
        }
        let (name, value) = text.split_once(':').unwrap_or_default();
        if name.trim().eq_ignore_ascii_case("content-length") {
            self.length = value.trim().parse().ok();
            let why = || format!("the Content-Length {:?} is not a number", value.trim());
            return self.length.is_none().then(|| Step::Broken(why()));
        }
        // Ahead of the length, `INFO: ready` is likelier a log line than a header.
        let is_header = self.length.is_some() && !name.is_empty();
        if is_header || name.eq_ignore_ascii_case("content-type") {
            return None;
        }
        self.stray = Some(text.to_owned());
        Some(Step::Stray(text.to_owned()))
    }

    fn end_headers(&mut self) -> Option<Step> {
        let why = match (self.length, &self.stray) {
            (Some(length), _) if length > self.body_limit => return Some(Step::TooLarge(length)),
            (Some(_), _) => {
                self.is_in_body = true;
                return None;
            }
            (None, Some(line)) if line.starts_with('\u{feff}') => {
                "a byte order mark hides the Content-Length header".into()
            }
            (None, Some(line)) => format!(
                "there is no Content-Length header before the blank line after {}",
                quoted(line.as_bytes())
            ),
            (None, None) => "there is no Content-Length header before a blank line; \
                 a line break after a body has this effect"
                .into(),
        };
        Some(Step::Broken(why))
    }
}

fn quoted(bytes: &[u8]) -> String {
    format!("{:?}", excerpt(&String::from_utf8_lossy(bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(bytes: &[u8], chunk: usize) -> (Vec<Step>, Option<String>) {
        let (mut reader, mut steps) = (Reader::new(24, 8), Vec::new());
        for chunk in bytes.chunks(chunk) {
            reader.feed(chunk);
            while let Some(step) = reader.step() {
                let is_last = matches!(step, Step::Broken(_) | Step::TooLarge(_));
                steps.push(step);
                if is_last {
                    return (steps, None);
                }
            }
        }
        (steps, reader.unfinished())
    }

    #[test]
    fn headers_are_read_as_leniently_as_synaps_reads_them() {
        let text =
            "INFO: up\nContent-Type: x\ncontent-length : 9\nContent-Length:2\r\nX: y\n \r\nab";
        let expected = [Step::Stray("INFO: up".into()), Step::Body("ab".into())];
        assert_eq!(steps(text.as_bytes(), 99), (expected.into(), None));
    }

    #[test]
    fn a_frame_that_is_not_whole_is_described() {
        for (text, words) in [
            ("Content-Length: 5\r\n\r\nab", "2 of a frame's 5 bytes"),
            ("Content-Length: 2\r\n{}", "no blank line"),
            ("{}", "\"{}\" has come with no header"),
        ] {
            assert!(steps(text.as_bytes(), 99).1.unwrap().contains(words));
        }
    }

    #[test]
    fn any_split_of_any_bytes_gives_the_same_steps() {
        let parts = [
            "Content-Length: 3\r\n\r\n",
            "Content-Length: ",
            "9",
            "\n",
            "€",
            "x\n",
        ];
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..4000 {
            let text: String = (0..8).map(|_| parts[rng.usize(..parts.len())]).collect();
            let [whole, split] = [text.len(), rng.usize(1..9)].map(|n| steps(text.as_bytes(), n));
            assert_eq!(whole, split, "{text:?}");
        }
    }
}
