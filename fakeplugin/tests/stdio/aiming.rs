use rehearsal_fakeplugin::Protocol::{Byob, Lip, Mcp, Synaps};
use rehearsal_fakeplugin::{FakePlugin, Fault, Mode, On};
use serde_json::json;

use crate::host::Host;
use crate::panic_of;

/// Which of six calls, three to each of two launches, `on` hits.
fn hits(on: On) -> Vec<u64> {
    let plugin = FakePlugin::byob()
        .tool("echo", Ok)
        .tool("other", Ok)
        .fault(on, Fault::Error(1, "hit".into()))
        .start();
    let mut hits = Vec::new();
    for ids in [1..=3, 4..=6] {
        let mut host = Host::start(&plugin);
        for id in ids {
            host.call(id, if id == 2 { "other" } else { "echo" }, json!({"n": id}));
            hits.extend((host.receive()["error"] == "hit").then_some(id));
        }
    }
    hits
}

#[test]
fn a_fault_hits_what_it_is_aimed_at_counted_across_restarts() {
    let echo = || On::tool("echo");
    assert_eq!(hits(echo()), [1, 3, 4, 5, 6]);
    assert_eq!(hits(echo().once()), [1]);
    assert_eq!(hits(echo().times(3)), [1, 3, 4]);
    assert_eq!(hits(echo().nth(3)), [4]);
    assert_eq!(hits(echo().nth(2).times(2)), [3, 4]);
    assert_eq!(hits(echo().nth(4).always()), [5, 6]);
    assert_eq!(hits(On::any_tool().in_launch(2).nth(2)), [5]);
    assert_eq!(hits(On::method("tool").nth(2)), [2]);
    // `init` gets no reply, so it does not count for a fault of replies.
    assert_eq!(hits(On::any_call().once()), [1]);
    assert_eq!(
        hits(On::from_fn(|call| call.params["args"]["n"].as_u64() > Some(2)).nth(2)),
        [4]
    );
}

#[test]
fn a_crash_loop_ends_after_its_count() {
    let plugin = FakePlugin::mcp()
        .fault(On::launch().times(2), Fault::Exit(1))
        .start();
    let codes = [(); 3].map(|()| Host::launch(&plugin).finish().1.code());
    assert_eq!(codes, [1, 1, 0].map(Some));
}

#[test]
fn a_server_that_is_strict_about_its_handshake_can_be_written() {
    let plugin = FakePlugin::mcp()
        .fault(
            On::from_fn(|call| call.number == 1 && call.method != "initialize"),
            Fault::Exit(1),
        )
        .fault(
            On::from_fn(|call| call.is_too_early),
            Fault::Error(-32600, "not initialized".into()),
        )
        .fault(On::bad_input(), Fault::Exit(0))
        .allow_violations()
        .start();
    let mut probing = Host::launch(&plugin);
    probing.request(1, "server/discover", json!({}));
    assert_eq!(probing.finish().1.code(), Some(1));

    let mut hasty = Host::launch(&plugin);
    hasty.open();
    hasty.receive();
    assert_eq!(
        hasty.ask(1, "tools/list", json!({}))["error"]["message"],
        "not initialized"
    );
    hasty.write("nope\n");
    hasty.echo(2);
    assert_eq!(hasty.finish().0, b"");
}

#[test]
fn what_could_never_happen_is_refused_at_set_up() {
    for (protocol, on, fault, why) in [
        (
            Mcp,
            On::any_tool(),
            Fault::MissingLength,
            "it cannot apply to mcp: its messages have no headers",
        ),
        (Mcp, On::any_tool(), Fault::OverLimit, "it sets no limit"),
        (
            Synaps,
            On::any_tool(),
            Fault::ReplyAfterCancel,
            "its host never cancels",
        ),
        (
            Byob,
            On::any_tool(),
            Fault::EndlessCursor,
            "it has no paging",
        ),
        (
            Byob,
            On::handshake(),
            Fault::NoReply,
            "nothing answers `init`",
        ),
        (
            Mcp,
            On::launch(),
            Fault::Duplicate,
            "Duplicate for On::launch() is refused: there is no call",
        ),
        (
            Mcp,
            On::any_tool().after_reply(),
            Fault::Bom,
            "by then the reply is out",
        ),
        (Mcp, On::any_tool().nth(0), Fault::Bom, "counts start at 1"),
        (Mcp, On::hook("x"), Fault::Bom, "no hooks"),
        (
            Mcp,
            On::launch(),
            Fault::Exit(256),
            "exit codes are 0 to 255",
        ),
        (
            Mcp,
            On::any_tool(),
            Fault::Remove("id".into()),
            "starts with `/`",
        ),
        (
            Lip,
            On::launch(),
            Fault::Exit(1),
            "its fake is `lip::FakeBackend`",
        ),
    ] {
        let error = FakePlugin::builder(protocol)
            .fault(on, fault)
            .try_start()
            .unwrap_err()
            .to_string();
        assert!(error.contains(why), "{error}");
    }
    for (builder, why) in [
        (
            FakePlugin::byob().page_size(1),
            "`page_size` is only for mcp",
        ),
        (FakePlugin::mcp().page_size(0), "at least one item"),
        (
            FakePlugin::mcp().mode(Mode::Unframed),
            "unknown mode \"unframed\"; the modes are valid, banner",
        ),
    ] {
        assert!(panic_of(|| drop(builder.start())).contains(why), "{why}");
    }
}

#[test]
fn what_never_happened_fails_the_test_unless_that_is_waived() {
    let builder = FakePlugin::mcp()
        .answer(On::method("ping"), json!({}))
        .fault(On::tool("echo").nth(2), Fault::Exit(1));
    let plugin = builder.clone().start();
    Host::start(&plugin).fence(1);
    let text = panic_of(|| drop(plugin));
    for part in [
        &format!("mcp plugin (started at {}:", file!()),
        "the answer for On::method(\"ping\") was never used",
        "the fault Exit(1) for On::tool(\"echo\").nth(2) never fired",
        "launch 1 got  {\"id\":1,",
    ] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
    drop(builder.allow_unreached().start());
}

#[test]
fn the_handle_can_make_the_check_early_or_waive_it() {
    let plugin = FakePlugin::mcp().start();
    plugin.fault(On::eof(), Fault::Exit(1));
    assert!(panic_of(|| plugin.verify()).contains("the fault Exit(1) for On::eof() never fired"));
    assert_eq!(plugin.try_verify(), Ok(()));

    plugin.fault(On::eof(), Fault::Exit(2));
    plugin.allow_unreached();
}

#[test]
fn a_panic_in_a_closure_or_a_predicate_fails_the_test_and_the_host_is_answered() {
    let closure = FakePlugin::byob().tool("echo", |_| panic!("oops")).start();
    let predicate = FakePlugin::byob()
        .fault(On::from_fn(|_| panic!("oops")), Fault::Bom)
        .start();
    for (plugin, expected) in [
        (closure, "a closure panicked: oops"),
        (predicate, "a predicate panicked: oops"),
    ] {
        Host::start(&plugin).fence(1);
        assert!(panic_of(|| drop(plugin)).contains(expected));
    }
}
