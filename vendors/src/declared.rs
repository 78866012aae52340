//! The hooks and MCP servers that a plugin or a config declares, and what the agent would pass
//! over in silence.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::{Event, HookShape};
use crate::config::Config;
use crate::list::{Layout, rules};
use crate::plugins::{self, Part};

/// Keys of a hooks file that are not events.
const NOT_EVENTS: [&str; 8] = [
    "version",
    "description",
    "$schema",
    "state",
    "enabled",
    "disabled",
    "notifications",
    "claudeHooksImported",
];

/// One declaration that the agent will act on. Its JSON can be changed in place.
#[derive(Debug)]
pub enum Entry<'a> {
    /// A hook of this event, whose command is under this key, for a shell.
    ShellHook(&'a str, &'static str, &'a mut Value),
    /// The same, for a program with `args`.
    ExecHook(&'a str, &'static str, &'a mut Value),
    /// A hook of this event and type, which is no command.
    OtherHook(&'a str, String),
    /// The server of this name, which is a command.
    Server(&'a str, &'a mut Value),
    /// The server of this name, at this URL.
    RemoteServer(&'a str, String),
}

/// Reads each file once, as one agent would.
#[derive(Debug)]
pub struct Reader {
    layout: Layout,
    seen: BTreeSet<PathBuf>,
    /// The files that could be read.
    pub files: Vec<(PathBuf, Config)>,
    /// What would keep something from loading, each with its file.
    pub problems: Vec<String>,
}

impl Reader {
    /// One that has read nothing.
    pub fn new(layout: Layout) -> Self {
        let (seen, files, problems) = Default::default();
        Self {
            layout,
            seen,
            files,
            problems,
        }
    }

    /// What would keep the plugin in `root`, or a part of it, from loading.
    pub fn check(layout: Layout, root: &Path) -> Vec<String> {
        let (own, mut reader) = (rules(layout), Self::new(layout));
        let mut signs = own.manifests().chain(own.marks.iter().copied());
        if !signs.any(|name| root.join(name).exists()) {
            let manifest = own.manifest;
            return vec![format!(
                "it has no {manifest}, so it is not laid out for {layout}"
            )];
        }
        let problems = plugins::read(layout, root)
            .into_iter()
            .flat_map(|it| it.problems);
        let serious = problems.filter(|it| {
            it.effect.is_a_failure()
                && [Part::Manifest, Part::Hooks, Part::Servers].contains(&it.part)
        });
        reader.problems.extend(serious.map(|it| it.to_string()));
        if reader.problems.is_empty() {
            reader.plugin(root);
        }
        reader.problems
    }

    /// Reads the manifest in `root`, and the files that go with it.
    pub fn plugin(&mut self, root: &Path) {
        let (rules, is_there) = (rules(self.layout), |name: &&str| root.join(name).exists());
        let name = rules.manifests().find(is_there);
        let manifest = name.and_then(|name| self.file(&root.join(name)));
        let manifest = manifest.unwrap_or_default();
        if rules.needs_name && manifest.is_object() && !manifest["name"].is_string() {
            let name = name.unwrap_or_default();
            self.problems.push(format!("{name}: it has no `name`"));
        }
        let usual = [rules.hooks_file, rules.mcp_file, rules.other_hooks_file];
        let mut names = Vec::from_iter(usual.into_iter().flatten().filter(is_there));
        for named in [&manifest["hooks"], &manifest["mcpServers"]] {
            let list = (named.as_array()).map_or(std::slice::from_ref(named), Vec::as_slice);
            names.extend(list.iter().filter_map(Value::as_str));
        }
        for name in names {
            self.file(&root.join(name));
        }
    }

    /// Gives what the file holds, unless it has been read before or cannot be.
    pub fn file(&mut self, path: &Path) -> Option<Value> {
        if path.is_dir() || !self.seen.insert(path.components().collect()) {
            return None;
        }
        let missing = || format!("{}: there is no such file", path.display());
        let read = Config::read(path).map_err(|error| error.to_string());
        let read = read.and_then(|config| config.ok_or_else(missing));
        let mut config = read.map_err(|why| self.problems.push(why)).ok()?;
        let problems = entries(self.layout, path, &mut config.value).1.into_iter();
        (self.problems).extend(problems.map(|why| format!("{}: {why}", path.display())));
        Some(self.files.push_mut((path.into(), config)).1.value.clone())
    }
}

/// What the file at `path` declares in `value`, and what is wrong with that.
pub fn entries<'a>(
    layout: Layout,
    path: &Path,
    value: &'a mut Value,
) -> (Vec<Entry<'a>>, Vec<String>) {
    let (rules, name) = (rules(layout), path.file_name().unwrap_or_default());
    let (entries, problems) = Default::default();
    let mut walk = Walk {
        layout,
        entries,
        problems,
    };
    let is_bare = |key| !value[key].is_object();
    let has_bare_hooks = name == "hooks.json" && is_bare("hooks");
    let has_bare_servers = name.to_string_lossy().ends_with("mcp.json") && is_bare("mcpServers");
    if has_bare_hooks && rules.hook_shape == HookShape::Bare {
        walk.events(value);
    } else if has_bare_servers && value.get("mcpServers").is_some() {
        walk.note("`mcpServers` has to be an object, with a key for each server");
    } else if has_bare_servers && is_bare("mcp_servers") {
        members(value).for_each(|(name, server)| walk.server(name, server));
    } else {
        if has_bare_hooks && members(value).any(|(_, it)| it.is_array()) {
            walk.note("its events have to be under the key `hooks`");
        }
        for (key, value) in members(value) {
            if key == "hooks" {
                walk.events(value);
            } else if ["mcpServers", "mcp_servers", rules.mcp_key].contains(&key) {
                walk.servers(value);
            }
        }
    }
    (walk.entries, walk.problems)
}

fn members(object: &mut Value) -> impl Iterator<Item = (&str, &mut Value)> {
    let members = object.as_object_mut().into_iter().flatten();
    members.map(|(key, value)| (key.as_str(), value))
}

struct Walk<'a> {
    layout: Layout,
    entries: Vec<Entry<'a>>,
    problems: Vec<String>,
}

impl<'a> Walk<'a> {
    fn note(&mut self, problem: impl Into<String>) {
        self.problems.push(problem.into());
    }

    fn events(&mut self, events: &'a mut Value) {
        for (event, entries) in members(events) {
            if NOT_EVENTS.contains(&event) || entries.is_boolean() {
                continue;
            }
            self.problems.extend(misnamed(self.layout, event));
            let Some(entries) = entries.as_array_mut() else {
                self.note(format!("the hooks of {event} are not a list"));
                continue;
            };
            for entry in entries {
                if entry["hooks"].is_array() {
                    let group = entry["hooks"].as_array_mut().into_iter().flatten();
                    group.for_each(|hook| self.hook(event, hook));
                } else if rules(self.layout).hook_shape == HookShape::Flat {
                    self.hook(event, entry);
                } else {
                    self.note(format!("an entry of {event} has no list `hooks`"));
                }
            }
        }
    }

    fn hook(&mut self, event: &'a str, hook: &'a mut Value) {
        if let Some(kind) = hook["type"].as_str().filter(|&kind| kind != "command") {
            if hook["command"].is_string() || hook["bash"].is_string() {
                self.note(format!("a hook of {event} has a command, so its type has to be \"command\", not {kind:?}"));
            }
            return self.entries.push(Entry::OtherHook(event, kind.into()));
        }
        let has_args = rules(self.layout).has_hook_args && hook["args"].is_array();
        let is_given = |key: &&str| hook[key].as_str().is_some_and(|text| !text.is_empty());
        match ["bash", "command", "exec", "powershell"]
            .into_iter()
            .find(is_given)
        {
            None => self.note(format!("a hook of {event} has no command")),
            Some("powershell") => {}
            Some(key) if key == "exec" || has_args => {
                self.entries.push(Entry::ExecHook(event, key, hook))
            }
            Some(key) => self.entries.push(Entry::ShellHook(event, key, hook)),
        }
    }

    fn servers(&mut self, servers: &'a mut Value) {
        for (name, server) in members(servers) {
            if !server.is_object() {
                self.note(format!("the MCP server {name:?} is not an object"));
            }
            self.server(name, server);
        }
    }

    fn server(&mut self, name: &'a str, server: &'a mut Value) {
        if !server.is_object() || server["disabled"] == true || server["enabled"] == false {
            return;
        }
        if let Some(url) = ["url", "httpUrl", "tcp"]
            .iter()
            .find_map(|key| server.get(key))
        {
            let url = url.as_str().unwrap_or_default().into();
            self.entries.push(Entry::RemoteServer(name, url));
        } else if server["command"].is_string() || server["command"][0].is_string() {
            self.entries.push(Entry::Server(name, server));
        } else {
            self.note(format!("the MCP server {name:?} has no command"));
        }
    }
}

/// Why no hook of `event` would ever run. Agents gain events, so a name is refused only if it is
/// another agent's, or a slip of one letter from a known one.
fn misnamed(layout: Layout, event: &str) -> Option<String> {
    let own = rules(layout);
    if own.events.contains(&event) || (own.takes_event)(event) {
        return None;
    }
    let is_meant = |known: &Event| {
        let mut names = (Layout::ALL.iter()).filter_map(|&other| rules(other).event_name(*known));
        names.any(|name| strsim::osa_distance(&name.to_lowercase(), &event.to_lowercase()) <= 1)
    };
    let meant = own.event_name(Event::ALL.into_iter().find(is_meant)?)?;
    Some(format!(
        "{layout} has no event {event}; it calls that {meant}"
    ))
}
