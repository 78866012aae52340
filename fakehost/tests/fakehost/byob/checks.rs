use std::process::Command;
use std::time::Duration;

use rehearsal_fakehost::{Checker, Outcome, Report, check};
use rehearsal_fakeplugin::{FakePlugin, Fault, Mode, On};
use serde_json::{Value, json};

use super::folders::{backed_by, declaring};
use crate::claude::folder::Folder;
use crate::fixture;
use crate::tripping::trips;
use crate::waits::never_once;

const BRIEF: Duration = Duration::from_millis(50);
const SKILL: &str = "skills/a/SKILL.md";

fn calling() -> Checker {
    Checker::new().call("echo", json!({}))
}

fn faulty(checker: Checker, faults: impl IntoIterator<Item = (On, Fault)>) -> Report {
    let add =
        |plugin: rehearsal_fakeplugin::FakePluginBuilder, (on, fault)| plugin.fault(on, fault);
    let plugin = faults.into_iter().fold(FakePlugin::byob(), add).start();
    checker.byob(Command::new(plugin.path())).block()
}

fn with(on: On, fault: Fault) -> Report {
    faulty(calling(), [(on, fault)])
}

fn sending(message: Value) -> Report {
    with(On::handshake(), Fault::Send(message))
}

fn lingering(faults: &[Fault]) -> Report {
    let faults = faults.iter().map(|fault| (On::launch(), fault.clone()));
    faulty(Checker::new(), faults)
}

fn answering(on: On, result: Value, fields: Value) -> Report {
    let plugin = FakePlugin::byob().answer(on, result).start();
    let folder = backed_by(&plugin, fields);
    calling().path(&folder).block()
}

fn of_files(folder: Folder) -> Report {
    check(&folder).block()
}

fn of_script(checker: Checker, script: &str) -> Report {
    checker
        .byob(&*Command::new("sh").args(["-c", script]))
        .block()
}

fn nested(depth: usize) -> Value {
    let wrap = |child, _| json!({"type": "row", "children": [child]});
    (1..depth).fold(json!({"type": "text"}), wrap)
}

fn pane() -> Value {
    json!({"views": [{"site": "pane"}]})
}

trips! { "byob";
    bad_id: "byob.manifest", "byob-plugin.json: id must be" => of_files(declaring(json!({"id": "A"})));
    old_name: "byob.manifest", "rename it" => of_files(Folder::empty().file("hob-plugin.json", "{}"));
    missing_backend_script: "byob.files", "the backend names a.py" => of_files(declaring(json!({"backend": "a.py"})));
    missing_tool_script: "byob.files", "the tool a names a.py" => of_files(declaring(json!({"tools": [{"name": "a", "description": "A", "run": "a.py"}]})));
    missing_page: "byob.files", "the view pane names a.html" => of_files(declaring(json!({"views": [{"site": "pane", "html": "a.html"}]})));
    undescribed_skill: "byob.skills", "it has no description" => of_files(declaring(json!({})).file(SKILL, "---\nname: a\n---\n"));
    misnamed_skill: "byob.skills", r#"its name "A b""# => of_files(declaring(json!({})).file(SKILL, "---\nname: A b\n---\n"));
    unset_setting: "byob.starts", "NO_SUCH_SETTING has no value" => {
        let required = json!([{"key": "NO_SUCH_SETTING", "label": "A", "required": true}]);
        of_files(declaring(json!({"backend": {"command": "cat"}, "settings": required})))
    };
    exit_at_once: "byob.starts", "(exit code 0)\nstderr: no module" => of_script(Checker::new(), "echo no module >&2");
    silence: "byob.answers", "didn't answer within" => of_script(Checker::new().timeout(BRIEF), "exec sleep 60");
    one_reply_only: "byob.stays_up", "after its first reply" => of_script(Checker::new(), r#"read a; read b; echo '{"type":"reply","id":1}'"#);
    banner: "byob.clean_stdout", "demo 1.0 ready" => with(On::launch(), Fault::Noise("demo 1.0 ready\n".into()));
    marked_message: "byob.clean_stdout", "byte order mark" => with(On::launch(), Fault::Noise("\u{feff}{}\n".into()));
    last_words: "byob.clean_stdout", "bye" => with(On::eof(), Fault::Noise("bye".into()));
    long_line: "byob.line_limit", "over 1048576 bytes" => of_script(Checker::new(), "head -c 1048577 /dev/zero; echo");
    reply_to_an_event: "byob.reply_id", "without a numeric id" => with(On::method("rehearsal_news"), Fault::ReplyToNotification);
    id_as_text: "byob.reply_id", r#""id":"1""# => sending(json!({"type": "reply", "id": "1"}));
    second_reply: "byob.reply_id", "a second reply to request" => with(On::any_tool(), Fault::Duplicate);
    unknown_subscription: "byob.subscriptions", "no such engine events: tea" => sending(json!({"type": "subscribe", "events": ["tea"]}));
    unknown_type: "byob.messages", "ignores this type" => sending(json!({"type": "notification"}));
    notice_without_text: "byob.messages", "needs a string as `text`" => sending(json!({"type": "notice", "message": "a"}));
    large_notify: "byob.messages", "for a client" => sending(json!({"type": "notify", "msg": "x".repeat(256 << 10)}));
    exit_on_cancel: "byob.unknown_input", "exit code 4" => with(On::method("cancel"), Fault::Exit(4));
    exit_on_a_long_line: "byob.large_input", "exit code 4" => with(On::from_fn(|it| it.params["text"].is_string()), Fault::Exit(4));
    exit_in_a_burst: "byob.many_requests", "exit code 4" => with(On::from_fn(|it| it.number == 40), Fault::Exit(4));
    exit_on_a_bad_line: "byob.bad_input", "exit code 0" => with(On::bad_input().once(), Fault::Exit(0));
    failing_view: "byob.views", "pane: no" => {
        let plugin = FakePlugin::byob().fault(On::method("view"), Fault::Error(1, "no".into())).start();
        of_files(backed_by(&plugin, pane()))
    };
    failing_call: "byob.named_calls", "echo: no" => with(On::any_tool(), Fault::Error(1, "no".into()));
    view_as_text: "byob.results", "a tree is an object" => answering(On::method("view"), json!("hi"), pane());
    deep_view: "byob.results", "more than 32 deep" => answering(On::method("view"), nested(33), pane());
    card_without_a_view: "byob.results", "no view for its card" => answering(On::any_tool(), json!({"card": nested(1)}), pane());
    card_that_is_no_tree: "byob.results", "a tree is an object" => answering(On::any_tool(), json!({"card": {"tins": 3}}), json!({"views": [{"site": "card"}]}));
    update_of_no_view: "byob.messages", "is for none of" => {
        let update = Fault::Send(json!({"type": "view", "id": "other", "view": nested(1)}));
        let plugin = FakePlugin::byob().fault(On::handshake(), update).start();
        of_files(backed_by(&plugin, json!({})))
    };
    escaping_file: "byob.results", "within the workspace" => answering(On::any_tool(), json!({"files": ["/bin/sh"]}), pane());
    deaf_to_shutdown: "byob.exits_on_shutdown", "after shutdown" => lingering(&[Fault::IgnoreShutdown, Fault::IgnoreEof]);
    deaf_to_eof: "byob.exits_on_eof", "stdin was closed" => lingering(&[Fault::IgnoreEof]);
    deaf_to_sigterm: "byob.exits_on_sigterm", "after SIGTERM" => lingering(&[Fault::IgnoreSigterm]);
    orphan: "byob.leaves_no_child", "still ran" => faulty(Checker::new(), [(On::launch(), Fault::LeaveChild)]);
    bad_schema: "byob.tool_schemas", "a: " => of_files(declaring(json!({"tools": [{"native": "a", "params": {"type": "obj"}}]})));
}

#[track_caller]
fn assert_only(report: &Report, failed: &[&str], warned: &[&str]) {
    let found = [Outcome::Fail, Outcome::Warn].map(|outcome| report.ids(outcome));
    assert_eq!(found, [failed, warned], "{report}");
}

#[test]
fn the_sample_passes_all_that_applies() {
    let checker = Checker::new().call("add", json!({"n": 1}));
    let report = checker.path(fixture("plugins/byob-tally")).block();
    assert_only(&report, &[], &[]);
    assert_eq!(report.ids(Outcome::Skip), ["byob.skills"]);
}

#[test]
fn a_good_backend_is_launched_three_times_and_nothing_with_an_effect_is_sent() {
    let plugin = FakePlugin::byob()
        .answer(On::method("view"), nested(32))
        .start();
    let fields = json!({"hooks": [{"event": "on_turn_end"}], "views": [{"site": "pane"}]});
    assert_only(&of_files(backed_by(&plugin, fields)), &[], &[]);
    assert_eq!(plugin.launches().len(), 3);
    assert_eq!([plugin.calls("tool"), plugin.calls("hook")], [[], []]);
}

#[test]
fn never_starting_is_one_finding() {
    let report = Checker::new()
        .byob(Command::new("/no/such/backend"))
        .block();
    assert_only(&report, &["byob.starts"], &[]);
    assert_eq!(report.ids(Outcome::Pass), ["check.in_time"]);
}

#[test]
fn a_backend_that_is_never_asked_anything_need_not_answer() {
    let folder = declaring(json!({"backend": {"command": "sh", "args": ["-c", "cat >/dev/null"]}}));
    let report = Checker::new().timeout(BRIEF).path(&folder).block();
    assert_only(&report, &[], &["byob.answers"]);
    assert_eq!(
        report.get("byob.exits_on_shutdown").unwrap().outcome,
        Outcome::Pass
    );
}

#[test]
fn a_flood_of_noise_ends_the_check() {
    let _expiry = never_once(&["rehearsal_ping"], |it| it.saw("violates"));
    let report = of_script(Checker::new(), &format!("exec yes {}", "y".repeat(150)));
    let detail = &report.get("byob.clean_stdout").unwrap().detail;
    assert!(detail.contains("it is not JSON: yyy"), "{report}");
    assert_eq!(report.get("check.in_time").unwrap().outcome, Outcome::Pass);
}

#[test]
fn a_backend_that_cannot_be_run_here_is_skipped_with_the_reason() {
    for (fields, why) in [
        (json!({}), "it has no backend"),
        (json!({"backend": {"native": "a"}}), "native code"),
    ] {
        let report = of_files(declaring(fields));
        assert_only(&report, &[], &[]);
        assert!(
            report.get("byob.starts").unwrap().detail.contains(why),
            "{report}"
        );
    }
}

#[test]
fn its_mcp_servers_are_checked_with_its_settings() {
    let server = FakePlugin::mcp().mode(Mode::Banner).start();
    let report = of_files(declaring(json!({
        "settings": [{"key": "UNIT", "label": "Unit", "default": "kg"}],
        "mcpServers": {"notes": {"command": server.path(), "args": ["${UNIT}", "${OTHER}"]}},
    })));
    assert_eq!(report.ids(Outcome::Fail), ["mcp.clean_stdout"], "{report}");
    assert_eq!(server.launches()[0].args(), ["kg", "${OTHER}"]);
}

#[test]
fn a_card_for_a_page_is_plain_data_and_the_first_card_view_is_the_default() {
    let (page, drawn) = (
        json!({"site": "card", "id": "page", "html": "byob-plugin.json"}),
        json!({"site": "card", "id": "drawn"}),
    );
    for (views, named, failed) in [
        ([&drawn, &page], json!("page"), &[][..]),
        ([&page, &drawn], Value::Null, &[]),
        ([&page, &drawn], json!("drawn"), &["byob.results"]),
        ([&drawn, &page], Value::Null, &["byob.results"]),
    ] {
        let result = json!({"card": {"tins": 3}, "card_view": named});
        let report = answering(On::any_tool(), result, json!({"views": views}));
        assert_only(&report, failed, &[]);
    }
}

#[test]
fn an_update_of_the_only_view_need_not_name_it_and_may_hold_values_alone() {
    let plugin = [
        json!({"type": "view", "view": nested(1)}),
        json!({"type": "view", "values": {}}),
    ]
    .into_iter()
    .fold(FakePlugin::byob(), |it, update| {
        it.fault(On::handshake(), Fault::Send(update))
    })
    .start();
    let report = of_files(backed_by(&plugin, json!({"views": [{"site": "card"}]})));
    assert_only(&report, &[], &[]);
}
