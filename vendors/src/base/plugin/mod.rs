//! A plugin as one agent reads it, and the tools with which each agent's reader is written.

mod dialect;
mod documents;
mod events;
mod folder;
mod hook;
mod manifest;
mod marketplace;
mod matchers;
mod notes;
mod problem;
mod reader;
mod remote;
mod server;
mod shape;
mod skills;
mod source;
mod strays;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub(crate) use dialect::{Dialect, quote};
pub use documents::{Document, DocumentKind};
pub(crate) use documents::{Markdown, SKILL_FILE};
pub(crate) use events::{HookForm, duration, matcher};
pub(crate) use folder::{Folder, has, holds, joined};
pub use hook::{Action, Hook};
pub(crate) use manifest::{glance, glance_at_text};
pub(crate) use marketplace::Origin;
pub(crate) use matchers::not_a_pattern;
pub(crate) use notes::Notes;
pub use notes::inside;
pub use problem::{Effect, Part, Place, Problem};
pub use reader::{Claim, Listing, Marketplace, Reader};
pub use remote::{Dialling, Remote};
pub use server::{Launch, Server, Surroundings, Transport};
pub(crate) use shape::{
    Shape, at_most, is_lower_case, made_of, scalar, shaped, shaped_or_null, words,
};
pub(crate) use skills::{Loaded, stem};
pub(crate) use source::{Source, Syntax, items, jsonc, members, one_or_more, only};
pub(crate) use variables::{expand_bare, root_in, with_slashes};

/// All that a plugin declares and that could be read, with all that is wrong with it.
#[derive(Clone, Debug, Default)]
pub struct Plugin {
    /// From the manifest, or else the folder's.
    pub name: String,
    /// The folder that [`Reader::roots`] stand for.
    pub root: PathBuf,
    /// Whether it is a project's own set-up, which is used where it is and never installed.
    pub is_project: bool,
    /// In the order in which the agent finds them.
    pub hooks: Vec<Hook>,
    /// Its MCP servers.
    pub servers: BTreeMap<String, Server>,
    /// Its skills, commands, subagents and other texts that the agent loads.
    pub documents: Vec<Document>,
    /// The other programs that the agent runs or loads for it, such as monitors and modules.
    pub programs: Vec<Program>,
    /// The options that its user can set, with their defaults.
    pub options: BTreeMap<String, Option<String>>,
    /// The plugins that it needs, each as `name` or `name@marketplace`.
    pub dependencies: Vec<(String, Place)>,
    /// Of a marketplace, the name of every entry.
    pub(crate) offers: BTreeSet<String>,
    /// Every one, not only the first.
    pub problems: Vec<Problem>,
    /// The kinds of part that it has.
    pub parts: BTreeSet<Part>,
    /// The files and fields that the agent uses, as [`Problem::unless_used`] names them.
    pub used: BTreeSet<String>,
}

/// What the agent runs or loads, other than a hook's command or an MCP server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// What it belongs to.
    pub part: Part,
    /// What runs.
    pub action: Action,
    /// Where it is declared.
    pub place: Place,
}

impl Plugin {
    /// The problems for which the agent loads none of it.
    pub fn fatal(&self) -> impl Iterator<Item = &Problem> {
        (self.problems.iter()).filter(|problem| problem.effect == Effect::Fatal)
    }
}
