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

/// Says on stderr what went wrong.
pub(crate) fn complain(problem: impl std::fmt::Display) {
    eprintln!("{} {problem}", Stream::Stderr.paint(BAD, "rehearsal:"));
}
