//! Script files, in JSON or YAML.

mod node;
mod steps;

use std::fs::File;
use std::io::Read as _;
use std::path::Path;

use rehearsal_support::error::{Context, setup};
use rehearsal_support::{Error, settings};
use rehearsal_wire::yaml::{self, Limits};

use crate::{Reply, When};

/// The common replies, then each script of its own with its matcher.
pub(crate) type Scripts = Vec<(Option<When>, Vec<Reply>)>;

pub(crate) fn load(path: &Path) -> Result<Scripts, Error> {
    let settings = settings::get()?;
    let limits = Limits {
        bytes: settings.file_limit,
        depth: settings.nesting_limit,
    };
    let mut bytes = Vec::new();
    let most = (limits.bytes as u64).saturating_add(1);
    (File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)))
        .context(|| format!("model: cannot read the script {}", path.display()))?;
    parse(&bytes, limits).map_err(|why| setup(format!("model: {}: {why}", path.display())))
}

fn parse(bytes: &[u8], limits: Limits) -> Result<Scripts, String> {
    limits.check_size(bytes.len(), "longer than")?;
    let source = str::from_utf8(bytes).map_err(|error| {
        let valid = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
        format!("{}: this is not UTF-8", place(&valid))
    })?;
    let source = without_surrogate_pairs(source.trim_start_matches('\u{feff}'));
    let root = yaml::parse(&source, limits)
        .map_err(|error| format!("{error}{}", hint(&source, error.line)))?;
    if let Some(second) = second_document(&source, root.span.start) {
        return Err(format!(
            "{}: a script is one YAML document",
            place(&source[..second])
        ));
    }
    steps::scripts(&root).map_err(|mistake| {
        let before = &source[..source.floor_char_boundary(mistake.at)];
        format!("{}: {}", place(before), mistake.problem)
    })
}

/// The parser's own words for these do not say what to change, and may point a line too far.
fn hint(source: &str, line: usize) -> String {
    let lines = source.lines().zip(1..);
    let mut near = lines.filter(|(_, number)| line.abs_diff(*number) <= 1);
    let cause = near.find_map(|(text, number)| {
        let cause = match text.trim_start() {
            rest if rest.starts_with("```") => "a Markdown fence",
            rest if rest.starts_with("//") => "a `//` comment; comments start with `#`",
            _ if text.trim_start_matches(' ').starts_with('\t') => {
                "a tab; YAML indents with spaces"
            }
            _ if text.contains('\u{a0}') => "a no-break space",
            _ => return None,
        };
        Some(format!(" (line {number} has {cause})"))
    });
    cause.unwrap_or_default()
}

fn place(before: &str) -> String {
    let line = before.split('\n').count();
    let column = before
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .chars()
        .count()
        + 1;
    format!("line {line}, column {column}")
}

/// Where something follows the end of the document that starts at `from`. The parser would pass
/// over it in silence.
fn second_document(source: &str, from: usize) -> Option<usize> {
    let (mut at, mut has_ended) = (from, false);
    for line in source.get(from..)?.split_inclusive('\n') {
        let rest = line.strip_prefix("---").or(line.strip_prefix("..."));
        let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace));
        has_ended |= rest.is_some();
        let content = rest.unwrap_or(line).trim();
        if has_ended && !content.is_empty() && !content.starts_with('#') {
            return Some(at);
        }
        at += line.len();
    }
    None
}

/// JSON writers escape an emoji as two surrogates, which YAML does not know.
fn without_surrogate_pairs(source: &str) -> String {
    if serde_json::from_str::<serde::de::IgnoredAny>(source).is_err() {
        return source.to_owned();
    }
    let (mut plain, mut rest) = (String::new(), source);
    while let Some(at) = rest.find('\\') {
        let (before, escape) = rest.split_at(at);
        let pair = escape.get(..12).filter(|pair| pair[1..].starts_with('u'));
        let pair = pair.and_then(|pair| serde_json::from_str::<char>(&format!("\"{pair}\"")).ok());
        plain += before;
        rest = match pair {
            Some(character) => {
                plain.push(character);
                &escape[12..]
            }
            None => {
                plain += &escape[..2];
                &escape[2..]
            }
        };
    }
    plain + rest
}
