//! Checks on JSON text. They build no tree, so they take whatever Go's reader takes, such as
//! `1e999`.

use serde::de::IgnoredAny;

use super::invalid::{Checked, Invalid, bounded, require};

const MAX_BYTES: usize = 256 << 10;
const MAX_DEPTH: usize = 64;

pub(super) fn well_formed(field: &str, text: &str) -> Checked {
    let parsed = serde_json::from_str::<IgnoredAny>(text);
    parsed
        .map(drop)
        .map_err(|error| Invalid::new(field, format_args!("is not JSON: {error}")))
}

/// The rule for most JSON fields: absent, or well formed and within the usual limits.
pub(super) fn usual(field: &str, text: Option<&str>) -> Checked {
    let Some(text) = text else { return Ok(()) };
    bounded(field, text, MAX_BYTES)?;
    shallow(field, text)
}

pub(super) fn array(field: &str, text: Option<&str>) -> Checked {
    usual(field, text)?;
    require(
        text.is_none_or(|text| text.trim_start().starts_with('[')),
        field,
        "must be a JSON array",
    )
}

pub(super) fn shallow(field: &str, text: &str) -> Checked {
    well_formed(field, text)?;
    let mut depth = 0;
    for token in tokens(text) {
        match token {
            "[" | "{" => depth += 1,
            "]" | "}" => depth -= 1,
            _ => {}
        }
        require(
            depth <= MAX_DEPTH,
            field,
            format_args!("is nested deeper than the limit of {MAX_DEPTH}"),
        )?;
    }
    Ok(())
}

/// The object keys at every level of well-formed JSON.
pub(super) fn keys(text: &str) -> impl Iterator<Item = String> {
    let before_colon = tokens(text)
        .zip(tokens(text).skip(1))
        .filter(|(_, next)| *next == ":");
    before_colon.filter_map(|(key, _)| serde_json::from_str(key).ok())
}

/// The brackets, colons and quoted strings of well-formed JSON.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = &rest[rest.find(['[', ']', '{', '}', ':', '"'])?..];
        let mut length = 1;
        if rest.starts_with('"') {
            while *rest.as_bytes().get(length)? != b'"' {
                length += 1 + usize::from(rest.as_bytes()[length] == b'\\');
            }
            length += 1;
        }
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    })
}
