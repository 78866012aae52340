//! The checks, on plugins that behave and on folders that are broken.

use std::fs;
use std::process::Command;

use rehearsal_fakehost::{Checker, Outcome, Report, check};
use rehearsal_fakeplugin::{FakePlugin, Fault, On};
use rehearsal_staging::synaps::{Defect, Plugin, Root};
use serde_json::json;

use super::*;

fn findings(report: &Report) -> Vec<&'static str> {
    [report.ids(Outcome::Fail), report.ids(Outcome::Warn)].concat()
}

#[test]
fn a_plugin_that_behaves_passes_every_check_in_three_launches() {
    let schema = json!({"type": "object"});
    let plugin = (FakePlugin::synaps().describe_tool("echo", "Echoes", schema.clone())).start();
    let field = json!({"key": "f", "label": "F", "editor": "custom"});
    let manifest = json!({
        "provides": {"sidecar": {"command": "x"}},
        "settings": {"categories": [{"id": "c", "label": "C", "fields": [field]}]},
    });
    let root = stage(&plugin, |it| {
        let it = it
            .deferred_tool("echo", "Echoes", schema)
            .hook("on_compaction");
        it.manifest(manifest).skill("sum", "Sums: all", "Add them.")
    });
    let report = checker().path(root.plugin_dir()).block();
    assert_eq!(
        report.ids(Outcome::Pass).len(),
        report.checks.len(),
        "{report}"
    );
    assert_eq!(plugin.launches().len(), 3);
    for name in [
        "info.get",
        "sidecar.spawn_args",
        "settings.editor.open",
        "on_compaction",
        "echo",
    ] {
        assert_eq!(plugin.calls(name).len(), 1, "{name}");
    }
}

#[test]
fn the_sample_gets_no_finding_from_its_folder_or_as_a_command() {
    let checker = Checker::new().call("add", json!({"n": 2}));
    let mut command = Command::new("python3");
    command.arg(tally().join("tally.py"));
    for report in [checker.clone().path(tally()), checker.synaps(command)] {
        let report = report.block();
        assert!(findings(&report).is_empty(), "{report}");
        assert!(report.ids(Outcome::Pass).contains(&"synaps.hook_result"));
    }
}

#[test]
fn no_tool_provider_or_command_is_called_unasked() {
    let plugin = FakePlugin::synaps().provider("lab", ["tiny"]).start();
    Checker::new()
        .synaps(Command::new(plugin.path()))
        .block()
        .assert_passed();
    for method in [
        "tool.call",
        "provider.complete",
        "provider.stream",
        "command.invoke",
    ] {
        assert_eq!(plugin.calls(method), []);
    }
}

#[test]
fn each_broken_folder_is_one_finding() {
    use Defect::*;
    let unrecognised = [RootMissing, ManifestMissing, ManifestMisplaced];
    for defect in (Defect::all().into_iter()).filter(|it| !unrecognised.contains(it)) {
        let plugin = FakePlugin::synaps().start();
        let staged = Plugin::new("fake").fake(&plugin);
        let root = Root::builder().plugin(staged).broken(defect).build();
        let expected: &[&str] = match defect {
            Disabled | ExtensionMissing => &[],
            RequiredSettingMissing => &["synaps.config"],
            ExecutableMissing | ExecuteBitMissing => &["synaps.starts"],
            SkillWithoutDescription => &["synaps.catalog"],
            _ => &["synaps.manifest"],
        };
        assert_eq!(
            findings(&check(root.plugin_dir()).block()),
            expected,
            "{defect}"
        );
    }
}

#[test]
fn each_skill_that_synaps_passes_over_is_named() {
    let root = Root::builder()
        .plugin(Plugin::new("skills").skill("a", "A", "Text."))
        .build();
    let sound = "---\r\nname: a\r\ndescription: \"b\"\r\n---\r\nText.";
    for (text, words) in [
        (sound.into(), ""),
        (String::new(), "does not start with frontmatter"),
        (format!("\u{feff}{sound}"), "starts with a byte order mark"),
        (format!("\n{sound}"), "nothing may come before"),
        (sound.replace('\n', ""), "end in CR alone"),
        (sound.replace("---", "--- "), "has spaces in it"),
        (sound.replace("\n---", "\n"), "no second `---`"),
        (sound.replace("name: a", "name:"), "no one-line `name`"),
        (sound.replace("Text.", " "), "no text after"),
        (sound.replace('b', &"b".repeat(9000)), "over 8 KiB"),
        (sound.replace("Text", &"x".repeat(1 << 20)), "over 1 MiB"),
    ] {
        fs::write(root.plugin_dir().join("skills/a/SKILL.md"), text).unwrap();
        let report = check(root.plugin_dir()).block();
        assert_eq!(findings(&report).is_empty(), words.is_empty(), "{report}");
        assert_says(&report.get("synaps.catalog").unwrap().detail, words);
    }
}

#[test]
fn a_plugin_that_ignores_unknown_methods_only_warns() {
    let unknown = On::from_fn(|message| message.method.starts_with("rehearsal."));
    let plugin = faulty(unknown, Fault::NoReply);
    let _expiry = never_after_fault(&["rehearsal.unknown"], &plugin, "");
    let report = checker().synaps(Command::new(plugin.path())).block();
    assert_eq!(findings(&report), ["synaps.unknown_method"], "{report}");
    assert_eq!(plugin.calls("echo").len(), 1);
}

#[test]
fn a_parse_error_is_a_fair_reply_to_bad_input() {
    let error = json!({"code": -32700, "message": "parse error"});
    let reply = json!({"jsonrpc": "2.0", "id": null, "error": error});
    let plugin = faulty(On::bad_input(), Fault::Send(reply));
    let report = Checker::new().synaps(Command::new(plugin.path())).block();
    assert!(findings(&report).is_empty(), "{report}");
}

#[test]
fn a_plugin_that_only_floods_its_stdout_is_checked_to_the_end() {
    let _expiry = never_once(&["initialize"], |it| it.saw("violates"));
    let report = Checker::new()
        .synaps(Command::new("yes").arg("y".repeat(150)))
        .block();
    assert_eq!(findings(&report), ["synaps.starts", "synaps.clean_stdout"]);
}

#[test]
fn an_empty_list_passes_for_empty_capabilities() {
    let failed = |capabilities| {
        let result = json!({"protocol_version": 1, "capabilities": capabilities});
        let plugin = super::answering(On::handshake(), result);
        let report = Checker::new().synaps(Command::new(plugin.path())).block();
        report.ids(Outcome::Fail).join(" ")
    };
    assert_eq!(failed(json!([])), "");
    assert_eq!(failed(json!(["tools"])), "synaps.initialize");
}
