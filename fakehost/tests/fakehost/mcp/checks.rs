use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rehearsal_fakehost::mcp::Era;
use rehearsal_fakehost::{Checker, HostErrorKind, Outcome, Report};
use rehearsal_fakeplugin::{FakePlugin, FakePluginBuilder, Fault, Mode, On, Protocol};
use serde_json::{Value, json};

use super::failures::expected;
use super::relay::Response;
use super::remote::{self, faulty, meddled, mending, with_200};
use super::{command, http};
use crate::tripping::trips;
use crate::waits::{each_mode, never_after_fault};

const SLOW: Duration = Duration::from_millis(250);

fn legacy() -> FakePluginBuilder {
    FakePlugin::mcp().era(Era::Legacy)
}

fn modern() -> FakePluginBuilder {
    FakePlugin::mcp().era(Era::Modern)
}

fn calling() -> Checker {
    Checker::new().call("echo", json!({"n": 1}))
}

fn check_with(checker: Checker, fake: FakePluginBuilder) -> Report {
    checker.mcp(command(&fake.start())).block()
}

fn check(fake: FakePluginBuilder) -> Report {
    check_with(calling(), fake)
}

/// Its tool is slow twice, and then never answers by itself.
fn slow() -> FakePluginBuilder {
    let delay =
        |fake: FakePluginBuilder, n| fake.fault(On::tool("echo").nth(n), Fault::Delay(SLOW));
    (1..=2)
        .fold(modern(), delay)
        .fault(On::tool("echo").nth(3), Fault::NoReply)
}

/// It answers only after the notice is known to have been read.
fn answers_a_cancelled_call() -> Report {
    // After the third call comes a request, then the notice, and then two more requests.
    let (calls, requests) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let second_after_the_notice = On::from_fn(move |it| {
        let calls = calls.fetch_add(usize::from(it.tool.is_some()), Ordering::SeqCst);
        calls == 3 && it.id.is_some() && requests.fetch_add(1, Ordering::SeqCst) == 2
    });
    let plugin = slow().start();
    let hold = plugin.hold(second_after_the_notice.once());
    let report = calling().mcp(command(&plugin));
    hold.wait_held(1).block();
    let result = json!({"resultType": "complete", "content": []});
    plugin.send(json!({"jsonrpc": "2.0", "id": plugin.calls("echo")[2].id, "result": result}));
    hold.release();
    report.block()
}

fn set(fake: FakePluginBuilder, method: &str, pointer: &str, value: Value) -> Report {
    check(fake.fault(On::method(method), Fault::Set(pointer.into(), value)))
}

fn without(fake: FakePluginBuilder, method: &str, pointer: &str) -> Report {
    check(fake.fault(On::method(method), Fault::Remove(pointer.into())))
}

fn sends(fake: FakePluginBuilder, before: &str, mut message: Value) -> Report {
    message["jsonrpc"] = "2.0".into();
    check(fake.fault(On::method(before), Fault::Send(message)))
}

/// Turns the error that these requests would get into a result.
fn serves(fake: FakePluginBuilder, on: On) -> Report {
    let result = json!({"resultType": "complete", "tools": [], "ttlMs": 0, "cacheScope": "public"});
    let fake = fake.fault(on.clone(), Fault::Remove("/error".into()));
    check(fake.fault(on, Fault::Set("/result".into(), result)))
}

fn no_such_method() -> Fault {
    Fault::Error(-32601, "no".into())
}

fn meta(key: &'static str, is_odd: fn(&Value) -> bool) -> On {
    On::from_fn(move |call| {
        let member = &call.params["_meta"][format!("io.modelcontextprotocol/{key}")];
        call.method == "tools/list" && call.number > 1 && is_odd(member)
    })
}

/// Lists these names in turn.
fn listing(fake: FakePluginBuilder, turns: [&'static [&'static str]; 2]) -> Report {
    let turn = AtomicUsize::new(0);
    let first_pages = On::from_fn(|it| it.method == "tools/list" && it.params["cursor"].is_null());
    check_with(
        Checker::new(),
        fake.answer_with(first_pages, move |_| {
            let names = turns[turn.fetch_add(1, Ordering::Relaxed) % 2].iter();
            let tools = names.map(|name| json!({"name": name, "inputSchema": {"type": "object"}}));
            Ok(json!({"tools": Value::from_iter(tools)}))
        }),
    )
}

trips! { "mcp";
    a_crash_at_the_start: "mcp.starts", "exited with 3" => check(FakePlugin::mcp().mode(Mode::CrashLoop));
    a_banner: "mcp.clean_stdout", "demo 1.0 ready" => check(legacy().mode(Mode::Banner));
    a_bom: "mcp.framing", "byte order mark" => check(legacy().mode(Mode::Bom));
    crlf: "mcp.framing", "CRLF" => check(legacy().mode(Mode::Crlf));
    no_jsonrpc_member: "mcp.message", "`jsonrpc`" => without(legacy(), "ping", "/jsonrpc");
    a_retyped_id: "mcp.reply_id", r#"the id 1 was answered as "1""# =>
        check(legacy().fault(On::from_fn(|it| it.id == Some(json!(1))), Fault::RetypedId));
    two_replies: "mcp.reply_id", "already answered" => check(modern().mode(Mode::DuplicateReply));
    an_error_without_a_code: "mcp.error_shape", "method not found" =>
        without(legacy(), "rehearsal/unknown", "/error/code");
    a_result_for_anything: "mcp.unknown_method", "got a result" =>
        serves(legacy(), On::method("rehearsal/unknown"));
    a_reply_to_a_notification: "mcp.notifications", "has no id" =>
        check(legacy().fault(On::method("notifications/initialized"), Fault::ReplyToNotification));
    an_exit_on_a_bad_line: "mcp.bad_input", "exited with 0" =>
        check(legacy().fault(On::bad_input(), Fault::Exit(0)));
    no_server_info: "mcp.result_schema", "result.serverInfo is missing" =>
        without(legacy(), "initialize", "/result/serverInfo");
    a_schema_of_text: "mcp.result_schema", "inputSchema.type" =>
        set(legacy(), "tools/list", "/result/tools/0/inputSchema/type", json!("string"));
    a_null_cursor: "mcp.result_schema", "result.nextCursor is null" =>
        set(modern(), "tools/list", "/result/nextCursor", Value::Null);
    an_image_that_is_a_url: "mcp.result_schema", r#"content[0].data is "data:,AA", not base64"# => {
        let image = json!({"type": "image", "mimeType": "image/png", "data": "data:,AA"});
        set(modern(), "tools/call", "/result/content/0", image)
    };
    a_stray_member: "mcp.message", r#"it has the member "took""# => set(legacy(), "ping", "/took", json!(1));
    a_made_up_level: "mcp.params_schema", r#"params.level is "warn""# => {
        let params = json!({"level": "warn", "data": "low on disk"});
        sends(legacy(), "tools/call", json!({"method": "notifications/message", "params": params}))
    };
    a_resource_that_cannot_be_read: "mcp.reads", "`notes://a`: resources/read: no (-32601)" =>
        check(legacy().resource("notes://a", "A").fault(On::method("resources/read"), no_such_method()));
    a_prompt_that_cannot_be_had: "mcp.reads", "`greet`: prompts/get: no (-32601)" =>
        check(modern().prompt("greet", "Hi").fault(On::method("prompts/get"), no_such_method()));
    sampling_unasked: "mcp.capabilities", "no `sampling`" =>
        sends(legacy(), "tools/call", json!({"id": "s", "method": "sampling/createMessage"}));
    undeclared_tools: "mcp.lists", "has no `tools`" =>
        without(legacy(), "initialize", "/result/capabilities/tools");
    declared_prompts: "mcp.lists", "prompts/list" =>
        check(legacy().fault(On::method("prompts/list"), Fault::Error(-32601, "no".into())));
    endless_pages: "mcp.paging", "1000 pages" => check(legacy().mode(Mode::EndlessCursor));
    any_cursor: "mcp.bad_cursor", "was served" =>
        serves(legacy(), On::from_fn(|it| it.params["cursor"].is_string()));
    an_invalid_schema: "mcp.tool_schemas", "/required" =>
        set(legacy(), "tools/list", "/result/tools/0/inputSchema/required", json!(true));
    a_space_in_a_name: "mcp.tool_names", "my tool" => check(legacy().tool("echo", Ok).tool("my tool", Ok));
    one_name_twice: "mcp.tool_names", "two tools" => listing(legacy(), [&["a", "a"]; 2]);
    a_changing_order: "mcp.tool_order", "`b` stands where `a`" => listing(legacy(), [&["a", "b"], &["b", "a"]]);
    a_crash_in_a_tool: "mcp.named_calls", "`echo`: tools/call: the plugin exited with 3" =>
        check(legacy().mode(Mode::ProcessExit));
    no_validation: "mcp.validates_input", "at `/n`" => {
        let schema = json!({"type": "object", "properties": {"n": {"type": "string"}}});
        check(legacy().tool("echo", Ok).describe_tool("echo", "", schema))
    };
    unfit_output: "mcp.structured_output", "'sum'" =>
        set(legacy(), "tools/list", "/result/tools/0/outputSchema", json!({"required": ["sum"]}));
    any_tool: "mcp.unknown_tool", "was served" =>
        serves(legacy(), On::from_fn(|it| it.tool.as_ref().is_some_and(|tool| tool != "echo")));
    progress_unasked: "mcp.progress", "no open request has the token 1" => {
        let params = json!({"progressToken": 1, "progress": 1});
        sends(legacy(), "tools/call", json!({"method": "notifications/progress", "params": params}))
    };
    falling_progress: "mcp.progress", "from 2 to 1" => check(modern().answer_with(On::tool("echo"), |call| {
        for it in [2, 1] {
            call.notify("notifications/progress", json!({"progress": it}));
        }
        Ok("done".into())
    }));
    a_reply_after_a_cancel: "mcp.cancel", "was cancelled" => answers_a_cancelled_call();
    any_version: "mcp.version_offer", r#"offered "1900-01-01""# => {
        let on = On::from_fn(|it| it.params["protocolVersion"] == "1900-01-01");
        check(legacy().fault(on, Fault::WrongVersion))
    };
    a_pong: "mcp.ping", "pong" => set(legacy(), "ping", "/result/pong", json!(true));
    a_request_in_the_handshake: "mcp.early_request", "roots/list" =>
        sends(legacy(), "initialize", json!({"id": "r", "method": "roots/list"}));
    an_exit_on_the_probe: "mcp.probe", "exited with 1" =>
        check(legacy().fault(On::from_fn(|it| it.number == 1 && it.method != "initialize"), Fault::Exit(1)));
    a_need_for_discovery: "mcp.stateless", "discover first" => {
        let on = On::from_fn(|it| it.number == 1 && it.method == "tools/list");
        check(modern().fault(on, Fault::Error(-32600, "discover first".into())))
    };
    a_version_checked_once: "mcp.unknown_version", "after a good request, was served" =>
        serves(modern(), meta("protocolVersion", |it| it == "1900-01-01"));
    optional_capabilities: "mcp.missing_meta", "was served" =>
        serves(modern(), meta("clientCapabilities", Value::is_null));
    no_result_type: "mcp.result_type", "prompts/list" => without(modern(), "prompts/list", "/result/resultType");
    a_negative_ttl: "mcp.caching", "ttlMs -1" => set(modern(), "prompts/list", "/result/ttlMs", json!(-1));
    two_scopes: "mcp.caching", "have the scopes" => {
        let public = Fault::Set("/result/cacheScope".into(), json!("public"));
        let fake = modern().tool("echo", Ok).tool("other", Ok).page_size(1);
        check(fake.fault(On::method("tools/list").once(), public))
    };
    a_modern_ping: "mcp.no_requests", "ping" => sends(modern(), "tools/call", json!({"id": "p", "method": "ping"}));
    logs_unasked: "mcp.log_level", "notification" => check(modern().mode(Mode::NotificationFlood));
    a_retired_code: "mcp.error_codes", "-32002" => set(modern(), "rehearsal/unknown", "/error/code", json!(-32002));
    changing_tools: "mcp.stable_tools", r#"["b"]"# => listing(modern(), [&["a"], &["a", "b"]]);
    a_change_unasked: "mcp.subscription", "is not open" =>
        sends(modern(), "tools/call", json!({"method": "notifications/tools/list_changed"}));
    no_subscriptions: "mcp.subscription", "subscriptions/listen: no" =>
        check(modern().answer_with(On::method("subscriptions/listen"), |_| Err("no".into())));
    a_reply_as_text: "mcp.http_response", r#"tools/list: the content type is "text/plain""# =>
        faulty(Era::Modern, "tools/list", Fault::ContentType("text/plain".into()));
    an_event_without_its_blank_line: "mcp.http_response", "within an event that no blank line ends" =>
        meddled(Era::Legacy, |it| {
            Response::new(200, "text/event-stream", "data: {}\n").filter(|_| it.json["method"] == "tools/call")
        });
    a_200_for_a_notification: "mcp.http_accepted", "notifications/rehearsal/unknown: HTTP 200, not 202" =>
        meddled(Era::Legacy, |it| {
            Response::new(200, "text/plain", "").filter(|_| it.json["method"] == "notifications/rehearsal/unknown")
        });
    a_stream_left_open: "mcp.http_stream_ends", "`tools/call` was still open" =>
        faulty(Era::Modern, "tools/call", Fault::KeepOpen);
    any_origin: "mcp.http_origin", "got HTTP 200, not 403" => mending(Era::Modern, "origin", |_| None);
    a_page_for_get: "mcp.http_get", r#"the content type is "text/html""# =>
        meddled(Era::Legacy, |it| Response::new(200, "text/html", "Hi").filter(|_| it.method == "GET"));
    any_version_header: "mcp.http_version", "got HTTP 200, not 400" =>
        mending(Era::Legacy, "mcp-protocol-version", |_| None);
    a_session_that_outlives_delete: "mcp.http_session", "after DELETE got HTTP 200, not 404" =>
        meddled(Era::Legacy, |it| Response::new(200, "text/plain", "").filter(|_| it.method == "DELETE"));
    an_unread_method_header: "mcp.http_headers", "without `mcp-method` got HTTP 200" =>
        mending(Era::Modern, "mcp-method", |it| it.json["method"].as_str());
    an_unread_version_header: "mcp.http_headers", "with `mcp-protocol-version: 1900-01-01` got HTTP 200" =>
        mending(Era::Modern, "mcp-protocol-version", |it| {
            it.json["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()
        });
    an_unread_name_header: "mcp.http_headers", "with `mcp-name: another` got HTTP 200" =>
        mending(Era::Modern, "mcp-name", |it| {
            ["name", "uri"].iter().find_map(|key| it.json["params"][key].as_str())
        });
    a_200_for_an_unknown_method: "mcp.http_status", "got -32601 with HTTP 200, not 404" =>
        with_200(-32601, |it| it["method"] == "rehearsal/unknown");
    a_200_for_missing_meta: "mcp.http_status", "got -32602 with HTTP 200, not 400" => with_200(-32602, |it| {
        it["method"] == "tools/list" && it["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"].is_null()
    });
    a_header_for_an_object: "mcp.http_params", "in `other`, `x-mcp-header` \"A\" is on a property whose type" => {
        let schema = json!({"type": "object", "properties": {"a": {"type": "object", "x-mcp-header": "A"}}});
        remote::check(http::fake(Era::Modern).tool("echo", Ok).tool("other", Ok).describe_tool("other", "", schema))
    };
    deaf_to_eof: "mcp.exits_on_eof", "stdin was closed" => check(legacy().mode(Mode::IgnoresEof));
    deaf_to_sigterm: "mcp.exits_on_sigterm", "SIGTERM" => check(modern().mode(Mode::IgnoresSigterm));
    an_orphan: "mcp.leaves_no_child", "still ran" => check(legacy().fault(On::launch(), Fault::LeaveChild));
}

#[track_caller]
fn assert_clean(report: &Report) {
    let broken = [Outcome::Fail, Outcome::Warn]
        .map(|it| report.ids(it))
        .concat();
    assert!(broken.is_empty(), "{report}");
}

#[test]
fn a_sound_server_passes_in_each_era_with_a_reason_for_each_skip() {
    let eras = [
        (Era::Both, 5, 33),
        (Era::Legacy, 3, 24),
        (Era::Modern, 4, 30),
    ];
    for (era, launches, at_least) in eras {
        let plugin = FakePlugin::mcp().era(era).start();
        let report = calling().mcp(command(&plugin)).block();
        assert_clean(&report);
        assert!(report.ids(Outcome::Pass).len() >= at_least, "{report}");
        assert!(
            !report.to_string().contains("stopped answering"),
            "{report}"
        );
        assert_eq!(plugin.wait_gone(launches).block().len(), launches);
    }
}

#[test]
fn the_sample_passes() {
    let checker = Checker::new()
        .call("search", json!({"text": "a"}))
        .call("search", json!({}));
    let report = checker
        .mcp(Command::new(crate::fixture("plugins/mcp-notes/server.py")))
        .block();
    assert_clean(&report);
    for id in ["mcp.structured_output", "mcp.validates_input"] {
        assert_eq!(report.get(id).unwrap().outcome, Outcome::Pass);
    }
}

#[test]
fn what_is_listed_is_read_up_to_a_limit_and_the_rest_is_named() {
    let fake = (10..37).fold(legacy(), |it, n| it.resource(format!("n://{n}"), "text"));
    let templates = json!([{"name": "t", "uriTemplate": "n://{id}"}]);
    let listed = Fault::Set("/result/resourceTemplates".into(), templates);
    let fake = fake.fault(On::method("resources/templates/list"), listed);
    let plugin = fake.prompt("greet", "Hi").start();
    let report = Checker::new().mcp(command(&plugin)).block();
    assert_clean(&report);
    assert_eq!(report.get("mcp.reads").unwrap().outcome, Outcome::Pass);
    let reads = plugin.calls("resources/read");
    assert_eq!((reads.len(), plugin.calls("prompts/get").len()), (21, 1));
    assert_eq!(reads[20].params["uri"], "n://rehearsal");
    for line in [
        "mcp.reads [resources]: not read, as only the first 20 are: n://30, n://31, n://32, n://33, n://34 and 2 more",
        "mcp.reads [templates]: not read, for want of real values: n://{id}",
    ] {
        assert!(report.to_string().contains(line), "{report}");
    }
}

#[test]
fn what_clients_let_pass_or_this_machine_may_cause_is_a_warning() {
    let no_key = Fault::Error(-32603, "no key".into());
    let fake = legacy().resource("a.txt", "A");
    let report = check(fake.fault(On::method("resources/read"), no_key));
    assert!(report.passed(), "{report}");
    let detail = |id| &report.get(id).unwrap().detail;
    assert!(detail("mcp.reads").contains("no key"), "{report}");
    let flaw = r#"resources[0].uri is "a.txt", not a URI with a scheme"#;
    assert!(detail("mcp.result_schema").contains(flaw), "{report}");
}

#[test]
fn a_slow_tool_that_heeds_a_cancel_passes() {
    let report = check(slow());
    assert_eq!(
        report.get("mcp.cancel").unwrap().outcome,
        Outcome::Pass,
        "{report}"
    );
}

#[test]
fn no_tool_is_called_unless_it_is_named() {
    let plugin = FakePlugin::mcp().start();
    assert_clean(&Checker::new().mcp(command(&plugin)).block());
    assert_eq!(plugin.calls("tools/call"), []);
}

#[test]
fn a_server_that_never_starts_is_one_finding() {
    let impatient = || calling().timeout(Duration::from_millis(100));
    let reports = [
        impatient().mcp(Command::new("no-such-server")).block(),
        impatient().mcp(Command::new("sleep").arg("100")).block(),
        check(FakePlugin::mcp().mode(Mode::CrashLoop)),
        check(FakePlugin::mcp().mode(Mode::WrongVersion)),
    ];
    for report in reports {
        assert_eq!(report.ids(Outcome::Fail), ["mcp.starts"], "{report}");
        assert_eq!(report.ids(Outcome::Pass), ["check.in_time"], "{report}");
    }
}

#[test]
fn a_line_whose_tree_would_pass_the_memory_limit_is_not_parsed() {
    crate::with_a_journal_of("1", || {
        let objects = format!("[{}0]", r#"{"":0},"#.repeat(10_000));
        let braces =
            json!({"jsonrpc": "2.0", "method": "x", "params": {"a": format!("\"{objects}")}});
        let quoted = legacy().fault(On::method("initialize").once(), Fault::Send(braces));
        assert_clean(&check(quoted));

        let report = check(legacy().fault(On::method("prompts/list"), Fault::Body(objects.into())));
        crate::tripping::assert_tripped(&report, "mcp.lists", "REHEARSAL_JOURNAL_MIB raises it");
    });
}

#[test]
fn the_check_ends_under_every_mode() {
    let mut modes = Mode::all(Protocol::Mcp);
    // `endless_pages` has that one.
    modes.retain(|mode| *mode != Mode::EndlessCursor);
    each_mode(modes, |mode| {
        let plugin = legacy().mode(mode).allow_unreached().start();
        let endless: &[&str] = match (mode, expected(mode)) {
            (Mode::StopsReading, _) => &["ping", "tools/list"],
            (Mode::IgnoresEof, _) => &["mcp.exits_on_eof"],
            (Mode::IgnoresSigterm, _) => &["mcp.exits_on_eof", "mcp.exits_on_sigterm"],
            (_, Some((Some(HostErrorKind::TimedOut), _))) => &["tools/call"],
            _ => &[],
        };
        let _expiry = never_after_fault(endless, &plugin, "");
        let report = calling().mcp(command(&plugin)).block();
        let in_time = report.get("check.in_time").unwrap();
        assert_eq!(in_time.outcome, Outcome::Pass, "{report}");
    });
}
