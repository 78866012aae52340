//! An MCP server that a plugin declares, and how an agent starts it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rehearsal_wire::manifest::{Field, Read};

use super::{Place, Remote};

/// The starts of commands that download the server which they run.
const FETCHERS: [&[&str]; 10] = [
    &["npx"],
    &["bunx"],
    &["uvx"],
    &["bun", "x"],
    &["pnpm", "dlx"],
    &["yarn", "dlx"],
    &["pipx", "run"],
    &["uv", "tool", "run"],
    &["docker", "run"],
    &["podman", "run"],
];

/// An MCP server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    /// How it is reached.
    pub transport: Transport,
    /// Where it is declared.
    pub place: Place,
}

/// How a [`Server`] is reached. Its placeholders are still to be filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transport {
    /// It is this process.
    Stdio(Launch),
    /// It is at a URL.
    Remote(Remote),
}

/// A server's process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// The variables that it declares or, once an agent has filled it in, all that it gets.
    pub env: BTreeMap<String, String>,
    /// Its directory, if not the project's.
    pub dir: Option<PathBuf>,
    /// The variables that it asks for, of an agent that passes on few.
    pub asks_for: Vec<String>,
}

/// What an agent has at hand when it starts a server.
#[derive(Clone, Copy, Debug)]
pub struct Surroundings<'a> {
    /// The plugin's folder.
    pub root: &'a Path,
    /// The project's.
    pub project: &'a Path,
    /// An empty one for the plugin's data.
    pub data: &'a Path,
    /// An empty one for the agent's config.
    pub config: &'a Path,
    /// A made-up session's id.
    pub session: &'a str,
    /// The variables of the test.
    pub outer: &'a BTreeMap<String, String>,
    /// Those that the test has set for the agent, which count even where an outer one would not.
    pub given: &'a BTreeMap<String, String>,
    /// The plugin's options, with their defaults.
    pub options: &'a BTreeMap<String, Option<String>>,
}

impl Surroundings<'_> {
    /// The agent's variables, which are those outer ones that `passes` and all that are given.
    pub(crate) fn inherited(&self, passes: fn(&str) -> bool) -> BTreeMap<String, String> {
        let outer = self.outer.iter().filter(|(name, _)| passes(name));
        (outer.chain(self.given))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }
}

impl Launch {
    /// Whether it first downloads the server. One that is given a file in `root` runs that.
    pub fn downloads(&self, root: &Path) -> bool {
        let starts = |words: &&[&str]| self.argv.get(..words.len()).is_some_and(|it| it == *words);
        let is_the_plugins = |word: &String| Path::new(word).starts_with(root);
        FETCHERS.iter().any(starts) && !self.argv.iter().any(is_the_plugins)
    }

    /// Reads `command`, `args` and `env`.
    pub(crate) fn read(server: &Field<'_>) -> Read<Self> {
        let command = (server.get("command")).string_that("a program", |it| !it.is_empty())?;
        Ok(Self {
            argv: [vec![command], server.get("args").each(Field::string)?].concat(),
            env: server.get("env").members(Field::string)?,
            ..Self::default()
        })
    }

    /// Like [`read`](Self::read), with `cwd` too.
    pub(crate) fn read_with_dir(server: &Field<'_>) -> Read<Self> {
        let dir = server.get("cwd").nullable(Field::string)?.map(Into::into);
        Ok(Self {
            dir,
            ..Self::read(server)?
        })
    }

    /// With its directory, and a command that starts with `./`, taken from the plugin's `root`.
    pub(crate) fn within(mut self, root: &Path) -> Self {
        if let Some(path) = self.argv[0].strip_prefix("./") {
            self.argv[0] = format!("{}/{path}", root.display());
        }
        self.dir = Some(root.join(self.dir.unwrap_or_default()));
        self
    }

    /// With each of its texts put through `fill`, and its own variables over `env`.
    pub(crate) fn filled(
        &self,
        mut env: BTreeMap<String, String>,
        fill: impl Fn(&str) -> String,
    ) -> Self {
        env.extend((self.env.iter()).map(|(name, value)| (name.clone(), fill(value))));
        Self {
            argv: self.argv.iter().map(|word| fill(word)).collect(),
            env,
            dir: (self.dir.as_ref()).map(|dir| fill(&dir.to_string_lossy()).into()),
            asks_for: Vec::new(),
        }
    }
}
