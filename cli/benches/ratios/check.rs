//! The static check of plugins, beside agnix on the same folders.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rehearsal_support::{Scratch, executable};
use serde_json::json;

use crate::measure::{Outcome, ratio, time};

const GUARD: &str =
    "#!/bin/bash\ninput=$(cat)\ncase $input in\n*'rm -rf'*) echo no >&2 && exit 2 ;;\nesac\n";
const NOTE: &str =
    "#!/usr/bin/env python3\nimport json\nimport sys\n\nprint(json.load(sys.stdin)['cwd'])\n";

pub(crate) fn one_plugin() -> Outcome {
    let dir = Scratch::new("bench");
    plugin(dir.path(), "kit");
    beside_agnix(dir.path(), 21)
}

pub(crate) fn a_marketplace() -> Outcome {
    beside_agnix(marketplace(200).path(), 7)
}

pub(crate) fn ten_times_the_plugins() -> Outcome {
    let [many, few] = [2000, 200].map(marketplace);
    ratio(
        (5, 1),
        [
            ("of 2,000", &mut || ours(many.path()) / 2000),
            ("of 200", &mut || ours(few.path()) / 200),
        ],
    )
}

fn beside_agnix(folder: &Path, turns: usize) -> Outcome {
    let mut agnix = Command::new(std::env::var_os("PEERS_AGNIX").expect("use scripts/bench"));
    agnix
        .arg(folder)
        .env_clear()
        .env("HOME", folder)
        .current_dir(folder);
    let mut theirs = || time(|| assert!(agnix.output().unwrap().status.success()));
    ratio(
        (turns, 1),
        [("ours", &mut || ours(folder)), ("agnix", &mut theirs)],
    )
}

fn ours(folder: &Path) -> Duration {
    let mut check = Command::new(env!("CARGO_BIN_EXE_rehearsal"));
    check.args(["check", "--strict"]).arg(folder);
    check.env_clear().env("PATH", "/usr/bin:/bin");
    time(|| assert!(check.output().unwrap().status.success()))
}

fn marketplace(plugins: usize) -> Scratch {
    let dir = Scratch::new("bench");
    let entry = |number| {
        let name = format!("kit-{number}");
        plugin(&dir.path().join("plugins").join(&name), &name);
        json!({"name": name, "source": format!("./plugins/{name}")})
    };
    let plugins = Vec::from_iter((0..plugins).map(entry));
    let file = json!({"name": "shop", "owner": {"name": "Sample"}, "plugins": plugins});
    write(
        dir.path(),
        ".claude-plugin/marketplace.json",
        &format!("{file:#}"),
    );
    dir
}

/// Three skills, two commands, a subagent, and a hook each in bash and Python.
fn plugin(root: &Path, name: &str) {
    let manifest = json!({"name": name, "version": "1.0.0", "description": "A kit", "author": {"name": "Sample"}});
    write(root, ".claude-plugin/plugin.json", &format!("{manifest:#}"));
    let body = "Read the notes, keep what still holds, and say what you changed.\n\n".repeat(60);
    let skills = ["tidy", "plan", "review"].map(|it| (it, format!("skills/{it}/SKILL.md")));
    let others = [
        ("sum", "commands"),
        ("sort", "commands"),
        ("reader", "agents"),
    ];
    for (own, file) in skills
        .into_iter()
        .chain(others.map(|(it, dir)| (it, format!("{dir}/{it}.md"))))
    {
        let head = format!("name: {own}\ndescription: Use when the notes of {name} need care");
        write(
            root,
            &file,
            &format!("---\n{head}\n---\n# The notes\n\n{body}"),
        );
    }
    let group = |script| {
        let command = format!("\"${{CLAUDE_PLUGIN_ROOT}}/hooks/{script}\"");
        json!([{"hooks": [{"type": "command", "command": command, "timeout": 10}]}])
    };
    let hooks =
        json!({"hooks": {"PreToolUse": group("guard.sh"), "SessionStart": group("note.py")}});
    write(root, "hooks/hooks.json", &format!("{hooks:#}"));
    for (script, text) in [("hooks/guard.sh", GUARD), ("hooks/note.py", NOTE)] {
        executable::write(&root.join(script), format!("{text}# {name}\n").as_bytes()).unwrap();
    }
}

fn write(root: &Path, file: &str, text: &str) {
    fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
    fs::write(root.join(file), text).unwrap();
}
