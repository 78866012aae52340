//! Changing a few values of a user's YAML or JSON file, and leaving the rest of its text alone.

mod edit;
mod lex;
#[cfg(test)]
mod properties;
mod render;

use std::path::Path;

use rehearsal_support::settings;
use rehearsal_wire::yaml::{self, Limits, Node, Value};

pub(crate) use edit::apply;

/// The host reads only a config's first document, and the copy keeps any others as they are.
pub(crate) fn load(path: &Path) -> Result<String, String> {
    yaml::load_text(path, limits()?)
}

pub(crate) fn parse_leniently(text: &mut String) -> Result<Node, String> {
    yaml::parse_leniently(text, limits()?).map_err(|error| error.to_string())
}

pub(crate) fn limits() -> Result<Limits, String> {
    let settings = settings::get().map_err(|error| error.to_string())?;
    Ok(Limits {
        bytes: settings.file_limit,
        depth: settings.nesting_limit,
    })
}

pub(crate) fn boolean(value: bool) -> Node {
    scalar(value.to_string(), true)
}

pub(crate) fn string(text: &str) -> Node {
    scalar(text.to_owned(), false)
}

pub(crate) fn list(items: impl Into<Vec<Node>>) -> Node {
    unplaced(Value::Sequence(items.into()))
}

/// Its keys must be words that need no quotes.
pub(crate) fn mapping<const N: usize>(entries: [(&str, Node); N]) -> Node {
    let entries = entries.map(|(key, value)| (string(key), value));
    unplaced(Value::Mapping(entries.into()))
}

fn scalar(text: String, plain: bool) -> Node {
    unplaced(Value::Scalar { text, plain })
}

fn unplaced(value: Value) -> Node {
    Node {
        value,
        tag: None,
        span: 0..0,
    }
}

/// A mapping's entries as written; none for any other node.
fn entries(node: &Node) -> &[(Node, Node)] {
    match &node.value {
        Value::Mapping(entries) => entries,
        _ => &[],
    }
}

pub(crate) fn is_mapping(node: &Node) -> bool {
    matches!(node.value, Value::Mapping(_))
}
