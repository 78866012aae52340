//! Bytes as text, and the start of what a plugin sent, short enough for evidence.

use rehearsal_support::journal::{cut, quote};

const BYTES: usize = 160;

pub(crate) fn excerpt(text: impl ToString) -> String {
    cut(&text.to_string(), BYTES)
}

/// For what may not be text.
pub(crate) fn quoted_excerpt(bytes: &[u8]) -> String {
    let (start, rest) = bytes.split_at(bytes.len().min(BYTES));
    quote(start) + if rest.is_empty() { "" } else { "…" }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
