//! Finding and reading the agents' plugins and marketplaces in a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use rehearsal_support::Error;
use rehearsal_vendors::Layout;
use rehearsal_vendors::plugins::{
    Claim, Effect, Listing, Marketplace, Part, Plugin, Problem, READERS, Reader, SERVERS, limits,
    read_together, reader_for, readers_of,
};
use rehearsal_wire::file::entries;

use crate::base::{Format, exists, resolved};

/// How far a plugin is looked for below a folder, or above a file.
const DEPTH: usize = 4;
const NO_PLUGINS: [&str; 3] = ["node_modules", "skills", "target"];

/// All of the agents' that a target holds.
#[derive(Debug, Default)]
pub(crate) struct Survey {
    /// The target's folder, which places are shown from.
    pub(crate) base: PathBuf,
    /// The subject, the reader and the problems of each.
    pub(super) marketplaces: Vec<(Option<String>, &'static Reader, Vec<Problem>)>,
    pub(super) plugins: Vec<Found>,
    /// The manifests of agents that have no reader.
    pub(super) unknown: Vec<String>,
    /// The folders further down that hold plugins too. They may be samples, or broken on purpose.
    pub(super) apart: Vec<String>,
}

/// One plugin, as one agent reads it.
#[derive(Debug)]
pub(crate) struct Found {
    /// What tells it from the others, unless it is the target itself.
    pub(super) subject: Option<String>,
    /// The one that was read.
    folder: PathBuf,
    pub(super) reader: &'static Reader,
    pub(super) plugin: Plugin,
}

/// The readers of each folder, with the entry that led there.
type Wanted<'m> = BTreeMap<PathBuf, Vec<(&'static Reader, Option<&'m Listing>)>>;

impl Survey {
    /// With an `agent`, all is read as that one would read it.
    pub(crate) fn of_folder(folder: &Path, agent: Option<Layout>) -> Result<Self, Error> {
        let base = resolved(folder);
        let marketplaces = marketplaces(&base, agent)?;
        let mut wanted = Wanted::new();
        for (reader, marketplace) in &marketplaces {
            for listing in &marketplace.listings {
                wanted
                    .entry(listing.root.clone())
                    .or_default()
                    .push((reader, Some(listing)));
            }
        }
        // Another host's plugin may have skills too, and holds no other plugins.
        let is_taken =
            |root: &Path| agent.is_none() && Format::ALL.iter().any(|it| it.recognises(root));
        let mut roots = BTreeSet::from_iter(wanted.keys().cloned());
        // What is only likely a plugin may be the parts of its marketplace's entries.
        if is_own(&base) || marketplaces.is_empty() {
            roots.insert(base.clone());
        }
        if !is_taken(&base) && !is_own(&base) || !marketplaces.is_empty() {
            let is_bare = marketplaces.is_empty() && readers_of(&base).is_empty();
            roots.extend(
                entries(&base)
                    .into_iter()
                    .filter(|it| is_bare || is_own(it)),
            );
            roots.extend(entries(&base.join("plugins")));
        }
        let roots = Vec::from_iter(roots.into_iter().filter(|it| it.is_dir()));
        let meant = on_all_cores(&roots, |it| readers_of(it));
        for (root, mut meant) in roots.into_iter().zip(meant) {
            let listed = wanted.entry(root.clone()).or_default();
            meant.retain(|_| is_own(&root) || !is_taken(&root));
            let more = match agent {
                Some(_) if meant.is_empty() && root != base => Vec::new(),
                Some(agent) => vec![reader_for(agent, &root)],
                None if !listed.is_empty() && !is_own(&root) => Vec::new(),
                None if meant.is_empty() && (SERVERS.claim)(&root) != Claim::None => vec![&SERVERS],
                None => meant,
            };
            let is_new = |it: &&Reader| !listed.iter().any(|(reader, _)| reader.id == it.id);
            listed.extend(Vec::from_iter(
                more.into_iter().filter(is_new).map(|it| (it, None)),
            ));
        }
        let holds_plugins = wanted
            .iter()
            .any(|(root, readers)| *root != base && !readers.is_empty());
        if let Some(readers) = wanted.get_mut(&base).filter(|_| holds_plugins) {
            readers.retain(|(reader, listing)| {
                listing.is_some() || (reader.claim)(&base) != Claim::None || is_own(&base)
            });
        }
        let mut survey = Self::read(base, &wanted)?;
        let is_checked = |root: &Path| wanted.get(root).is_some_and(|it| !it.is_empty());
        survey.find_apart(&survey.base.clone(), DEPTH, &is_checked);
        for (reader, marketplace) in marketplaces {
            survey.check_dependencies(reader, &marketplace);
            survey
                .marketplaces
                .push((None, reader, marketplace.problems));
        }
        Ok(survey)
    }

    /// The plugin or the marketplace that has this file, as the agents that use the file read it. A
    /// file of MCP servers may also stand alone.
    pub(crate) fn of_file(file: &Path, agent: Option<Layout>) -> Result<Self, Error> {
        // The outermost comes first, since a skill's own folder passes for a plugin too.
        for folder in Vec::from_iter(file.ancestors().skip(1).take(DEPTH))
            .into_iter()
            .rev()
        {
            let name = file.strip_prefix(folder).unwrap_or(file).to_string_lossy();
            let lists = |it: &Reader| it.marketplaces.contains(&&*name);
            if READERS.iter().any(|it| lists(it)) {
                let mut survey = Self::of_folder(folder, agent)?;
                survey.marketplaces.retain(|it| lists(it.1));
                survey.plugins.retain(|it| lists(it.reader));
                return Ok(survey);
            }
            let readers = agent.map_or(readers_of(folder), |it| vec![reader_for(it, folder)]);
            let readers = readers.into_iter().map(|it| (it, None)).collect();
            let mut survey = Self::read(resolved(folder), &[(resolved(folder), readers)].into())?;
            let is_bare = |it: &Plugin| it.is_project && name.ends_with("mcp.json");
            survey
                .plugins
                .retain(|it| it.plugin.used.contains(&*name) && !is_bare(&it.plugin));
            survey.unknown.clear();
            if !survey.plugins.is_empty() {
                return Ok(survey);
            }
        }
        let (folder, name) = (
            resolved(file.parent().unwrap_or(file)),
            file.file_name().unwrap_or_default(),
        );
        let listing = Listing::of_file(&folder, &name.to_string_lossy());
        let readers = listing
            .name
            .ends_with("mcp.json")
            .then_some((&SERVERS, Some(&listing)));
        let mut survey = Self::read(folder.clone(), &[(folder, Vec::from_iter(readers))].into())?;
        survey.unknown.clear();
        Ok(survey)
    }

    fn read(base: PathBuf, wanted: &Wanted<'_>) -> Result<Self, Error> {
        let mut survey = Self {
            base,
            ..Self::default()
        };
        let mut names = BTreeMap::<_, usize>::new();
        for (root, _) in wanted.iter().filter(|it| !it.1.is_empty()) {
            *names.entry(root.file_name()).or_default() += 1;
        }
        let (all, limits) = (Vec::from_iter(wanted), limits()?);
        let read = on_all_cores(&all, |it| read_together(it.0, it.1, &survey.base, limits));
        for ((root, readers), (plugins, unknown)) in all.into_iter().zip(read) {
            let is_a_hosts = |file: &String| {
                Format::ALL
                    .iter()
                    .any(|it| it.folder_of(file.as_ref()).is_some())
            };
            survey
                .unknown
                .extend(unknown.into_iter().filter(|it| !is_a_hosts(it)));
            let within = root.strip_prefix(&survey.base).unwrap_or(root);
            let name = within
                .file_name()
                .filter(|_| names.get(&root.file_name()) == Some(&1));
            let name = name.unwrap_or(within.as_os_str()).to_string_lossy();
            for (&(reader, listing), plugin) in readers.iter().zip(plugins) {
                let is_shared = readers.iter().filter(|it| it.0.id == reader.id).count() > 1;
                let entry = listing.filter(|_| is_shared).map(|it| it.name.clone());
                let subject = entry.or(Some(name.to_string()).filter(|it| !it.is_empty()));
                survey.plugins.push(Found {
                    subject,
                    folder: root.clone(),
                    reader,
                    plugin,
                });
            }
        }
        for found in &mut survey.plugins {
            for (name, place) in &found.plugin.dependencies {
                let cause = format!("needs the plugin {name}");
                found.plugin.problems.push(Problem::new(
                    Part::Manifest,
                    Effect::Unchecked,
                    place,
                    cause,
                ));
            }
        }
        Ok(survey)
    }

    /// Names the plugins and marketplaces below `folder` that nothing has led to.
    fn find_apart(&mut self, folder: &Path, depth: usize, is_checked: &dyn Fn(&Path) -> bool) {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        for entry in entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())) {
            let (path, name) = (
                entry.path(),
                entry.file_name().to_string_lossy().into_owned(),
            );
            if is_checked(&path) || NO_PLUGINS.contains(&&*name) {
                continue;
            }
            let shown = path
                .strip_prefix(&self.base)
                .unwrap_or(&path)
                .to_string_lossy()
                .into_owned();
            let is_used = |it: &Found| {
                it.plugin
                    .used
                    .iter()
                    .any(|file| Path::new(file).starts_with(&shown))
            };
            let mut signs = READERS
                .iter()
                .flat_map(|it| it.marketplaces)
                .chain(&["hooks/hooks.json"]);
            if is_own(&path) || signs.any(|it| exists(&path.join(it))) {
                // A hidden folder may only be the place of a manifest.
                let is_a_place = name.starts_with('.')
                    && ["plugin.json", "marketplace.json"]
                        .iter()
                        .any(|it| exists(&path.join(it)));
                self.apart
                    .extend((!is_a_place && !self.plugins.iter().any(is_used)).then_some(shown));
            } else if depth > 1 && !name.starts_with('.') {
                self.find_apart(&path, depth - 1, is_checked);
            }
        }
    }

    /// A dependency without a marketplace of its own has to be in the one that lists its plugin.
    fn check_dependencies(&mut self, reader: &Reader, marketplace: &Marketplace) {
        let roots = BTreeSet::from_iter(marketplace.listings.iter().map(|it| &it.root));
        let listed = self
            .plugins
            .iter_mut()
            .filter(|it| it.reader.id == reader.id && roots.contains(&it.plugin.root));
        for Found { plugin, .. } in listed {
            for (name, place) in plugin.dependencies.iter().filter(|it| !it.0.contains('@')) {
                plugin.problems.retain(|it| it.place != *place);
                if !marketplace.names.contains(name) {
                    let cause =
                        format!("needs the plugin {name}, which its marketplace does not list");
                    plugin
                        .problems
                        .push(Problem::new(Part::Manifest, Effect::Fatal, place, cause));
                }
            }
        }
    }

    /// One for each plugin's folder. All that is no plugin's stays with its own.
    pub(crate) fn split(mut self) -> BTreeMap<PathBuf, Self> {
        let (base, plugins) = (self.base.clone(), std::mem::take(&mut self.plugins));
        let has_more = self.marketplaces.len() + self.unknown.len() + self.apart.len() > 0;
        let mut surveys = BTreeMap::from_iter(has_more.then(|| (base.clone(), self)));
        for found in plugins {
            let survey = surveys.entry(resolved(&found.folder)).or_default();
            survey.base.clone_from(&base);
            survey.plugins.push(found);
        }
        surveys
    }

    pub(crate) fn readers(&self) -> impl Iterator<Item = &'static Reader> {
        self.plugins.iter().map(|it| it.reader)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.plugins.is_empty() && self.marketplaces.is_empty()
    }

    pub(crate) fn subjects(&self) -> impl Iterator<Item = String> {
        self.plugins.iter().filter_map(|it| it.subject.clone())
    }

    /// What it has that could not be checked, if that is all that it has.
    pub(crate) fn obstacle(&self) -> Option<String> {
        let unknown = self
            .unknown
            .first()
            .map(|it| format!("{it} is for an agent that is not known"));
        let apart = self
            .apart
            .iter()
            .min()
            .map(|it| format!("its plugins are further down; give a folder such as {it}"));
        unknown.or(apart)
    }

    /// What it has, each as in "a Claude Code plugin", and whether that is inside the target.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = (String, bool)> {
        let marketplaces = self
            .marketplaces
            .iter()
            .map(|it| (format!("a marketplace for {}", it.1.title), false));
        marketplaces.chain(
            self.plugins
                .iter()
                .map(|it| (it.reader.kind.into(), it.subject.is_some())),
        )
    }
}

/// What `work` gives for each of `items`, in their order.
fn on_all_cores<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut shares = items.chunks(items.len().div_ceil(cores).max(1));
    let all_of = |share: &[T]| Vec::from_iter(share.iter().map(&work));
    thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let others = Vec::from_iter(shares.map(|it| scope.spawn(|| all_of(it))));
        let others = others
            .into_iter()
            .flat_map(|it| it.join().unwrap_or_else(|it| resume_unwind(it)));
        all_of(own).into_iter().chain(others).collect()
    })
}

fn is_own(root: &Path) -> bool {
    READERS.iter().any(|it| (it.claim)(root) == Claim::Own)
}

/// Unless an `agent` is asked for, a file is read only by the agent whose own place it is in.
fn marketplaces(
    root: &Path,
    agent: Option<Layout>,
) -> Result<Vec<(&'static Reader, Marketplace)>, Error> {
    let (mut found, limits) = (Vec::new(), limits()?);
    for &reader in READERS
        .iter()
        .filter(|it| agent.is_none_or(|agent| agent.name() == it.id))
    {
        let is_anothers = |file| {
            READERS
                .iter()
                .any(|it| it.id != reader.id && it.marketplaces.first() == Some(file))
        };
        let mut files = reader
            .marketplaces
            .iter()
            .filter(|file| agent.is_some() || !is_anothers(file));
        let file = files.find(|file| exists(&root.join(file)));
        found.extend(file.map(|file| (reader, reader.marketplace(root, file, root, limits))));
    }
    Ok(found)
}
