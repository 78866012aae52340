//! Says which field of an invocation is wrong, and how.

use std::fmt::{self, Display};

use crate::grpc::{Code, Status};
use crate::lip::refusal;

pub(super) type Checked<T = ()> = Result<T, Invalid>;

#[derive(Debug)]
pub(super) struct Invalid {
    field: String,
    problem: String,
}

impl Invalid {
    /// An empty `field` is the value that is being checked as a whole.
    pub(super) fn new(field: &str, problem: impl Display) -> Self {
        Self {
            field: field.to_owned(),
            problem: problem.to_string(),
        }
    }

    pub(super) fn within(self, parent: &str) -> Self {
        let dot = if self.field.is_empty() { "" } else { "." };
        Self {
            field: format!("{parent}{dot}{}", self.field),
            ..self
        }
    }

    pub(super) fn into_status(self) -> Status {
        refusal(
            Code::InvalidArgument,
            format_args!("invalid invocation: {self}"),
        )
    }
}

impl Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.field, self.problem)
    }
}

pub(super) fn require(holds: bool, field: &str, problem: impl Display) -> Checked {
    holds
        .then_some(())
        .ok_or_else(|| Invalid::new(field, problem))
}

/// Maps a list, and puts the position of an entry that fails into its error.
pub(super) fn each<T, U>(
    field: &str,
    entries: impl IntoIterator<Item = T>,
    mut map: impl FnMut(T) -> Checked<U>,
) -> Checked<Vec<U>> {
    let located =
        |(at, entry)| map(entry).map_err(|invalid| invalid.within(&format!("{field}[{at}]")));
    entries.into_iter().enumerate().map(located).collect()
}

/// Checks the length of a list, then each entry.
pub(super) fn list<'a, T>(
    field: &str,
    entries: &'a [T],
    limit: usize,
    check: impl FnMut(&'a T) -> Checked,
) -> Checked {
    at_most(field, entries.len(), "entries", limit)?;
    each(field, entries, check).map(drop)
}

pub(super) fn bounded(field: &str, text: &str, limit: usize) -> Checked {
    at_most(field, text.len(), "bytes", limit)
}

fn at_most(field: &str, count: usize, unit: &str, limit: usize) -> Checked {
    let problem = format_args!("has {count} {unit}, over the limit of {limit}");
    require(count <= limit, field, problem)
}

pub(super) fn not_empty(field: &str, text: &str, limit: usize) -> Checked {
    require(!text.is_empty(), field, "must not be empty")?;
    bounded(field, text, limit)
}

pub(super) fn not_blank(field: &str, text: &str, limit: usize) -> Checked {
    require(!text.trim().is_empty(), field, "must not be blank")?;
    bounded(field, text, limit)
}

pub(super) fn unpadded(field: &str, text: &str, limit: usize) -> Checked {
    require(
        text == text.trim(),
        field,
        "must not start or end with white space",
    )?;
    bounded(field, text, limit)
}

pub(super) fn one_of(field: &str, text: &str, known: &[&str]) -> Checked {
    require(
        known.contains(&text),
        field,
        format_args!("is {text:?}, not one of {known:?}"),
    )
}
