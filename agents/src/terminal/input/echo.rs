//! Recognising typed text on the screen, however the program wraps and frames it.

use crate::terminal::screen::{Emulator, Mark};

/// How much of the text's end is looked for. An input box may show no more than its end.
const TAIL: usize = 32;
/// What coding agents show in place of a long input, in lower case.
const PLACEHOLDER: &str = "[paste";

/// Text that was typed, and the screen as it was before.
#[derive(Debug)]
pub(super) struct Echo {
    before: Mark,
    /// Squeezed.
    typed: String,
    /// Where its last line starts. A program may print between the lines.
    last_line: usize,
}

impl Echo {
    pub(super) fn new(before: Mark) -> Self {
        Self {
            before,
            typed: String::new(),
            last_line: 0,
        }
    }

    pub(super) fn add(&mut self, text: &str) {
        for (index, line) in text.split('\n').map(squeeze).enumerate() {
            if index > 0 && !line.is_empty() {
                self.last_line = self.typed.len();
            }
            self.typed += &line;
        }
    }

    /// Whether the text's end has appeared as often as the text holds it. Once would do for most,
    /// but not for a run of one character.
    pub(super) fn is_shown(&self, emulator: &Emulator) -> bool {
        if self.typed.is_empty() {
            return true;
        }
        let grown = emulator.history_len() - self.before.settled + emulator.visible().len();
        if grown < self.typed.len() {
            return false;
        }
        let tail =
            &self.typed.as_bytes()[self.typed.len().saturating_sub(TAIL).max(self.last_line)..];
        let count = |text: &str| {
            text.as_bytes()
                .windows(tail.len())
                .filter(|part| *part == tail)
                .count()
        };
        let now = squeeze(&emulator.text_from(self.before.settled));
        count(&now) >= count(&squeeze(&self.before.rest)) + count(&self.typed)
    }

    /// Whether the text's start, and nothing else, has been added to the screen.
    pub(super) fn is_under_way(&self, emulator: &Emulator) -> bool {
        let before = squeeze(&self.before.rest);
        let now = squeeze(&emulator.text_from(self.before.settled));
        let added = now.len().saturating_sub(before.len());
        let Some(start) = self.typed.get(..added).filter(|start| !start.is_empty()) else {
            return false;
        };
        let is_inserted =
            |(at, _): (usize, &str)| before.strip_prefix(&now[..at]) == Some(&now[at + added..]);
        now.match_indices(start).any(is_inserted)
    }

    /// Whether something like `[Pasted text]` has appeared.
    pub(super) fn is_replaced(&self, emulator: &Emulator) -> bool {
        let count = |text: &str| text.to_ascii_lowercase().matches(PLACEHOLDER).count();
        count(&emulator.text_from(self.before.settled)) > count(&self.before.rest)
    }
}

/// Without white space, control characters and box drawing.
fn squeeze(text: &str) -> String {
    let is_layout =
        |c: char| c.is_whitespace() || c.is_control() || ('\u{2500}'..='\u{259f}').contains(&c);
    text.chars().filter(|&c| !is_layout(c)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::text;

    #[test]
    fn an_echo_is_shown_with_its_last_character_and_no_sooner() {
        let mut rng = fastrand::Rng::with_seed(11);
        for _ in 0..150 {
            let [columns, rows] = [rng.u16(4..12), 3].map(|n| n.try_into().unwrap());
            let mut emulator = Emulator::new(columns, rows);
            // The same text may well be on the screen already.
            let old = text(&mut rng, &["a", "é", "日", "\r\n"], 8);
            emulator.feed(format!("{old}> ").as_bytes());
            let typed = text(&mut rng, &["a", "a", "é", "日", " "], 20) + "a";
            let mut echo = Echo::new(emulator.mark());
            let (start, rest) = typed.split_at(typed.floor_char_boundary(rng.usize(..typed.len())));
            echo.add(start);
            echo.add(rest);
            for (at, byte) in typed.bytes().enumerate() {
                assert!(!echo.is_shown(&emulator), "{at} of {typed:?} after {old:?}");
                let has_begun = !typed[..typed.floor_char_boundary(at)].trim().is_empty();
                assert_eq!(
                    echo.is_under_way(&emulator),
                    has_begun,
                    "{at} of {typed:?} after {old:?}"
                );
                emulator.feed(&[byte]);
            }
            assert!(
                echo.is_shown(&emulator) && !echo.is_replaced(&emulator),
                "{typed:?} after {old:?}"
            );
        }
    }
}
