//! Claude Code's plugin folders, the payloads of its hooks, and what it makes of their answers.
//! These follow Claude Code 2.1.358.

mod answer;
#[cfg(feature = "matcher")]
mod condition;
mod event;
mod hooks;
mod manifest;
#[cfg(feature = "matcher")]
mod matcher;
mod payload;
mod plugin;
mod problem;
mod servers;
mod spelling;
mod verdict;

pub use event::{EventKind, known_event};
pub use hooks::{Action, HOOKS_FILE, Hook};
pub use manifest::MANIFEST_FILE;
#[cfg(feature = "matcher")]
pub use matcher::{Matcher, is_a_pattern};
pub use payload::{Session, payload};
pub use plugin::{Plugin, read_file};
pub use problem::{Effect, Part, Problem};
pub use servers::{SERVERS_FILE, Server, Servers, expand, servers};
pub use spelling::check_spelling;
pub use verdict::{Decision, HookOutput, HookStatus, Verdict, combine};
