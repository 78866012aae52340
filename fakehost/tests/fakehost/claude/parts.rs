//! The texts, scripts and modules of a plugin or a project, and the places of their faults.

use std::process::Command;

use rehearsal_fakehost::{Checker, Outcome, check};
use serde_json::json;

use super::folder::Folder;
use super::*;
use crate::tripping::assert_tripped;

#[test]
fn each_finding_has_its_file_and_line_however_the_file_is_saved() {
    let hooks = "{\n  \"hooks\": {\n    \"Stop\": [\n      {\"hooks\": [\n        {\"type\": \"command\"}\n      ]}\n    ]\n  }\n}\n";
    let skill = "---\ndescription: a\nshell: zsh\n---\nSee\n[it](gone.md).\n";
    for ending in ["\n", "\r\n"] {
        let folder = Folder::claude().file(".mcp.json", "{\n\n,}".replace('\n', ending));
        let folder = folder.file("hooks/hooks.json", hooks.replace('\n', ending));
        let report = checked(folder.file(SKILL, skill.replace('\n', ending)));
        let places = findings(&report)
            .into_iter()
            .map(|it| format!("{} {}:{}", it.outcome, it.file, it.line));
        let expected = [
            "FAIL skills/a/SKILL.md:3",
            "warn skills/a/SKILL.md:6",
            "FAIL hooks/hooks.json:5",
            "FAIL .mcp.json:3",
        ];
        assert_eq!(Vec::from_iter(places), expected);
    }
}

#[test]
fn a_script_that_does_not_parse_fails_at_its_line_and_none_is_run() {
    let ran = r#""$CLAUDE_PLUGIN_ROOT/ran""#;
    for (runner, file, sound, fault) in [
        (
            "",
            "s.sh",
            format!("#!/bin/sh\ntouch {ran}\n"),
            "if then fi (",
        ),
        (
            "bash",
            "s.sh",
            format!("a=(1)\ncase a in @(a|b)) touch {ran};; esac\n"),
            "done",
        ),
        (
            "python3",
            "s.py",
            "\u{feff}import sys\r\nsys.exit(1)\r\n".into(),
            "def (",
        ),
        (
            "",
            "s",
            "#!/usr/bin/env python3\nraise SystemExit\n".into(),
            "return 1",
        ),
        (
            "node",
            "s.js",
            "const a = require('fs');\nif (!a) return;\n".into(),
            "let let",
        ),
        (
            "node",
            "s.mjs",
            "import fs from 'fs';\nawait fs;\n".into(),
            "export {",
        ),
        ("node", "s.mjs", "\n\n".into(), "import a from './gone.js';"),
    ] {
        let with = |text: &str| {
            running(format!("{runner} \"$CLAUDE_PLUGIN_ROOT/{file}\"")).script(file, text)
        };
        let folder = with(&sound);
        assert_clean(&check(&folder).block());
        assert!(!folder.as_ref().join("ran").exists());
        let report = checked(with(&format!("{sound}{fault}")));
        let places = findings(&report)
            .into_iter()
            .map(|it| (it.outcome, &*it.file, it.line));
        assert_eq!(
            Vec::from_iter(places),
            [(Outcome::Fail, file, 3)],
            "{report}"
        );
    }
}

#[test]
fn a_runtime_that_this_machine_lacks_is_one_line() {
    let hooks = json!([
        "bun run a",
        "bun run b",
        r#"python3 "$CLAUDE_PLUGIN_ROOT/s.py""#
    ]);
    let folder = with_servers(json!({"a": {"command": "bun", "args": ["a"]}}));
    let folder = folder.hooks("Stop", "", hooks).file("s.py", "(");
    let report = Checker::new().env("PATH", "/nowhere").path(&folder).block();
    report.assert_passed();
    let texts = Vec::from_iter(findings(&report).into_iter().map(|it| &*it.text));
    let expected = [
        "hooks.Stop[0].hooks[0] cannot run: bun is not on PATH here",
        "hooks.Stop[0].hooks[2] cannot run: python3 is not on PATH here",
        "mcpServers.a was not started: bun is not on PATH here",
    ];
    assert_eq!(texts, expected);
    assert_eq!(
        not_checked(&report),
        ["it was not parsed: python3 is not on PATH here"]
    );
    assert!(report.get("mcp.starts").is_none(), "{report}");
}

#[test]
fn a_server_is_downloaded_only_when_that_is_allowed() {
    let folder = with_servers(json!({"a": {"command": "npx", "args": ["-y", "a"]}}));
    let folder = folder.script("tools/npx", "#!/bin/sh\necho downloading >&2\n");
    let checker = || Checker::new().env("PATH", folder.as_ref().join("tools"));
    let report = checker().path(&folder).block();
    assert_clean(&report);
    assert!(
        not_checked(&report)[0].contains("has npx download"),
        "{report}"
    );
    let report = checker().allow_network().path(&folder).block();
    assert_tripped(&report, "mcp.starts", "downloading");
}

#[test]
fn what_an_install_would_leave_behind_is_found() {
    let climbing = Folder::empty().file("p/.claude-plugin/plugin.json", Folder::manifest(json!({
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": r#""$CLAUDE_PLUGIN_ROOT/../s.sh""#}]}]},
        "mcpServers": {"a": {"command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/../s.sh"]}},
    })));
    let climbing = climbing.script("s.sh", "#!/bin/sh\n");
    let report = check(climbing.as_ref().join("p")).block();
    for id in ["claude.hook_scripts", "claude.servers"] {
        assert_tripped(&report, id, "../s.sh is outside what an install copies");
    }

    let folder = running(SCRIPT)
        .script("s.sh", "#!/bin/sh\n")
        .file(".gitignore", "*.sh\n");
    assert_clean(&check(&folder).block());
    let git = |words: &str| {
        let mut git = Command::new("git");
        git.env_clear().args(words.split(' ')).current_dir(&folder);
        assert!(git.output().unwrap().status.success());
    };
    git("init");
    assert_warns(
        &check(&folder).block(),
        "claude.hook_scripts",
        "s.sh:1: it is ignored by git",
    );
    git("add --force s.sh");
    assert_clean(&check(&folder).block());
}

#[test]
fn a_file_that_looks_like_a_part_and_is_never_loaded_is_found() {
    for (file, evidence) in [
        ("skills/group/a/SKILL.md", "a skill is skills/NAME/SKILL.md"),
        ("skills/a.md", "a skill is skills/NAME/SKILL.md"),
        ("commands/a.toml", "takes commands in Markdown"),
    ] {
        assert_tripped(&with_file(file, DESCRIBED), "claude.layout", evidence);
    }
    let chosen = Folder::declaring(json!({"skills": "./skills/group", "commands": "./x"}));
    let chosen = chosen
        .file("skills/group/a/SKILL.md", DESCRIBED)
        .file("x/a.md", DESCRIBED);
    assert_clean(&check(&chosen).block());
    let report = checked(chosen.file("commands/b.md", DESCRIBED));
    assert_warns(&report, "claude.layout", "commands/b.md:1: it is not read");
    assert_warns(
        &with_file("hooks/mine.json", r#"{"hooks": {}}"#),
        "claude.layout",
        "no manifest names it",
    );
}

#[test]
fn what_an_unknown_agent_may_use_is_not_failed() {
    let folder = Folder::claude().hooks("preToolUse", "", json!(["true"]));
    let folder = folder.file("hooks/hooks-other.json", r#"{"hooks": {}}"#);
    let report = checked(folder.file(
        ".other-plugin/plugin.json",
        r#"{"hooks": "./hooks/hooks-other.json"}"#,
    ));
    assert_warns(&report, "claude.hook_events", "PreToolUse is");
    assert_eq!(findings(&report).len(), 1, "{report}");
    assert_eq!(report.not_checked[0].file, ".other-plugin/plugin.json");
}

#[test]
fn the_text_of_a_skill_is_held_to_what_it_runs_and_names() {
    let skill = |fields: &str, body: &str| {
        let folder = Folder::claude().script("skills/a/s.sh", "#!/bin/sh\n");
        checked(folder.file(
            SKILL,
            format!("---\ndescription: a\n{fields}\n---\n{body}\n"),
        ))
    };
    for (fields, body) in [
        ("", "It is !`git status | head -3`, and not!`make`."),
        ("allowed-tools: Bash(sh *), Read", "!`sh -c true`"),
        (
            "allowed-tools:\n  - Bash(${CLAUDE_SKILL_DIR}/s.sh:*)",
            "```!\n${CLAUDE_SKILL_DIR}/s.sh now\n```",
        ),
        (
            "",
            "````\n```\n!`make` ${CLAUDE_PLUGIN_ROOT}/gone.sh\n```\n````",
        ),
        (
            "",
            "[a](s.sh#top), [b](https://a.example/b.md), `[c](gone.md)`, ${CLAUDE_PLUGIN_ROOT}/a.<kind>",
        ),
    ] {
        assert_clean(&skill(fields, body));
    }
    for (fields, body, evidence) in [
        (
            "allowed-tools: Bash(git *)",
            "!`git status && sh -c true`",
            "runs `sh` inline",
        ),
        (
            "",
            "Run ${CLAUDE_SKILL_DIR}/gone.sh.",
            "names skills/a/gone.sh, which does not exist",
        ),
        ("", "[a](../../../b.md)", "outside what an install copies"),
        (
            "allowed-tools: Raed",
            "",
            "has Raed, which is no tool; Read is",
        ),
    ] {
        assert_warns(&skill(fields, body), "claude.skills", evidence);
    }
    let missing = skill("allowed-tools: Bash", "!`${CLAUDE_PLUGIN_ROOT}/gone.sh`");
    assert_tripped(
        &missing,
        "claude.skills",
        "SKILL.md:5: it cannot run: gone.sh does not exist",
    );
}

#[test]
fn a_project_is_checked_from_its_folder_or_from_inside() {
    let hook = |command: &str| json!({"hooks": [{"type": "command", "command": command}]});
    let hooks = [
        r#""$CLAUDE_PROJECT_DIR"/.claude/s.sh"#,
        ".claude/s.sh",
        "./gone.sh",
    ]
    .map(hook);
    let folder = Folder::empty().script(".claude/s.sh", "#!/bin/sh\n");
    let folder = folder.file(
        ".claude/settings.json",
        json!({"hooks": {"Stop": hooks}}).to_string(),
    );
    let folder = folder.file(".claude/hooks/hooks.json", "{}");
    for path in ["", ".claude", ".claude/settings.json"] {
        let report = check(folder.as_ref().join(path)).block();
        assert!(report.target.ends_with("a Claude Code project"), "{report}");
        assert_tripped(
            &report,
            "claude.hook_scripts",
            "Stop[2].hooks[0] cannot run: gone.sh does not exist",
        );
        assert_tripped(
            &report,
            "claude.layout",
            "hooks go in .claude/settings.json",
        );
        assert_eq!(findings(&report).len(), 2, "{report}");
    }
}

#[test]
fn an_agent_that_would_load_nothing_says_so() {
    let folder = Folder::empty().file("README.md", "");
    let report = Checker::new().agent("claude-code").path(&folder).block();
    assert_tripped(
        &report,
        "claude.manifest",
        "so Claude Code loads nothing from it",
    );
    let error = Checker::new()
        .agent("clod")
        .path(&folder)
        .fallible()
        .block();
    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("expected one of claude, ")
    );
}

/// `R` stands for the plugin's folder, which has the sound scripts `a.sh` and `a.js`.
fn of_line(line: &str) -> Vec<Outcome> {
    let folder = running(line.replace("R/", r#""${CLAUDE_PLUGIN_ROOT}"/"#));
    let folder = folder
        .script("a.sh", "#!/bin/sh\n")
        .file("a.js", "")
        .file("a.env", "A=(");
    let tools = ["npm", "npx", "uv", "bun"];
    let folder = tools
        .iter()
        .fold(folder, |it, name| it.script(&format!("tools/{name}"), ""));
    let path = format!(
        "{}/tools:{}",
        folder.as_ref().display(),
        std::env::var("PATH").unwrap()
    );
    let report = Checker::new().env("PATH", path).path(&folder).block();
    findings(&report).iter().map(|it| it.outcome).collect()
}

#[test]
fn a_missing_script_is_found_behind_wrappers_and_flags() {
    for line in [
        "bash -c R/gone.sh",
        r#"bash -ec '"$CLAUDE_PLUGIN_ROOT/gone.sh"'"#,
        "timeout -s KILL 5 R/gone.sh",
        "env -u A B=1 R/gone.sh",
        "npx tsx R/gone.ts",
        "node --import tsx R/gone.js",
        "uv run --with requests python R/gone.py",
        "bash -euo pipefail R/gone.sh",
        "cat R/gone.md",
        "cd R/gone && npm test",
        "case $1 in a) true ;; esac; R/gone.sh",
        "command -v jq && R/gone.sh",
        "bash '${CLAUDE_PLUGIN_ROOT}/gone.sh'",
        "bash '$CLAUDE_PLUGIN_ROOT/a.sh'",
        r#"bash "${PLUGIN_ROOT}/a.sh""#,
        r#"bash "${CLAUDE_PLUGIN_DIR}/a.sh""#,
    ] {
        assert_eq!(of_line(line), [Outcome::Fail], "{line}");
    }
}

#[test]
fn subcommands_code_and_the_values_of_flags_are_no_scripts() {
    for line in [
        "cd R/ && uv run ruff check .",
        "cd R/ && bun run lint",
        "cd R/ && bash -euo pipefail a.sh",
        "cd R/ && node -e process.exitCode=0",
        "cd R/ && npx -y @a/b",
        "node --env-file R/a.env R/a.js",
        "node R/a",
        "bash R/a.sh R/new.sh",
        r#"PLUGIN_ROOT=R/; "$PLUGIN_ROOT/a.sh""#,
    ] {
        assert_eq!(of_line(line), [], "{line}");
    }
    for line in [
        "(cd R/ && ./a.sh); ./of-the-project.sh",
        "cd R/ && npm run build && node dist/a.js",
        "source R/a.sh",
        "[[ -n $A ]]",
    ] {
        assert_eq!(of_line(line), [Outcome::Warn], "{line}");
    }
}

#[test]
fn what_a_script_imports_has_to_load_too() {
    let with = |file: &str, text: &str| {
        let folder = running(format!(r#"node "$CLAUDE_PLUGIN_ROOT/{file}""#)).file(file, text);
        checked(
            folder
                .file("sound.js", "require('./a');")
                .file("lib/index.js", "")
                .file("broken.js", "\n("),
        )
    };
    assert_clean(&with(
        "a.js",
        "require('./sound');\nrequire('./lib');\ntry {\n  require('./gone');\n} catch {}",
    ));
    for (file, text, evidence) in [
        (
            "a.js",
            "const a = require('./gone');",
            "imports ./gone, which does not exist",
        ),
        ("a.js", "require('./broken');", "imports broken.js, line 2"),
        (
            "a.mjs",
            "import './sound';",
            "imports ./sound, which does not exist",
        ),
        ("a.cjs", "import './sound.js';", "Cannot use import"),
    ] {
        assert_tripped(&with(file, text), "claude.hook_scripts", evidence);
    }
}

#[test]
fn a_link_that_leads_nowhere_fails_and_a_circle_of_links_is_followed_once() {
    let folder = Folder::claude()
        .file("commands/a.md", DESCRIBED)
        .file(SKILL, DESCRIBED);
    let link =
        |target, at: &str| std::os::unix::fs::symlink(target, folder.as_ref().join(at)).unwrap();
    (0..20).for_each(|number| link(".", &format!("commands/{number}")));
    assert_clean(&check(&folder).block());
    ["agents", "skills/b"]
        .iter()
        .for_each(|at| link("gone", at));
    let report = check(&folder).block();
    for file in ["agents", "skills/b"] {
        assert_tripped(
            &report,
            "claude.skills",
            &format!("{file}:1: it is a link that leads nowhere"),
        );
    }
}

#[test]
fn slips_that_lose_a_hook_or_a_part_are_named() {
    let twice = with_file(
        "hooks/hooks.json",
        "{\"hooks\": {\"Stop\": [{}],\n\"Stop\": []}}",
    );
    assert_tripped(
        &twice,
        "claude.hooks",
        "hooks.json:2: hooks.Stop is given twice",
    );
    let editors = with_file(".mcp.json", r#"{"servers": {"a": {"command": "a"}}}"#);
    assert_tripped(&editors, "claude.servers", "has to be `mcpServers`");
    let misplaced = checked(running(json!({"command": "true", "matcher": "Bash"})));
    assert_warns(&misplaced, "claude.hooks", "it goes beside `hooks`");
    assert_warns(
        &with_matcher("SessionStart", "start"),
        "claude.matchers",
        "starts by startup",
    );
    assert_warns(
        &with_file("command/a.md", DESCRIBED),
        "claude.layout",
        "is called commands",
    );
    let server = with_servers(
        json!({"a": {"command": "uv", "args": ["run", "${CLAUDE_PLUGIN_ROOT}/gone.py"]}}),
    );
    let report = Checker::new().env("PATH", "/nowhere").path(&server).block();
    assert_tripped(&report, "claude.servers", "gone.py does not exist");
}

#[test]
fn a_skills_file_stands_for_its_plugin() {
    let folder = running(SCRIPT).file(SKILL, DESCRIBED);
    let report = check(folder.as_ref().join(SKILL)).block();
    assert_eq!(report.ids(Outcome::Fail), ["claude.hook_scripts"]);
}

#[test]
fn plugins_further_down_are_named() {
    let folder = Folder::empty().file(
        "good/.claude-plugin/plugin.json",
        Folder::manifest(json!({})),
    );
    let others = [
        "packages/a/.claude-plugin/plugin.json",
        "plugins/kind/b/hooks/hooks.json",
        "shop/.claude-plugin/marketplace.json",
    ];
    let folder = others.iter().fold(folder, |it, file| it.file(file, "{"));
    for checker in [Checker::new(), Checker::new().agent("claude")] {
        let report = checker.path(&folder).block();
        assert_clean(&report);
        let named = Vec::from_iter(report.not_checked.iter().map(|it| &it.file));
        assert_eq!(named, ["packages/a", "plugins/kind/b", "shop"]);
    }
}
