//! `marketplace.json`: the plugins that a repository offers.

use std::collections::BTreeSet;
use std::sync::Arc;

use rehearsal_wire::manifest::{Field, Read};
use serde_json::Value;

use super::manifest::{self, COMPONENTS, MANIFEST_FILE, is_an_id};
use crate::base::plugin::{Effect, Folder, Listing, Notes, Part, Source, Syntax, items};

pub(super) const FILE: &str = ".claude-plugin/marketplace.json";

const ID: &str = "a name of letters, digits, `.`, `_` and `-`";

/// Each kind of source that is fetched, with the key that says from where.
const REMOTES: [(&str, &str); 6] = [
    ("github", "repo"),
    ("url", "url"),
    ("git-subdir", "url"),
    ("npm", "package"),
    ("archive", "url"),
    ("command", "command"),
];

pub(super) fn list(folder: &mut Folder<'_>, file: &str) -> Vec<Listing> {
    let source = folder.object(Part::Marketplace, Effect::Fatal, file, Syntax::MarkedJson);
    let Some(source) = source.map(Arc::new) else {
        return Vec::new();
    };
    let (top, notes) = (source.top(), &mut folder.notes(Part::Marketplace, &source));
    own_name(&top.get("name"), notes);
    notes.keep(Effect::Fatal, manifest::person(&top.get("owner")));
    let entries = notes.keep(Effect::Fatal, items(&top.get("plugins")));
    if entries.as_ref().is_some_and(Vec::is_empty) {
        notes.add(Effect::Advice, &top.get("plugins"), "is empty");
    }
    let base = top.get("metadata").get("pluginRoot").string().ok();
    let (mut listings, mut names) = (Vec::new(), BTreeSet::new());
    for (index, entry) in entries.unwrap_or_default().iter().enumerate() {
        let Some(name) = notes.keep(Effect::Dropped, name(entry)) else {
            continue;
        };
        if !names.insert(name.clone()) {
            notes.add(
                Effect::Dropped,
                &entry.get("name"),
                format!("repeats {name:?}"),
            );
        }
        let field = entry.get("source");
        if field.object().is_ok() {
            if notes.keep(Effect::Dropped, remote(&field)).is_some() {
                notes.remote(entry, &name);
            }
        } else if let Some(path) = notes.keep(Effect::Dropped, local(&field, base.as_deref())) {
            listings.extend(notes.listing(&field, &name, &path, (source.clone(), index)));
        }
    }
    notes.folder.plugin.offers = names;
    listings
}

fn own_name(field: &Field<'_>, notes: &mut Notes<'_, '_>) {
    match notes
        .keep(Effect::Fatal, field.string_that(ID, is_an_id))
        .as_deref()
    {
        Some("inline" | "builtin") => _ = notes.add(Effect::Fatal, field, "is reserved"),
        Some(name) if name.contains("official") && manifest::passes_as_the_vendors(name) => {
            notes.add(
                Effect::Advice,
                field,
                "is refused, unless the marketplace is Anthropic's own",
            );
        }
        _ => {}
    }
}

fn name(entry: &Field<'_>) -> Read<String> {
    entry.object()?.get("strict").optional(Field::flag)?;
    entry.get("category").optional(Field::string)?;
    entry.get("tags").each(Field::string)?;
    entry.get("name").string_that(ID, is_an_id)
}

fn remote(source: &Field<'_>) -> Read<()> {
    let kind = source.get("source").one_of(&REMOTES.map(|it| it.0))?;
    for (_, key) in REMOTES.iter().filter(|it| it.0 == kind) {
        source.get(key).string()?;
    }
    if kind == "git-subdir" {
        source.get("path").string()?;
    }
    let is_whole =
        |it: &str| it.len() == 40 && it.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'));
    let sha = |it: &Field<'_>| it.string_that("a commit's whole hash, in lower case", is_whole);
    source.get("sha").optional(sha).map(drop)
}

/// `base` is the folder of bare names, if they are allowed.
fn local(source: &Field<'_>, base: Option<&str>) -> Read<String> {
    match (source.value.and_then(Value::as_str), base) {
        (Some(path), _) if path == "." || path.starts_with("./") => Ok(path.into()),
        (Some(name), Some(base)) if is_an_id(name) => Ok(format!("{base}/{name}")),
        _ => source.must_be(
            r#"a path that starts with ./, or an object such as {"source": "github", "repo": "…"}"#,
        ),
    }
}

/// Checks what an entry says of its plugin, against the plugin's own manifest if it has one.
pub(super) fn beside_manifest(entry: &Field<'_>, own: Option<&Source>, notes: &mut Notes<'_, '_>) {
    manifest::fields(
        entry,
        "source strict category tags relevance headers headersHelper",
        notes,
    );
    manifest::take_options(entry, notes);
    let hooks = entry.get("hooks");
    if hooks.is_given() && hooks.object().is_err() {
        notes.add(
            Effect::Dropped,
            &hooks,
            "loads no hooks: an entry takes only an object of events",
        );
    }
    let Some(own) = own else {
        notes.folder.plugin.name = entry.get("name").string().unwrap_or_default();
        return;
    };
    let components = COMPONENTS.split(' ').map(|key| entry.get(key));
    if entry.get("strict").flag() == Ok(false)
        && let Some(field) = components.into_iter().find(Field::is_given)
    {
        let cause = format!(
            r#"conflicts with {MANIFEST_FILE} under "strict": false, so none of the plugin loads"#
        );
        notes.add(Effect::Fatal, &field, cause);
    }
    for key in ["name", "version"] {
        if let (Ok(listed), Some(real)) = (entry.get(key).string(), own.value[key].as_str())
            && listed != real
        {
            let cause = format!("is {listed:?}, but {} has {real:?}", own.file);
            notes.add(Effect::Advice, &entry.get(key), cause);
        }
    }
}
