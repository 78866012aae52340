//! Putting the recorder before each hook and MCP server that a config file names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rehearsal_support::Error;
use rehearsal_vendors::config::Config;
use rehearsal_vendors::declared::{Entry, add_start_hook, each_entry, has_standard_servers};
use rehearsal_vendors::plugins::{self, Part, Place, Plugin};
use rehearsal_vendors::{Layout, rules};
use rehearsal_wire::shell::quoted;
use serde_json::{Value, json};

use super::hooks::DeclaredHook;
use super::launch_config::make_dirs;
use super::loading::faults;
use super::recorder::{HOOK, SERVER};
use super::servers::Remote;
use super::{LaunchConfig, config};

/// Rewires every config that is ours to change. Gives what is wrong with those that are no plugin's.
pub(super) fn all(launch: &mut LaunchConfig, recorder: &str) -> Result<Vec<String>, Error> {
    let (Some(layout), configs) = (launch.spec.layout(), &launch.spec.configs) else {
        return Ok(Vec::new());
    };
    for index in 0..launch.plugins.len() {
        of_plugin(launch, layout, index, recorder)?;
    }
    let find = |base: &Path, patterns: &[&str]| {
        Vec::from_iter(patterns.iter().flat_map(|it| config::find(base, it)))
    };
    let mut files = find(&launch.dir, configs.project);
    if launch.owns(&launch.config) {
        files.extend(find(&launch.config, configs.user));
    }
    let mut problems = of_project(layout, &launch.dir, &files)?;
    for path in files.iter().filter(|it| !it.is_dir()) {
        match Config::read(path) {
            Ok(Some(mut config)) => {
                let old = config.value.clone();
                each_entry(rules(layout), path, &mut config.value, |it| {
                    rewire(launch, it, recorder, false)
                });
                save(launch, path, config, &old)?;
            }
            read => problems.extend(read.err().map(|error| error.to_string())),
        }
    }
    Ok(problems)
}

/// What the agent would pass over in the workspace's own `files`, if a reader knows those.
fn of_project(layout: Layout, dir: &Path, files: &[PathBuf]) -> Result<Vec<String>, Error> {
    if !files.iter().any(|it| it.starts_with(dir)) {
        return Ok(Vec::new());
    }
    let project = plugins::read(layout, dir)?;
    let in_configs = faults(&project)
        .filter(|it| project.is_project && files.contains(&dir.join(&it.place.file)));
    Ok(in_configs.map(ToString::to_string).collect())
}

/// The files in which it declares one of these `parts`, or tries to.
fn files_of<'a>(
    plugin: &'a Plugin,
    places: impl Iterator<Item = &'a Place>,
    parts: &[Part],
) -> BTreeSet<&'a String> {
    let spoilt = faults(plugin)
        .filter(|it| parts.contains(&it.part))
        .map(|it| &it.place);
    places.chain(spoilt).map(|it| &it.file).collect()
}

/// No agent lists its hooks. So each file of them gains one that shows whether the agent has read it.
fn of_plugin(
    launch: &mut LaunchConfig,
    layout: Layout,
    index: usize,
    recorder: &str,
) -> Result<(), Error> {
    let root = launch.plugins[index].declared.root.clone();
    // An install may have converted it, and set-up may have changed it.
    let installed = plugins::read(layout, &root)?;
    let of_hooks = files_of(
        &installed,
        installed.hooks.iter().map(|it| &it.place),
        &[Part::Hooks, Part::HookEvents],
    );
    let mut files = files_of(
        &installed,
        installed.servers.values().map(|it| &it.place),
        &[Part::Servers],
    );
    files.extend(&of_hooks);
    // A hook that the reader takes to be another agent's has to be on record if it does run.
    files.extend(
        installed
            .used
            .iter()
            .filter(|it| it.ends_with("hooks.json")),
    );
    files.retain(|it| it.ends_with(".json") || it.ends_with(".jsonc"));
    for (number, file) in files.into_iter().enumerate() {
        let path = root.join(file);
        let Ok(Some(mut config)) = Config::read(&path) else {
            (launch.not_recorded).insert(format!(
                "the hooks and servers in {file}, which cannot be read"
            ));
            continue;
        };
        let old = config.value.clone();
        let is_standard = has_standard_servers(rules(layout), &root, file);
        each_entry(
            rules(layout),
            &path,
            &mut config.value,
            |entry| match entry {
                // To rewire one that the agent would refuse might mend it.
                Entry::Server(name, _) | Entry::RemoteServer(name, _)
                    if !installed.servers.contains_key(name) => {}
                Entry::Server(name, server) => {
                    launch.servers.insert(name.into());
                    if (launch.spec.configs.filters_tools)(&root, &old, server) {
                        launch.filtered_servers.insert(name.into());
                    }
                    if is_standard {
                        rewire_standard(&root, name, server, recorder);
                    } else {
                        rewire(launch, Entry::Server(name, server), recorder, true);
                    }
                }
                Entry::RemoteServer(name, server)
                    if launch.replaced.contains(name) && !is_standard =>
                {
                    have_it_awaited(launch, server);
                    rewire(launch, Entry::RemoteServer(name, server), recorder, true);
                }
                entry => rewire(launch, entry, recorder, true),
            },
        );
        let mark = launch.probes().join(format!("{index}-{number}"));
        let command = format!("/bin/cat > {}", quoted(&mark.to_string_lossy()));
        if of_hooks.contains(file)
            && launch.owns(&path)
            && add_start_hook(rules(layout), &mut config.value, &command)
        {
            make_dirs(&launch.probes())?;
            launch.plugins[index].probes.insert(file.clone(), mark);
        }
        save(launch, &path, config, &old)?;
    }
    Ok(())
}

fn save(launch: &mut LaunchConfig, path: &Path, config: Config, old: &Value) -> Result<(), Error> {
    if config.value == *old {
        return Ok(());
    } else if path.parent().is_some_and(|dir| launch.owns(dir)) {
        return config::write(path, config);
    } else if !launch.spec.configs.observes_shell_hooks {
        launch.note_users_file(path);
    }
    Ok(())
}

fn rewire(launch: &mut LaunchConfig, entry: Entry<'_>, recorder: &str, is_of_plugin: bool) {
    if let Entry::ShellHook(event, key, hook) | Entry::ExecHook(event, key, hook) = &entry {
        launch.hooks.push(DeclaredHook::new(event, key, hook));
    }
    match entry {
        Entry::ExecHook(event, key, hook) => put_before(hook, key, &[recorder, HOOK, event]),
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
            put_before(server, "command", &[recorder, SERVER, name]);
            have_it_awaited(launch, server);
        }
        Entry::RemoteServer(name, _) if launch.faked.iter().any(|it| it.name == name) => {}
        Entry::RemoteServer(name, server) => match Remote::new(launch, name, server) {
            Some(remote) if is_of_plugin => launch.remotes.push(remote),
            _ => drop((launch.not_recorded).insert(format!("the remote MCP server {name:?}"))),
        },
    }
}

fn have_it_awaited(launch: &LaunchConfig, server: &mut Value) {
    for flag in launch.spec.configs.server_flags {
        config::fill(server, &json!({*flag: true}));
    }
}

/// The standard takes the recorder only as an argument of a program on `PATH`.
fn rewire_standard(root: &Path, name: &str, server: &mut Value, recorder: &str) {
    if let Some(path) = server["command"]
        .as_str()
        .and_then(|it| it.strip_prefix("./"))
    {
        server["command"] = root.join(path).to_string_lossy().into();
    }
    put_before(server, "command", &["env", recorder, SERVER, name]);
}

/// For an entry that has its program under `key` and the rest under `args`, or all in one list.
fn put_before(entry: &mut Value, key: &str, words: &[&str]) {
    let mut words = Vec::from_iter(words.iter().copied().map(Value::from));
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
