//! How strictly an agent reads front matter.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Effect, Folder, Markdown, Part, Source};

/// One agent's way with front matter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    /// Whether it looks past a byte order mark.
    pub(crate) takes_a_mark: bool,
    /// What it makes of lines that are not YAML, before a second try. Their number stays the same.
    pub(crate) mend: fn(&mut [String]),
}

impl Dialect {
    /// YAML, and nothing else.
    pub(crate) const STRICT: Self = Self {
        takes_a_mark: true,
        mend: |_| {},
    };
    /// Failing YAML, each line with a colon is a key and its text.
    pub(crate) const BY_LINES: Self = Self {
        mend: by_lines,
        ..Self::STRICT
    };
}

fn by_lines(lines: &mut [String]) {
    let mut seen = BTreeSet::new();
    // The last of a key is the one that counts.
    for line in lines.iter_mut().rev() {
        let whole = std::mem::take(line);
        let pair = whole.split_once(':').map(|it| (it.0.trim(), it.1.trim()));
        if let Some((key, text)) = pair.filter(|it| seen.insert(it.0.to_owned())) {
            let json = serde_json::from_str(text).ok();
            let json = json.filter(|it: &Value| !it.is_number() && !it.is_null());
            let value = json.unwrap_or(text.trim_matches(['"', '\'']).into());
            *line = format!("{}: {value}", Value::from(key));
        }
    }
}

/// Puts the value of a `key: value` line in quotes, if it has none and `needs` them.
pub(crate) fn quote(line: &mut String, needs: fn(&str) -> bool) {
    if let Some((key, text)) = line.split_once(": ")
        && !text.trim().starts_with(['"', '\'', '|', '>'])
        && needs(text.trim())
    {
        *line = format!("{key}: {}", Value::from(text.trim()));
    }
}

impl Folder<'_> {
    /// Reads a file, unless it is absent, broken or read already. `effect` is that of a broken one.
    pub(crate) fn markdown_in(
        &mut self,
        dialect: Dialect,
        effect: Effect,
        file: &str,
    ) -> Option<Markdown> {
        let bytes = self.bytes(Part::Documents, effect, file)?;
        let text = String::from_utf8_lossy(&bytes);
        if !dialect.takes_a_mark && text.starts_with("\u{feff}---") {
            return Some(Markdown {
                fields: Source::empty(self.shown(file)),
                absence: Some("starts with a byte order mark, which hides its front matter".into()),
                body: text.into(),
                body_line: 1,
            });
        }
        let read = self.parted(file, &bytes, false).or_else(|refusal| {
            let mut lines = Vec::from_iter(text.lines().map(String::from));
            let length = lines.iter().skip(1).position(|it| it.trim_end() == "---");
            let Some(length) = length else {
                return Err(refusal);
            };
            (dialect.mend)(&mut lines[1..=length]);
            (self.parted(file, lines.join("\n").as_bytes(), false)).or(Err(refusal))
        });
        self.keep(Part::Documents, effect, file, read)
    }
}
