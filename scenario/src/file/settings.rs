//! The keys that a file and a case both have.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use rehearsal_agents::Permissions;
use rehearsal_wire::yaml::read::{
    Entry, Read, choice, duration, entries, expected, json, mistake, one_or_more, text,
};
use rehearsal_wire::yaml::{Node, Value};

use super::step::shell_command;
use super::{Named, Replacement};
use crate::expect::{check_path, flag};
use crate::placeholders::Values;

pub(super) const KEYS: [&str; 15] = [
    "agents",
    "timeout",
    "env",
    "permissions",
    "setup",
    "on_path",
    "options",
    "servers",
    "terminal",
    "allow",
    "install",
    "files",
    "home_files",
    "skip",
    "known",
];
const PERMISSIONS: [(&str, Permissions); 3] = [
    ("ask", Permissions::Ask),
    ("accept-edits", Permissions::AcceptEdits),
    ("allow-all", Permissions::AllowAll),
];

/// The settings of one case.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) agents: Option<Vec<Named>>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) env: BTreeMap<String, OsString>,
    pub(crate) permissions: Option<Permissions>,
    pub(crate) setup: Vec<String>,
    pub(crate) on_path: Vec<String>,
    /// Each with its value and its byte in the file.
    pub(crate) options: BTreeMap<String, (String, usize)>,
    /// Likewise.
    pub(crate) servers: BTreeMap<String, (Replacement, usize)>,
    pub(crate) terminal: Option<bool>,
    pub(crate) allowed: Allowed,
    /// Whether the plugin is installed from its marketplace.
    pub(crate) is_listed: bool,
    pub(crate) files: BTreeMap<String, String>,
    pub(crate) home_files: BTreeMap<String, String>,
    pub(crate) skip: Reasons,
    pub(crate) known: Reasons,
}

/// What does not fail a run.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "each is named as its flag is")]
pub struct Allowed {
    pub failed_hooks: bool,
    pub violations: bool,
    pub load_failures: bool,
    pub unreached: bool,
    pub network: bool,
}

/// A reason for every agent, or for some.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reasons(Vec<(Option<Named>, String)>);

impl Allowed {
    pub(crate) const NAMES: [&str; 5] = [
        "failed_hooks",
        "violations",
        "load_failures",
        "unreached",
        "network",
    ];

    /// How many kinds of failure it waives.
    pub(crate) fn count(self) -> usize {
        let waivers = [
            self.failed_hooks,
            self.violations,
            self.load_failures,
            self.unreached,
        ];
        waivers.into_iter().filter(|it| *it).count()
    }

    fn read(node: &Node) -> Read<Self> {
        let (mut given, choices) = ([false; 5], Vec::from_iter(Self::NAMES.into_iter().zip(0..)));
        for item in one_or_more(node) {
            given[choice::<usize>(item, &choices)?] = true;
        }
        let [failed_hooks, violations, load_failures, unreached, network] = given;
        Ok(Self {
            failed_hooks,
            violations,
            load_failures,
            unreached,
            network,
        })
    }
}

impl Reasons {
    pub(crate) fn of(&self, agent: Named) -> Option<&str> {
        let found = self
            .0
            .iter()
            .find(|it| it.0.is_none_or(|it| it.covers(agent)));
        Some(&found?.1)
    }

    fn read(node: &Node) -> Read<Self> {
        let reason = |node: &Node| match node.as_str().map(str::trim) {
            Some(text) if !text.is_empty() && node.as_bool().is_none() => Ok(text.to_owned()),
            _ => Err(expected(
                node,
                "a reason in words, or a mapping of agents to reasons",
            )),
        };
        let Ok(entries) = entries(node, "") else {
            return Ok(Self(vec![(None, reason(node)?)]));
        };
        let of_agent = |it: &Entry<'_>| Ok((Some(named_agent(it.key)?), reason(it.value)?));
        entries.iter().map(of_agent).collect::<Read<_>>().map(Self)
    }
}

impl Settings {
    /// Takes in a mapping of settings. Variables, options, servers and files add to those that it has,
    /// and any other replaces its earlier value.
    pub(super) fn add(&mut self, node: &Node, values: Values<'_>) -> Read<()> {
        for Entry { name, value, .. } in entries(node, "settings")? {
            if name == "setup" {
                self.setup = one_or_more(value)
                    .iter()
                    .map(shell_command)
                    .collect::<Read<_>>()?;
            } else {
                self.set(name, &values.fill(value)?)?;
            }
        }
        for files in [&self.files, &self.home_files] {
            let mut folders = files
                .keys()
                .flat_map(|it| Path::new(it).ancestors().skip(1));
            if let Some(both) = folders.find(|it| files.contains_key(&*it.to_string_lossy())) {
                return Err(mistake(
                    node,
                    format!("{} cannot be both a file and a folder", both.display()),
                ));
            }
        }
        Ok(())
    }

    fn set(&mut self, key: &str, node: &Node) -> Read<()> {
        match key {
            "agents" => self.agents = Some(agents(node)?),
            "timeout" => self.timeout = Some(timeout(node)?),
            "permissions" => self.permissions = Some(choice(node, &PERMISSIONS)?),
            "terminal" => self.terminal = Some(flag(node)?),
            "allow" => self.allowed = Allowed::read(node)?,
            "install" => {
                self.is_listed = choice(node, &[("marketplace", true), ("folder", false)])?
            }
            "skip" => self.skip = Reasons::read(node)?,
            "known" => self.known = Reasons::read(node)?,
            "files" => self.files.extend(files(node)?),
            "home_files" => self.home_files.extend(files(node)?),
            "on_path" => {
                let paths = one_or_more(node).iter().map(|it| text(it).map(Into::into));
                self.on_path = paths.collect::<Read<_>>()?;
            }
            "servers" => {
                for entry in entries(node, "a mapping of remote servers to what replaces them")? {
                    let replacement = (Replacement::read(entry.value)?, entry.key.span.start);
                    self.servers.insert(entry.name.into(), replacement);
                }
            }
            "env" => {
                for entry in entries(node, "a mapping of variables to their values")? {
                    self.env.insert(entry.name.into(), variable(&entry)?);
                }
            }
            _ => {
                for entry in entries(node, "a mapping of options to their values")? {
                    let value = match entry.value.value {
                        Value::Sequence(_) => json(entry.value)?.to_string(),
                        _ => text(entry.value)?.into(),
                    };
                    (self.options).insert(entry.name.into(), (value, entry.key.span.start));
                }
            }
        }
        Ok(())
    }
}

pub(super) fn timeout(node: &Node) -> Read<Duration> {
    let limit = Some(duration(node, Some(1.0))?).filter(|it| !it.is_zero());
    limit.ok_or_else(|| expected(node, "a time above 0"))
}

fn named_agent(node: &Node) -> Read<Named> {
    Named::read(text(node)?).map_err(|why| mistake(node, why))
}

fn agents(node: &Node) -> Read<Vec<Named>> {
    let named = one_or_more(node)
        .iter()
        .map(named_agent)
        .collect::<Read<Vec<_>>>()?;
    if named.is_empty() {
        return Err(mistake(
            node,
            "with no agents, nothing would run; use `skip`",
        ));
    }
    Ok(Named::sorted(named))
}

/// One without a value is passed on, which keeps a secret out of the file.
fn variable(&Entry { name, key, value }: &Entry<'_>) -> Read<OsString> {
    let moves_config = |it: &&rehearsal_vendors::Vendor| it.config_variables.contains(&name);
    let problem = match value.as_str() {
        _ if name.is_empty() || name.contains(['=', '\0']) => {
            format!("{name:?} cannot be a variable's name")
        }
        _ if name == "HOME" || rehearsal_vendors::ALL.iter().any(moves_config) => {
            format!(
                "{name} cannot be set: a case has a home of its own, which `home_files` writes to"
            )
        }
        Some(text) => return Ok(text.into()),
        None if !value.is_null() => return Err(expected(value, "text")),
        None => match std::env::var_os(name) {
            Some(value) => return Ok(value),
            None => format!("{name} has no value, and there is no such variable to pass on"),
        },
    };
    Err(mistake(key, problem))
}

fn files(node: &Node) -> Read<Vec<(String, String)>> {
    let file = |entry: &Entry<'_>| {
        check_path(entry)?;
        let content = match &entry.value.value {
            Value::Scalar { text, .. } => text,
            _ => {
                return Err(expected(
                    entry.value,
                    "text; put JSON in quotes, or in a block after `|`",
                ));
            }
        };
        Ok((entry.name.to_owned(), content.clone()))
    };
    (entries(node, "a mapping of paths to their content")?.iter())
        .map(file)
        .collect()
}
