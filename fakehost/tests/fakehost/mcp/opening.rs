use std::process::Command;
use std::time::Duration;

use rehearsal_fakehost::HostErrorKind;
use rehearsal_fakehost::mcp::{Era, Host};
use rehearsal_fakeplugin::{FakePlugin, Fault, Mode, On};
use rehearsal_support::Ending;
use serde_json::json;

use super::command;

const BRIEF: Duration = Duration::from_millis(50);

#[test]
fn takes_the_newest_era_that_the_server_speaks() {
    let cases = [
        (Era::Both, Era::Modern, "2026-07-28"),
        (Era::Modern, Era::Modern, "2026-07-28"),
        (Era::Legacy, Era::Legacy, "2025-11-25"),
    ];
    for (served, era, version) in cases {
        let plugin = FakePlugin::mcp().era(served).start();
        let builder = Host::builder().probe_timeout(Duration::MAX);
        let host = builder.spawn(command(&plugin)).block().unwrap();
        assert_eq!((host.era(), host.version()), (era, version));
        assert_eq!(host.tools().block().unwrap()[0].name, "echo");
        assert_eq!(
            Vec::from_iter(plugin.launches().iter().map(|it| it.pid)),
            [host.pid()]
        );
        assert_eq!((plugin.violations(), host.violations()), (vec![], vec![]));
    }
}

#[test]
fn asks_for_an_older_revision() {
    let plugin = FakePlugin::mcp().start();
    let host = Host::builder()
        .version("2024-11-05")
        .spawn(command(&plugin))
        .block()
        .unwrap();
    assert_eq!(host.version(), "2024-11-05");
    assert_eq!(host.server()["serverInfo"]["name"], "fake");
}

#[test]
fn falls_back_whatever_the_probe_meets() {
    let cases = [
        (Fault::Error(-32002, "not initialized".into()), 1),
        (Fault::NoReply, 1),
        (Fault::Exit(1), 2),
    ];
    for (fault, launches) in cases {
        let plugin = FakePlugin::mcp().era(Era::Legacy);
        let plugin = plugin.fault(On::method("server/discover"), fault).start();
        let host = Host::builder()
            .probe_timeout(BRIEF)
            .spawn(command(&plugin))
            .block()
            .unwrap();
        assert_eq!(host.era(), Era::Legacy);
        assert_eq!(plugin.launches().len(), launches);
        assert_eq!(host.violations(), []);
    }
}

#[test]
fn a_modern_server_that_is_slow_to_start_stays_modern() {
    let plugin = FakePlugin::mcp()
        .fault(On::launch().once(), Fault::Delay(BRIEF * 4))
        .start();
    let host = Host::builder()
        .probe_timeout(BRIEF)
        .spawn(command(&plugin))
        .block()
        .unwrap();
    assert_eq!(host.era(), Era::Modern);
    assert_eq!(host.tools().block().unwrap().len(), 1);
}

#[test]
fn an_unsupported_version_rules_out_the_fallback() {
    let error = json!({"code": -32022, "message": "no", "data": {"supported": ["2030-01-01"]}});
    let plugin = FakePlugin::mcp()
        .fault(On::handshake(), Fault::Remove("/result".into()))
        .fault(On::handshake(), Fault::Set("/error".into(), error))
        .start();
    let builder = Host::builder().probe_timeout(Duration::MAX);
    let error = builder.spawn(command(&plugin)).block().unwrap_err();
    assert_eq!(error.kind, HostErrorKind::Protocol);
    assert!(error.message.contains(r#"["2030-01-01"]"#), "{error}");
    assert_eq!(plugin.calls("initialize"), []);
}

#[test]
fn refuses_a_version_that_does_not_exist() {
    for era in super::ERAS {
        let plugin = FakePlugin::mcp().mode(Mode::WrongVersion).start();
        let error = Host::builder()
            .era(era)
            .spawn(command(&plugin))
            .block()
            .unwrap_err();
        assert!(error.message.contains("1900-01-01"), "{error}");
        assert_eq!(plugin.wait_gone(1).block(), [Ending::Killed]);
    }
}

#[test]
fn a_failed_start_shows_the_status_stderr_and_what_was_sent() {
    let mut server = Command::new("sh");
    server.args([
        "-c",
        r#"read -r _; echo "no config for $API_KEY" >&2; exit 7"#,
    ]);
    let error = Host::spawn(server.env("API_KEY", "hunter2-hunter2"))
        .block()
        .unwrap_err();
    assert_eq!(
        (error.kind, error.ending),
        (HostErrorKind::Exited, Some(Ending::Exited(7)))
    );
    let text = format!("{error:?}");
    for part in [
        "initialize: the plugin exited with 7",
        "stderr: no config",
        "clientInfo",
    ] {
        assert!(text.contains(part), "no {part:?} in\n{text}");
    }
    assert!(
        !text.contains("hunter2") && !error.stderr.contains("hunter2"),
        "{text}"
    );
}

#[test]
fn a_missing_program_is_named() {
    let error = Host::spawn(Command::new("no-such-server"))
        .block()
        .unwrap_err();
    assert_eq!(error.kind, HostErrorKind::Spawn);
    assert!(error.message.contains("no-such-server"), "{error}");
}

#[test]
fn the_command_is_run_as_it_was_built() {
    let plugin = FakePlugin::mcp().start();
    let mut server = command(&plugin);
    server
        .arg("clear: true,")
        .env("ADDED", "1")
        .env_remove("HOME")
        .current_dir("/");
    let _host = Host::spawn(&server).block().unwrap();
    let launch = &plugin.launches()[0];
    assert_eq!(
        (launch.args(), &*launch.dir),
        (&["clear: true,".to_owned()][..], "/".as_ref())
    );
    assert!(launch.env.contains_key("PATH") && !launch.env.contains_key("HOME"));

    let _host = Host::spawn(server.env_clear().env("ONLY", "1"))
        .block()
        .unwrap();
    assert_eq!(
        Vec::from_iter(plugin.launches().pop().unwrap().env.into_keys()),
        ["ONLY"]
    );
}
