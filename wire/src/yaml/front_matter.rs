//! The YAML at the start of a skill, a command or an agent.

use std::collections::BTreeSet;

use super::{Limits, Node, parse};

/// A Markdown file, parted at the second line of `---`.
#[derive(Debug)]
pub struct FrontMatter {
    /// The error says that there is none, as the rest of a sentence about the file.
    pub fields: Result<Node, String>,
    /// The text that the fields were parsed from. It has the file's own lines.
    pub head: String,
    /// All the rest.
    pub body: String,
}

/// Reads the YAML between two lines of `---` at the start of a file. A reader that `forgives` lets
/// some mistakes pass. The error is a line, and the rest of a sentence about the file.
pub fn front_matter(
    bytes: &[u8],
    limits: Limits,
    forgives: bool,
) -> Result<FrontMatter, (usize, String)> {
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = *bytes {
        return Err((1, "is UTF-16; save it as UTF-8".into()));
    }
    let text = String::from_utf8_lossy(bytes);
    let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let end = lines.iter().skip(1).position(is_fence);
    let Some(end) = end.filter(|_| is_fence(&lines[0])) else {
        return Ok(FrontMatter {
            fields: Err(format!("has no front matter{}", near_miss(&text))),
            head: String::new(),
            body: lines.join("\n"),
        });
    };
    // The opening line stays, so that an error has the file's own line number.
    let mut head = lines[..=end].join("\n");
    let mut parsed = parse(&head, limits);
    if forgives && parsed.is_err() {
        head = forgiven(&lines[..=end]);
        parsed = parse(&head, limits);
    }
    let refusal = |it: super::Error| (it.line, format!("has front matter that is not YAML: {it}"));
    Ok(FrontMatter {
        fields: Ok(parsed.map_err(refusal)?),
        head,
        body: lines[end + 2..].join("\n"),
    })
}

/// Why a host does not see front matter that its author may well see.
pub fn near_miss(text: &str) -> &'static str {
    let unmarked = text.trim_start_matches('\u{feff}');
    let has_spaced_fence = unmarked.lines().any(|it| it != "---" && it.trim() == "---");
    match unmarked.strip_prefix("---") {
        None if unmarked.trim_start().starts_with("---") => {
            ": nothing may come before the first `---`"
        }
        None => "",
        Some(_) if !text.contains('\n') && text.contains('\r') => ": its lines end in CR alone",
        Some(_) if has_spaced_fence => ": a `---` line has spaces in it",
        Some(rest) if !rest.contains("\n---") => ": no second `---` closes it",
        Some(_) if unmarked.len() < text.len() => ": it starts with a byte order mark",
        Some(_) => "",
    }
}

/// What hosts let pass: a bare value with punctuation in it, tabs, and a key that comes again.
fn forgiven(lines: &[&str]) -> String {
    let is_a_key = |key: &str| {
        key.chars()
            .all(|c| c.is_ascii_alphabetic() || "_-".contains(c))
    };
    let mut seen = BTreeSet::new();
    let mend = |(number, line): (usize, &&str)| {
        let Some((key, value)) = line.split_once(": ").filter(|(key, _)| is_a_key(key)) else {
            let inner = line.trim_start_matches('\t');
            return "  ".repeat(line.len() - inner.len()) + inner;
        };
        let is_first = seen.insert(key.to_owned());
        let key = if is_first {
            key
        } else {
            &format!("{key}-{number}")
        };
        let value = value.trim();
        let is_quoted = ['"', '\'']
            .iter()
            .any(|&q| value.starts_with(q) && value.ends_with(q));
        let is_a_block = value.starts_with(['|', '>']) && value.len() <= 3;
        let is_risky = value.contains(": ") || value.contains(|c| "{}[]*&#!|>%@`".contains(c));
        if is_risky && !is_quoted && !is_a_block {
            return format!("{key}: {}", serde_json::Value::from(value));
        }
        format!("{key}: {value}")
    };
    Vec::from_iter(lines.iter().enumerate().map(mend)).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_front_matter_reads_the_same_with_a_byte_order_mark_and_crlf() {
        let pieces = "description:␣ name:␣ \n \n--- \n\t ␣ a é : \" ' [ { | > # * &";
        let pieces = Vec::from_iter(pieces.split(' ').map(|it| it.replace('␣', " ")));
        let limits = Limits {
            bytes: 1 << 20,
            depth: 128,
        };
        let description = |text: &str| {
            let fields = front_matter(text.as_bytes(), limits, true)?.fields.ok();
            Ok::<_, (usize, String)>(
                fields.and_then(|it| Some(it.get("description")?.as_str()?.to_owned())),
            )
        };
        let (mut rng, mut outcomes) = (fastrand::Rng::with_seed(1), BTreeSet::new());
        for _ in 0..300 {
            let value = String::from_iter((0..6).map(|_| &*pieces[rng.usize(..pieces.len())]));
            let text = format!("---\ndescription: {value}\n---\nText.");
            let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            assert_eq!(description(&saved), description(&text), "{text:?}");
            outcomes.insert(description(&text).is_ok());
        }
        assert_eq!(outcomes.len(), 2, "some have to be read, and some refused");
    }
}
