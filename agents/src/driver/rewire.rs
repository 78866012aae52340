//! Putting the recorder before each hook and MCP server that a config file names.

use std::path::{Path, PathBuf};

use rehearsal_support::Error;
use rehearsal_vendors::declared::{Entry, Reader, entries};
use rehearsal_wire::shell::quoted;
use serde_json::{Value, json};

use super::hooks::AsyncHook;
use super::recorder::{HOOK, SERVER};
use super::servers::Remote;
use super::{LaunchConfig, config};

/// Rewires every config that is ours to change, and gives what is wrong with any.
pub(super) fn all(
    launch: &mut LaunchConfig,
    copies: &[PathBuf],
    recorder: &str,
) -> Result<Vec<String>, Error> {
    let (Some(layout), configs) = (launch.spec.layout(), &launch.spec.configs) else {
        return Ok(Vec::new());
    };
    let find = |base: &Path, patterns: &[&str]| {
        Vec::from_iter(patterns.iter().flat_map(|it| config::find(base, it)))
    };
    let (mut plugins, mut files) = (copies.to_vec(), find(&launch.dir, configs.project));
    if launch.owns(&launch.config) {
        plugins.extend(find(&launch.config, configs.plugins));
        files.extend(find(&launch.config, configs.user));
    }
    let mut reader = Reader::new(layout);
    plugins.iter().for_each(|root| reader.plugin(root));
    let of_plugins = reader.files.len();
    files.iter().for_each(|file| drop(reader.file(file)));

    for (index, (path, mut config)) in reader.files.into_iter().enumerate() {
        let old = config.value.clone();
        for entry in entries(layout, &path, &mut config.value).0 {
            rewire(launch, entry, recorder, index < of_plugins);
        }
        if config.value == old {
            continue;
        } else if path.parent().is_some_and(|dir| launch.owns(dir)) {
            config::write(&path, config)?;
        } else if !configs.observes_shell_hooks {
            launch.note_users_file(&path);
        }
    }
    Ok(reader.problems)
}

fn rewire(launch: &mut LaunchConfig, entry: Entry<'_>, recorder: &str, is_of_plugin: bool) {
    if let Entry::ShellHook(event, _, hook) | Entry::ExecHook(event, _, hook) = &entry {
        launch.async_hooks.extend(AsyncHook::declared(event, hook));
    }
    match entry {
        Entry::ExecHook(event, key, hook) => put_before(hook, key, [recorder, HOOK, event]),
        Entry::ShellHook(..) if launch.spec.configs.observes_shell_hooks => {}
        Entry::ShellHook(event, key, hook) => {
            // `$0` is the shell that the agent chose. It fills in its placeholders as before.
            let [recorder, event] = [recorder, event].map(quoted);
            let command = literal(hook[key].as_str().unwrap_or_default());
            hook[key] = format!("exec {recorder} {HOOK} {event} \"$0\" -c {command}").into();
        }
        Entry::OtherHook(event, kind) => {
            (launch.not_recorded).insert(format!("a hook of {event} whose type is {kind:?}"));
        }
        Entry::Server(name, server) => {
            put_before(server, "command", [recorder, SERVER, name]);
            for flag in launch.spec.configs.server_flags {
                config::fill(server, &json!({*flag: true}));
            }
            launch.servers.extend(is_of_plugin.then(|| name.into()));
        }
        Entry::RemoteServer(name, url) => match Remote::new(launch, name, &url) {
            Some(remote) if is_of_plugin => launch.remotes.push(remote),
            _ => drop((launch.not_recorded).insert(format!("the remote MCP server {name:?}"))),
        },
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
    if command.contains('$') {
        return format!("\"$(/bin/cat <<'END_OF_HOOK'\n{command}\nEND_OF_HOOK\n)\"");
    }
    quoted(command)
}

#[cfg(test)]
mod tests;
