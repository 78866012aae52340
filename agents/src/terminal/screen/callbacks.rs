//! What vt100 leaves to us: scrollback, answers to queries, and a few sequences that it lacks.

use vt100::capture::{RowContents, basic_formatted_to_plain};

/// Written to the terminal after its program has ended. Once it comes back, so has all output.
pub(crate) const FENCE: &str = "\x1b]73110;0\x07";

#[derive(Debug, Default)]
pub(super) struct Callbacks {
    /// The text that has scrolled off the main screen. It only grows.
    pub(super) history: String,
    /// Where the last line of `history` starts: its end, unless that line wraps onto the screen.
    pub(super) open_line: usize,
    pub(super) rows_scrolled: usize,
    /// What a real terminal would type in answer to the queries so far.
    pub(super) answers: Vec<u8>,
    /// What vt100 understands that has the effect of the sequence just read.
    pub(super) equivalent: &'static str,
    pub(super) saw_fence: bool,
}

impl vt100::Callbacks for Callbacks {
    fn on_scroll(&mut self, row: RowContents<'_>, alternate_screen: bool) {
        if alternate_screen {
            return;
        }
        let (mut text, mut state) = (String::new(), Default::default());
        let _ = row.write_formatted_basic(&mut text, &mut state);
        self.history.extend(basic_formatted_to_plain(&text));
        self.rows_scrolled += 1;
        // vt100 says whether a row wraps only by starting the next one with a newline or not.
        let mut next = String::new();
        let _ = row.write_formatted_basic(&mut next, &mut state);
        if next.starts_with('\n') {
            self.history.push('\n');
            self.open_line = self.history.len();
        }
    }

    fn unhandled_escape(
        &mut self,
        _: &mut vt100::Screen,
        first: Option<u8>,
        _: Option<u8>,
        last: u8,
    ) {
        match (first, last) {
            (None, b'D') => self.equivalent = "\n",
            (None, b'E') => self.equivalent = "\r\n",
            _ => {}
        }
    }

    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        first: Option<u8>,
        second: Option<u8>,
        params: &[&[u16]],
        last: char,
    ) {
        let param = params
            .first()
            .and_then(|param| param.first())
            .map_or(0, |&param| param);
        let (rows, columns) = screen.size();
        let (row, column) = screen.cursor_position();
        // After the last column is written, the cursor waits just past it.
        let (row, column) = (row + 1, columns.get().min(column + 1));
        self.equivalent = match (first, param, last) {
            (None, 0, 's') | (Some(b'?'), 1048, 'h') => "\x1b7",
            (None, 0, 'u') | (Some(b'?'), 1048, 'l') => "\x1b8",
            (Some(b'?'), 1047, 'h') => "\x1b[?47h",
            (Some(b'?'), 1047, 'l') => "\x1b[?47h\x1b[2J\x1b[?47l",
            _ => "",
        };
        let answer = match (first, second, param, last) {
            (None, _, 5, 'n') => "0n".into(),
            (None, _, 6, 'n') => format!("{row};{column}R"),
            (Some(b'?'), _, 6, 'n') => format!("?{row};{column}R"),
            (None, _, 0, 'c') => "?1;2c".into(),
            (Some(b'>'), _, 0, 'c') => ">0;0;0c".into(),
            (None, _, 18, 't') => format!("8;{rows};{columns}t"),
            (Some(b'?'), Some(b'$'), mode, 'p') => {
                format!("?{mode};{}$y", mode_status(screen, mode))
            }
            (Some(b'>'), _, 0, 'q') => return self.answers.extend(b"\x1bP>|rehearsal\x1b\\"),
            _ => return,
        };
        self.answers.extend(format!("\x1b[{answer}").bytes());
    }

    fn unhandled_osc(&mut self, _: &mut vt100::Screen, params: &[&[u8]]) {
        match params {
            [b"73110", b"0"] => self.saw_fence = true,
            [b"10", b"?"] => self.answers.extend(b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\"),
            [b"11", b"?"] => self.answers.extend(b"\x1b]11;rgb:0000/0000/0000\x1b\\"),
            _ => {}
        }
    }
}

/// 1 is set, 2 is reset, and 0 is a mode that this terminal does not know.
fn mode_status(screen: &vt100::Screen, mode: u16) -> u8 {
    let is_set = match mode {
        1 => screen.application_cursor(),
        25 => !screen.hide_cursor(),
        47 | 1047 | 1049 => screen.alternate_screen(),
        2004 => screen.bracketed_paste(),
        _ => return 0,
    };
    if is_set { 1 } else { 2 }
}
