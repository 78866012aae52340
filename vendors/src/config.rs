//! Reading and editing the agents' config files. An edit keeps a file's comments, and the order of
//! its keys: in OpenCode the later of two rules wins.

use std::io;
use std::path::Path;

use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use rehearsal_support::error::Context;
use rehearsal_support::{Error, settings};
use rehearsal_wire::{file, manifest};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, TableLike};

use crate::base::plugin::jsonc;

const BOM: &str = "\u{feff}";

/// What an agent takes in a file.
#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Toml,
    Json,
    /// JSON, or nothing.
    JsonOrEmpty,
    /// JSON with comments, and perhaps with trailing commas, or nothing.
    Commented(bool),
}

impl Syntax {
    fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match &*name {
            _ if name.ends_with(".toml") => Self::Toml,
            // Claude Code takes no comments in its settings, and passes over such a file.
            _ if path.parent().is_some_and(|dir| dir.ends_with(".claude")) => Self::JsonOrEmpty,
            _ if name.starts_with("opencode.") => Self::Commented(true),
            "settings.json" | "config.json" => Self::Commented(false),
            _ => Self::Json,
        }
    }
}

/// The object that a config file holds, with the text that it was read from.
#[derive(Clone, Debug)]
pub struct Config {
    /// It is always an object.
    pub value: Value,
    text: String,
}

impl From<Value> for Config {
    fn from(value: Value) -> Self {
        let text = String::new();
        Self { value, text }
    }
}

impl Config {
    /// `None` if there is no such file. Its name tells its syntax.
    pub fn read(path: &Path) -> Result<Option<Self>, Error> {
        let parsed = match file::read(path, settings::get()?.file_limit) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => Err(error.to_string()),
            Ok(bytes) => Self::parse(Syntax::of(path), &bytes),
        };
        parsed.map(Some).context(|| path.display())
    }

    fn parse(syntax: Syntax, bytes: &[u8]) -> Result<Self, String> {
        let text = String::from_utf8_lossy(bytes).into_owned();
        let plain = bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes);
        let value = match (syntax, str::from_utf8(plain)) {
            (Syntax::Toml, Ok(text)) => {
                toml_edit::de::from_str(text).map_err(|it| it.to_string())?
            }
            (Syntax::JsonOrEmpty, Ok(text)) if text.trim().is_empty() => json!({}),
            (Syntax::Commented(takes_trailing_commas), Ok(text)) if !text.contains('\0') => {
                let tree = tree(text, takes_trailing_commas)?;
                tree.to_serde_value().unwrap_or(json!({}))
            }
            _ => manifest::decode("", plain).map_err(|error| format!("it {}", error.cause))?,
        };
        if !value.is_object() {
            return Err("it does not hold an object".into());
        }
        Ok(Self { value, text })
    }

    /// The text of the file at `path` once it holds [`value`](Self::value). New keys come in the
    /// order that they have in `source`.
    pub fn text(&self, path: &Path, source: Option<&Self>) -> Result<String, Error> {
        let old = self.text.trim_start_matches(BOM);
        let edit = || -> Result<String, Box<dyn std::error::Error>> {
            if Syntax::of(path) == Syntax::Toml {
                let mut document: DocumentMut = old.parse()?;
                let new = toml_edit::ser::to_document(&self.value)?;
                edit_table(document.as_table_mut(), new.as_table(), false);
                return Ok(document.to_string());
            }
            let order = source.map_or("", |source| source.text.trim_start_matches(BOM));
            let (document, order) = (tree(old, true)?, tree(order, true)?);
            edit_object(&document.object_value_or_set(), &self.value, order.value());
            Ok(document.to_string())
        };
        let text = edit().context(|| format!("cannot write {}", path.display()))?;
        // Some agents choke on a byte order mark, and a test has to see that.
        Ok(self.text[..self.text.len() - old.len()].to_owned() + &text)
    }
}

fn tree(text: &str, allow_trailing_commas: bool) -> Result<CstRootNode, String> {
    CstRootNode::parse(text, &jsonc(allow_trailing_commas)).map_err(|error| error.to_string())
}

/// The members of `value` in the order that `order` has them in, each with its own node there.
fn members(value: &Value, order: Option<CstNode>) -> Vec<(&String, &Value, Option<CstNode>)> {
    let order = order.and_then(|node| node.as_object());
    let find = |key: &str| order.as_ref()?.get(key);
    let mut members = Vec::from_iter(value.as_object().into_iter().flatten());
    members.sort_by_key(|(key, _)| find(key).map_or(usize::MAX, |it| it.property_index()));
    Vec::from_iter(
        (members.into_iter()).map(|(key, it)| (key, it, find(key).and_then(|it| it.value()))),
    )
}

fn edit_object(old: &CstObject, new: &Value, order: Option<CstNode>) {
    for (key, value, order) in members(new, order) {
        // Of two keys of one name, the last counts.
        let mut members = old.properties().into_iter();
        match members.rfind(|it| it.decoded_name().as_ref() == Some(key)) {
            Some(member)
                if member
                    .value()
                    .is_some_and(|it| edit(&it, value, order.clone())) => {}
            Some(member) => member.set_value(input(value, order)),
            None => drop(old.append(key, input(value, order))),
        }
    }
}

/// Says whether `old` could be made to hold `new` in place.
fn edit(old: &CstNode, new: &Value, order: Option<CstNode>) -> bool {
    match (old.as_object(), old.as_array(), new) {
        _ if old.to_serde_value().as_ref() == Some(new) => true,
        (Some(old), _, Value::Object(_)) => (edit_object(&old, new, order), true).1,
        (_, Some(old), Value::Array(new)) => {
            let items = old.elements();
            let fits = items.len() <= new.len()
                && items.iter().zip(new).all(|(old, new)| edit(old, new, None));
            (new.iter().skip(items.len())).for_each(|item| drop(old.append(input(item, None))));
            fits
        }
        _ => false,
    }
}

fn input(value: &Value, order: Option<CstNode>) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => {
            CstInputValue::Array(items.iter().map(|it| input(it, None)).collect())
        }
        Value::Object(_) => {
            let members = members(value, order).into_iter();
            CstInputValue::Object(
                members
                    .map(|(key, it, order)| (key.clone(), input(it, order)))
                    .collect(),
            )
        }
    }
}

/// A new table gets a header of its own, so that an installer can still append to it or below it.
fn edit_table(old: &mut dyn TableLike, new: &dyn TableLike, is_inline: bool) {
    for (key, new) in new.iter() {
        if new.is_table_like() && !is_inline && !old.contains_key(key) {
            let mut table = toml_edit::Table::new();
            table.set_implicit(new.as_table_like().is_some_and(|it| !it.is_empty()));
            old.insert(key, Item::Table(table));
        }
        let item = old.entry(key).or_insert(Item::None);
        let (is_inline, list) = (item.is_inline_table(), new.as_array());
        if let (Some(old), Some(new)) = (item.as_table_like_mut(), new.as_table_like()) {
            edit_table(old, new, is_inline);
        } else if let (Some(old), Some(new)) = (item.as_array_of_tables_mut(), list) {
            let new = new.iter().filter_map(|it| it.as_inline_table());
            (old.iter_mut().zip(new)).for_each(|(old, new)| edit_table(old, new, false));
        } else {
            let decor = item.as_value().map(|value| value.decor().clone());
            *item = new.clone();
            if let (Some(value), Some(decor)) = (item.as_value_mut(), decor) {
                *value.decor_mut() = decor;
            }
        }
    }
}
