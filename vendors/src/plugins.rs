//! Reading a folder as each agent that it ships for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rehearsal_support::error::setup;
use rehearsal_support::{Error, settings};
use rehearsal_wire::file;
use rehearsal_wire::yaml::Limits;

use crate::base::Event;
pub use crate::base::plugin::{
    Action, Claim, Dialling, Document, DocumentKind, Effect, Hook, Launch, Listing, Marketplace,
    Part, Place, Plugin, Problem, Program, Reader, Remote, Server, Surroundings, Transport, inside,
};
pub use crate::base::shell::{Word, commands, syntax_error};
pub use crate::claude::SERVERS;
pub use crate::list::READERS;
use crate::list::{Layout, rules};

/// The limits on a user's files, from this process's settings.
pub fn limits() -> Result<Limits, Error> {
    let settings = settings::get()?;
    let (bytes, depth) = (settings.file_limit, settings.nesting_limit);
    Ok(Limits { bytes, depth })
}

/// The readers that its author means a folder for: those whose manifests it has, or else those
/// whose parts it has.
pub fn readers_of(root: &Path) -> Vec<&'static Reader> {
    let claims = Vec::from_iter(READERS.iter().map(|it| ((it.claim)(root), *it)));
    let best = claims.iter().map(|it| it.0).max().max(Some(Claim::Likely));
    let fitting = claims.into_iter().filter(|it| Some(it.0) == best);
    fitting.map(|(_, reader)| reader).collect()
}

/// The reader with which this agent takes a folder, whoever that is meant for.
pub fn reader_for(layout: Layout, root: &Path) -> &'static Reader {
    let own = READERS.iter().rev().filter(|it| it.id == layout.name());
    (own.max_by_key(|it| (it.claim)(root))).expect("every layout has a reader")
}

/// What this agent makes of the plugin in `root`.
pub fn read(layout: Layout, root: &Path) -> Result<Plugin, Error> {
    let reader = reader_for(layout, root);
    Ok(read_together(root, &[(reader, None)], root, limits()?)
        .0
        .remove(0))
}

/// The nearest marketplace in or above `root` from which this agent can install the plugin there: its
/// folder, and the entry.
pub fn listing_of(layout: Layout, root: &Path) -> Result<(PathBuf, Listing), Error> {
    let (reader, limits) = (reader_for(layout, root), limits()?);
    let found = root.ancestors().find_map(|folder| {
        let mut files = reader.marketplaces.iter();
        let file = files.find(|it| folder.join(it).is_file())?;
        let listings = reader.marketplace(folder, file, folder, limits).listings;
        let is_it = |it: &Listing| it.root.canonicalize().is_ok_and(|it| it == root);
        Some((folder.to_owned(), listings.into_iter().find(is_it)?))
    });
    found.ok_or_else(|| {
        setup(match reader.marketplaces {
            [] => format!("{} has no marketplaces", reader.title),
            files => format!(
                "no {} in or above {} lists it",
                files.join(" or "),
                root.display()
            ),
        })
    })
}

/// Reads `root` with each of `wanted`. What one would not use is no fault if another agent that the
/// folder ships for does. Also gives the manifests of agents that are not known.
pub fn read_together(
    root: &Path,
    wanted: &[(&'static Reader, Option<&Listing>)],
    base: &Path,
    limits: Limits,
) -> (Vec<Plugin>, Vec<String>) {
    let is_wanted = |reader: &&Reader| wanted.iter().any(|it| std::ptr::eq(it.0, *reader));
    let others = readers_of(root).into_iter().filter(|it| !is_wanted(it));
    let all = wanted.iter().copied().chain(others.map(|it| (it, None)));
    let mut plugins = Vec::from_iter(all.map(|(it, listing)| it.read(root, listing, base, limits)));
    let used = BTreeSet::from_iter(plugins.iter().flat_map(|it| it.used.clone()));
    plugins.truncate(wanted.len());

    let shown = |file: &Path| {
        file.strip_prefix(base)
            .unwrap_or(file)
            .to_string_lossy()
            .into_owned()
    };
    let mut unknown = unknown_manifests(root);
    unknown.retain(|file| !used.contains(&shown(file)));
    let texts = unknown.iter().flat_map(|it| file::read(it, limits.bytes));
    let mentions = String::from_utf8_lossy(&texts.flatten().collect::<Vec<_>>()).into_owned();
    for (plugin, (reader, _)) in plugins.iter_mut().zip(wanted) {
        plugin
            .problems
            .iter_mut()
            .for_each(|it| of_another_agent(reader, it));
        plugin.problems.retain_mut(|problem| {
            let Some(key) = &problem.unless_used else {
                return true;
            };
            // An agent that is not known may well use it.
            if !unknown.is_empty() {
                problem.effect = Effect::Advice;
            }
            let name = key.rsplit('/').next().unwrap_or(key);
            !used.contains(key) && !mentions.contains(&format!("/{name}\""))
        });
    }
    (plugins, unknown.iter().map(|it| shown(it)).collect())
}

/// Files that are named as agents name their manifests.
fn unknown_manifests(root: &Path) -> Vec<PathBuf> {
    let manifest = |entry: std::fs::DirEntry| match &*entry.file_name().to_string_lossy() {
        name if name.starts_with('.') && name.ends_with("-plugin") => {
            Some(entry.path().join("plugin.json")).filter(|it| it.is_file())
        }
        name => name.ends_with("-extension.json").then(|| entry.path()),
    };
    let entries = root.read_dir().into_iter().flatten().flatten();
    Vec::from_iter(BTreeSet::from_iter(entries.filter_map(manifest)))
}

/// Agents gain events, so one that is not known is only advice. But another agent's name for an
/// event that this one has under its own is sure never to fire.
fn of_another_agent(reader: &Reader, problem: &mut Problem) {
    let name = problem.place.field.rsplit('.').next();
    let is_it =
        |event: &Event| (Layout::ALL.iter()).any(|it| rules(*it).event_name(*event) == name);
    if (problem.part, problem.effect) == (Part::HookEvents, Effect::Advice)
        && problem.unless_used.is_some()
        && let Ok(layout) = reader.id.parse()
        && let Some(event) = Event::ALL.into_iter().find(is_it)
        && let Some(own) = rules(layout).event_name(event)
    {
        problem.effect = Effect::Dropped;
        problem.cause = format!("is another agent's event; {} calls it {own}", reader.title);
    }
}
