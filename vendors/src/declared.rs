//! Finding the hooks and MCP servers in a config's JSON, so that they can be changed in place.
//! Whether the agent takes them is not for this module to say.

use std::path::Path;

use serde_json::{Value, json};

use crate::base::{Event, HookShape, PluginRules};
use crate::standard;

/// The keys that say where a remote server is.
pub const URL_KEYS: [&str; 3] = ["url", "httpUrl", "tcp"];

/// One declaration that the agent may act on.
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
    /// The server of this name, which has one of [`URL_KEYS`].
    RemoteServer(&'a str, &'a mut Value),
}

/// Shows `visit` each entry of the file at `path`, which holds `value`.
pub fn each_entry(
    rules: &PluginRules,
    path: &Path,
    value: &mut Value,
    mut visit: impl FnMut(Entry<'_>),
) {
    if rules.hook_shape == HookShape::Listed {
        for entry in value
            .get_mut("hooks")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            let event = entry["event"].as_str().unwrap_or_default().to_owned();
            hook(rules, &event, entry).into_iter().for_each(&mut visit);
        }
    } else {
        for events in event_tables(value) {
            hooks(rules, events).into_iter().for_each(&mut visit);
        }
    }
    let keys = ["mcpServers", "mcp_servers", rules.mcp_key];
    let servers = match keys.into_iter().find(|key| value.get(key).is_some()) {
        Some(key) => &mut value[key],
        None if path.to_string_lossy().ends_with("mcp.json") => value,
        None => return,
    };
    members(servers).filter_map(server).for_each(visit);
}

/// Whether the servers of this file are held as the Agent Plugins standard holds them. It allows no
/// other keys and no absolute command, and a command that starts with `./` is within the plugin.
pub fn has_standard_servers(rules: &PluginRules, root: &Path, file: &str) -> bool {
    rules.confines_servers || (file == standard::servers::FILE && standard::plugin::is_one(root))
}

/// Adds a hook for the start of a session beside those in `value`. Says whether there were any.
pub fn add_start_hook(rules: &PluginRules, value: &mut Value, command: &str) -> bool {
    let start = |rules: &PluginRules| rules.events[Event::SessionStart as usize];
    if rules.hook_shape == HookShape::Listed {
        let list = value.get_mut("hooks").and_then(Value::as_array_mut);
        return list
            .map(|it| it.push(rules.hook_shape.entry(start(rules), command)))
            .is_some();
    }
    for events in event_tables(value) {
        if hooks(rules, events).is_empty() {
            continue;
        }
        // An agent that borrows the usual form of a file may not take its own mixed in.
        let is_borrowed = rules.hook_shape == HookShape::Flat
            && members(events).all(|(event, _)| event.starts_with(char::is_uppercase));
        let form = if is_borrowed {
            &PluginRules::USUAL
        } else {
            rules
        };
        let list = &mut events[start(form)];
        if list.is_null() {
            *list = json!([]);
        }
        let mut entry = form.hook_shape.entry(start(form), command);
        // A list holds either groups or hooks.
        if list[0]["command"].is_string() && entry["hooks"].is_array() {
            entry = entry["hooks"][0].take();
        }
        return list.as_array_mut().map(|it| it.push(entry)).is_some();
    }
    false
}

fn members(object: &mut Value) -> impl Iterator<Item = (&str, &mut Value)> {
    let members = object.as_object_mut().into_iter().flatten();
    members.map(|(key, value)| (key.as_str(), value))
}

/// The objects that have a list for each event. A manifest may hold whole files of hooks in line.
fn event_tables(value: &mut Value) -> Vec<&mut Value> {
    if value["hooks"].is_object() || value["hooks"].is_array() {
        return event_tables(&mut value["hooks"]);
    }
    match value {
        Value::Array(items) => items.iter_mut().flat_map(event_tables).collect(),
        Value::Object(_) => vec![value],
        _ => Vec::new(),
    }
}

fn hooks<'a>(rules: &PluginRules, events: &'a mut Value) -> Vec<Entry<'a>> {
    let mut found = Vec::new();
    for (event, entries) in members(events) {
        for entry in entries.as_array_mut().into_iter().flatten() {
            if entry["hooks"].is_array() {
                let group = entry["hooks"].as_array_mut().into_iter().flatten();
                found.extend(group.filter_map(|it| hook(rules, event, it)));
            } else if matches!(rules.hook_shape, HookShape::Flat | HookShape::Bare) {
                found.extend(hook(rules, event, entry));
            }
        }
    }
    found
}

fn hook<'a>(rules: &PluginRules, event: &'a str, hook: &'a mut Value) -> Option<Entry<'a>> {
    let is_given = |key: &&str| hook[key].as_str().is_some_and(|text| !text.is_empty());
    // Some agents run whatever has a command, whichever type it has.
    let Some(key) = ["bash", "command", "exec"].into_iter().find(is_given) else {
        let kind = hook["type"].as_str().filter(|&kind| kind != "command")?;
        return Some(Entry::OtherHook(event, kind.into()));
    };
    Some(
        if key == "exec" || (rules.has_hook_args && hook["args"].is_array()) {
            Entry::ExecHook(event, key, hook)
        } else {
            Entry::ShellHook(event, key, hook)
        },
    )
}

fn server<'a>((name, server): (&'a str, &'a mut Value)) -> Option<Entry<'a>> {
    if server["disabled"] == true || server["enabled"] == false {
        return None;
    }
    if URL_KEYS.iter().any(|key| server.get(key).is_some()) {
        return Some(Entry::RemoteServer(name, server));
    }
    let has_command = server["command"].is_string() || server["command"][0].is_string();
    has_command.then_some(Entry::Server(name, server))
}
