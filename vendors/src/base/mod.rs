//! The terms in which each agent's module states its facts.

pub(crate) mod guess;
#[cfg(feature = "plugins")]
pub(crate) mod hooks;
mod listed;
mod parts;
#[cfg(feature = "plugins")]
pub(crate) mod plugin;
pub(crate) mod requests;
mod rules;
pub mod scripts;
#[cfg(feature = "plugins")]
pub(crate) mod shell;
#[cfg(feature = "plugins")]
pub(crate) mod spelling;
pub(crate) mod tools;

pub use parts::Parts;
pub(crate) use parts::markdown_command;
pub use rules::{Event, HookShape, PluginRules};

/// One agent.
#[derive(Debug)]
pub struct Vendor {
    /// Its name in the registry and in reports.
    pub name: &'static str,
    /// The name of its executable.
    pub binary: &'static str,
    /// What people call it.
    pub title: &'static str,
    /// The variables that move its config, besides `HOME`.
    pub config_variables: &'static [&'static str],
}

impl Vendor {
    /// All that it answers to.
    pub fn names(&self) -> [&'static str; 3] {
        [self.name, self.binary, self.name.trim_end_matches("-cli")]
    }
}
