//! The rstest fixtures, and a test for each mode.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::process::Command;

use rehearsal::Scratch;
use rehearsal::fakehost::{byob, mcp, synaps};
use rehearsal::fakemodel::{FakeModel, Reply};
use rehearsal::fakeplugin::lip::FakeBackend;
use rehearsal::fakeplugin::{FakePlugin, Mode, Protocol};
use rehearsal::fakesock::{Inbox, Profile};
use rehearsal::rstest::{
    byob_plugin, each_mode, inbox, lip_backend, mcp_plugin, model, scratch, synaps_plugin,
};
use rehearsal::wire::lip::Invocation;
use rstest::rstest;
use serde_json::json;

#[rstest]
fn each_scratch_is_empty_and_its_own(scratch: Scratch, #[from(scratch)] other: Scratch) {
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
    assert_ne!(scratch.path(), other.path());
}

#[rstest]
fn an_inbox_is_strict_unless_it_is_given_a_profile(
    inbox: Inbox,
    #[from(inbox)]
    #[with(Profile::Claude)]
    lenient: Inbox,
) {
    for inbox in [&inbox, &lenient] {
        let line = json!({"type": "user", "message": {"role": "system", "content": "hi"}});
        writeln!(UnixStream::connect(inbox.path()).unwrap(), "{line}").unwrap();
    }
    assert_eq!((inbox.frames().len(), lenient.frames().len()), (0, 1));
}

#[rstest]
fn a_model_has_the_replies_that_it_is_given_or_added(
    model: FakeModel,
    #[from(model)]
    #[with([Reply::text("given")])]
    scripted: FakeModel,
) {
    model.add([Reply::text("added")]);
    assert!(crate::snapshots::ask(&model, "hi").contains("added"));
    assert!(crate::snapshots::ask(&scripted, "hi").contains("given"));
}

#[rstest]
fn each_plugin_speaks_its_protocol(
    mcp_plugin: FakePlugin,
    synaps_plugin: FakePlugin,
    byob_plugin: FakePlugin,
    lip_backend: FakeBackend,
) {
    let host = mcp::Host::spawn(Command::new(mcp_plugin.path()))
        .block()
        .unwrap();
    host.call_tool("echo", json!({})).block().unwrap();
    let host = synaps::Host::spawn(Command::new(synaps_plugin.path())).block();
    host.unwrap().call_tool("echo", json!({})).block().unwrap();
    let host = byob::Host::spawn(Command::new(byob_plugin.path())).block();
    host.unwrap().call_tool("echo", json!({})).block().unwrap();
    let instance = lip_backend.configure("fake", "").unwrap();
    let answer = instance.execute(Invocation::prompt("hi")).block();
    assert_eq!(answer.error, None);
}

#[rstest]
#[tokio::test]
async fn a_plugin_takes_a_mode(#[with(Mode::Error)] mcp_plugin: FakePlugin) {
    let host = mcp::Host::spawn(Command::new(mcp_plugin.path()))
        .await
        .unwrap();
    let error = host.call_tool("echo", json!({})).await.unwrap_err();
    assert!(error.to_string().contains("fake:error"), "{error}");
}

// Under nextest each of these would be a process, so one test below runs them all in one.
macro_rules! names_its_mode {
    ($($protocol:ident $name:ident)*) => {$(
        each_mode!($protocol,
            #[ignore = "each_mode_makes_a_test_of_every_mode_and_no_other runs it"]
            #[tokio::test]
            async fn $name(#[case] mode: Mode, #[from(mode_name)] #[with(mode)] name: &str) {
                assert!(std::thread::current().name().unwrap().ends_with(name), "{mode}");
            }
        );
    )*};
}

#[rstest::fixture]
fn mode_name(#[default(Mode::Valid)] mode: Mode) -> &'static str {
    mode.name()
}

names_its_mode!(Mcp of_mcp Synaps of_synaps Byob of_byob Lip of_lip);

#[test]
fn each_mode_makes_a_test_of_every_mode_and_no_other() {
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.args(["--ignored", "--test-threads=2", "fixtures::of_"]);
    let output = tests.output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{stdout}");
    for &protocol in Protocol::ALL {
        let start = format!("test fixtures::of_{}::case_", protocol.name());
        let cases = stdout.lines().filter_map(|line| line.strip_prefix(&start));
        let passed = cases.filter_map(|case| case.split_once('_')?.1.strip_suffix(" ... ok"));
        let modes = Mode::all(protocol).into_iter().map(Mode::name);
        assert_eq!(
            BTreeSet::from_iter(passed),
            BTreeSet::from_iter(modes),
            "the list for {protocol} in src/rstest.rs"
        );
    }
}
