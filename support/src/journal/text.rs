//! A journal as a screenful of text.

use std::fmt::{self, Display};
use std::time::Duration;

use super::{Entry, Journal, Secrets};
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

    /// Gives the report of a wait for `wanted` that has reached its limit.
    pub fn missing<W: Display>(&self, wanted: W) -> impl Fn(Duration) -> String + use<E, W> {
        let journal = self.clone();
        move |limit| journal.report(format!("wanted {wanted} within {limit:?}"))
    }

    /// `text` without this journal's secrets, or anything shaped like a key.
    pub fn masked(&self, text: &str) -> String {
        lock(&self.0.state).secrets.masked(text)
    }

    pub(super) fn happenings(&self) -> Happenings {
        let state = lock(&self.0.state);
        let total = state.entries.len();
        let left_out = total.saturating_sub(FIRST_SHOWN + LAST_SHOWN);
        let shown = (0..total.min(FIRST_SHOWN)).chain(FIRST_SHOWN + left_out..total);
        let entries = shown.map(|index| (state.times[index], state.entries[index].to_string()));
        let (entries, secrets) = (entries.collect(), state.secrets.clone());
        let exhibits = state.exhibits.clone();
        drop(state);
        let exhibits = lock(&exhibits).iter().map(|exhibit| exhibit()).collect();
        Happenings {
            entries,
            left_out,
            exhibits,
            secrets,
        }
    }
}

/// What a failure would show. It is masked only when it is shown, which spares a passing test.
pub(super) struct Happenings {
    /// Each with its time.
    entries: Vec<(u32, String)>,
    left_out: usize,
    exhibits: Vec<String>,
    secrets: Secrets,
}

impl Display for Happenings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        if self.entries.is_empty() {
            lines.push("Nothing arrived.".to_owned());
        }
        for (millis, entry) in &self.entries {
            // Masked first, since half a secret is no longer recognised.
            let (time, line) = (
                format!("+{millis}ms"),
                both_ends(&self.secrets.masked(entry)),
            );
            lines.push(format!("{time:>8} {line}"));
        }
        if self.left_out > 0 {
            let note = format!("… {} more; REHEARSAL_LOG=1 prints them all", self.left_out);
            lines.insert(FIRST_SHOWN, note);
        }
        for exhibit in &self.exhibits {
            lines.extend(self.secrets.masked(exhibit).lines().map(str::to_owned));
        }
        write!(f, "  {}", lines.join("\n  "))
    }
}

/// Keeps both ends of a long line: a verdict often stands last.
pub(super) fn both_ends(line: &str) -> String {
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

/// The first `bytes` of `text`, and `…` if there is more. Mask it first, since half a secret
/// is no longer recognised.
pub fn cut(text: &str, bytes: usize) -> String {
    let end = text.floor_char_boundary(bytes);
    let more = if end < text.len() { "…" } else { "" };
    format!("{}{more}", &text[..end])
}

/// `text` with a space for each CR and LF.
#[expect(clippy::collapsible_str_replace)]
pub fn one_line(text: &str) -> String {
    // A search for one character is precompiled, and so is fast in a debug build too.
    text.replace('\r', " ").replace('\n', " ")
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
