use rehearsal_fakehost::HostErrorKind;
use rehearsal_fakehost::mcp::{Era, Host};
use rehearsal_fakeplugin::{CallError, FakePlugin, Fault, Mode, On};
use serde_json::{Value, json};

use super::{ERAS, command, host, violated};

#[test]
fn lists_and_uses_tools_resources_and_prompts_across_pages() {
    for era in ERAS {
        let plugin = FakePlugin::mcp()
            .tool("a", Ok)
            .tool("b", |_| Err("it broke".into()))
            .tool("c", |_| Err(CallError::new(-32602, "no")))
            .resource("note://1", "one")
            .prompt("greet", "Hello {name}")
            .page_size(1)
            .start();
        let host = host(&plugin, era);
        let tools = host.tools().block().unwrap();
        assert_eq!(
            Vec::from_iter(tools.iter().map(|it| &it.name)),
            ["a", "b", "c"]
        );
        let echoed = host.call_tool("a", json!({"n": 1})).block().unwrap();
        assert_eq!(
            (&*echoed.text, echoed.structured),
            (r#"{"n":1}"#, json!({"n": 1}))
        );
        let failed = host.call_tool("b", json!({})).block().unwrap();
        assert_eq!((failed.is_error, &*failed.text), (true, "it broke"));
        let refused = host.call_tool("c", json!({})).block().unwrap_err();
        assert_eq!(
            (refused.kind, refused.code()),
            (HostErrorKind::Plugin, Some(-32602))
        );

        assert_eq!(host.resources().block().unwrap()[0].uri, "note://1");
        assert_eq!(host.resource_templates().block().unwrap(), []);
        assert_eq!(
            host.read_resource("note://1").block().unwrap()["contents"][0]["text"],
            "one"
        );
        assert_eq!(host.prompts().block().unwrap()[0].arguments, ["name"]);
        let prompt = host
            .get_prompt("greet", json!({"name": "you"}))
            .block()
            .unwrap();
        assert_eq!(prompt["messages"][0]["content"]["text"], "Hello you");
        assert_eq!((plugin.violations(), host.violations()), (vec![], vec![]));
    }
}

#[test]
fn an_empty_cursor_is_a_cursor() {
    let empty = Fault::Set("/result/nextCursor".into(), json!(""));
    let plugin = FakePlugin::mcp().tool("a", Ok).tool("b", Ok).page_size(1);
    let plugin = plugin.fault(On::method("tools/list").once(), empty).start();
    assert_eq!(host(&plugin, Era::Modern).tools().block().unwrap().len(), 2);
}

#[test]
fn pages_that_never_end_fail_the_list() {
    let repeat = Fault::Set("/result/nextCursor".into(), json!("from-0"));
    for (fault, why) in [(Fault::EndlessCursor, "after 5 pages"), (repeat, "twice")] {
        let plugin = FakePlugin::mcp()
            .fault(On::method("tools/list"), fault)
            .start();
        let host = Host::builder()
            .page_limit(5)
            .spawn(command(&plugin))
            .block()
            .unwrap();
        let error = host.tools().block().unwrap_err();
        assert!(error.message.contains(why), "{error}");
        assert_eq!(violated(&host), ["mcp.paging"]);
    }
}

#[test]
fn many_calls_at_once_go_out_in_order_and_each_gets_its_own_reply() {
    let plugin = FakePlugin::mcp().start();
    let host = host(&plugin, Era::Modern);
    let arguments = |n| json!({"n": n, "padding": "x".repeat(500)});
    let calls = Vec::from_iter((0..300).map(|n| host.call_tool("echo", arguments(n))));
    for (n, call) in calls.into_iter().enumerate() {
        assert_eq!(call.block().unwrap().structured, arguments(n));
    }
    let seen = plugin.calls("echo").into_iter();
    assert!(
        seen.enumerate()
            .all(|(n, call)| call.params["arguments"]["n"] == n)
    );
}

#[test]
fn follows_and_cancels_a_call() {
    for era in ERAS {
        let plugin = FakePlugin::mcp()
            .tool("echo", Ok)
            .answer_with(On::tool("slow"), |call| {
                call.notify("notifications/progress", json!({"progress": 1, "total": 2}));
                Ok(call.wait_cancelled().into())
            });
        let plugin = plugin.start();
        let host = host(&plugin, era);
        let (first, second) = (
            host.begin_tool("slow", json!({})),
            host.begin_tool("slow", json!({})),
        );
        host.wait_notifications("notifications/progress", 2).block();
        assert_eq!(first.wait_progress(1).block().len(), 1);
        for call in [second, first] {
            call.cancel();
            assert_eq!(
                call.finish().block().unwrap_err().kind,
                HostErrorKind::Cancelled
            );
        }
        host.call_tool("echo", json!({})).block().unwrap();
        let notices = plugin.calls("notifications/cancelled");
        assert_eq!(
            Some(&notices[1].params["requestId"]),
            plugin.calls("slow")[0].id.as_ref()
        );
        assert_eq!(host.violations(), []);
    }
}

#[test]
fn a_reply_that_crosses_a_cancel_is_dropped_and_the_session_lives() {
    let plugin = FakePlugin::mcp().mode(Mode::BlockedCancel).start();
    let host = host(&plugin, Era::Legacy);
    let call = host.begin_tool("echo", json!({}));
    plugin.wait_fired(1).block();
    call.cancel();
    assert_eq!(
        call.finish().block().unwrap_err().kind,
        HostErrorKind::Cancelled
    );
    assert_eq!(
        host.request("ping", Value::Null).block().unwrap(),
        json!({})
    );
    assert_eq!(host.violations(), []);
}

fn asks_for_roots() -> FakePlugin {
    let ask = |call: &rehearsal_fakeplugin::Call| call.request("roots/list", Value::Null);
    FakePlugin::mcp()
        .answer_with(On::tool("roots"), ask)
        .start()
}

#[test]
fn one_script_answers_the_servers_requests_in_both_eras() {
    for era in ERAS {
        let (plugin, roots) = (
            asks_for_roots(),
            || json!({"roots": [{"uri": "file:///a"}]}),
        );
        let builder = Host::builder()
            .era(era)
            .answer("roots/list", move |_| Ok(roots()));
        let host = builder.spawn(command(&plugin)).block().unwrap();
        assert_eq!(
            host.call_tool("roots", json!({}))
                .block()
                .unwrap()
                .structured,
            roots()
        );
        assert_eq!((plugin.violations(), host.violations()), (vec![], vec![]));
    }
}

#[test]
fn a_request_for_what_was_not_declared_is_refused_and_recorded() {
    for era in ERAS {
        let plugin = asks_for_roots();
        let host = host(&plugin, era);
        let error = host.call_tool("roots", json!({})).block().unwrap_err();
        assert!(error.message.contains("the test has no answer"), "{error}");
        assert_eq!(violated(&host), ["mcp.capabilities"]);
    }
}

#[test]
#[should_panic(expected = "the server never asked for `roots/list`")]
fn an_unused_answer_fails_the_test() {
    let plugin = FakePlugin::mcp().start();
    let builder = Host::builder().answer("roots/list", Ok);
    drop(builder.spawn(command(&plugin)).block().unwrap());
}

#[test]
#[should_panic(expected = "the answer to `roots/list` panicked: oops")]
fn a_panic_in_an_answer_fails_the_test() {
    let plugin = asks_for_roots();
    let builder = Host::builder().answer("roots/list", |_| panic!("oops"));
    let host = builder.spawn(command(&plugin)).block().unwrap();
    assert!(host.call_tool("roots", json!({})).block().is_err());
}

#[test]
fn hears_of_changes_in_both_eras() {
    for era in ERAS {
        let plugin = FakePlugin::mcp().resource("note://1", "one").start();
        let host = host(&plugin, era);
        host.subscribe(["note://1"]).block().unwrap();
        plugin.set_tool("new", Ok);
        plugin.notify(
            "notifications/resources/updated",
            json!({"uri": "note://1"}),
        );
        host.wait_notifications("notifications/tools/list_changed", 1)
            .block();
        let updates = host
            .wait_notifications("notifications/resources/updated", 1)
            .block();
        assert_eq!(updates[0]["uri"], "note://1");
        assert_eq!(
            host.notifications("notifications/resources/updated"),
            updates
        );
        assert_eq!((plugin.violations(), host.violations()), (vec![], vec![]));
    }
}

#[test]
fn sends_any_notification_and_any_bytes() {
    let plugin = FakePlugin::mcp().start();
    let host = host(&plugin, Era::Legacy);
    host.send_bytes("nope\n");
    host.notify("notifications/mine", json!({"n": 1}));
    assert_eq!(
        plugin.wait_calls("notifications/mine", 1).block()[0].params["n"],
        1
    );
    assert!(plugin.violations()[0].detail.contains("nope"));
}

#[test]
fn a_result_off_the_schema_comes_back_with_a_violation() {
    let content = json!([{"type": "text", "text": "fine"}, {"type": "text", "text": 7}]);
    let plugin = FakePlugin::mcp()
        .answer(On::tool("odd"), json!({"content": content}))
        .start();
    let host = host(&plugin, Era::Legacy);
    assert_eq!(
        host.call_tool("odd", json!({})).block().unwrap().json["content"],
        content
    );
    let evidence = "in the reply to `tools/call`, result.content[1].text is 7, not a string";
    assert_eq!(
        Vec::from_iter(host.violations().iter().map(|it| &it.detail)),
        [evidence]
    );
}

#[test]
fn output_is_held_to_the_listed_schema() {
    let schema = json!({"properties": {"n": {"type": "string", "pattern": "^(?!x)"}}});
    let fault = Fault::Set("/result/tools/0/outputSchema".into(), schema);
    let plugin = FakePlugin::mcp()
        .fault(On::method("tools/list"), fault)
        .start();
    let host = host(&plugin, Era::Modern);
    host.tools().block().unwrap();
    host.call_tool("echo", json!({"n": "one"})).block().unwrap();
    assert_eq!(host.violations(), []);
    host.call_tool("echo", json!({"n": 1})).block().unwrap();
    assert_eq!(violated(&host), ["mcp.structured_output"]);
}

#[tokio::test(start_paused = true)]
async fn works_under_a_paused_clock() {
    let plugin = FakePlugin::mcp().mode(Mode::SlowOutput).start();
    let host = Host::spawn(command(&plugin)).await.unwrap();
    assert_eq!(
        host.call_tool("echo", json!({"n": 1}))
            .await
            .unwrap()
            .structured["n"],
        1
    );
}
