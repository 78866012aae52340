//! A journal as a screenful of text.

use std::fmt::{Display, Write};

use super::mask::mask;
use super::{Entry, Journal};
use crate::lock;

const FIRST_SHOWN: usize = 5;
const LAST_SHOWN: usize = 25;
const LINE_BYTES: usize = 240;

impl<E: Entry> Journal<E> {
    /// The fake's name and `headline`, then what happened.
    pub fn report(&self, headline: impl Display) -> String {
        let headline = self.masked(&headline.to_string());
        format!("{}: {headline}\n{}", self.0.name, self.happenings())
    }

    /// `text` without this journal's secrets, or anything shaped like a key.
    pub fn masked(&self, text: &str) -> String {
        mask(text, &lock(&self.0.state).secrets)
    }

    pub(super) fn happenings(&self) -> String {
        let mut text = String::new();
        let state = lock(&self.0.state);
        let total = state.entries.len();
        let left_out = total.saturating_sub(FIRST_SHOWN + LAST_SHOWN);
        if total == 0 {
            text.push_str("  Nothing arrived.\n");
        }
        for index in (0..total.min(FIRST_SHOWN)).chain(FIRST_SHOWN + left_out..total) {
            if left_out > 0 && index == FIRST_SHOWN + left_out {
                let _ = writeln!(text, "  … {left_out} more; REHEARSAL_LOG=1 prints them all");
            }
            // Masked first, since half a secret is no longer recognised.
            let line = mask(&state.entries[index].to_string(), &state.secrets);
            let time = format!("+{}ms", state.times[index]);
            let _ = writeln!(text, "  {time:>8} {}", cut(&line));
        }
        let exhibits = state.exhibits.clone();
        drop(state);
        for exhibit in lock(&exhibits).iter() {
            for line in self.masked(&exhibit()).lines() {
                let _ = writeln!(text, "  {line}");
            }
        }
        text.pop();
        text
    }
}

/// Keeps both ends of a long line: a verdict often stands last.
fn cut(line: &str) -> String {
    if line.len() <= LINE_BYTES {
        return line.to_owned();
    }
    let head = line.floor_char_boundary(LINE_BYTES * 2 / 3);
    let tail = line.ceil_char_boundary(line.len() - LINE_BYTES / 3);
    format!(
        "{} …[{} bytes]… {}",
        &line[..head],
        tail - head,
        &line[tail..]
    )
}

/// `1 frame`, `2 frames`.
pub fn count(n: usize, noun: &str) -> String {
    match n {
        1 => format!("1 {noun}"),
        _ if noun.ends_with(['s', 'h']) => format!("{n} {noun}es"),
        _ => format!("{n} {noun}s"),
    }
}

/// Bytes as a quoted, escaped string, with `\xNN` for what is not UTF-8.
pub fn quote(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for chunk in bytes.utf8_chunks() {
        let valid = format!("{:?}", chunk.valid());
        text.push_str(&valid[1..valid.len() - 1]);
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text + "\""
}
