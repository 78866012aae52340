//! Text for messages and reports.

use serde_json::Value;

/// The first `bytes` of `text`, and `…` if there is more.
pub fn cut(text: &str, bytes: usize) -> String {
    let end = text.floor_char_boundary(bytes);
    let more = if end < text.len() { "…" } else { "" };
    format!("{}{more}", &text[..end])
}

/// Puts each string and each key of `value` through `change`.
pub fn rewrite(value: &mut Value, change: &mut impl FnMut(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, change)),
        Value::Object(members) => {
            for (key, mut member) in std::mem::take(members) {
                rewrite(&mut member, change);
                members.insert(change(&key), member);
            }
        }
        _ => {}
    }
}
