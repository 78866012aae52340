//! A hook that a plugin declares, in terms that fit every agent.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::Place;

/// One hook, with the matcher of its group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    /// As it is written. It need not be one that the agent fires.
    pub event: String,
    /// Empty if there is none.
    pub matcher: String,
    /// Its `if`: a permission rule, such as `Bash(git *)`.
    pub condition: Option<String>,
    /// What it does.
    pub action: Action,
    /// The directory that it runs in, if not the project's. A relative one is within the project.
    pub dir: Option<String>,
    /// The variables that it sets for itself.
    pub env: Vec<(String, String)>,
    /// How long it gets, with the event's default and limit applied.
    pub timeout: Duration,
    /// Whether the agent goes on without waiting for it.
    pub is_async: bool,
    /// Whether it asks for its own failure to block.
    pub fails_closed: bool,
    /// The skill or subagent that declares it. It runs only while that is in use.
    pub owner: Option<String>,
    /// Where it is declared.
    pub place: Place,
}

/// What a hook or another program does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// A line for a shell's `-c`.
    Shell {
        /// The one that the agent uses.
        shell: &'static str,
        /// Its command.
        line: String,
    },
    /// A program and its arguments, with each `${NAME}` still to be replaced.
    Exec(Vec<String>),
    /// JavaScript or TypeScript that the agent loads into itself. The file exists.
    Module(PathBuf),
    /// One of this `type`, which needs a model, a server or the network.
    Other(String),
}

impl Hook {
    /// One with no matcher and no options.
    pub fn new(event: &str, action: Action, timeout: Duration) -> Self {
        Self {
            event: event.into(),
            matcher: String::new(),
            condition: None,
            action,
            dir: None,
            env: Vec::new(),
            timeout,
            is_async: false,
            fails_closed: false,
            owner: None,
            place: Place::default(),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell { line, .. } => f.write_str(line),
            Self::Exec(words) => f.write_str(&words.join(" ")),
            Self::Module(file) => file.display().fmt(f),
            Self::Other(kind) => write!(f, "({kind})"),
        }
    }
}
