//! `marketplace.json`: the plugins that a repository offers.

use rehearsal_wire::manifest::{Field, Read};

use crate::base::plugin::{Effect, Folder, Listing, Origin, Part, Shape, made_of, shaped};

const POLICY: [(&str, Shape); 2] = [
    (
        "installation",
        Shape::OneOf(&["AVAILABLE", "NOT_AVAILABLE", "INSTALLED_BY_DEFAULT"]),
    ),
    ("authentication", Shape::OneOf(&["ON_INSTALL", "ON_USE"])),
];

pub(super) fn list(folder: &mut Folder<'_>, file: &str) -> Vec<Listing> {
    let head = |top: &Field<'_>| made_of(&top.get("name"), "_-").map(drop);
    folder.listings(file, [head, entry], |_, source| origin(source))
}

fn entry(entry: &Field<'_>) -> Read<()> {
    if !entry.get("source").is_given() {
        return entry.get("source").must_be("a path or an object");
    }
    shaped(&entry.get("policy"), &POLICY)
}

fn origin(source: &Field<'_>) -> Read<Origin> {
    let local = |field: &Field<'_>| {
        let is_one = |it: &str| it == "." || it.starts_with("./");
        (field.string_that("a path that starts with ./", is_one)).map(Origin::Local)
    };
    if source.object().is_err() {
        return local(source);
    }
    match &*source.get("source").string()? {
        "local" => local(&source.get("path")),
        // A repository may name itself as the one to clone.
        "url" => Ok(local(&source.get("url")).unwrap_or(Origin::Remote)),
        _ => Ok(Origin::Remote),
    }
}

/// An install refuses a plugin whose manifest has another name than its entry.
pub(super) fn check_name(folder: &mut Folder<'_>, listing: &Listing) {
    let ((source, entry), own) = (listing.entry(), folder.plugin.name.clone());
    let is_named = folder.root.file_name().is_none_or(|it| *it != *own);
    if own != listing.name && folder.plugin.fatal().next().is_none() {
        // The name may be only the folder's, and then an install goes by another.
        let effect = if is_named || has_a_name(folder) {
            Effect::Fatal
        } else {
            Effect::Advice
        };
        let cause = format!("is {:?}, but the plugin calls itself {own:?}", listing.name);
        (folder.notes(Part::Marketplace, source)).add(effect, &entry.get("name"), cause);
    }
}

fn has_a_name(folder: &Folder<'_>) -> bool {
    let file = folder.first(&super::MANIFESTS).unwrap_or_default();
    crate::base::plugin::glance(folder.root, file)["name"].is_string()
}
