//! Reading a file that lists plugins.

use std::sync::Arc;

use rehearsal_wire::manifest::{Field, Read};

use super::{Effect, Folder, Listing, Part, Syntax, items};

/// Where the plugin of a marketplace's entry is.
#[derive(Debug)]
pub(crate) enum Origin {
    /// At this path from the marketplace's folder.
    Local(String),
    Remote,
}

impl Folder<'_> {
    /// The local plugins that `file` lists. The agent refuses all of a file whose `head` or any of
    /// whose `entries` it refuses. `origin` is given the whole file and one entry's source.
    pub(crate) fn listings(
        &mut self,
        file: &str,
        [head, entries]: [fn(&Field<'_>) -> Read<()>; 2],
        origin: fn(&Field<'_>, &Field<'_>) -> Read<Origin>,
    ) -> Vec<Listing> {
        let source = self.object(Part::Marketplace, Effect::Fatal, file, Syntax::Json);
        let Some(source) = source.map(Arc::new) else {
            return Vec::new();
        };
        let (top, mut notes) = (source.top(), self.notes(Part::Marketplace, &source));
        notes.keep(Effect::Fatal, head(&top));
        let listed = notes.keep(Effect::Fatal, items(&top.get("plugins")));
        if listed.as_ref().is_some_and(Vec::is_empty) {
            notes.add(Effect::Advice, &top.get("plugins"), "is empty");
        }
        let mut listings = Vec::new();
        for (index, entry) in listed.unwrap_or_default().iter().enumerate() {
            let name = (entry.object()).and_then(|it| entries(&it).and(it.get("name").string()));
            let Some(name) = notes.keep(Effect::Fatal, name) else {
                continue;
            };
            if !notes.folder.plugin.offers.insert(name.clone()) {
                notes.add(
                    Effect::Advice,
                    &entry.get("name"),
                    format!("repeats {name:?}"),
                );
            }
            let field = entry.get("source");
            match notes.keep(Effect::Dropped, origin(&top, &field)) {
                Some(Origin::Local(path)) => {
                    listings.extend(notes.listing(&field, &name, &path, (source.clone(), index)));
                }
                Some(Origin::Remote) => notes.remote(entry, &name),
                None => {}
            }
        }
        listings
    }
}
