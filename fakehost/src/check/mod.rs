//! Conformance checks. Each format has its rules and its probes; what they share is here.

mod checker;
mod findings;
mod known;
pub(crate) mod process;
mod report;
mod rule;
mod run;
mod target;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::pin::Pin;

use rehearsal_support::Wait;

pub use checker::Checker;
pub(crate) use findings::Findings;
pub use report::{Check, Outcome, Report, junit_of_no_run};
pub(crate) use rule::rules;
pub use rule::{Rule, Severity};
pub(crate) use run::Run;

use crate::{HostError, HostErrorKind};

/// It runs on a thread of its own, so it may block briefly, and need not be `Send`. At the
/// deadline it is dropped.
pub(crate) type Probing<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

/// A kind of plugin folder.
pub(crate) struct Format {
    /// What it is, as in "a Synaps plugin".
    pub(crate) name: &'static str,
    /// The file that marks it, for a person to read.
    pub(crate) mark: &'static str,
    pub(crate) recognises: fn(&Path) -> bool,
    /// The folder whose check reads this file, if it is one of the format's.
    pub(crate) folder_of: fn(&Path) -> Option<&Path>,
    /// Calls [`Run::plan`] first. The path is absolute, and may be a link.
    pub(crate) check: for<'a> fn(&'a Run, &'a Path) -> Probing<'a>,
    /// All of its own.
    pub(crate) rules: &'static [&'static Rule],
}

/// The folder in which `file` has the relative path `name`.
pub(crate) fn holding<'a>(file: &'a Path, name: &str) -> Option<&'a Path> {
    let depth = Path::new(name).components().count();
    file.ancestors().nth(depth).filter(|_| file.ends_with(name))
}

/// The folder that a link leads to.
pub(crate) fn resolved(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.into())
}

/// The error of a host that cannot load `folder` as `format`, with what its user may have overlooked.
pub(crate) fn cannot_load(folder: &Path, format: &Format, cause: impl Display) -> HostError {
    let other = FORMATS.iter().find(|it| (it.recognises)(folder));
    let hint = match other {
        Some(other) if !(format.recognises)(folder) => format!("; it is {}", other.name),
        _ => whereabouts(folder),
    };
    HostErrorKind::Manifest.because(format!("cannot load {}: {cause}{hint}", folder.display()))
}

/// A test runs in its package's folder, which is not always where its author is.
fn whereabouts(path: &Path) -> String {
    match std::env::current_dir() {
        Ok(here) if path.is_relative() && !path.exists() => {
            format!("; the current directory is {}", here.display())
        }
        _ => String::new(),
    }
}

/// A folder is checked as each of these that it is.
const FORMATS: &[&Format] = &[
    #[cfg(feature = "lip")]
    &crate::lip::check::FORMAT,
    &crate::synaps::check::FORMAT,
    &crate::byob::check::FORMAT,
    &crate::claude::FORMAT,
    &crate::mcp::check::FORMAT,
];

/// Checks a plugin folder or a LIP root, telling its kind from its manifest. [`Checker`] has the
/// options.
///
/// The wait fails only if there is nothing to check at `path`. What is wrong with the plugin is in
/// the report.
pub fn check(path: impl AsRef<Path>) -> Wait<Report> {
    Checker::new().path(path)
}
