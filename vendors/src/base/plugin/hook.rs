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
    /// What narrows it to some calls, such as the `if` rule `Bash(git *)`, or a pattern of commands.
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
    /// Whether it asks for all its event's hooks to run one after another.
    pub is_sequential: bool,
    /// The name that it gives itself, or nothing.
    pub name: String,
    /// How many bytes of its context reach the model, if it sets that itself.
    pub context_limit: Option<usize>,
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
            is_sequential: false,
            name: String::new(),
            context_limit: None,
            owner: None,
            place: Place::default(),
        }
    }
}

impl Action {
    /// With `fill` applied to its line, or to each of its words.
    pub(crate) fn map(&self, mut fill: impl FnMut(&str) -> String) -> Self {
        match self {
            Self::Shell { shell, line } => Self::Shell {
                shell,
                line: fill(line),
            },
            Self::Exec(words) => Self::Exec(words.iter().map(|it| fill(it)).collect()),
            other => other.clone(),
        }
    }

    /// With each `${NAME}` of these names replaced, whatever quotes it stands in.
    pub(crate) fn with_values(
        &self,
        names: &[&str],
        value_of: &dyn Fn(&str) -> Option<String>,
    ) -> Self {
        let pair = |name: &&str| Some((format!("${{{name}}}"), value_of(name)?));
        self.replaced(names.iter().filter_map(pair))
    }

    /// With each placeholder replaced by its value, whatever quotes it stands in.
    pub(crate) fn replaced(&self, pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        let replace =
            |it: Self, (mark, value): (String, String)| it.map(|text| text.replace(&mark, &value));
        pairs.into_iter().fold(self.clone(), replace)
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
