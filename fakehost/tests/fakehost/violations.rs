//! A violation fails the test, unless the test has read it, allowed it or caused it.

use std::process::Command;

use rehearsal_fakehost::{Record, byob, mcp, synaps};
use rehearsal_fakeplugin::{FakePlugin, Fault, On};
use rehearsal_staging::synaps::{Plugin, Root};
use rehearsal_support::eventually;
use serde_json::json;

use crate::failure_on_drop;

/// `plugin` behind a script that prints a banner, which is no fault of the fake's.
fn behind_a_banner(plugin: &FakePlugin) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", r#"echo banner; exec "$0""#])
        .arg(plugin.path());
    command
}

fn violated(journal: Vec<Record>) -> Vec<&'static str> {
    let ids = journal.into_iter().filter_map(|record| match record {
        Record::Violation(violation) => Some(violation.id),
        _ => None,
    });
    ids.collect()
}

macro_rules! of_each_host_on_stdio {
    ($($protocol:ident: $id:literal;)*) => {$(
        #[test]
        fn $protocol() {
            let used = |builder: $protocol::HostBuilder, command| {
                let host = builder.spawn(command).block().unwrap();
                host.call_tool("echo", json!({})).block().unwrap();
                assert_eq!(violated(host.journal()), [$id]);
                host
            };
            let (plugin, builder) = (FakePlugin::$protocol().start(), $protocol::Host::builder);
            let failure = failure_on_drop(used(builder(), behind_a_banner(&plugin)));
            let start = concat!("`allow_violations` or `--allow-violations` would waive:\n  - violates ", $id);
            assert!(failure.contains(start), "{failure}");
            assert_eq!(used(builder(), behind_a_banner(&plugin)).violations().len(), 1);
            drop(used(builder().allow_violations(), behind_a_banner(&plugin)));

            let noise = Fault::Noise("banner\n".into());
            let scripted = FakePlugin::$protocol().fault(On::launch(), noise).start();
            drop(used(builder(), Command::new(scripted.path())));
        }
    )*};
}

of_each_host_on_stdio! {
    byob: "byob.clean_stdout";
    mcp: "mcp.clean_stdout";
    synaps: "synaps.clean_stdout";
}

#[cfg(feature = "lip")]
#[test]
fn lip() {
    use rehearsal_fakehost::lip::{Host, HostBuilder};
    use rehearsal_fakeplugin::lip::{FakeBackend, Mode};

    let backend = FakeBackend::start(Mode::Valid);
    let noisy = |builder: HostBuilder| {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", r#"echo banner; exec "$0""#])
            .arg(backend.path());
        builder.kind("fake").spawn(command).block().unwrap()
    };
    assert!(failure_on_drop(noisy(Host::builder())).contains("- violates lip.clean_stdout"));
    assert_eq!(noisy(Host::builder()).violations().len(), 1);
    drop(noisy(Host::builder().allow_violations()));

    let scripted = FakeBackend::start(Mode::CommitThenFail);
    let host = Host::spawn(Command::new(scripted.path())).block().unwrap();
    host.execute(host.invocation("fake-model", "hi"))
        .block()
        .unwrap_err();
    assert!(violated(host.journal()).contains(&"lip.terminal"));
}

#[test]
fn a_fake_that_is_dropped_before_its_host_has_broken_no_rule() {
    let plugin = FakePlugin::synaps().start();
    let host = synaps::Host::spawn(Command::new(plugin.path()))
        .block()
        .unwrap();
    let host = std::sync::Arc::new(host);
    drop(plugin);
    let watched = std::sync::Arc::downgrade(&host);
    let has_seen_it = move || violated(watched.upgrade().unwrap().journal()) == ["synaps.stays_up"];
    eventually("the host to miss it", has_seen_it).block();
}

#[test]
fn a_permission_that_the_test_took_away_is_no_fault_of_the_plugin() {
    let plugin = FakePlugin::synaps().start();
    let permissions = json!({"extension": {"permissions": ["tools.register", "config.write"]}});
    let staged = Plugin::new("fake").fake(&plugin).manifest(permissions);
    let root = Root::builder().plugin(staged).build();
    let refused = |method| {
        let builder = synaps::Host::builder().permissions(["tools.register"]);
        let host = builder.load(root.plugin_dir()).block().unwrap();
        plugin.request(method, json!({})).block().unwrap_err();
        assert_eq!(violated(host.journal()), ["synaps.permissions"]);
        host
    };
    drop(refused("config.set"));
    assert!(failure_on_drop(refused("config.subscribe")).contains("- violates synaps.permissions"));
}

#[test]
fn the_reply_to_a_request_that_the_test_wrote_by_hand_is_due() {
    let plugin = FakePlugin::mcp().era(mcp::Era::Legacy).start();
    let host = mcp::Host::spawn(Command::new(plugin.path()))
        .block()
        .unwrap();
    host.send_bytes(r#"{"jsonrpc": "2.0", "id": "mine", "#);
    host.send_bytes("\"method\": \"ping\"}\n");
    host.request("ping", json!({})).block().unwrap();
    let is_its_reply =
        |it: &Record| matches!(it, Record::Received { message, .. } if message["id"] == "mine");
    assert!(host.journal().iter().any(is_its_reply));
    assert_eq!(host.violations(), []);

    let plugin = FakePlugin::byob().start();
    let host = byob::Host::spawn(Command::new(plugin.path()))
        .block()
        .unwrap();
    host.send(json!({"type": "request", "id": 99, "method": "a"}))
        .unwrap();
    host.request("b", json!({})).block().unwrap_err();
    let is_its_reply =
        |it: &Record| matches!(it, Record::Received { message, .. } if message["id"] == 99);
    assert!(host.journal().iter().any(is_its_reply));
    assert_eq!(host.violations(), []);
}

#[test]
fn a_byob_backend_that_dies_of_an_event_fails_the_test() {
    let mut command = Command::new("sh");
    command.args(["-c", "read -r init; read -r event; echo oops >&2; exit 3"]);
    let host = byob::Host::builder()
        .crash_limit(1)
        .spawn(command)
        .block()
        .unwrap();
    host.event("client", json!({})).unwrap();
    host.wait_exits(1).block();
    let failure = failure_on_drop(host);
    let evidence = "- violates byob.stays_up: the backend exited (exit code 3)\n    stderr: oops";
    assert!(failure.contains(evidence), "{failure}");
}
