//! One layout of plugins: how a folder is known for it, and how it is read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rehearsal_wire::manifest::Field;
use rehearsal_wire::yaml::Limits;

use super::{Effect, Folder, Launch, Part, Plugin, Problem, Source, Surroundings};

/// How sure it is that a folder has a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// The agent would load nothing from it.
    None,
    /// The agent takes it by another's manifest.
    Borrowed,
    /// It has no manifest, but parts where this layout has them.
    Likely,
    /// It has this layout's own manifest.
    Own,
}

/// The reader of one layout.
#[derive(Debug)]
pub struct Reader {
    /// What the ids of its checks start with: an agent's executable, or the name of a standard.
    pub id: &'static str,
    /// Whose rules it follows, such as "Claude Code".
    pub title: &'static str,
    /// What it reads, such as "a Claude Code plugin".
    pub kind: &'static str,
    /// The files that show that kind, for a person to read.
    pub marks: &'static str,
    /// The parts that such a plugin can have.
    pub parts: &'static [Part],
    /// How to mend some of those, where the agent has a way of its own.
    pub hints: &'static [(Part, &'static str)],
    /// Whether a folder is one.
    pub claim: fn(&Path) -> Claim,
    /// The variables and placeholders that stand for its folder in a hook's command.
    pub roots: &'static [&'static str],
    /// A server's process, as the agent starts it.
    pub launch: fn(&Launch, &Surroundings<'_>) -> Launch,
    /// Where a folder may have a marketplace: this layout's own place, then those that it borrows.
    pub marketplaces: &'static [&'static str],
    pub(crate) read: fn(&mut Folder<'_>, Option<&Listing>),
    /// Reads the marketplace in this file, and gives the local plugins that it lists.
    pub(crate) list: fn(&mut Folder<'_>, &str) -> Vec<Listing>,
}

/// A plugin that a marketplace holds.
#[derive(Clone, Debug)]
pub struct Listing {
    /// The entry's.
    pub name: String,
    /// Its folder, which exists.
    pub root: PathBuf,
    /// Whether that is the marketplace's own folder.
    pub(crate) is_at_the_top: bool,
    /// The marketplace's file, and the entry's index in its `plugins`.
    pub(crate) entry: (Arc<Source>, usize),
}

/// A list of plugins, with what is wrong with the list itself.
#[derive(Clone, Debug)]
pub struct Marketplace {
    /// Those that are in its own folder.
    pub listings: Vec<Listing>,
    /// Those that are elsewhere are named here, as not checked.
    pub problems: Vec<Problem>,
    /// The name of every entry.
    pub names: BTreeSet<String>,
}

impl Listing {
    /// Stands for a file in `root` that the user has named, for a reader of bare files.
    pub fn of_file(root: &Path, name: &str) -> Self {
        Self {
            name: name.into(),
            root: root.into(),
            is_at_the_top: false,
            entry: Default::default(),
        }
    }

    /// The name of the marketplace that has it.
    pub fn marketplace(&self) -> &str {
        self.entry.0.value["name"].as_str().unwrap_or_default()
    }

    pub(crate) fn entry(&self) -> (&Source, Field<'_>) {
        let (source, index) = &self.entry;
        (source, source.top().get("plugins").at(*index))
    }
}

impl Reader {
    /// Reads the plugin in `root`, with what its `listing` adds. Places are shown from `base`.
    pub fn read(
        &self,
        root: &Path,
        listing: Option<&Listing>,
        base: &Path,
        limits: Limits,
    ) -> Plugin {
        let mut folder = Folder::new(root, base, limits);
        let is_bare = (self.claim)(root) == Claim::None;
        if listing.is_some() || !is_bare {
            (self.read)(&mut folder, listing);
        }
        // A marketplace's entry may declare all that its folder does not.
        let Plugin {
            documents,
            hooks,
            servers,
            programs,
            problems,
            ..
        } = &folder.plugin;
        let has_parts = documents.len() + hooks.len() + servers.len() + programs.len() > 0;
        if is_bare && !has_parts && problems.iter().all(|it| it.effect == Effect::Advice) {
            let cause = format!(
                "has no {}, so {} loads nothing from it",
                self.marks, self.title
            );
            folder.of_file(Part::Manifest, Effect::Fatal, "", cause);
        }
        folder.plugin
    }

    /// Reads the marketplace in `file`, which is within `root`.
    pub fn marketplace(&self, root: &Path, file: &str, base: &Path, limits: Limits) -> Marketplace {
        let mut folder = Folder::new(root, base, limits);
        let listings = (self.list)(&mut folder, file);
        let Plugin {
            problems,
            offers: names,
            ..
        } = folder.plugin;
        Marketplace {
            listings,
            problems,
            names,
        }
    }
}
