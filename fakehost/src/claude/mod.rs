//! The checks of a Claude Code plugin folder. They run its MCP servers, and never its hooks.

pub(crate) mod documents;
mod matchers;
pub(crate) mod rules;
mod scripts;
mod servers;
mod setting;
mod shell;

use std::path::Path;
use std::process::Command;

use rehearsal_support::error::or_panic;
use rehearsal_support::{Scratch, settings};
use rehearsal_vendors::claude::{Effect, HOOKS_FILE, MANIFEST_FILE, Part, Plugin, SERVERS_FILE};

pub(crate) use self::matchers::never_matches;
use self::rules::{HOOK_EVENTS, HOOKS, LAYOUT, MANIFEST, METADATA, SERVERS};
pub(crate) use self::servers::check_servers;
pub(crate) use self::setting::{Setting, option_variable, passes};
use crate::check::{Format, Run, holding, resolved};

pub(crate) const FORMAT: Format = Format {
    name: "a Claude Code plugin",
    mark: ".claude-plugin/plugin.json or hooks/hooks.json",
    recognises: is_a_plugin,
    folder_of: |file| {
        let mut folders = [MANIFEST_FILE, HOOKS_FILE, SERVERS_FILE]
            .into_iter()
            .filter_map(|name| holding(file, name));
        folders.find(|folder| is_a_plugin(folder))
    },
    check: |run, root| Box::pin(check(run, root)),
    rules: rules::ALL,
};

pub(crate) fn is_a_plugin(folder: &Path) -> bool {
    [MANIFEST_FILE, HOOKS_FILE]
        .iter()
        .any(|file| exists(&folder.join(file)))
}

/// A link to nothing is there too, and an error to read.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// The largest file that a check reads. The run has read the settings already.
pub(crate) fn file_limit() -> usize {
    or_panic(settings::get()).file_limit
}

async fn check(run: &Run, root: &Path) {
    run.plan(rules::ALL);
    let root = &*resolved(root);
    let plugin = Plugin::read(root, file_limit());
    declarations(run, root, &plugin);
    layout(run, root, &plugin);
    documents::check(run, root, &plugin);
    let (_scratch, setting) = setting(run, root, &plugin, None);
    for hook in &plugin.hooks {
        matchers::check(run, &plugin, hook);
        scripts::check(run, root, &setting, hook);
    }
    servers::launch(run, &setting, &plugin.servers).await;
}

fn setting(run: &Run, root: &Path, plugin: &Plugin, project: Option<&Path>) -> (Scratch, Setting) {
    let scratch = Scratch::new("check");
    let inherited = run.program(&Command::new(""), passes).env;
    let mut setting = or_panic(Setting::new(scratch.path(), project, inherited));
    setting.env.extend(run.env().clone());
    (scratch, setting.of_plugin(root, plugin))
}

fn declarations(run: &Run, root: &Path, plugin: &Plugin) {
    match exists(&root.join(MANIFEST_FILE)) {
        true => run.pass_all(&[&MANIFEST, &METADATA]),
        false => run.fail(&METADATA, format!("there is no {MANIFEST_FILE}")),
    }
    if !plugin.hooks.is_empty() {
        run.pass_all(&[&HOOKS, &HOOK_EVENTS]);
    }
    if !plugin.servers.is_empty() {
        run.pass(&SERVERS);
    }
    for problem in &plugin.problems {
        let outcome = match (problem.effect, problem.part) {
            (Effect::Fatal, Part::Hooks) => " (so none of the plugin loads)",
            _ => "",
        };
        run.fail(rules::of(problem), format!("{}{outcome}", problem.text));
    }
}

/// Finds what its author has put where Claude Code does not look.
fn layout(run: &Run, root: &Path, plugin: &Plugin) {
    const STRAYS: [(&str, &str); 9] = [
        ("plugin.json", MANIFEST_FILE),
        ("hooks.json", HOOKS_FILE),
        ("mcp.json", SERVERS_FILE),
        (".claude-plugin/hooks.json", HOOKS_FILE),
        (".claude-plugin/hooks/hooks.json", HOOKS_FILE),
        (".claude-plugin/.mcp.json", SERVERS_FILE),
        (".claude-plugin/skills", "skills"),
        (".claude-plugin/commands", "commands"),
        (".claude-plugin/agents", "agents"),
    ];
    run.pass(&LAYOUT);
    for (stray, home) in STRAYS {
        // The manifest may name it, or it may be another agent's.
        let is_provided = match home {
            HOOKS_FILE => !plugin.hooks.is_empty(),
            SERVERS_FILE => !plugin.servers.is_empty(),
            _ => plugin.components.iter().any(|(kind, _)| *kind == home),
        };
        if !is_provided && exists(&root.join(stray)) && !exists(&root.join(home)) {
            run.fail(&LAYOUT, format!("{stray} is not read; move it to {home}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::damage::{self, each};

    #[test]
    fn any_manifest_and_file_of_hooks_is_read_and_no_hook_is_lost_in_silence() {
        let hook = json!({"type": "command", "command": "a", "args": ["b"], "if": "Bash(c)", "timeout": 5});
        let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]}});
        let manifest = json!({
            "name": "a", "version": "1.0.0", "description": "A", "author": {"name": "A"},
            "skills": ["./hooks"], "mcpServers": {"s": {"command": "s"}},
            "userConfig": {"key": {"type": "string", "title": "K", "description": "K", "default": "v"}},
        });
        let dir = Scratch::new("plugin");
        let files = [MANIFEST_FILE, HOOKS_FILE].map(|file| dir.path().join(file));
        (files.iter()).for_each(|file| std::fs::create_dir(file.parent().unwrap()).unwrap());
        let damaged = |rng: &mut fastrand::Rng| match rng.bool() {
            true => [damage::json(rng, &manifest), hooks.clone()],
            false => [manifest.clone(), damage::json(rng, &hooks)],
        };
        each(120, damaged, |contents| {
            for (file, json) in files.iter().zip(contents) {
                std::fs::write(file, json.to_string()).unwrap();
            }
            let plugin = Plugin::read(dir.path(), 1 << 20);
            let declares_one = contents[1].pointer("/hooks/PreToolUse/0/hooks/0").is_some();
            assert!(!declares_one || plugin.hooks.len() + plugin.problems.len() > 0);
            plugin.problems.is_empty()
        });
    }
}
