//! What a plugin's JSON costs once it is parsed.

use serde_json::Value;

const MAP_NODE: usize = 640;

/// Roughly the memory that `value` takes, which may be a hundred times that of its text.
pub(crate) fn tree_size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(tree_size).sum(),
            Value::Object(members) => {
                let sizes = members.iter().map(|(key, it)| key.len() + tree_size(it));
                MAP_NODE + sizes.sum::<usize>()
            }
            _ => 0,
        }
}

/// The same, told from the text before it is parsed.
pub(crate) fn tree_size_of(json: &[u8]) -> usize {
    let (mut size, mut is_in_string) = (json.len(), false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => drop(bytes.next()),
            b'{' if !is_in_string => size += MAP_NODE,
            b'[' | b',' if !is_in_string => size += size_of::<Value>(),
            _ => {}
        }
    }
    size
}
