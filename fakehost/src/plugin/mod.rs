//! The checks of a Claude Code plugin folder. They run its MCP servers, and never its hooks.

mod documents;
pub(crate) mod rules;
mod scripts;
mod servers;
mod session_env;
mod shell;

use std::path::Path;
use std::process::Command;

use rehearsal_support::Scratch;
use rehearsal_support::error::or_panic;
use rehearsal_vendors::claude::{Effect, Hook, MANIFEST_FILE, Part, Plugin, known_event, passes};

use self::rules::{HOOK_EVENTS, HOOKS, LAYOUT, MANIFEST, MATCHERS, METADATA, SERVERS};
pub(crate) use self::servers::check_servers;
pub(crate) use self::session_env::SessionEnv;
use crate::base::{Run, exists, file_limit, resolved};

pub(crate) async fn check(run: &Run, root: &Path) {
    run.plan(rules::ALL);
    let root = &*resolved(root);
    let plugin = Plugin::read(root, file_limit());
    declarations(run, root, &plugin);
    run.judge_all(&LAYOUT, plugin.strays(root));
    documents::check(run, root, &plugin);
    let (_scratch, env) = session_env(run, root, &plugin, None);
    for hook in &plugin.hooks {
        matchers(run, &plugin, hook);
        scripts::check(run, root, &env, hook);
    }
    servers::launch(run, &env, &plugin.servers).await;
}

fn session_env(
    run: &Run,
    root: &Path,
    plugin: &Plugin,
    project: Option<&Path>,
) -> (Scratch, SessionEnv) {
    let scratch = Scratch::new("check");
    let inherited = run.program(&Command::new(""), passes).env;
    let mut env = or_panic(SessionEnv::new(scratch.path(), project, inherited));
    env.variables.extend(run.terms.env.clone());
    (scratch, env.of_plugin(root, plugin))
}

fn declarations(run: &Run, root: &Path, plugin: &Plugin) {
    if exists(&root.join(MANIFEST_FILE)) {
        run.pass_all(&[&MANIFEST, &METADATA]);
    } else {
        run.fail(&METADATA, format!("there is no {MANIFEST_FILE}"));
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

fn matchers(run: &Run, plugin: &Plugin, hook: &Hook) {
    if known_event(&hook.event).is_ok() {
        run.judge(&MATCHERS, hook.never_matches().map_or(Ok(()), Err));
        (hook.doubts(plugin).iter()).for_each(|doubt| run.warn(&MATCHERS, doubt));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use rehearsal_vendors::claude::HOOKS_FILE;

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
        let damaged = |rng: &mut fastrand::Rng| {
            if rng.bool() {
                [damage::json(rng, &manifest), hooks.clone()]
            } else {
                [manifest.clone(), damage::json(rng, &hooks)]
            }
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
