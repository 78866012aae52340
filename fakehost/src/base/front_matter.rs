//! The YAML at the start of a skill, a command or an agent.

use std::collections::BTreeSet;
use std::path::Path;

use rehearsal_support::error::or_panic;
use rehearsal_wire::yaml::{self, Node};

use super::{read_file, yaml_limits};

pub(crate) const SKILL_FILE: &str = "SKILL.md";

/// The YAML between two lines of `---` at the start of a file. The inner error is that there is none.
pub(crate) fn front_matter(file: &Path) -> Result<Result<Node, String>, String> {
    let bytes = read_file(file).map_err(|cause| format!("it cannot be read: {cause}"))?;
    front_matter_of(&bytes)
}

fn front_matter_of(bytes: &[u8]) -> Result<Result<Node, String>, String> {
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = *bytes {
        return Err("it is UTF-16; save it as UTF-8".into());
    }
    let text = String::from_utf8_lossy(bytes);
    let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let end = lines.iter().skip(1).position(is_fence);
    let Some(end) = end.filter(|_| is_fence(&lines[0])) else {
        return Ok(Err(format!("it has no front matter{}", near_miss(&text))));
    };
    let limits = or_panic(yaml_limits());
    // The opening line stays, so that an error has the file's own line number.
    let lines = &lines[..=end];
    let parsed = yaml::parse(&lines.join("\n"), limits);
    let parsed = parsed.or_else(|_| yaml::parse(&forgiven(lines), limits));
    parsed
        .map(Ok)
        .map_err(|error| format!("its front matter is not YAML: {error}"))
}

/// Why a host does not see front matter that its author may well see.
pub(crate) fn near_miss(text: &str) -> &'static str {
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
    use crate::damage::{each, soup};

    #[test]
    fn any_front_matter_reads_the_same_with_a_byte_order_mark_and_crlf() {
        let pieces = "description:␣ name:␣ \n \n--- \n\t ␣ a é : \" ' [ { | > # * &";
        let text = |rng: &mut _| format!("---\ndescription: {}\n---\nText.", soup(rng, pieces, 6));
        let description = |text: &str| {
            let fields = super::front_matter_of(text.as_bytes())?;
            Ok::<_, String>(
                fields
                    .ok()
                    .and_then(|it| Some(it.get("description")?.as_str()?.to_owned())),
            )
        };
        each(300, text, |text| {
            let read = description(text);
            assert_eq!(
                description(&format!("\u{feff}{}", text.replace('\n', "\r\n"))),
                read
            );
            read.is_ok()
        });
    }
}
