//! What a hook's matcher is held to.

use regress::Regex;
use serde_json::Value;

use super::{EventKind, Session};

/// An event, as one hook's matcher sees it.
pub(crate) struct Subject<'a> {
    pub(crate) kind: EventKind,
    /// The text of the event's matched field.
    pub(crate) value: &'a str,
    /// In the form of the event's own name.
    pub(crate) payload: &'a Value,
    pub(crate) session: &'a Session,
}

/// Whether `text` is a regular expression in JavaScript's dialect.
pub fn is_a_pattern(text: &str) -> bool {
    Regex::new(text).is_ok()
}

/// Whether a pattern in JavaScript's dialect is found in `value`. The error says why it is none.
pub(crate) fn finds(pattern: &str, value: &str) -> Result<bool, String> {
    let pattern = Regex::new(pattern).map_err(|it| it.to_string())?;
    Ok(pattern.find(value).is_some())
}
