//! Saying why a file is not JSON, in terms of what its author did.

pub(super) fn explain(bytes: &[u8], error: &serde_json::Error) -> String {
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] | [1..=0x7f, 0, ..] = bytes {
        return "is UTF-16; save it as UTF-8".into();
    }
    let text = match str::from_utf8(bytes) {
        Ok(text) => text,
        Err(bad) => {
            let line = bytes[..bad.valid_up_to()].split(|&b| b == b'\n').count();
            return format!("is not UTF-8 on line {line}; save it as UTF-8");
        }
    };
    if text.starts_with('\u{feff}') {
        return "starts with a byte order mark; save it as UTF-8 without one".into();
    }
    if text.trim().is_empty() {
        return "is empty".into();
    }
    let hint = match culprit(text, error) {
        _ if error.is_eof() => "",
        Some('/' | '#') => "; JSON has no comments",
        Some('\'' | '‘' | '’' | '“' | '”') => "; JSON takes only straight double quotes",
        Some('`') => "; remove the Markdown fence around it",
        Some('N' | 'I') => "; JSON has no NaN, Infinity or None",
        Some('\u{a0}') => "; that is a no-break space",
        _ => "",
    };
    format!("is not valid JSON: {error}{hint}")
}

/// The character at which the parser stopped. Its column counts bytes.
fn culprit(text: &str, error: &serde_json::Error) -> Option<char> {
    let line = text.split('\n').nth(error.line().checked_sub(1)?)?;
    line.get(error.column().checked_sub(1)?..)?.chars().next()
}
