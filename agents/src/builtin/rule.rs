//! The patterns that prompts are read with.

use std::ops::Deref;
use std::sync::OnceLock;

use regex::Regex;

/// In the order that they are replaced. The classes are ASCII because Unicode's are slow to compile.
const SHORTHANDS: [(&str, &str); 7] = [
    (
        "PATH",
        r#"QUOTE(?<path>[^\x09-\x0d\x20,]+\.(?:go|md|txt|js|ts|py|rb|rs|toml|yaml|json))ENDQUOTE"#,
    ),
    ("QUOTE", r#"["'`]?"#),
    ("END", r"(?-u:\b)"),
    ("NUMBER", "(?:two|three|four|[0-9]+)"),
    ("WORDS", "(?:WORD )*?"),
    ("WORD", "[0-9A-Za-z_]+"),
    (" ", "[[:space:]]+"),
];

/// A regex that ignores case, and in which a space is any run of white space. It may use the
/// [`SHORTHANDS`]. It is compiled on first use.
pub(super) struct Rule {
    shape: &'static str,
    regex: OnceLock<Regex>,
}

impl Rule {
    pub(super) const fn new(shape: &'static str) -> Self {
        let regex = OnceLock::new();
        Self { shape, regex }
    }

    /// The group `name` of the first match.
    pub(super) fn first<'a>(&self, name: &str, text: &'a str) -> Option<&'a str> {
        Some(self.captures(text)?.name(name)?.as_str())
    }
}

impl Deref for Rule {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        self.regex.get_or_init(|| {
            let expand = |shape: String, (short, long): &(&str, &str)| shape.replace(short, long);
            let pattern = (SHORTHANDS.iter()).fold(format!("(?i){}", self.shape), expand);
            Regex::new(&pattern).expect("the rules are constants")
        })
    }
}
