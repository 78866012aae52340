//! `check` against Claude Code: what it fails does not work there, and the mended twin does.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rehearsal::Scratch;
use rehearsal::agents::Output;
use rehearsal::fakehost::{Outcome, Rule, Severity, check};
use rehearsal::fakemodel::{FakeModel, Reply};
use serde_json::{Value, json};

use crate::pinned::{self, PATIENCE};

const MANIFEST: &str = ".claude-plugin/plugin.json";
const HOOKS: &str = "hooks/hooks.json";
const MARKETPLACE: &str = ".claude-plugin/marketplace.json";
const SKILL: &str = "skills/a/SKILL.md";
const TEXT: &str = "---\ndescription: MARK\n---\nText.\n";
const SCRIPT: &str = "#!/bin/sh\ntouch MARK\n";
const MODULE: &str = "export function register(on) { on('tool.call', { tool: 'Write' }, async () => ({ deny: 'MARK' })) }";

/// Paths with their texts. `MARK` becomes the plugin's name, and a manifest gets the usual fields.
type Files = Vec<(&'static str, Value)>;

fn write(parent: &Path, name: &str, files: &Files) -> PathBuf {
    let mut manifest =
        json!({"name": name, "version": "1.0.0", "description": "A", "author": {"name": "A"}});
    for (_, more) in files.iter().filter(|it| it.0 == MANIFEST) {
        manifest
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
    }
    let others = files.iter().filter(|it| it.0 != MANIFEST);
    for (file, content) in others.chain([&(MANIFEST, manifest)]) {
        let (path, text) = (
            parent.join(name).join(file),
            content.as_str().map_or(content.to_string(), Into::into),
        );
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("MARK", name)).unwrap();
    }
    parent.join(name)
}

fn claude(home: &Scratch, model: &FakeModel, args: &[&str]) -> Output {
    let mut claude = Command::new(pinned::bin().join("claude"));
    claude
        .env_clear()
        .envs(model.env())
        .env("PATH", pinned::path());
    claude
        .env("HOME", home.path())
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    Output::of(claude.args(args).current_dir(home), "", PATIENCE).block()
}

fn hook(event: &str, matcher: &str, key: &str) -> Value {
    let hook = json!({"type": "command", key: r#"sh "${CLAUDE_PLUGIN_ROOT}/s.sh""#});
    json!({"hooks": {event: [{"matcher": matcher, "hooks": [hook]}]}})
}

/// How a plugin shows that its part works.
#[derive(Clone, Copy)]
enum Sign {
    /// Its name is in what the model is sent.
    Told,
    /// It has made a file of its name.
    Ran,
    /// Claude Code lists it, with no error.
    Listed,
}

/// The end of a rule's id, the sign, and the files of the broken plugin and of its mended twin.
fn twins() -> Vec<(&'static str, Sign, [Files; 2])> {
    use Sign::{Listed, Ran, Told};
    let script = || ("s.sh", json!(SCRIPT));
    let hooked = |hooks| vec![(HOOKS, hooks), script()];
    let sound = || hooked(hook("PreToolUse", "Write", "command"));
    let skill = |file, text: &str| vec![(file, json!(text))];
    let versioned = |version| {
        vec![
            (MANIFEST, json!({"version": version})),
            (SKILL, json!(TEXT)),
        ]
    };
    let moduled = |text: &str| {
        vec![
            (HOOKS, json!({"modules": ["./r.js"]})),
            ("hooks/r.js", json!(text)),
        ]
    };
    let lsp = |extension: &str| {
        vec![(
            MANIFEST,
            json!({"lspServers": {"a": {"command": "true", "extensionToLanguage": {extension: "a"}}}}),
        )]
    };
    let monitor = json!({"name": "a", "command": "true", "description": "A"});
    let monitors = |value| vec![("monitors/monitors.json", value)];
    let remote = |kind| {
        vec![(
            ".mcp.json",
            json!({"a": {"type": kind, "url": "http://127.0.0.1:1/MARK"}}),
        )]
    };
    vec![
        (
            "manifest",
            Told,
            [versioned(json!(1)), versioned(json!("1"))],
        ),
        (
            "layout",
            Told,
            [skill("skills/b/a/SKILL.md", TEXT), skill(SKILL, TEXT)],
        ),
        (
            "layout",
            Told,
            [skill("skills/a.md", TEXT), skill(SKILL, TEXT)],
        ),
        (
            "skills",
            Told,
            [
                skill(SKILL, &TEXT.replace("MARK", "\"MARK\" a")),
                skill(SKILL, TEXT),
            ],
        ),
        (
            "hooks",
            Ran,
            [hooked(hook("PreToolUse", "", "bash")), sound()],
        ),
        (
            "hook_events",
            Ran,
            [hooked(hook("preToolUse", "", "command")), sound()],
        ),
        (
            "hook_events",
            Ran,
            [hooked(hook("BeforeTool", "", "command")), sound()],
        ),
        (
            "matchers",
            Ran,
            [hooked(hook("PreToolUse", "Write(*)", "command")), sound()],
        ),
        (
            "hook_scripts",
            Ran,
            [
                vec![sound().remove(0), ("s.sh", json!("fi\ntouch MARK\n"))],
                sound(),
            ],
        ),
        (
            "settings",
            Ran,
            [
                vec![
                    ("settings.json", hook("PreToolUse", "", "command")),
                    script(),
                ],
                sound(),
            ],
        ),
        (
            "modules",
            Told,
            [moduled(&format!("{MODULE} }}")), moduled(MODULE)],
        ),
        ("lsp_servers", Listed, [lsp("go"), lsp(".go")]),
        (
            "monitors",
            Listed,
            [
                monitors(json!({"monitors": [monitor]})),
                monitors(json!([monitor])),
            ],
        ),
        ("servers", Listed, [remote("remote"), remote("http")]),
    ]
}

#[test]
fn each_rule_fails_a_plugin_that_does_not_work_and_passes_its_twin_that_does() {
    let (twins, dir) = (twins(), Scratch::new("twins"));
    let rules = Rule::all()
        .into_iter()
        .filter(|it| it.severity == Severity::Must);
    for rule in rules.filter_map(|it| it.id.strip_prefix("claude.")) {
        assert!(
            rule == "marketplace" || twins.iter().any(|it| it.0 == rule),
            "{rule} has no twins"
        );
    }
    // A module that denies the call would keep the others' hooks from running.
    for (is_mended, is_a_module) in [(false, false), (true, false), (false, true), (true, true)] {
        let (model, home) = (pinned::model(), Scratch::new("home"));
        model.add([Reply::write_file("a.txt", "a"), Reply::text("Done.")]);
        let chosen = twins
            .iter()
            .enumerate()
            .filter(|(_, it)| (it.0 == "modules") == is_a_module);
        let plugins = Vec::from_iter(chosen.map(|(index, (rule, sign, files))| {
            let name = format!("twin-{index}-{is_mended}");
            let folder = write(dir.path(), &name, &files[usize::from(is_mended)]);
            let report = check(&folder).block();
            let expected = Vec::from_iter((!is_mended).then(|| format!("claude.{rule}")));
            assert_eq!(report.ids(Outcome::Fail), expected, "{report}");
            (name, folder.display().to_string(), *sign)
        }));
        let mut args = vec![
            "-p",
            "Go",
            "--allowedTools",
            "Write",
            "--output-format",
            "stream-json",
            "--verbose",
        ];
        args.extend(plugins.iter().flat_map(|it| ["--plugin-dir", &it.1]));
        let output = claude(&home, &model, &args);
        let lines = output
            .stdout
            .lines()
            .map(|it| serde_json::from_str::<Value>(it).unwrap());
        let init = lines
            .into_iter()
            .find(|it| it["subtype"] == "init")
            .unwrap();
        let sent = String::from_iter(model.requests().iter().map(|it| it.body.to_string()));
        for (name, _, sign) in plugins {
            let works = match sign {
                // Without its description, a skill is still listed by its name.
                Sign::Told => sent.replace(&format!("{name}:"), "").contains(&name),
                Sign::Ran => home.path().join(&name).exists(),
                Sign::Listed => {
                    init["plugins"].to_string().contains(&name)
                        && !init["plugin_errors"].to_string().contains(&name)
                }
            };
            assert_eq!(works, is_mended, "{name}: {}", init["plugin_errors"]);
        }
    }
}

fn shop(top: Value, entry: Value) -> Files {
    let mut file = json!({"name": "shop", "owner": {"name": "A"}, "plugins": [{"name": "MARK", "source": "./"}]});
    file["plugins"][0]
        .as_object_mut()
        .unwrap()
        .extend(entry.as_object().unwrap().clone());
    file.as_object_mut()
        .unwrap()
        .extend(top.as_object().unwrap().clone());
    vec![(MARKETPLACE, file)]
}

#[test]
fn a_marketplace_that_fails_cannot_be_installed_from_and_its_twin_can() {
    let (model, dir) = (pinned::model(), Scratch::new("shops"));
    for (name, source, works) in [("broken", "./gone", false), ("mended", "./", true)] {
        let (folder, home) = (
            write(
                dir.path(),
                name,
                &shop(json!({}), json!({"source": source})),
            ),
            Scratch::new("home"),
        );
        let added = claude(
            &home,
            &model,
            &["plugin", "marketplace", "add", folder.to_str().unwrap()],
        );
        assert!(added.success(), "{added}");
        let installed = claude(
            &home,
            &model,
            &["plugin", "install", &format!("{name}@shop")],
        );
        assert_eq!(
            (installed.success(), check(folder).block().passed()),
            (works, works),
            "{installed}"
        );
    }
}

#[test]
fn wherever_its_validator_has_an_error_there_is_a_finding() {
    let lsp = |more: &str, value: Value| json!({"lspServers": {"a": {"command": "true", "extensionToLanguage": {".a": "a"}, more: value}}});
    let monitor = json!({"name": "a", "command": "true", "description": "A"});
    let option = json!({"type": "string", "title": "A", "description": "A", "colour": 1});
    let manifests = [
        json!({"name": "claude-extras"}),
        json!({"name": "an-official-anthropic-kit"}),
        json!({"name": "a b"}),
        json!({"author": {"name": ""}}),
        json!({"homepage": "home"}),
        json!({"repository": {"url": "a"}}),
        json!({"keywords": "a"}),
        json!({"dependencies": ["a b"]}),
        json!({"channels": [{}]}),
        json!({"userConfig": {"a": option}}),
        json!({"commands": {"a": {}}}),
        json!({"commands": {"a": {"source": "./gone.md"}}}),
        json!({"skills": format!("./{MANIFEST}")}),
        json!({"agents": "./.claude-plugin"}),
        json!({"outputStyles": "./gone"}),
        json!({"mcpServers": {"a": {"type": "http", "url": "a"}}}),
        json!({"mcpServers": {"a": {"type": "http", "url": "http://127.0.0.1:1/${user_config.a}"}}}),
        json!({"experimental": {"monitors": [monitor, monitor]}}),
        lsp("colour", json!(1)),
        lsp("command", json!("true a")),
    ];
    let fields = [
        "allowed-tools: 7",
        "name: 7",
        "shell: zsh",
        "- a",
        "description: [a]",
    ];
    let modules = [
        "export const a = 1",
        "import './gone.js'\nexport function register() {}",
    ];
    let mut cases = Vec::from_iter(manifests.map(|it| vec![(MANIFEST, it)]));
    cases.extend(fields.map(|it| vec![("commands/a.md", json!(format!("---\n{it}\n---\n")))]));
    cases.extend(modules.map(|it| {
        vec![
            (HOOKS, json!({"modules": ["r.js"]})),
            ("hooks/r.js", json!(it)),
        ]
    }));
    cases.extend([json!({}), json!({"modules": ["../../r.js"]})].map(|it| vec![(HOOKS, it)]));
    let tops = [
        json!({"name": "a+b"}),
        json!({"name": "inline"}),
        json!({"name": "official-claude-kits"}),
        json!({"owner": "A"}),
    ];
    cases.extend(tops.map(|it| shop(it, json!({}))));
    let entries = [
        json!({"source": "a"}),
        json!({"tags": "a"}),
        json!({"source": {"source": "pip"}}),
        json!({"strict": false, "skills": "./"}),
    ];
    cases.extend(entries.map(|it| shop(json!({}), it)));

    let (model, dir) = (pinned::model(), Scratch::new("cases"));
    let sound = [vec![], shop(json!({}), json!({}))];
    for (index, files) in sound.iter().chain(&cases).enumerate() {
        let folder = write(dir.path(), &format!("case-{index}"), files);
        let theirs = claude(
            &dir,
            &model,
            &["plugin", "validate", folder.to_str().unwrap()],
        );
        let report = check(&folder).block();
        let mut findings = report.checks.iter().flat_map(|it| &it.findings);
        let is_found = findings.any(|it| !it.text.contains("has no description"));
        let is_broken = index >= sound.len();
        assert_eq!(
            (!theirs.success(), is_found),
            (is_broken, is_broken),
            "{files:?}\n{theirs}\n{report}"
        );
    }
}
