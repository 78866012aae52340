//! Which plugins a path holds, and that each is judged by itself.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use rehearsal_fakehost::{Checker, Outcome, check};
use rehearsal_support::Scratch;
use serde_json::{Value, json};

fn write(file: &Path, json: Value) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, json.to_string()).unwrap();
}

fn idle(folder: &Path) {
    let manifest = json!({"id": "idle", "name": "Idle", "version": "1.0.0"});
    write(&folder.join("byob-plugin.json"), manifest);
}

fn synaps(folder: &Path, command: &str) {
    let extension = json!({"runtime": "process", "command": command, "args": ["100"], "permissions": ["tools.register"]});
    let manifest = json!({"name": "a", "extension": extension});
    write(&folder.join(".synaps-plugin/plugin.json"), manifest);
}

#[test]
fn no_plugin_of_a_repository_hides_another() {
    let dir = Scratch::new("many");
    for folder in ["a b", "plugins/a b", "plugins/c"] {
        idle(&dir.path().join(folder));
    }
    write(&dir.path().join(".mcp.json"), json!({"mcpServers": {}}));
    let report = check(dir.path()).block();
    let subjects = BTreeSet::from_iter(report.checks.iter().flat_map(|it| it.subject.as_deref()));
    assert_eq!(subjects, ["a b", "c", "plugins/a b"].into());
    assert!(report.get("claude.servers").is_some(), "{report}");
}

#[test]
fn a_link_is_checked_under_its_own_name() {
    let dir = Scratch::new("link");
    synaps(&dir.path().join("a.bak"), "false");
    symlink("a.bak", dir.path().join("a")).unwrap();
    let failed = |path| check(dir.path().join(path)).block().ids(Outcome::Fail);
    assert_eq!(failed("a.bak"), ["synaps.manifest"]);
    for path in ["a", "a/", "a/.", "a/.synaps-plugin/plugin.json"] {
        assert_eq!(failed(path), ["synaps.starts"], "{path}");
    }
}

#[cfg(feature = "lip")]
#[test]
fn a_lip_root_behind_a_link_is_checked() {
    let dir = Scratch::new("link");
    write(&dir.path().join("a/a.backendplugin.json"), json!({}));
    symlink("a", dir.path().join("b")).unwrap();
    let report = check(dir.path().join("b")).block();
    assert_eq!(report.ids(Outcome::Fail), ["lip.manifest"]);
}

#[test]
fn the_deadline_names_the_plugin_that_met_it_and_those_left_out() {
    let dir = Scratch::new("late");
    idle(&dir.path().join("a"));
    synaps(&dir.path().join("b"), "sleep");
    idle(&dir.path().join("c"));
    // The first plugin has nothing to wait for, so the deadline cannot come in it.
    let checker = Checker::new().deadline(Duration::from_millis(100));
    let report = checker.path(dir.path()).block();
    let late = &report.get("check.in_time").unwrap().detail;
    assert!(late.ends_with("in b; not checked: c"), "{report}");
    let mut of_a = report.checks.iter().filter(|it| it.id.starts_with("byob."));
    assert!(!of_a.any(|it| it.detail.contains("stopped")), "{report}");
}

#[test]
fn a_known_failure_can_name_one_plugin_or_one_server() {
    let dir = Scratch::new("known");
    for name in ["a", "a b"] {
        let server = json!({"command": "false"});
        let servers = json!({"mcpServers": {"x": server, "y": server}});
        write(&dir.path().join(name).join(".mcp.json"), servers);
    }
    let failing = |list: &str| {
        let file = dir.path().join("known.yaml");
        fs::write(&file, list).unwrap();
        let report = Checker::new().known_failures(file).path(dir.path()).block();
        assert!(report.get("mcp.starts [a, y]").is_some(), "{report}");
        let failed = report
            .checks
            .iter()
            .filter(|it| it.outcome == Outcome::Fail);
        Vec::from_iter(failed.map(|it| format!("{} [{}]", it.id, it.subject.as_ref().unwrap())))
    };
    assert_eq!(
        failing("mcp.starts [a]: why\nmcp.starts [a b, x]: why\n"),
        ["mcp.starts [a b, y]"]
    );
    assert_eq!(
        failing("mcp.starts\nclaude.servers [a b]\nclaude.servers [c]\n"),
        ["claude.servers [a b]"]
    );
}

#[test]
fn a_check_gives_its_variables_as_each_host_would() {
    let dir = Scratch::new("env");
    let tell = json!(["-c", "echo \"got $COLOUR\" >&2; exit 1"]);
    let server = json!({"mcpServers": {"a": {"command": "sh", "args": tell}}});
    write(&dir.path().join("mcp/.mcp.json"), server);
    let manifest = json!({
        "id": "a", "name": "A", "version": "1.0.0",
        "backend": {"command": "sh", "args": tell},
        "settings": [{"key": "COLOUR", "label": "C", "required": true}],
    });
    write(&dir.path().join("byob/byob-plugin.json"), manifest);
    let extension = json!({
        "runtime": "process", "command": "sh", "args": tell, "permissions": ["tools.register"],
        "config": [{"key": "colour", "required": true, "secret_env": "COLOUR"}],
    });
    let manifest = json!({"name": "a", "extension": extension});
    write(
        &dir.path().join("synaps/.synaps-plugin/plugin.json"),
        manifest,
    );
    let report = Checker::new().env("COLOUR", "red").path(dir.path()).block();
    let told = |id| report.get(id).unwrap().detail.contains("got red");
    assert!(told("mcp.starts") && told("byob.starts"), "{report}");
    assert_eq!(report.get("synaps.config").unwrap().outcome, Outcome::Pass);
}

#[test]
fn a_host_says_what_its_user_may_have_overlooked() {
    use rehearsal_fakehost::{byob, hooks, mcp, synaps};

    let (guard, tally) = (
        crate::fixture("plugins/claude-guard"),
        crate::fixture("plugins/byob-tally"),
    );
    let misspelt = hooks::Host::builder().setting("colour", "red");
    for (error, hint) in [
        (
            byob::Host::load(&guard).block().err(),
            "; it is a Claude Code plugin",
        ),
        (
            synaps::Host::load(&tally).block().err(),
            "; it is a byob plugin",
        ),
        (
            hooks::Host::load("absent").block().err(),
            "; the current directory is /",
        ),
        (
            misspelt.load(&guard).block().err(),
            r#"has no option "colour""#,
        ),
        (
            mcp::Host::spawn(std::process::Command::new("sh server.sh"))
                .block()
                .err(),
            "given apart from it",
        ),
    ] {
        let error = error.expect(hint);
        assert!(error.message.contains(hint), "{error}");
    }
}

#[test]
fn the_file_that_is_given_is_the_file_that_is_checked() {
    let dir = Scratch::new("file");
    let at = |file: &str| dir.path().join(file);
    let serving = |name: &str| json!({"mcpServers": {name: {"command": "false"}}});
    write(&at(".mcp.json"), serving("usual"));
    write(&at("prod.mcp.json"), serving("prod"));
    write(&at("bad.mcp.json"), json!([]));
    write(&at("a/hooks/hooks.json"), json!({"hooks": 1}));
    idle(dir.path());
    let failed = |file: &str| {
        let report = check(at(file)).block();
        let failed = report
            .checks
            .into_iter()
            .filter(|it| it.outcome == Outcome::Fail);
        String::from_iter(failed.map(|it| format!("{} {:?}: {}", it.id, it.subject, it.detail)))
    };
    for (file, start) in [
        (".mcp.json", r#"mcp.starts Some("usual")"#),
        ("prod.mcp.json", r#"mcp.starts Some("prod")"#),
        (
            "bad.mcp.json",
            "claude.servers None: bad.mcp.json:1: it must be an object",
        ),
        (
            "a/hooks/hooks.json",
            "claude.hooks None: hooks/hooks.json:1: hooks must be",
        ),
    ] {
        assert!(failed(file).starts_with(start), "{file}: {}", failed(file));
    }
    assert_eq!(failed("byob-plugin.json"), "");
    for file in ["package.json", "hob-plugin.json"] {
        write(&at(file), json!({}));
        let error = check(at(file)).fallible().block().unwrap_err().to_string();
        assert!(error.contains(&format!("{file}: it is none of")), "{error}");
    }
}

#[cfg(feature = "lip")]
#[test]
fn one_manifest_of_a_lip_root_is_checked_alone() {
    let dir = Scratch::new("root");
    let [a, b] = ["a", "b"].map(|name| dir.path().join(format!("{name}.backendplugin.json")));
    [&a, &b].iter().for_each(|file| write(file, json!({})));
    let report = check(b).block();
    assert_eq!(report.ids(Outcome::Fail), ["lip.manifest"]);
    assert!(report.get("lip.manifest [b]").is_some(), "{report}");
}

#[test]
fn a_named_call_that_is_never_made_fails_unless_that_is_known() {
    let dir = Scratch::new("calls");
    let at = |file: &str| dir.path().join(file);
    write(
        &at("no tools/.claude-plugin/plugin.json"),
        json!({"name": "a"}),
    );
    let byob = |folder: &str, run: &str, backend: Value| {
        let tools = json!([{"name": "add", "description": "A", "run": run}]);
        let manifest = json!({"id": "a", "name": "A", "backend": backend, "tools": tools});
        write(&at(folder).join("byob-plugin.json"), manifest);
    };
    byob("native", "backend", json!({"native": "a"}));
    byob("script", "byob-plugin.json", json!({"native": "a"}));
    for (folder, id) in [
        ("no tools", "check.named_tools"),
        ("native", "check.named_tools"),
        ("script", "byob.named_calls"),
    ] {
        let calling = || Checker::new().call("add", json!({}));
        assert_eq!(calling().path(at(folder)).block().ids(Outcome::Fail), [id]);
        calling()
            .known_failure(id)
            .path(at(folder))
            .block()
            .assert_passed();
    }
}

#[test]
fn a_strict_check_fails_on_each_warning_that_is_not_known() {
    let dir = Scratch::new("strict");
    write(
        &dir.path().join(".claude-plugin/plugin.json"),
        json!({"name": "a"}),
    );
    let found = |checker: Checker| {
        let report = checker.path(dir.path()).block();
        [Outcome::Fail, Outcome::Warn].map(|it| report.ids(it).join(" "))
    };
    let (id, strict) = ("claude.metadata", || Checker::new().strict());
    assert_eq!(found(Checker::new()), ["", id]);
    assert_eq!(found(strict()), [id, ""]);
    assert_eq!(found(strict().known_failure(id)), ["", id]);
}

fn with_hooks(folder: &Path, manifest: &str, event: &str) {
    let hooks = json!({"hooks": {event: [{"hooks": [{"type": "command", "command": "true"}]}]}});
    write(&folder.join("hooks/hooks.json"), hooks);
    write(
        &folder.join(manifest),
        json!({"name": "a", "version": "1.0.0"}),
    );
}

#[test]
fn each_agents_plugin_is_held_to_its_own_rules_alone() {
    for (manifest, event, agent) in [
        (".claude-plugin/plugin.json", "PreToolUse", "claude"),
        ("gemini-extension.json", "BeforeTool", "gemini"),
        (".codex-plugin/plugin.json", "PreToolUse", "codex"),
        (".factory-plugin/plugin.json", "PreToolUse", "droid"),
        ("plugin.json", "preToolUse", "copilot"),
    ] {
        let dir = Scratch::new("other");
        with_hooks(dir.path(), manifest, event);
        for path in ["", manifest, "hooks/hooks.json"] {
            let report = check(dir.path().join(path)).block();
            let families = report
                .ids(Outcome::Pass)
                .into_iter()
                .filter_map(|it| it.split('.').next());
            assert_eq!(
                BTreeSet::from_iter(families),
                [agent, "check"].into(),
                "{report:#}"
            );
            report.assert_passed();
        }
    }
}

#[test]
fn in_a_file_that_two_agents_share_the_others_events_are_no_fault() {
    let dir = Scratch::new("shared");
    with_hooks(dir.path(), ".claude-plugin/plugin.json", "BeforeTool");
    let failed = |checker: Checker| checker.path(dir.path()).block().ids(Outcome::Fail);
    assert_eq!(failed(Checker::new()), ["claude.hook_events"]);
    with_hooks(dir.path(), "gemini-extension.json", "BeforeTool");
    assert_eq!(failed(Checker::new()), [""; 0]);
    assert_eq!(failed(Checker::new().agent("claude")), [""; 0]);
    with_hooks(dir.path(), "gemini-extension.json", "preToolUse");
    assert_eq!(
        failed(Checker::new()),
        ["claude.hook_events", "gemini.hook_events"]
    );
}

#[test]
fn a_repository_has_each_plugin_checked_as_what_it_is() {
    let dir = Scratch::new("mixed");
    synaps(&dir.path().join("a"), "false");
    write(&dir.path().join("a/skills/s/SKILL.md"), json!(""));
    for name in ["b", "c"] {
        with_hooks(&dir.path().join(name), ".claude-plugin/plugin.json", "Stop");
    }
    let report = check(dir.path()).block();
    let end = ", which holds 2 Claude Code plugins and a Synaps plugin";
    assert!(
        report.target.ends_with(end) && report.not_checked.is_empty(),
        "{report}"
    );
}
