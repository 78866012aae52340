//! Where a scenario file is, and the line of each byte in it.

use std::path::{Path, PathBuf};

use rehearsal_support::Error;
use rehearsal_support::error::setup;
use rehearsal_wire::yaml::read::Mistake;

#[derive(Debug)]
pub(crate) struct Source {
    /// As it is shown.
    pub(crate) path: PathBuf,
    /// The one that its paths are from.
    pub(crate) dir: PathBuf,
    line_ends: Vec<usize>,
}

impl Source {
    pub(super) fn new(path: &Path, text: &str) -> Self {
        let whole = path.canonicalize().unwrap_or_else(|_| path.into());
        let ends = text.match_indices(['\r', '\n']).map(|(at, _)| at);
        Self {
            path: from_here(path),
            dir: whole.parent().unwrap_or(&whole).into(),
            line_ends: ends.filter(|&at| !text[at..].starts_with("\r\n")).collect(),
        }
    }

    pub(crate) fn line(&self, at: usize) -> usize {
        self.line_ends.partition_point(|&end| end < at) + 1
    }

    /// `file:line`.
    pub(crate) fn place(&self, at: usize) -> String {
        format!("{}:{}", self.path.display(), self.line(at))
    }

    pub(crate) fn error(&self, mistake: &Mistake) -> Error {
        setup(format!("{}: {}", self.place(mistake.at), mistake.problem))
    }
}

/// `path` from the current directory, if it is below that.
pub(crate) fn from_here(path: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    let below = path.strip_prefix(here).or(path.strip_prefix("."));
    match below.unwrap_or(path) {
        below if below.as_os_str().is_empty() => ".".into(),
        below => below.into(),
    }
}
