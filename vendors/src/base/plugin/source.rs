//! A file's values, each with its line.

use std::collections::HashMap;

use jsonc_parser::common::Ranged;
use jsonc_parser::{ParseOptions, ast};
use rehearsal_wire::manifest::{Field, Read, decode};
use rehearsal_wire::yaml::{self, Node};
use serde_json::Value;

use super::Place;
use crate::base::spelling::meant;

/// What an agent takes in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    Json,
    /// JSON, perhaps after a byte order mark.
    MarkedJson,
    /// The same, with comments and trailing commas.
    CommentedJson,
    /// TOML, with no byte order mark.
    Toml,
}

/// A file that has been parsed.
#[derive(Debug, Default)]
pub(crate) struct Source {
    /// As [`Place`] has it.
    pub(crate) file: String,
    pub(crate) value: Value,
    pub(super) lines: Lines,
}

/// A line, and the rest of a sentence about the file.
pub(crate) type Refusal = (usize, String);

impl Source {
    pub(crate) fn parse(file: String, bytes: &[u8], syntax: Syntax) -> Result<Self, Refusal> {
        let unmarked = bytes.strip_prefix("\u{feff}".as_bytes());
        let bytes = unmarked.filter(|_| syntax != Syntax::Json).unwrap_or(bytes);
        match syntax {
            Syntax::Toml if unmarked.is_some() => {
                return Err((
                    1,
                    "starts with a byte order mark; save it without one".into(),
                ));
            }
            Syntax::Toml => return Self::of_toml(file, &String::from_utf8_lossy(bytes)),
            Syntax::CommentedJson => return Self::of_jsonc(file, &String::from_utf8_lossy(bytes)),
            Syntax::Json | Syntax::MarkedJson => {}
        }
        let value = decode("", bytes).map_err(|error| {
            let syntax = serde_json::from_slice::<Value>(bytes).err();
            (syntax.map_or(1, |it| it.line().max(1)), error.cause)
        })?;
        let text = &*String::from_utf8_lossy(bytes);
        let tree = jsonc_parser::parse_to_ast(text, &Default::default(), &jsonc(true));
        let mut lines = Lines::of(text);
        if let Some(top) = tree.ok().and_then(|it| it.value) {
            lines.json(&Field::any(&value), &top);
        }
        Ok(Self { file, value, lines })
    }

    fn of_jsonc(file: String, text: &str) -> Result<Self, Refusal> {
        let tree = jsonc_parser::parse_to_ast(text, &Default::default(), &jsonc(true));
        let tree = tree.map_err(|it| (it.line_display(), format!("is not valid JSON: {it}")))?;
        let (mut lines, mut value) = (Lines::of(text), Value::Object(Default::default()));
        if let Some(top) = tree.value {
            value = top.clone().into();
            lines.json(&Field::any(&value), &top);
        }
        Ok(Self { file, value, lines })
    }

    fn of_toml(file: String, text: &str) -> Result<Self, Refusal> {
        let mut lines = Lines::of(text);
        let value: Value = toml_edit::de::from_str(text).map_err(|it| {
            let line = lines.at(it.span().unwrap_or_default().start);
            (line, format!("is not valid TOML: {}", it.message()))
        })?;
        if let Ok(document) = toml_edit::Document::parse(text) {
            lines.toml(&Field::any(&value), document.as_table());
        }
        Ok(Self { file, value, lines })
    }

    /// `node` was parsed from `text`.
    pub(crate) fn of_yaml(file: String, node: &Node, text: &str) -> Result<Self, Refusal> {
        let mut lines = Lines::of(text);
        let value = yaml::read::json(node).map_err(|it| (lines.at(it.at), it.problem))?;
        lines.yaml(&Field::any(&value), node);
        Ok(Self { file, value, lines })
    }

    /// One with no fields, for a file as a whole.
    pub(crate) fn empty(file: String) -> Self {
        Self {
            file,
            ..Self::default()
        }
    }

    pub(crate) fn top(&self) -> Field<'_> {
        Field::any(&self.value)
    }

    /// A field that is missing has the line of what should hold it.
    pub(crate) fn place(&self, path: &str) -> Place {
        let ends = path.rmatch_indices(['.', '[']).map(|(end, _)| &path[..end]);
        let line = [path]
            .into_iter()
            .chain(ends)
            .find_map(|it| self.lines.found.get(it));
        Place {
            file: self.file.clone(),
            line: line.copied().unwrap_or(1),
            field: path.into(),
        }
    }
}

/// JSON with comments, and no other liberty.
pub(crate) fn jsonc(allow_trailing_commas: bool) -> ParseOptions {
    ParseOptions {
        allow_comments: true,
        allow_trailing_commas,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    }
}

#[derive(Debug, Default)]
pub(super) struct Lines {
    ends: Vec<usize>,
    /// By the path of each field.
    found: HashMap<String, usize>,
    /// The path of each key that comes again, and whether its first value was a list or an object.
    pub(super) repeats: Vec<(String, bool)>,
}

impl Lines {
    fn of(text: &str) -> Self {
        Self {
            ends: text.match_indices('\n').map(|(at, _)| at).collect(),
            ..Self::default()
        }
    }

    fn at(&self, byte: usize) -> usize {
        self.ends.partition_point(|end| *end < byte) + 1
    }

    fn note<'j>(&mut self, field: Field<'j>, byte: usize) -> Field<'j> {
        self.found.insert(field.path().into(), self.at(byte));
        field
    }

    fn json(&mut self, field: &Field<'_>, node: &ast::Value<'_>) {
        let mut seen = HashMap::new();
        for member in node.as_object().iter().flat_map(|it| &it.properties) {
            let inner = self.note(field.get(member.name.as_str()), member.start());
            let holds_more = matches!(member.value, ast::Value::Object(_) | ast::Value::Array(_));
            let first = seen.insert(member.name.as_str(), holds_more);
            self.repeats
                .extend(first.map(|it| (inner.path().into(), it)));
            self.json(&inner, &member.value);
        }
        let items = node.as_array().map(|it| &it.elements);
        for (index, item) in items.into_iter().flatten().enumerate() {
            let inner = self.note(field.at(index), item.start());
            self.json(&inner, item);
        }
    }

    fn toml(&mut self, field: &Field<'_>, table: &toml_edit::Table) {
        for (name, item) in table {
            let span = table.key(name).and_then(toml_edit::Key::span);
            let inner = self.note(field.get(name), span.unwrap_or_default().start);
            item.as_table()
                .into_iter()
                .for_each(|it| self.toml(&inner, it));
            for (index, table) in item.as_array_of_tables().into_iter().flatten().enumerate() {
                let inner = self.note(inner.at(index), table.span().unwrap_or_default().start);
                self.toml(&inner, table);
            }
        }
    }

    fn yaml(&mut self, field: &Field<'_>, node: &Node) {
        match &node.value {
            yaml::Value::Mapping(members) => members.iter().for_each(|(key, value)| {
                let inner = self.note(field.get(key.as_str().unwrap_or_default()), key.span.start);
                self.yaml(&inner, value);
            }),
            yaml::Value::Sequence(items) => items.iter().enumerate().for_each(|(index, item)| {
                let inner = self.note(field.at(index), item.span.start);
                self.yaml(&inner, item);
            }),
            yaml::Value::Scalar { .. } => {}
        }
    }
}

/// The members of an object, or none of anything else.
pub(crate) fn members<'j>(field: &Field<'j>) -> Vec<(&'j str, Field<'j>)> {
    let object = field.value.and_then(Value::as_object);
    let keys = object.into_iter().flat_map(|object| object.keys());
    keys.map(|key| (key.as_str(), field.get(key))).collect()
}

/// The items of a list, which has to be there.
pub(crate) fn items<'j>(field: &Field<'j>) -> Read<Vec<Field<'j>>> {
    if field.is_given() {
        field.each(|item| Ok(item.clone()))
    } else {
        field.must_be("a list")
    }
}

/// The items of a list, or else the one value that is there.
pub(crate) fn one_or_more<'j>(field: &Field<'j>) -> Vec<Field<'j>> {
    items(field).unwrap_or_else(|_| Vec::from_iter(field.value.map(|_| field.clone())))
}

/// An object that has none but these keys, which spaces part.
pub(crate) fn only<'j>(field: &Field<'j>, keys: &str) -> Read<Field<'j>> {
    let keys = keys.split_whitespace();
    match members(field)
        .iter()
        .find(|it| !keys.clone().any(|key| key == it.0))
    {
        Some((key, stray)) => stray.fail(match meant(key, keys) {
            Some(real) => format!("is not a field; {real} is"),
            None => "is not a field that is allowed here".into(),
        }),
        None => field.object(),
    }
}
