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
    if own != listing.name && folder.plugin.fatal().next().is_none() {
        let cause = format!("is {:?}, but the plugin is called {own:?}", listing.name);
        (folder.notes(Part::Marketplace, source)).add(Effect::Fatal, &entry.get("name"), cause);
    }
}
