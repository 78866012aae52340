//! Each call, and each request of the plugin's own.

use rehearsal_fakehost::HostErrorKind;
use rehearsal_fakehost::synaps::{CommandEvent, Origin, Prompt, StreamEvent};
use rehearsal_fakeplugin::{FakePlugin, Fault, On};
use serde_json::{Value, json};

use super::*;

fn prompt() -> Prompt {
    Prompt::new("lab", "tiny", "hi")
}

#[test]
fn a_tool_gets_only_the_session_until_the_version_is_later() {
    let plugin = FakePlugin::synaps().start();
    let chat = Origin::session("s1").dir("/work");
    let sent = |host: &Host, origin: &Origin| {
        host.call_tool_for("echo", json!(1), origin)
            .block()
            .unwrap();
        params(&plugin, "tool.call")
    };
    let mut expected = json!({"name": "echo", "input": 1, "session_id": "s1"});
    assert_eq!(sent(&spawn(&plugin), &chat), expected);

    let later = start(builder().version("0.12.0"), &plugin);
    assert_eq!(params(&plugin, "initialize")["synaps_version"], "0.12.0");
    (expected["cwd"], expected["caller"]) = (json!("/work"), chat.caller().clone());
    assert_eq!(sent(&later, &chat), expected);
    assert_eq!(
        chat.caller()["actor"].as_str().unwrap().len(),
        "actor-".len() + 32
    );

    let worker = sent(&later, &chat.worker("w"));
    assert_eq!(
        (&worker["session_id"], &worker["cwd"]),
        (&Value::Null, &json!("/work"))
    );
    assert_eq!(worker["caller"]["group"], chat.caller()["group"]);
    assert_eq!(worker["caller"]["parent"], chat.caller()["actor"]);
    assert_ne!(worker["caller"]["actor"], chat.caller()["actor"]);
    let here = std::env::current_dir().unwrap();
    assert_eq!(sent(&later, &Origin::default())["cwd"], json!(here));

    let anonymous = start(builder().env("SYNAPS_HOOK_SESSION_ID", "off"), &plugin);
    assert_eq!(sent(&anonymous, &chat)["session_id"], Value::Null);
}

#[test]
fn an_error_keeps_its_code_and_restarts_nothing() {
    let plugin = faulty(On::any_tool(), Fault::Error(-32001, "no".into()));
    let host = spawn(&plugin);
    let error = echo(&host, "a").unwrap_err();
    assert_eq!(
        (error.kind, error.code()),
        (HostErrorKind::Plugin, Some(-32001))
    );
    assert_eq!(error.message, "tool echo: no (-32001)");
    assert_eq!((host.restart_count(), broken(&host)), (0, vec![]));
}

#[test]
fn many_calls_go_out_one_at_a_time_and_in_order() {
    let plugin = FakePlugin::synaps().start();
    let host = spawn(&plugin);
    let calls = Vec::from_iter((0..200).map(|n| host.call_tool("echo", json!(n))));
    for (n, call) in calls.into_iter().enumerate() {
        assert_eq!(call.block(), Ok(json!(n)));
    }
    let inputs = plugin.calls("echo").into_iter();
    assert!(
        inputs
            .enumerate()
            .all(|(n, call)| call.params["input"] == n)
    );
}

#[test]
fn a_provider_completes_and_streams() {
    let plugin = FakePlugin::synaps().provider("lab", ["tiny"]).start();
    let host = start(builder().id("fake"), &plugin);
    assert_eq!(host.declarations().providers[0].models[0].id, "tiny");
    assert_eq!(
        host.complete(&prompt()).block().unwrap().text(),
        "fake reply"
    );
    assert_eq!(
        params(&plugin, "provider.complete")["model"],
        "fake:lab:tiny"
    );
    let streamed = host.stream(&prompt()).block().unwrap();
    assert_eq!(streamed.text(), "fake reply");
    assert_eq!(streamed.events.last(), Some(&StreamEvent::Done));
    assert_eq!(host.violations(), []);
}

#[test]
fn a_restarted_stream_has_only_the_events_of_the_retry() {
    let params = json!({"type": "text", "delta": "dead"});
    let event = json!({"jsonrpc": "2.0", "method": "provider.stream.event", "params": params});
    let plugin = faulty(On::method("provider.stream").once(), Fault::Send(event));
    plugin.fault(On::method("provider.stream").once(), Fault::Exit(1));
    let streamed = spawn(&plugin).stream(&prompt()).block().unwrap();
    assert_eq!(streamed.text(), "fake reply");
}

#[test]
fn a_queued_stream_gets_no_event_of_the_running_one() {
    let plugin = answering(On::method("provider.stream"), json!({"content": []}));
    let (host, hold) = (
        spawn(&plugin),
        plugin.hold(On::method("provider.stream").once()),
    );
    let [running, queued] = [(); 2].map(|()| host.stream(&prompt()));
    hold.wait_held(1).block();
    let heard = host.subscribe();
    plugin.notify(
        "provider.stream.event",
        json!({"type": "text", "delta": "private"}),
    );
    heard.next().block();
    hold.release();
    assert_eq!(running.block().unwrap().text(), "private");
    assert_eq!(queued.block().unwrap().events, []);
}

#[test]
fn a_command_keeps_what_fits_its_budget_and_the_ends_of_its_tasks() {
    let plugin = FakePlugin::synaps().answer_with(On::method("command.invoke"), |call| {
        call.notify("task.start", json!({"id": "t", "label": "L"}));
        for content in ["a€€", "lost"] {
            call.notify(
                "command.output",
                json!({"kind": "text", "content": content}),
            );
        }
        call.notify("task.done", json!({"id": "t", "error": ""}));
        call.notify("command.output", json!({"kind": "done"}));
        Ok(json!(7))
    });
    let plugin = plugin.start();
    let limited = builder().command_output_limit(7);
    let host = start(limited.command_event_limit(2), &plugin);
    let invoked = host.command("get", ["x"]).block().unwrap();
    let (id, label, kind) = ("t".to_owned(), "L".into(), "generic".into());
    let expected = [
        CommandEvent::TaskStart {
            id: id.clone(),
            label,
            kind,
        },
        CommandEvent::Text {
            content: "a€".into(),
        },
        CommandEvent::TaskDone { id, error: None },
        CommandEvent::Done,
    ];
    assert_eq!(
        (invoked.events, invoked.result),
        (expected.into(), json!(7))
    );
    assert_eq!(broken(&host), ["notifications"]);
}

#[test]
fn info_sidecar_and_editor() {
    let plugin = answering(On::method("sidecar.spawn_args"), json!({"args": ["-v"]}));
    let host = spawn(&plugin);
    assert_eq!(host.info().block().unwrap()["build"]["backend"], "fake");
    assert_eq!(host.sidecar_args().block().unwrap().args, ["-v"]);
    for drawn in [
        host.editor_open("c", "f"),
        host.editor_key("c", "f", "Down"),
    ] {
        assert_eq!(drawn.block().unwrap()["render"]["rows"][0]["label"], "fake");
    }
    assert_eq!(params(&plugin, "settings.editor.key")["key"], "Down");
    let committed = host.editor_commit("c", "f", json!("red")).block();
    assert_eq!(committed, Ok(json!({"ok": true, "value": "red"})));
    assert_eq!(host.violations(), []);
}

#[test]
fn a_result_that_synaps_cannot_use_is_a_violation_that_names_the_field() {
    let plugin = FakePlugin::synaps()
        .answer(On::method("info.get"), json!({"build": {}}))
        .answer(On::method("settings.editor.open"), json!({"rows": [{}]}))
        .answer(
            On::method("provider.complete"),
            json!({"content": [{"type": "tool_use"}]}),
        )
        .start();
    let host = spawn(&plugin);
    assert_eq!(
        host.info().block().unwrap_err().kind,
        HostErrorKind::Protocol
    );
    host.editor_open("c", "f").block().unwrap();
    host.complete(&prompt()).block().unwrap();
    let fields = [
        "build.backend",
        "build.backend",
        "rows[0].label",
        "content[0].id",
    ];
    assert_eq!(host.violations().len(), fields.len());
    for (violation, field) in host.violations().into_iter().zip(fields) {
        assert_says(violation.detail, field);
    }
}

#[test]
fn each_subscriber_hears_all_until_the_process_ends_and_none_blocks_a_reply() {
    let plugin = faulty(On::any_tool(), Fault::Flood(50));
    let host = spawn(&plugin);
    let (subscriptions, dropped) = ([host.subscribe(), host.subscribe()], host.subscribe());
    drop(dropped);
    // A wait that is given up takes nothing from the queue.
    assert!(
        subscriptions[0]
            .next()
            .within(SHORT)
            .fallible()
            .block()
            .is_err()
    );
    echo(&host, "a").unwrap();
    host.force_shutdown().block();
    assert_eq!(host.notifications().len(), 50);
    for subscription in subscriptions {
        let heard = Vec::from_iter(std::iter::from_fn(|| subscription.next().block()));
        assert_eq!(heard, host.notifications());
    }
}

#[test]
fn a_wait_that_times_out_as_a_notification_comes_loses_none() {
    let plugin = faulty(On::any_tool(), Fault::Flood(200));
    let host = spawn(&plugin);
    let subscription = host.subscribe();
    echo(&host, "a").unwrap();
    host.force_shutdown().block();
    let hasty = std::iter::repeat_with(|| {
        let at_once = subscription.next().within(Duration::ZERO).fallible();
        (at_once.block()).unwrap_or_else(|_| subscription.next().block())
    });
    assert_eq!(
        Vec::from_iter(hasty.map_while(|it| it)),
        host.notifications()
    );
}

#[test]
fn the_stores_can_be_filled_and_inspected() {
    let plugin = FakePlugin::synaps().start();
    let builder = builder().id("fake").memory("old", ["a"]);
    let host = start(builder.setting("colour", "red"), &plugin);
    let ask = |method, params| plugin.request(method, params).block().unwrap();
    let namespace = "fake";
    for content in ["new", "newer"] {
        ask(
            "memory.append",
            json!({"namespace": namespace, "content": content, "meta": 1}),
        );
    }
    let found = ask("memory.query", json!({"namespace": namespace}))["records"].take();
    let found = found.as_array().unwrap().iter().map(|it| &it["content"]);
    assert_eq!(Vec::from_iter(found), ["newer", "new", "old"]);
    assert_eq!(host.memories()[1].meta, Some(json!(1)));
    assert_eq!(ask("config.get", json!({"key": "colour"}))["value"], "red");
    ask("config.set", json!({"key": "size", "value": " 3 "}));
    assert_eq!(json!(host.config()), json!({"colour": "red", "size": "3"}));
    assert_eq!(host.violations(), []);
}

#[test]
fn a_setting_of_two_lines_is_kept_whole_and_is_a_violation() {
    let plugin = FakePlugin::synaps().start();
    let host = spawn(&plugin);
    let set = plugin.request(
        "config.set",
        json!({"key": "name", "value": "one\nadmin = yes"}),
    );
    set.block().unwrap();
    assert_eq!(json!(host.config()), json!({"name": "one\nadmin = yes"}));
    assert_eq!(broken(&host), ["requests"]);
}

#[test]
fn permissions_hold_for_the_plugins_requests_and_can_change() {
    let plugin = FakePlugin::synaps().start();
    let host = start(builder().permissions(["tools.register"]), &plugin);
    let set = || (plugin.request("config.set", json!({"key": "a", "value": "b"}))).block();
    assert_eq!(
        set().unwrap_err().message,
        "permission denied: config.write required"
    );
    assert_eq!(
        (host.config().len(), broken(&host)),
        (0, vec!["permissions"])
    );
    host.set_permissions(["config.write"]);
    assert_eq!(set(), Ok(json!({"ok": true})));
}

#[test]
fn memory_is_refused_over_its_limit_and_under_another_backend() {
    for (builder, words) in [
        (
            builder().memory_limit(2).allow_violations(),
            "3 bytes (max 2)",
        ),
        (builder().exclusive_memory(), "disabled"),
    ] {
        let plugin = FakePlugin::synaps().start();
        let _host = start(builder, &plugin);
        let append = plugin.request("memory.append", json!({"namespace": "a", "content": "€"}));
        let error = append.block().unwrap_err();
        assert_eq!(error.code, Some(-32000));
        assert_says(error.message, words);
    }
}

#[test]
fn a_frame_and_a_header_may_be_as_long_as_their_limits_and_no_longer() {
    let noise = Fault::Noise(
        ("x".repeat(2000)
            + "
")
        .into(),
    );
    let limited = |frame, header| builder().frame_limit(frame).header_limit(header);
    for (frame, header, fits) in [(9000, 2001, true), (8999, 2001, false), (9000, 2000, false)] {
        let plugin = faulty(On::any_tool(), Fault::Size(9000));
        plugin.fault(On::any_tool(), noise.clone());
        let outcome = echo(&start(limited(frame, header), &plugin), "a");
        let wanted = if fits {
            Ok(json!("a"))
        } else {
            Err(HostErrorKind::Protocol)
        };
        assert_eq!(outcome.map_err(|it| it.kind), wanted, "{frame} {header}");
    }
}

#[test]
fn a_flood_of_one_fault_is_marked_a_hundred_times() {
    let plugin = faulty(On::any_tool(), Fault::Noise("x\n".repeat(500).into()));
    let host = spawn(&plugin);
    echo(&host, "a").unwrap();
    assert_eq!(host.violations().len(), 100);
    assert_says(json!(host.journal()), "synaps.clean_stdout are not marked");
}
