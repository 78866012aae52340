//! A terminal's bytes as text: scrollback, then the screen.

use std::cell::OnceCell;
use std::num::NonZeroU16;

use vt100::capture::basic_formatted_to_plain;

use super::Screen;
use super::callbacks::Callbacks;

pub(crate) struct Emulator {
    parser: vt100::Parser<Callbacks>,
    position: Position,
    /// The start of a character whose end is still to come. Given such a piece, the parser can
    /// lose the character after it.
    split_char: Vec<u8>,
    /// The main screen's text while the alternate one hides it. It still counts, or it would pass
    /// for new when it comes back.
    hidden: Option<String>,
    visible: OnceCell<String>,
}

/// Just enough of the parser's state to find where each escape sequence ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Text,
    Escape,
    Csi,
}

/// The text at one moment: whole lines of history up to `settled`, then `rest`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mark {
    pub(crate) settled: usize,
    pub(crate) rest: String,
}

impl Emulator {
    pub(crate) fn new(columns: NonZeroU16, rows: NonZeroU16) -> Self {
        Self {
            parser: vt100::Parser::new_with_callbacks(rows, columns, 0, Callbacks::default()),
            position: Position::Text,
            split_char: Vec::new(),
            hidden: None,
            visible: OnceCell::new(),
        }
    }

    /// Takes the program's output, and gives the answers to any queries in it.
    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.visible.take();
        let mut bytes = [&self.split_char, bytes].concat();
        self.split_char = bytes.split_off(bytes.len() - unfinished_char(&bytes));
        let mut start = 0;
        for (index, &byte) in bytes.iter().enumerate() {
            let before = self.position;
            self.position = match (before, byte) {
                (_, 0x1b) => Position::Escape,
                (Position::Escape, b'[') | (Position::Csi, ..0x40) => Position::Csi,
                _ => Position::Text,
            };
            if before != Position::Text && self.position == Position::Text && byte.is_ascii() {
                self.process(&bytes[start..=index]);
                start = index + 1;
            }
        }
        self.process(&bytes[start..]);
        std::mem::take(&mut self.parser.callbacks_mut().answers)
    }

    /// `bytes` end with an escape sequence, if they hold one, so more can be slipped in after them.
    fn process(&mut self, bytes: &[u8]) {
        self.parser.process(bytes);
        let equivalent = std::mem::take(&mut self.parser.callbacks_mut().equivalent);
        self.parser.process(equivalent.as_bytes());
        if !self.parser.screen().alternate_screen() {
            self.hidden = None;
        } else if self.hidden.is_none() {
            self.parser.process(b"\x1b[?47l");
            self.hidden = Some(plain_text(self.parser.screen()) + "\n");
            self.parser.process(b"\x1b[?47h");
        }
    }

    pub(crate) fn resize(&mut self, columns: NonZeroU16, rows: NonZeroU16) {
        self.visible.take();
        // vt100 cuts rows to the new width, so the main screen's text is written anew.
        let screen = self.parser.screen();
        let can_rewrite = self.hidden.is_none() && self.position == Position::Text;
        let rewrite = (can_rewrite && screen.size().1 != columns).then(|| split_at_cursor(screen));
        if rewrite.is_some() {
            self.parser.process(b"\x1b[r\x1b[H\x1b[2J");
        }
        // Otherwise a taller screen starts with blank rows, in place of those in our history.
        self.parser.screen_mut().clear_scrollback();
        self.parser.set_size(rows, columns);
        if let Some([before, after]) = rewrite {
            self.parser.process(before.as_bytes());
            let (row, column) = self.parser.screen().cursor_position();
            let scrolled = self.parser.callbacks().rows_scrolled;
            self.parser.process(after.as_bytes());
            let row =
                usize::from(row).saturating_sub(self.parser.callbacks().rows_scrolled - scrolled);
            if !after.is_empty() {
                self.parser
                    .process(format!("\x1b[{};{}H", row + 1, column + 1).as_bytes());
            }
        }
    }

    pub(crate) fn visible(&self) -> &str {
        self.visible
            .get_or_init(|| plain_text(self.parser.screen()))
    }

    pub(crate) fn screen(&self) -> Screen {
        let screen = self.parser.screen();
        let (cursor_row, cursor_column) = screen.cursor_position();
        Screen {
            text: self.visible().to_owned(),
            rows: screen.rows(0, screen.size().1.get()).collect(),
            cursor_row,
            cursor_column,
            alternate: screen.alternate_screen(),
        }
    }

    /// The lines that have scrolled off whole, and can no longer change.
    pub(crate) fn settled(&self) -> &str {
        let callbacks = self.parser.callbacks();
        &callbacks.history[..callbacks.open_line]
    }

    pub(crate) fn history_len(&self) -> usize {
        self.parser.callbacks().history.len()
    }

    /// Scrollback from byte `start` on, then the screen.
    pub(crate) fn text_from(&self, start: usize) -> String {
        let hidden = self.hidden.as_deref().unwrap_or_default();
        [
            &self.parser.callbacks().history[start..],
            hidden,
            self.visible(),
        ]
        .concat()
    }

    pub(crate) fn mark(&self) -> Mark {
        let settled = self.settled().len();
        let rest = self.text_from(settled);
        Mark { settled, rest }
    }

    pub(crate) fn takes_pastes(&self) -> bool {
        self.parser.screen().bracketed_paste()
    }

    pub(crate) fn application_cursor(&self) -> bool {
        self.parser.screen().application_cursor()
    }

    pub(crate) fn saw_fence(&self) -> bool {
        self.parser.callbacks().saw_fence
    }
}

/// By the same route as scrollback, so that a row reads the same after it scrolls off.
fn plain_text(screen: &vt100::Screen) -> String {
    let mut text: String = basic_formatted_to_plain(&screen.contents_formatted_basic()).collect();
    text.truncate(text.trim_end_matches('\n').len());
    text
}

/// What to write to get the screen's text up to the cursor, and from there on.
fn split_at_cursor(screen: &vt100::Screen) -> [String; 2] {
    let (row, column) = screen.cursor_position();
    let (rows, columns) = screen.size();
    let mut before = screen.contents_between(0, 0, row, column);
    let is_blank = |at: &u16| {
        let cell = screen.cell(row, *at);
        cell.is_some_and(|cell| !cell.has_contents() && !cell.is_wide_continuation())
    };
    before.extend((0..column).rev().take_while(is_blank).map(|_| ' '));
    let after = screen.contents_between(row, column, rows.get() - 1, columns.get());
    [&before, after.trim_end_matches('\n')].map(|text| text.replace('\n', "\r\n"))
}

/// How many bytes at the end start a UTF-8 character without finishing it.
fn unfinished_char(bytes: &[u8]) -> usize {
    let tail = |len| bytes.len().checked_sub(len).map(|start| &bytes[start..]);
    let is_unfinished = |tail: &&[u8]| {
        str::from_utf8(tail)
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=3)
        .filter_map(tail)
        .find(is_unfinished)
        .map_or(0, <[u8]>::len)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(n: u16) -> NonZeroU16 {
        NonZeroU16::new(n).unwrap()
    }

    fn showing(output: &str) -> Emulator {
        let mut emulator = Emulator::new(size(10), size(3));
        emulator.feed(output.as_bytes());
        emulator
    }

    #[test]
    fn scrollback_joins_wraps_and_drops_colours() {
        let emulator = showing("\x1b[31mred\x1b[m\r\n\r\n0123456789abcdefghijABCDEFGHIJklm\r\n> ");
        assert_eq!(
            emulator.text_from(0),
            "red\n\n0123456789abcdefghijABCDEFGHIJklm\n> "
        );
        assert_eq!(
            (emulator.settled(), emulator.visible()),
            ("red\n\n", "ABCDEFGHIJklm\n> ")
        );
    }

    #[test]
    fn the_main_screen_counts_while_the_alternate_one_hides_it() {
        let mut emulator = showing("$ vi\r\n\x1b[?1049ha\r\nb\r\nc\r\nd");
        assert_eq!(
            (&*emulator.text_from(0), emulator.visible()),
            ("$ vi\nb\nc\nd", "b\nc\nd")
        );
        emulator.feed(b"\x1b[?1049l$ ");
        assert_eq!(emulator.text_from(0), "$ vi\n$ ");
    }

    #[test]
    fn sequences_that_vt100_lacks_have_their_effect() {
        assert_eq!(showing("a\x1bDb\x1bEc").visible(), "a\n b\nc");
        assert_eq!(showing("a\x1b[sbc\x1b[uX").visible(), "aXc");
        assert_eq!(showing("a\x1b[?1047hb\x1b[?1047l").visible(), "a");
    }

    #[test]
    fn a_resize_keeps_the_text_and_the_cursors_place_in_it() {
        for (columns, rows) in [(4, 3), (20, 3), (10, 8), (3, 2)] {
            let mut emulator = showing("gone\r\n0123456789ab\r\n$ ");
            emulator.resize(size(columns), size(rows));
            emulator.feed(b"x");
            assert_eq!(
                emulator.text_from(0),
                "gone\n0123456789ab\n$ x",
                "{columns}x{rows}"
            );
        }
        let mut emulator = showing("abcdefgh\r\nend\x1b[1;6H");
        emulator.resize(size(4), size(3));
        emulator.feed(b"X");
        assert_eq!(emulator.text_from(0), "abcdeXgh\nend");
    }

    #[test]
    fn any_split_of_any_output_gives_the_same_text_and_answers() {
        let pieces: [&[u8]; 24] = [
            b"a",
            b"word ",
            "é".as_bytes(),
            "日".as_bytes(),
            "😀".as_bytes(),
            "\u{301}".as_bytes(),
            b"\r\n",
            b"\x08",
            b"\t",
            b"\x1b[6n",
            b"\x1b[?1049h",
            b"\x1b[?1049l",
            b"\x1b[2;9H",
            b"\x1b[K",
            b"\x1b[2@",
            b"\x1bD",
            b"\x1b[s",
            b"\x1b[u",
            b"\x1b]11;?\x07",
            b"\x1b",
            b"\x1b[",
            b"\xff",
            b"\xe6",
            b"\x1b[1;2r",
        ];
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..250 {
            let output: Vec<u8> = (0..40)
                .flat_map(|_| pieces[rng.usize(..pieces.len())])
                .copied()
                .collect();
            let [whole, split] = [output.len(), rng.usize(1..5)].map(|chunk| {
                let mut emulator = showing("");
                let answers: Vec<u8> = output
                    .chunks(chunk)
                    .flat_map(|bytes| emulator.feed(bytes))
                    .collect();
                let text = emulator.text_from(0);
                emulator.resize(size(rng.u16(2..20)), size(rng.u16(2..6)));
                emulator.feed(&output);
                (text, answers)
            });
            assert_eq!(whole, split, "{}", output.escape_ascii());
        }
    }
}
