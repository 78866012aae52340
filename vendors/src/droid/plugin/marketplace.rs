//! `marketplace.json`: the plugins that a repository offers.

use rehearsal_wire::manifest::{Field, Read};

use crate::base::plugin::{Folder, Listing, Origin, Shape, shaped};

/// Each kind of source that is an object, with the key that says where it is.
const SOURCES: [(&str, &str); 5] = [
    ("github", "repo"),
    ("url", "url"),
    ("git-subdir", "url"),
    ("npm", "package"),
    ("local", "path"),
];

pub(super) fn list(folder: &mut Folder<'_>, file: &str) -> Vec<Listing> {
    folder.listings(file, [head, entry], |_, source| origin(source))
}

fn head(top: &Field<'_>) -> Read<()> {
    top.get("name").string()?;
    (top.get("owner")).optional(|it| it.object()?.get("name").string())?;
    shaped(top, &[("description", Shape::Text)])
}

fn entry(entry: &Field<'_>) -> Read<()> {
    let texts = ("description category homepage", Shape::Text);
    shaped(entry, &[texts, ("tags", Shape::Texts)])?;
    let source = entry.get("source");
    if source.object().is_err() {
        return source.string().map(drop);
    }
    let kind = source.get("source").string()?;
    let mut keys = SOURCES.iter().filter(|it| it.0 == kind);
    keys.try_for_each(|(_, key)| source.get(key).string().map(drop))
}

fn origin(source: &Field<'_>) -> Read<Origin> {
    if let Ok(path) = source.string() {
        return Ok(Origin::Local(path));
    }
    source.get("source").one_of(&SOURCES.map(|it| it.0))?;
    Ok(Origin::Remote)
}
