//! The fields of `plugin.json`.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::problem::{Effect, Notes, items, members};
use rehearsal_wire::manifest::{Field, Read};

/// Where the manifest is. A plugin may have none.
pub const MANIFEST_FILE: &str = ".claude-plugin/plugin.json";

const TEXTS: &str = "$schema displayName version description homepage repository license types";
const LISTS: &str = "dependencies channels";

const COMPONENTS: &str =
    "commands agents skills hooks mcpServers lspServers outputStyles themes workflows monitors";
const OTHERS: &str = "name author keywords defaultEnabled experimental metadata binaries icon \
    privacyPolicyUrl supportUrl termsOfServiceUrl documentationUrl";

/// Checks every field but the components, and gives the name.
pub(super) fn name(top: &Field<'_>, notes: &mut Notes<'_>) -> Option<String> {
    for (key, field) in members(top) {
        let is_among = |keys: &str| keys.split(' ').any(|known| known == key);
        let shape = match key {
            "author" => author(&field),
            "keywords" => field.each(Field::string).map(drop),
            "defaultEnabled" => field.flag().map(drop),
            "settings" => field.object().map(drop),
            "userConfig" => field.members::<_, Vec<_>>(option).map(drop),
            _ if is_among(TEXTS) => field.string().map(drop),
            _ if is_among(LISTS) => items(&field).map(drop),

            _ if is_among(COMPONENTS) || is_among(OTHERS) => Ok(()),
            _ => {
                notes.add(Effect::Advice, &field, "is unknown, and ignored");
                Ok(())
            }
        };
        notes.keep(Effect::Fatal, shape);
    }
    for field in ["version", "description", "author"].map(|key| top.get(key)) {
        if !field.is_given() {
            notes.add(Effect::Advice, &field, "is missing");
        }
    }
    let field = top.get("name");
    let is_one_word = |name: &str| !name.is_empty() && !name.contains(' ');
    let name = field.string_that("a name without spaces", is_one_word);
    let name = notes.keep(Effect::Fatal, name)?;
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    if !(name.split('-')).all(|word| !word.is_empty() && word.chars().all(is_plain)) {
        notes.add(Effect::Advice, &field, "is not in kebab-case");
    }
    Some(name)
}

fn author(field: &Field<'_>) -> Read<()> {
    match field.object() {
        Ok(author) => author.get("name").string().map(drop),
        Err(_) => field.must_be(r#"an object such as {"name": "…"}"#),
    }
}

fn option(field: &Field<'_>) -> Read<()> {
    let kinds = ["string", "number", "boolean", "directory", "file"];
    field.object()?.get("type").one_of(&kinds)?;
    field.get("title").string()?;
    field.get("description").string().map(drop)
}

/// Each option in `userConfig`, with its default.
pub(super) fn options(top: &Field<'_>) -> BTreeMap<String, Option<String>> {
    let default = |(key, option): (&str, Field<'_>)| {
        let value = option.get("default").value;
        let text = value.map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into));
        (key.to_owned(), text)
    };
    let options = members(&top.get("userConfig"));
    options.into_iter().map(default).collect()
}

/// Where the manifest says that a component is.
pub(super) enum Source<'j> {
    /// Within the plugin's folder, without the leading `./`. It exists.
    Path(String),
    Inline(Field<'j>),
}

/// The sources of each kind of component. A field has one, or a list.
pub(super) fn components<'j>(
    top: &Field<'j>,
    root: &Path,
    notes: &mut Notes<'_>,
) -> Vec<(&'static str, Source<'j>)> {
    let mut sources = Vec::new();
    for key in COMPONENTS.split(' ') {
        let field = top.get(key);
        let given = items(&field).unwrap_or_else(|_| Vec::from_iter(field.value.map(|_| field)));
        for field in given {
            match notes.keep(Effect::Fatal, source(key, &field)) {
                Some(Source::Path(path)) if !root.join(&path).exists() => {
                    let cause = format!("names ./{path}, which does not exist");
                    notes.add(Effect::Dropped, &field, cause);
                }
                source => sources.extend(source.map(|source| (key, source))),
            }
        }
    }
    sources
}

fn source<'j>(key: &str, field: &Field<'j>) -> Read<Source<'j>> {
    let may_be_inline = !["agents", "skills", "outputStyles", "themes", "workflows"].contains(&key);
    let path = match field.value {
        Some(Value::Object(_)) if may_be_inline => return Ok(Source::Inline(field.clone())),
        Some(Value::String(path)) if key == "mcpServers" && is_bundle(path) => {
            return Ok(Source::Inline(field.clone()));
        }
        Some(Value::String(path)) if key == "skills" && path == "." => "",
        Some(Value::String(path)) if path.starts_with("./") => &path[2..],
        _ => return field.must_be("a path that starts with ./"),
    };
    if path.starts_with('/') || path.split('/').any(|step| step == "..") {
        return field.must_be("a path inside the plugin's folder");
    }
    match key {
        "agents" if !path.ends_with(".md") => field.must_be("a file that ends in .md"),
        "hooks" | "mcpServers" if !path.ends_with(".json") => {
            field.must_be("a file that ends in .json")
        }
        _ => Ok(Source::Path(path.into())),
    }
}

/// A packed server, which is not looked into.
fn is_bundle(path: &str) -> bool {
    path.ends_with(".mcpb") || path.ends_with(".dxt")
}
