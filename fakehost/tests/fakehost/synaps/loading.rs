//! Starting a plugin, from a command or from its folder.

use std::process::Command;

use rehearsal_fakehost::HostErrorKind;
use rehearsal_fakehost::synaps::{Health, Host};
use rehearsal_fakeplugin::{FakePlugin, Fault, On};
use rehearsal_staging::synaps::{Defect, Plugin, Root, Verdict};
use rehearsal_support::{Ending, Scratch};
use serde_json::{Value, json};

use super::*;

#[test]
fn the_sample_adds_and_passes_its_check() {
    let host = Host::load(tally()).block().unwrap();
    let total = host.call_tool("add", json!({"n": 2})).block().unwrap();
    assert_eq!((total, host.id()), (json!(2), "synaps-tally"));
    assert_eq!(host.violations(), []);
    rehearsal_fakehost::check(tally()).block().assert_passed();
}

#[test]
fn a_command_runs_in_its_folder_if_it_has_one() {
    let (plugin, folder) = (FakePlugin::synaps().start(), Scratch::new("plugin"));
    let host = start(builder().id("one").setting("colour", "red"), &plugin);
    let expected = json!({
        "synaps_version": "0.11.1", "extension_protocol_version": 1,
        "plugin_id": "one", "plugin_root": null, "config": {"colour": "red"},
    });
    assert_eq!(params(&plugin, "initialize"), expected);
    assert_eq!(host.pid(), Some(plugin.launches()[0].pid));
    assert_eq!(host.declarations().tools[0].name, "echo");

    let mut command = Command::new(plugin.path());
    let _host = Host::spawn(&*command.current_dir(folder.path())).block();
    assert_eq!(
        params(&plugin, "initialize")["plugin_root"],
        json!(folder.path())
    );
    assert_eq!(plugin.launches()[1].dir, folder.path());
    assert_eq!(plugin.violations(), []);
}

#[test]
fn only_five_variables_reach_the_plugin_unless_more_are_passed() {
    let plugin = FakePlugin::synaps().start();
    let root = stage(&plugin, |it| it);
    let builder = builder().env("LANG", "fr").env("SECRET", "no");
    let builder = builder
        .env("EXTRA", "yes")
        .pass_env("EXTRA")
        .pass_env("HOME");
    let _loaded = builder.clone().load(root.plugin_dir()).block().unwrap();
    let _spawned = start(builder, &plugin);
    for launch in plugin.wait_launches(2).block() {
        let mut env = json!(launch.env).as_object().unwrap().clone();
        env.retain(|name, _| !["PATH", "HOME", "TERM", "XDG_RUNTIME_DIR"].contains(&&**name));
        assert_eq!(Value::from(env), json!({"LANG": "fr", "EXTRA": "yes"}));
    }
}

#[test]
fn an_argument_that_names_a_file_in_the_folder_becomes_absolute() {
    let plugin = FakePlugin::synaps().start();
    let args = json!({"extension": {"args": ["data.txt", "absent.txt", ".."]}});
    let root = stage(&plugin, |it| it.file("data.txt", "").manifest(args));
    let _host = Host::load(root.plugin_dir()).block().unwrap();
    let file = root.plugin_dir().join("data.txt").display().to_string();
    assert_eq!(plugin.launches()[0].args(), [&file, "absent.txt", ".."]);
}

#[test]
fn each_setting_comes_from_its_first_source_and_a_secret_is_masked() {
    let plugin = faulty(On::any_tool(), Fault::NoReply);
    let entry = |key: &str| json!({"key": key, "secret_env": key.to_uppercase(), "default": 1});
    let mut entries = Vec::from(["over-ride", "vault", "given", "filed", "unset"].map(entry));
    entries.push(json!({"key": "root", "host_context": "project_root"}));
    let file = "# filed = comment\ngiven = file\n filed=file \nfiled = later\nundeclared = x";
    let manifest = json!({"extension": {"config": entries}});
    let root = stage(&plugin, |it| it.manifest(manifest).file("config", file));
    let builder = (builder().env("SYNAPS_EXTENSION_FAKE_OVER_RIDE", "variable"))
        .env("VAULT", "open-sesame")
        .env("SYNAPS_PROJECT_ROOT", "/project")
        .setting("vault", "stored")
        .setting("given", "builder");
    let host = builder.load(root.plugin_dir()).block().unwrap();
    let expected = json!({
        "over-ride": "variable", "vault": "open-sesame", "given": "builder",
        "filed": "file", "unset": 1, "root": "/project",
    });
    assert_eq!(params(&plugin, "initialize")["config"], expected);

    let call = host.call_tool("echo", json!(1)).within(SHORT);
    let failure = call.fallible().block().unwrap_err().to_string();
    assert_says(&failure, "initialize");
    assert!(!failure.contains("sesame"), "{failure}");
    plugin.wait_fired(1).block();
}

#[test]
fn a_folder_loads_exactly_when_synaps_would_start_it() {
    // That one is in the host's own config.
    for defect in Defect::all()
        .into_iter()
        .filter(|it| *it != Defect::Disabled)
    {
        let plugin = FakePlugin::synaps().start();
        let staged = Plugin::new("fake").fake(&plugin);
        let root = Root::builder().plugin(staged).broken(defect).build();
        let kind = Host::load(root.plugin_dir())
            .block()
            .err()
            .map(|it| it.kind);
        let expected = match defect.verdict() {
            Verdict::SkillDropped => None,
            Verdict::Rejected(words) if words.contains("spawn") => Some(HostErrorKind::Spawn),
            _ => Some(HostErrorKind::Manifest),
        };
        assert_eq!(kind, expected, "{defect}");
    }
}

#[test]
fn a_bad_declaration_fails_the_load_by_its_name_and_the_plugin_is_shut_down() {
    let tools = "/result/capabilities/tools/0";
    let fault = Fault::Set(format!("{tools}/name"), json!("a:b"));
    let plugin = faulty(On::handshake(), fault);
    let error = Host::spawn(Command::new(plugin.path()))
        .block()
        .unwrap_err();
    assert_eq!(error.kind, HostErrorKind::Protocol);
    assert_says(&error.message, "`capabilities.tools[0].name` must be");
    assert_eq!(plugin.calls("shutdown").len(), 1);
    assert_eq!(plugin.wait_gone(1).block().len(), 1);
}

#[test]
fn a_tool_without_its_permission_fails_the_load() {
    let plugin = FakePlugin::synaps().start();
    let root = stage(&plugin, |it| it.permissions(["memory.read"]));
    let error = Host::load(root.plugin_dir()).block().unwrap_err();
    let words = "the tool \"echo\" needs the permission \"tools.register\"";
    assert_says(error.message, words);
}

#[test]
fn a_failed_start_has_the_status_and_the_stderr() {
    let mut command = Command::new("sh");
    command.args(["-c", "echo no such module >&2; exit 4"]);
    let error = Host::spawn(command).block().unwrap_err();
    assert_eq!(error.ending, Some(Ending::Exited(4)));
    assert_eq!(error.stderr, "no such module\n");
    assert_says(
        error,
        "cannot load sh: initialize: the plugin exited with 4",
    );
}

#[test]
fn the_first_handshake_has_a_timeout() {
    let mut command = Command::new("sleep");
    command.arg("60");
    let error = builder().timeout(SHORT).spawn(command).block();
    assert_eq!(error.unwrap_err().kind, HostErrorKind::TimedOut);
}

#[test]
fn the_test_can_shake_hands_itself_and_a_restart_repeats_its_config() {
    let plugin = faulty(On::any_tool().once(), Fault::Exit(1));
    let host = start(builder().uninitialized(), &plugin);
    assert_eq!(host.lifecycle().health, Health::Loaded);
    let declared = host.initialize(Some("/root".as_ref()), json!({"n": 1}));
    assert_eq!(declared.block(), Ok(host.declarations()));
    assert_eq!(host.lifecycle().health, Health::Running);
    assert_eq!(params(&plugin, "initialize")["plugin_root"], "/root");

    echo(&host, "a").unwrap();
    assert_eq!(
        plugin.calls("initialize")[1].params["config"],
        json!({"n": 1})
    );
}

#[test]
fn a_setting_that_makes_no_sense_is_refused_with_those_that_do() {
    for (builder, words) in [
        (builder().permissions(["memory"]), "only tools.register"),
        (builder().method_timeout("tool", SHORT), "tool.call"),
        (builder().version("next"), "three numbers"),
    ] {
        assert_says(builder.load(tally()).fallible().block().unwrap_err(), words);
    }
}
