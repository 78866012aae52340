//! Cutting a byte stream into lines, without ever holding much more than the cap.

use std::io::BufRead;

pub(crate) const CAP: usize = 1 << 20;

/// How a line is measured against [`CAP`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    BytesWithoutEnding,
    /// As a JavaScript string.
    Utf16WithEnding,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Line {
    /// Without its LF or CRLF.
    Whole(Vec<u8>),
    /// Given as soon as the cap is passed. The rest of that line is skipped.
    Overlong,
}

#[derive(Debug)]
pub(crate) struct Lines {
    measure: Measure,
    /// The line so far.
    partial: Vec<u8>,
    skipping: bool,
    /// The UTF-16 units in so many of the line's bytes, to count each only once.
    counted: (usize, usize),
}

impl Lines {
    pub(crate) fn new(measure: Measure) -> Self {
        Self {
            measure,
            partial: Vec::new(),
            skipping: false,
            counted: (0, 0),
        }
    }

    /// Takes the next line off `input`. `None` means that all of `input` is used up.
    pub(crate) fn next(&mut self, input: &mut &[u8]) -> Option<Line> {
        loop {
            // This search is compiled into `std`, so it is fast in a debug build too.
            let whole = *input;
            let piece = &whole[..input.skip_until(b'\n').ok()?];
            let is_ended = matches!(piece, [.., b'\n']);
            if self.skipping && is_ended {
                self.skipping = false;
                continue;
            } else if self.skipping {
                return None;
            }
            self.partial.extend_from_slice(piece);
            let line = self.take(is_ended)?;
            self.skipping = !is_ended;
            return Some(line);
        }
    }

    /// At the end of input, text without an LF counts as a line.
    pub(crate) fn last(&mut self) -> Option<Line> {
        if self.partial.is_empty() {
            return None;
        }
        self.take(true)
    }

    pub(crate) fn unfinished(&self) -> &[u8] {
        &self.partial
    }

    /// Gives out the line so far, if it is complete or over the cap.
    fn take(&mut self, complete: bool) -> Option<Line> {
        let line = if self.is_over_cap(complete) {
            Line::Overlong
        } else if complete {
            Line::Whole(without_ending(&self.partial).to_vec())
        } else {
            return None;
        };
        (self.partial, self.counted) = Default::default();
        Some(line)
    }

    fn is_over_cap(&mut self, complete: bool) -> bool {
        // No character has more units than bytes.
        if self.partial.len() <= CAP {
            return false;
        }
        if self.measure == Measure::BytesWithoutEnding {
            return without_ending(&self.partial).len() > CAP;
        }
        let (units, bytes) = &mut self.counted;
        for chunk in self.partial[*bytes..].utf8_chunks() {
            *units += chunk.valid().encode_utf16().count();
            *bytes += chunk.valid().len();
            // Bad bytes at the very end may be the start of a character still to come.
            if complete || *bytes + chunk.invalid().len() < self.partial.len() {
                *units += usize::from(!chunk.invalid().is_empty());
                *bytes += chunk.invalid().len();
            }
        }
        *units > CAP
    }
}

fn without_ending(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `None` stands for an over-long line.
    fn split(
        measure: Measure,
        bytes: &[u8],
        mut size: impl FnMut() -> usize,
    ) -> Vec<Option<Vec<u8>>> {
        let own = |line: Line| match line {
            Line::Whole(line) => Some(line),
            Line::Overlong => None,
        };
        let (mut lines, mut found, mut rest) = (Lines::new(measure), Vec::new(), bytes);
        while !rest.is_empty() {
            let mut read;
            (read, rest) = rest.split_at(size().min(rest.len()));
            while let Some(line) = lines.next(&mut read) {
                found.push(own(line));
            }
            assert!(lines.partial.len() <= 4 * CAP + read.len());
        }
        found.extend(lines.last().map(own));
        found
    }

    #[test]
    fn any_split_of_short_lines_gives_what_the_standard_library_does() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let mut text: String = (0..30)
                .map(|_| ['a', 'é', '\r', '\n'][rng.usize(..4)])
                .collect();
            text.push(['a', '\n'][rng.usize(..2)]);
            let expected: Vec<_> = text.lines().map(|line| Some(line.into())).collect();
            let found = split(Measure::Utf16WithEnding, text.as_bytes(), || {
                rng.usize(1..8)
            });
            assert_eq!(found, expected, "{text:?}");
        }
    }

    #[test]
    fn the_cap_is_exact_however_the_bytes_are_split() {
        use Measure::{BytesWithoutEnding as Bytes, Utf16WithEnding as Utf16};
        let mut rng = fastrand::Rng::with_seed(4);
        for (measure, fill, fits, ending) in [
            (Bytes, &b"a"[..], CAP, "\n"),
            (Bytes, b"a", CAP, "\r\n"),
            (Utf16, b"a", CAP - 2, "\r\n"),
            (Utf16, b"\xff", CAP - 1, "\n"),
            (Utf16, "😀".as_bytes(), CAP / 2 - 1, "\r\n"),
        ] {
            for (count, is_whole) in [(fits, true), (fits + 1, false)] {
                let bytes = [&fill.repeat(count), ending.as_bytes(), b"next"].concat();
                // The fixed size splits a CRLF that follows exactly the cap.
                for fixed in [Some(CAP + 1), None] {
                    let found = split(measure, &bytes, || {
                        fixed.unwrap_or_else(|| rng.usize(1..99_999))
                    });
                    let lengths: Vec<_> = found
                        .iter()
                        .map(|line| line.as_ref().map(Vec::len))
                        .collect();
                    let first = is_whole.then_some(count * fill.len());
                    assert_eq!(lengths, [first, Some(4)], "{measure:?} {fill:?} {ending:?}");
                }
            }
        }
    }
}
