//! Values as YAML text.

use rehearsal_wire::yaml::{Node, Value};

use super::{entries, is_mapping};

/// One line that means the same in any place. For values that JSON has, it is JSON.
pub(super) fn flow(node: &Node) -> String {
    let content = match &node.value {
        Value::Scalar { text, .. } if text.is_empty() && node.is_null() => "null".to_owned(),
        Value::Scalar { text, .. } if is_bare(node) => text.clone(),
        Value::Scalar { text, .. } => quoted(text),
        Value::Sequence(items) => {
            let items: Vec<_> = items.iter().map(flow).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Mapping(entries) => format!("{{{}}}", flow_entries(entries)),
    };
    match &node.tag {
        Some(tag) => format!("!<{tag}> {content}"),
        None => content,
    }
}

pub(super) fn flow_entries(entries: &[(Node, Node)]) -> String {
    let entry = |(key, value): &(Node, Node)| format!("{}: {}", flow(key), flow(value));
    entries.iter().map(entry).collect::<Vec<_>>().join(", ")
}

/// Whole lines for a block mapping.
pub(super) fn block(lines: &[(Node, Node)], indent: &str, newline: &str) -> String {
    let entry = |(key, value): &(Node, Node)| {
        let word = key.as_str().filter(|name| is_word(name));
        let key = word.map_or_else(|| flow(key), str::to_owned);
        if is_mapping(value) && value.tag.is_none() && !entries(value).is_empty() {
            let nested = block(entries(value), &format!("{indent}  "), newline);
            format!("{indent}{key}:{newline}{nested}")
        } else {
            format!("{indent}{key}: {}{newline}", flow(value))
        }
    };
    lines.iter().map(entry).collect()
}

/// Whether a key stays the same string without its quotes.
fn is_word(name: &str) -> bool {
    let reserved = [
        "", "y", "n", "yes", "no", "on", "off", "true", "false", "null",
    ];
    name.bytes().all(|b| b.is_ascii_lowercase() || b == b'_') && !reserved.contains(&name)
}

/// Whether a scalar is written without quotes. Whatever could be a number, a boolean or a date
/// passes, so quoting the rest changes no meaning.
pub(super) fn is_bare(node: &Node) -> bool {
    let Value::Scalar { text, plain: true } = &node.value else {
        return false;
    };
    let safe = |c: char| c.is_ascii_alphanumeric() || "_-+.:~<= ".contains(c);
    text.chars().all(safe) && !matches!(text.as_str(), "" | "-") && !text.starts_with(':')
}

fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        // Besides control characters: those that YAML takes for a line break, or forbids.
        let hidden = matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        );
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            _ if c.is_control() || hidden => out += &format!("\\u{:04x}", u32::from(c)),
            _ => out.push(c),
        }
    }
    out + "\""
}
