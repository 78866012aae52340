//! Giving the agent a copy of each plugin, with its options.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rehearsal_staging::agents::{Layout, Staged, copy_folder};
use rehearsal_support::error::{self, Context, setup};
use rehearsal_support::{Error, ErrorKind};
use rehearsal_vendors::plugins::{self, Claim, Effect, Part, Plugin, Problem};

use super::builder::{AgentBuilder, Source};
use super::launch_config::make_dirs;
use super::{LaunchConfig, config};

/// The parts whose faults keep something from loading. Others, such as a hook's script, show when
/// it runs.
const LOADED: [Part; 6] = [
    Part::Manifest,
    Part::Documents,
    Part::Hooks,
    Part::HookEvents,
    Part::Modules,
    Part::Servers,
];

/// A plugin that the agent has been given.
pub(super) struct GivenPlugin {
    /// What it declares. Its `root` is where the agent reads it.
    pub(super) declared: Plugin,
    /// The events that it has hooks for in the other agents that it ships for.
    pub(super) others_events: BTreeSet<String>,
    /// For each file of hooks, the file that appears once the agent has run a hook from it.
    pub(super) probes: BTreeMap<String, PathBuf>,
}

/// The problems for which the reader expects the agent to leave something out.
pub(super) fn faults(plugin: &Plugin) -> impl Iterator<Item = &Problem> {
    let matters = |it: &&Problem| it.effect == Effect::Fatal || LOADED.contains(&it.part);
    (plugin.problems.iter().filter(|it| it.effect.is_a_failure())).filter(matters)
}

/// It is the plugin that has failed, and not the test's set-up.
pub(super) fn not_loaded(text: String) -> Error {
    error::new(ErrorKind::Impossible, text)
}

/// Where a session whose scratch directory is `root` puts the plugin of this number.
pub(super) fn folder_for(root: &Path, number: usize) -> PathBuf {
    root.join(format!("plugins/local{number}"))
}

/// The copy keeps the folder's name, since that may be the plugin's.
pub(super) fn copy_in(into: &Path, folder: &Path) -> PathBuf {
    into.join(folder.file_name().unwrap_or("plugin".as_ref()))
}

impl GivenPlugin {
    fn read(layout: Layout, root: &Path) -> Result<Self, Error> {
        let limits = plugins::limits()?;
        let others = plugins::readers_of(root)
            .into_iter()
            .filter(|it| it.id != layout.name());
        let hooks = others.flat_map(|it| it.read(root, None, root, limits).hooks);
        let mut declared = plugins::read(layout, root)?;
        // A project's config folder is read as a part of its parent, but its places are from here.
        declared.root = root.into();
        Ok(Self {
            declared,
            others_events: hooks.map(|hook| hook.event).collect(),
            probes: BTreeMap::new(),
        })
    }

    /// Why the folder is not laid out for this agent, if it is not.
    fn wrong_layout(&self, layout: Layout) -> Option<String> {
        let Plugin { root, used, .. } = &self.declared;
        let reader = plugins::reader_for(layout, root);
        let loads_nothing = match (reader.claim)(root) {
            Claim::None => true,
            Claim::Borrowed => used.is_empty() && self.declared.documents.is_empty(),
            Claim::Likely | Claim::Own => false,
        };
        loads_nothing.then(|| {
            format!(
                "it is not laid out for {layout}, which would load nothing from it: it has no {}",
                reader.marks
            )
        })
    }
}

impl LaunchConfig {
    /// The folders into which the agent has installed plugins, unless those are the user's own.
    fn installed(&self) -> BTreeSet<PathBuf> {
        let patterns = self
            .spec
            .configs
            .plugins
            .iter()
            .filter(|_| self.owns(&self.config));
        patterns
            .flat_map(|it| config::find(&self.config, it))
            .collect()
    }
}

impl AgentBuilder {
    /// Gives the plugins that had to be laid out, which have to outlive the agent.
    #[track_caller]
    pub(super) fn load_plugins(&self, launch: &mut LaunchConfig) -> Result<Vec<Staged>, Error> {
        let mut staged = Vec::new();
        for (source, number) in self.plugins.iter().zip(1..) {
            let layout = (self.spec.layout())
                .ok_or_else(|| setup("it has no plugins that can be loaded"))?;
            let from = match source {
                Source::Folder(path) | Source::Listed(path) => path,
                Source::Described(plugin) => staged.push_mut(plugin.try_stage(layout)?).path(),
            };
            let from = (from.canonicalize())
                .context(|| format!("cannot read the plugin {}", from.display()))?;
            let into = folder_for(&launch.root, number);
            let named =
                |why| not_loaded(format!("the plugin {} did not load: {why}", from.display()));
            let is_listed = matches!(source, Source::Listed(_));
            (self.load_plugin(launch, layout, (&from, is_listed), &into)).map_err(named)?;
        }
        Ok(staged)
    }

    fn load_plugin(
        &self,
        launch: &mut LaunchConfig,
        layout: Layout,
        (from, is_listed): (&Path, bool),
        into: &Path,
    ) -> Result<(), Error> {
        let listed = is_listed
            .then(|| plugins::listing_of(layout, from))
            .transpose()?;
        let (whole, name) = match &listed {
            // Droid calls a local marketplace by its folder's name.
            Some((folder, listing)) => (&**folder, listing.marketplace().as_ref()),
            None => (from, from),
        };
        let top = copy_in(into, name);
        make_dirs(into)?;
        copy_folder(whole, &top)?;
        let copy = PathBuf::from_iter(top.iter().chain(from.strip_prefix(whole).unwrap_or(from)));
        let mut given = GivenPlugin::read(layout, &copy)?;
        let expected = Vec::from_iter(faults(&given.declared).map(ToString::to_string));
        // Where nothing is recorded, the agent cannot be asked.
        let is_foregone = !launch.is_observed && !expected.is_empty();
        let refusal =
            (given.wrong_layout(layout)).or_else(|| is_foregone.then(|| expected.join("; ")));
        if let Some(why) = refusal.filter(|_| !self.allows_load_failures) {
            return Err(setup(why));
        }
        let before = launch.installed();
        let loaded = match &listed {
            Some((_, listing)) => {
                let marketplace = launch.marketplace.insert(listing.marketplace().into());
                let id = format!("{}@{marketplace}", listing.name);
                launch.install(&top.to_string_lossy(), &id)
            }
            None => (self.spec.load_plugin)(launch, &given.declared),
        };
        loaded.map_err(|why| setup([expected, vec![why.to_string()]].concat().join("; ")))?;
        if let Some(installed) = launch.installed().difference(&before).next() {
            given.declared.root.clone_from(installed);
        }
        launch.plugins.push(given);
        Ok(())
    }

    /// Takes in the plugins that set-up has installed, and sets the options of all.
    pub(super) fn finish_plugins(&self, launch: &mut LaunchConfig) -> Result<(), Error> {
        for root in launch.installed() {
            let is_new = launch.plugins.iter().all(|it| it.declared.root != root);
            if let Some(layout) = self.spec.layout().filter(|_| is_new) {
                let given = GivenPlugin::read(layout, &root)?;
                // The folder may hold no more than a note of where the plugin is.
                launch
                    .plugins
                    .extend(given.wrong_layout(layout).is_none().then_some(given));
            }
        }
        let plugins = || launch.plugins.iter().map(|it| &it.declared);
        for (name, value) in &self.plugin_options {
            let mut owners = plugins()
                .filter(|it| it.options.contains_key(name))
                .peekable();
            if owners.peek().is_none() {
                let known = Vec::from_iter(plugins().flat_map(|it| it.options.keys()));
                return Err(setup(format!(
                    "no plugin has the option {name:?}; their options are {known:?}"
                )));
            }
            let set = owners.try_for_each(|it| (self.spec.set_option)(launch, it, name, value));
            set.context(|| format!("cannot set the option {name:?}"))?;
        }
        Ok(())
    }
}
