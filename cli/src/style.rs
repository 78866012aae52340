//! Colour, for a terminal whose user has not turned it off.

use std::io;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const STRONG: Style = Style::new().bold();

/// Where text for a person goes.
#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    /// Goes by `NO_COLOR`, `CLICOLOR`, `CLICOLOR_FORCE` and `TERM`, as `--help` does.
    pub(crate) fn paint(self, style: Style, text: &str) -> String {
        let choice = match self {
            Self::Stdout => AutoStream::choice(&io::stdout()),
            Self::Stderr => AutoStream::choice(&io::stderr()),
        };
        match choice {
            ColorChoice::Never => text.into(),
            _ => format!("{style}{text}{style:#}"),
        }
    }

    /// Paints each of `marks` where it starts a line.
    pub(crate) fn paint_marks(self, marks: &[(&str, Style)], text: &str) -> String {
        let line = |line: &str| {
            let painted = marks.iter().find_map(|&(mark, style)| {
                line.strip_prefix(mark)
                    .map(|rest| self.paint(style, mark) + rest)
            });
            painted.unwrap_or_else(|| line.into())
        };
        text.split_inclusive('\n').map(line).collect()
    }
}

/// Paints each of `marks` where it is a cell of a grid, which two spaces part from the one before.
pub(crate) fn paint_cells(stream: Stream, marks: &[(&str, Style)], text: &str) -> String {
    let cell = |cell: &str| {
        let (gap, rest) = cell.split_at(cell.len() - cell.trim_start_matches(' ').len());
        let word = rest.split([' ', ':', '\n']).next().unwrap_or_default();
        match marks.iter().find(|it| it.0 == word) {
            Some(&(_, style)) => {
                format!("{gap}{}{}", stream.paint(style, word), &rest[word.len()..])
            }
            None => cell.into(),
        }
    };
    let line = |line: &str| match line.split_once("  ") {
        // What is indented is a failure's own text.
        Some(("", _)) => line.into(),
        Some((label, cells)) => format!(
            "{label}  {}",
            String::from_iter(cells.split_inclusive("  ").map(cell))
        ),
        None => stream.paint_marks(&[("FAIL", BAD)], line),
    };
    text.split_inclusive('\n').map(line).collect()
}

/// Says on stderr what went wrong.
pub(crate) fn complain(problem: impl std::fmt::Display) {
    eprintln!("{} {problem}", Stream::Stderr.paint(BAD, "rehearsal:"));
}
