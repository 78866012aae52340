//! Text for messages.

/// The first `bytes` of `text`, and `…` if there is more.
pub fn cut(text: &str, bytes: usize) -> String {
    let end = text.floor_char_boundary(bytes);
    let more = if end < text.len() { "…" } else { "" };
    format!("{}{more}", &text[..end])
}
