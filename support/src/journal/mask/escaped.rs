//! Finding a known secret that a program has escaped: as JSON, a string literal, a shell word, a
//! URL or XML. None of those changes an ASCII letter or digit, so only the rest can vary.

use super::MASKED;

/// Each layer of JSON doubles them, so this is four layers.
const MOST_BACKSLASHES: usize = 16;
/// The bytes that one character can become.
const LONGEST_SPELLING: usize = 4 * (MOST_BACKSLASHES + 3);

/// `text` without `secret` in any spelling, or `None` if it has none.
pub(super) fn hide(text: &str, secret: &str) -> Option<String> {
    let runs = || secret.split(|c: char| !c.is_ascii_alphanumeric());
    if !text.contains(runs().max_by_key(|run| run.len())?) {
        return None;
    }
    let anchor = runs().find(|run| !run.is_empty()).unwrap_or_default();
    let reach = secret.find(anchor)? * LONGEST_SPELLING;
    let characters = Vec::from_iter(secret.chars().map(spellings));
    let (mut hidden, mut kept, mut untried) = (String::new(), 0, 0);
    while let Some(found) = text.get(untried..).and_then(|rest| rest.find(anchor)) {
        let at = untried + found;
        let mut starts = at.saturating_sub(reach).max(untried)..=at;
        let span = starts.find_map(|start| {
            let len = spelt_len(text.get(start..)?.as_bytes(), &characters)?;
            Some(start..start + len)
        });
        untried = text.ceil_char_boundary(at + 1).max(at + 1);
        if let Some(span) = span {
            hidden.extend([&text[kept..span.start], MASKED]);
            (kept, untried) = (span.end, span.end);
        }
    }
    (kept > 0).then(|| hidden + &text[kept..])
}

/// The length of the start of `text` that has one spelling of each character in turn.
fn spelt_len(text: &[u8], characters: &[Vec<String>]) -> Option<usize> {
    let mut ends = vec![0];
    for spellings in characters {
        let mut next = Vec::new();
        for &end in &ends {
            let rest = &text[end..];
            if spellings[0] == "\\" {
                // The next character may need some of the run.
                next.extend((1..=backslashes(rest)).map(|len| end + len));
            } else if rest.starts_with(spellings[0].as_bytes()) {
                next.push(end + spellings[0].len());
            }
            let escaped = spellings[1..].iter().filter_map(|it| escape_len(rest, it));
            next.extend(escaped.map(|len| end + len));
        }
        next.sort_unstable();
        next.dedup();
        next.first()?;
        ends = next;
    }
    ends.pop()
}

/// A backslash in `escape` stands for a run of them, and hex digits have either case.
fn escape_len(text: &[u8], escape: &str) -> Option<usize> {
    escape.bytes().try_fold(0, |len, byte| {
        let step = match byte {
            b'\\' => backslashes(&text[len..]),
            _ => usize::from(text.get(len)?.eq_ignore_ascii_case(&byte)),
        };
        (step > 0).then_some(len + step)
    })
}

fn backslashes(text: &[u8]) -> usize {
    let start = text.iter().take(MOST_BACKSLASHES);
    start.take_while(|&&byte| byte == b'\\').count()
}

/// The character itself, and then its escapes.
fn spellings(c: char) -> Vec<String> {
    let (plain, code) = (c.to_string(), u32::from(c));
    if c.is_ascii_alphanumeric() {
        return vec![plain];
    }
    let bytes = |lead: &str| String::from_iter(plain.bytes().map(|it| format!("{lead}{it:02x}")));
    let units = Vec::from_iter(plain.encode_utf16());
    let mut all = vec![
        plain.clone(),
        format!("\\{c}"),
        String::from_iter(units.iter().map(|unit| format!("\\u{unit:04x}"))),
        format!("\\u{{{code:x}}}"),
        format!("\\U{code:08x}"),
        format!("\\x{code:02x}"),
        bytes("\\x"),
        bytes("%"),
        bytes("%25"),
        format!("&#{code};"),
        format!("&#x{code:x};"),
    ];
    let named: &[&str] = match c {
        '\n' => &["\\n", "\r\n", "\\r\\n"],
        '\r' => &["\\r"],
        '\t' => &["\\t"],
        '\u{8}' => &["\\b"],
        '\u{c}' => &["\\f"],
        ' ' => &["+"],
        '\'' => &["''", "'\\''", "'\"'\"'", "'\\\"'\\\"'", "&apos;"],
        '"' => &["\"\"", "&quot;"],
        '&' => &["&amp;"],
        '<' => &["&lt;"],
        '>' => &["&gt;"],
        _ => &[],
    };
    all.extend(named.iter().map(|&it| it.to_owned()));
    all
}
