//! The start of what a plugin sent, short enough for evidence.

use rehearsal_support::journal::quote;

const BYTES: usize = 160;

pub(crate) fn excerpt(text: impl ToString) -> String {
    let text = text.to_string();
    match text.floor_char_boundary(BYTES) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text,
    }
}

/// For what may not be text.
pub(crate) fn quoted_excerpt(bytes: &[u8]) -> String {
    match bytes.len() > BYTES {
        true => quote(&bytes[..BYTES]) + "…",
        false => quote(bytes),
    }
}
