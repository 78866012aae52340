//! Putting the recorder before each hook and MCP server that a config file names, and finding what
//! the agent would pass over in silence.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rehearsal_staging::agents::Layout;
use rehearsal_staging::internal::places;
use rehearsal_support::{Error, settings};
use rehearsal_wire::claude;
use serde_json::{Value, json};

use super::hooks::AsyncHook;
use super::recorder::{HOOK, SERVER};
use super::servers::Remote;
use super::{Site, config};
use crate::agent::quoted;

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

/// What would keep the plugin in `root`, or a part of it, from loading.
pub(super) fn check_plugin(layout: Layout, root: &Path) -> Result<Vec<String>, Error> {
    let has = |name: &str| root.join(name).exists();
    let marks: &[&str] = match layout {
        Layout::Claude => &[
            "hooks/hooks.json",
            ".mcp.json",
            "skills",
            "commands",
            "agents",
            "SKILL.md",
        ],
        Layout::Codex | Layout::Droid => &[claude::MANIFEST_FILE],
        Layout::Copilot => &[
            ".plugin/plugin.json",
            ".github/plugin/plugin.json",
            claude::MANIFEST_FILE,
        ],
        Layout::OpenCode => &[
            "opencode.jsonc",
            "package.json",
            ".opencode",
            "plugins",
            "plugin",
            "skills",
            "commands",
        ],
        Layout::Pi => &["extensions", "skills", "prompts"],
        _ => &[],
    };
    if !has(places(layout).manifest) && !marks.iter().any(|name| has(name)) {
        let manifest = places(layout).manifest;
        return Ok(vec![format!(
            "it has no {manifest}, so it is not laid out for {layout}"
        )]);
    }
    let mut problems = Vec::new();
    if layout == Layout::Claude {
        let plugin = claude::Plugin::read(root, settings::get()?.file_limit);
        let serious = (plugin.problems.into_iter())
            .filter(|problem| problem.effect != claude::Effect::Advice);
        problems.extend(serious.map(|problem| problem.text));
    }
    if problems.is_empty() {
        let mut dry = Rewiring::new(layout, None);
        dry.plugin(root);
        problems = dry.problems;
    }
    Ok(problems)
}

/// Rewires every config that is ours to change, and gives what is wrong with any.
pub(super) fn all(
    site: &mut Site,
    copies: &[PathBuf],
    recorder: &Path,
) -> Result<Vec<String>, Error> {
    let (Some(layout), configs) = (site.spec.layout, &site.spec.configs) else {
        return Ok(Vec::new());
    };
    let find = |base: &Path, patterns: &[&str]| -> Vec<PathBuf> {
        patterns
            .iter()
            .flat_map(|pattern| config::find(base, pattern))
            .collect()
    };
    let mut rewiring = Rewiring::new(layout, Some((site, recorder.to_string_lossy().into())));
    // One that was moved is found among the installed ones.
    let mut plugins = Vec::from_iter(copies.iter().filter(|copy| copy.exists()).cloned());
    let mut files = find(&site.dir, configs.project);
    if site.owns(&site.config) {
        plugins.extend(find(&site.config, configs.plugins));
        files.extend(find(&site.config, configs.user));
    }
    plugins.iter().for_each(|root| rewiring.plugin(root));
    let servers = std::mem::take(&mut rewiring.servers);
    let remotes = std::mem::take(&mut rewiring.remotes);
    files.iter().for_each(|file| drop(rewiring.file(file)));
    let (problems, not_recorded) = (rewiring.problems, rewiring.not_recorded);
    site.async_hooks = rewiring.async_hooks;
    site.not_recorded.extend(not_recorded);
    site.remotes = remotes;
    site.servers = servers.into_iter().collect();
    Ok(problems)
}

struct Rewiring<'a> {
    layout: Layout,
    /// With the recorder's path. `None` only checks.
    target: Option<(&'a Site, String)>,
    done: BTreeSet<PathBuf>,
    servers: BTreeSet<String>,
    remotes: Vec<Remote>,
    async_hooks: Vec<AsyncHook>,
    not_recorded: BTreeSet<String>,
    problems: Vec<String>,
}

impl<'a> Rewiring<'a> {
    fn new(layout: Layout, target: Option<(&'a Site, String)>) -> Self {
        let (done, servers, remotes, async_hooks, not_recorded, problems) = Default::default();
        Self {
            layout,
            target,
            done,
            servers,
            remotes,
            async_hooks,
            not_recorded,
            problems,
        }
    }

    fn plugin(&mut self, root: &Path) {
        let layout = self.layout;
        let manifests = [
            places(layout).manifest,
            ".plugin/plugin.json",
            ".github/plugin/plugin.json",
            claude::MANIFEST_FILE,
        ];
        let manifest = manifests
            .iter()
            .map(|name| root.join(name))
            .find(|path| path.exists());
        let manifest = manifest
            .and_then(|path| self.file(&path))
            .unwrap_or_default();
        let is_nameless = manifest.is_object() && !manifest["name"].is_string();
        if is_nameless && !matches!(layout, Layout::OpenCode | Layout::Pi) {
            self.problems
                .push(format!("{}: it has no `name`", places(layout).manifest));
        }
        let mut names: Vec<&str> = places(layout)
            .hooks_file
            .into_iter()
            .chain(places(layout).mcp_file)
            .collect();
        if layout == Layout::Copilot {
            names.push(claude::HOOKS_FILE);
        }
        names.retain(|name| root.join(name).exists());
        for named in [&manifest["hooks"], &manifest["mcpServers"]] {
            let list = named
                .as_array()
                .map_or(std::slice::from_ref(named), Vec::as_slice);
            names.extend(list.iter().filter_map(Value::as_str));
        }
        names
            .iter()
            .for_each(|name| drop(self.file(&root.join(name))));
    }

    /// Gives what the file held.
    fn file(&mut self, path: &Path) -> Option<Value> {
        if path.is_dir() || !self.done.insert(path.components().collect()) {
            return None;
        }
        let old = match config::read(path) {
            Ok(Some(old)) => old,
            failed => {
                let missing = || format!("{}: there is no such file", path.display());
                self.problems
                    .push(failed.err().map_or_else(missing, |error| error.to_string()));
                return None;
            }
        };
        let (mut new, first_new) = (old.clone(), self.problems.len());
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if new.get("hooks").is_some_and(Value::is_object) {
            self.events(&mut new["hooks"]);
        } else if name == "hooks.json" && self.layout == Layout::Droid {
            self.events(&mut new);
        } else if name == "hooks.json"
            && new
                .as_object()
                .is_some_and(|keys| keys.values().any(Value::is_array))
        {
            self.problems
                .push("its events have to be under the key `hooks`".into());
        }
        let key = ["mcpServers", "mcp_servers", "mcp"]
            .into_iter()
            .find(|key| new[key].is_object());
        match key {
            Some("mcp") if self.layout != Layout::OpenCode => {}
            Some(key) => {
                let servers = new[key].as_object().into_iter().flatten();
                let misshapen = servers.filter(|(_, server)| !server.is_object());
                (self.problems).extend(
                    misshapen.map(|(name, _)| format!("the MCP server {name:?} is not an object")),
                );
                self.servers(&mut new[key]);
            }
            None if name.ends_with("mcp.json") && new.get("mcpServers").is_some() => {
                self.problems
                    .push("`mcpServers` has to be an object, with a key for each server".into());
            }
            None if name.ends_with("mcp.json") => self.servers(&mut new),
            None => {}
        }
        for problem in &mut self.problems[first_new..] {
            *problem = format!("{}: {problem}", path.display());
        }
        let is_ours = |(site, _): &(&Site, String)| path.parent().is_some_and(|dir| site.owns(dir));
        if new != old && self.target.as_ref().is_some_and(is_ours) {
            let written = config::write(path, &new);
            self.problems
                .extend(written.err().map(|error| error.to_string()));
        } else if new != old && !self.sees_every_command() {
            self.not_recorded.insert(format!(
                "the hooks and servers in {}, since a file of yours is never changed",
                path.display()
            ));
        }
        Some(old)
    }

    fn sees_every_command(&self) -> bool {
        (self.target.as_ref()).is_none_or(|(site, _)| site.spec.configs.observes_shell_hooks)
    }

    fn events(&mut self, events: &mut Value) {
        for (event, entries) in events.as_object_mut().into_iter().flatten() {
            if NOT_EVENTS.contains(&event.as_str()) || entries.is_boolean() {
                continue;
            }
            if let Some(why) = super::hooks::misnamed(self.layout, event) {
                self.problems.push(why);
            }
            let Some(entries) = entries.as_array_mut() else {
                self.problems
                    .push(format!("the hooks of {event} are not a list"));
                continue;
            };
            for entry in entries {
                match entry.get_mut("hooks").and_then(Value::as_array_mut) {
                    Some(group) => group.iter_mut().for_each(|hook| self.hook(event, hook)),
                    None if self.layout == Layout::Copilot => self.hook(event, entry),
                    None => self
                        .problems
                        .push(format!("an entry of {event} has no list `hooks`")),
                }
            }
        }
    }

    fn hook(&mut self, event: &str, hook: &mut Value) {
        if let Some(kind) = hook["type"].as_str().filter(|&kind| kind != "command") {
            if hook["command"].is_string() || hook["bash"].is_string() {
                self.problems.push(format!("a hook of {event} has a command, so its type has to be \"command\", not {kind:?}"));
            }
            (self.not_recorded).insert(format!("a hook of {event} whose type is {kind:?}"));
            return;
        }
        self.async_hooks.extend(AsyncHook::declared(event, hook));
        let key = ["bash", "command", "exec", "powershell"]
            .into_iter()
            .find(|key| hook[key].as_str().is_some_and(|text| !text.is_empty()));
        let Some(key) = key else {
            return self
                .problems
                .push(format!("a hook of {event} has no command"));
        };
        let Some((site, recorder)) = self.target.as_ref().filter(|_| key != "powershell") else {
            return;
        };
        if key == "exec" || (self.layout == Layout::Claude && hook["args"].is_array()) {
            put_before(hook, key, [recorder, HOOK, event]);
        } else if !site.spec.configs.observes_shell_hooks {
            // `$0` is the shell that the agent chose. It fills in its placeholders as before.
            let [recorder, event] = [recorder, event].map(quoted);
            let command = literal(hook[key].as_str().unwrap_or_default());
            hook[key] = json!(format!(
                "exec {recorder} {HOOK} {event} \"$0\" -c {command}"
            ));
        }
    }

    fn remote(&mut self, name: &str, url: &str) {
        let remote = (self.target.as_ref()).and_then(|(site, _)| Remote::new(site, name, url));
        if remote.is_none() {
            (self.not_recorded).insert(format!("the remote MCP server {name:?}"));
        }
        self.remotes.extend(remote);
    }

    fn servers(&mut self, servers: &mut Value) {
        for (name, server) in servers.as_object_mut().into_iter().flatten() {
            if !server.is_object() || server["disabled"] == true || server["enabled"] == false {
                continue;
            }
            let url = ["url", "httpUrl", "tcp"]
                .iter()
                .find_map(|key| server.get(key));
            if let Some(url) = url {
                self.remote(name, url.as_str().unwrap_or_default());
                continue;
            }
            if !server["command"].is_string() && !server["command"][0].is_string() {
                self.problems
                    .push(format!("the MCP server {name:?} has no command"));
            } else if let Some((site, recorder)) = &self.target {
                put_before(server, "command", [recorder, SERVER, name]);
                for flag in site.spec.configs.server_flags {
                    config::fill(server, &json!({*flag: true}));
                }
                self.servers.insert(name.clone());
            }
        }
    }
}

/// For an entry that has its program under `key` and the rest under `args`, or all in one list.
fn put_before(entry: &mut Value, key: &str, words: [&str; 3]) {
    let mut words = words.map(Value::from).to_vec();
    match entry[key].take() {
        Value::Array(argv) => entry[key] = [words, argv].concat().into(),
        program => {
            words.push(program);
            words.extend(entry["args"].as_array().cloned().unwrap_or_default());
            entry[key] = words.remove(0);
            entry["args"] = words.into();
        }
    }
}

/// A shell word for `command`, which stays one whatever the agent puts in for its placeholders.
fn literal(command: &str) -> String {
    match command.contains('$') {
        true => format!("\"$(/bin/cat <<'END_OF_HOOK'\n{command}\nEND_OF_HOOK\n)\""),
        false => quoted(command),
    }
}

#[cfg(test)]
mod tests;
