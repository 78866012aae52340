//! A broken plugin for each check.

use std::fs;
use std::process::Command;

use rehearsal_fakehost::{Checker, Report, check};
use rehearsal_fakeplugin::Fault::*;
use rehearsal_fakeplugin::{FakePlugin, Fault, On};
use rehearsal_staging::synaps::{Defect, Plugin, Root};
use rehearsal_support::Scratch;
use serde_json::{Value, json};

use super::{checker, faulty, stage, tally};
use crate::tripping::trips;
use crate::waits::{never, never_after_fault};

fn command(faults: impl IntoIterator<Item = (On, Fault)>) -> Report {
    let plugin = FakePlugin::synaps().start();
    (faults.into_iter()).for_each(|(on, fault)| plugin.fault(on, fault));
    checker().synaps(Command::new(plugin.path())).block()
}

/// For a fault that leaves the host waiting for the reply to `method`.
fn unanswered(method: &str, fault: Fault, violation: &str) -> Report {
    let plugin = faulty(On::method(method), fault);
    let _expiry = never_after_fault(&[method], &plugin, violation);
    checker().synaps(Command::new(plugin.path())).block()
}

fn call(fault: Fault) -> Report {
    command([(On::any_tool(), fault)])
}

fn sending(mut message: Value) -> Report {
    message["jsonrpc"] = "2.0".into();
    call(Send(message))
}

fn folder(plugin: FakePlugin, change: impl FnOnce(Plugin) -> Plugin) -> Report {
    checker().path(stage(&plugin, change).plugin_dir()).block()
}

fn sound() -> FakePlugin {
    FakePlugin::synaps().start()
}

fn defective(defect: Defect) -> Report {
    let root = Root::builder().fake(&sound()).broken(defect).build();
    check(root.plugin_dir()).block()
}

fn set(pointer: &str, value: Value) -> Fault {
    Set(pointer.into(), value)
}

/// The sample, with a mistake that authors make.
fn mistaken(right: &str, wrong: &str) -> Report {
    let source = fs::read_to_string(tally().join("tally.py")).unwrap();
    assert!(source.contains(right), "the sample no longer has {right:?}");
    let scratch = Scratch::new("tally");
    fs::write(
        scratch.path().join("tally.py"),
        source.replace(right, wrong),
    )
    .unwrap();
    let mut command = Command::new("python3");
    command.arg("tally.py").current_dir(scratch.path());
    Checker::new().synaps(command).block()
}

const READ: &str = "sys.stdin.buffer.read(length)";

fn provider_needing_a_key() -> FakePlugin {
    let schema = set(
        "/result/capabilities/providers/0/config_schema",
        json!({"required": ["key"]}),
    );
    let plugin = FakePlugin::synaps().provider("lab", ["tiny"]);
    plugin.fault(On::handshake(), schema).start()
}

trips! { "synaps";
    unknown_permission: "synaps.manifest", "extension.permissions[1]" => defective(Defect::UnknownPermission);
    folder_named_as_a_backup: "synaps.manifest", "for a backup" => defective(Defect::FolderNamedAsBackup);
    manifest_without_a_name: "synaps.catalog", "name is missing" => folder(sound(), |it| it.manifest(json!({"name": null})));
    skill_without_a_description: "synaps.catalog", "skills/broken/SKILL.md" => defective(Defect::SkillWithoutDescription);
    required_setting: "synaps.config", "SYNAPS_EXTENSION_FAKE_NEVER_SET" => defective(Defect::RequiredSettingMissing);
    setting_of_a_provider: "synaps.config", "needs the setting \"key\"" => folder(provider_needing_a_key(), |it| it);
    exit_at_launch: "synaps.starts", "exited with 3" => command([(On::launch(), Exit(3))]);
    failed_import: "synaps.starts", "No module named 'jsno'" => mistaken("import json", "import jsno");
    refused_handshake: "synaps.starts", "no key" => command([(On::handshake(), Error(-32000, "no key".into()))]);
    blank_description: "synaps.initialize", "tools[0].description"
        => command([(On::handshake(), set("/result/capabilities/tools/0/description", json!(" ")))]);
    tool_without_permission: "synaps.permissions", "\"tools.register\"" => folder(sound(), |it| it.permissions(["memory.read"]));
    request_without_permission: "synaps.permissions", "\"config.write\"" => folder(
        faulty(On::any_tool(), Send(json!({"jsonrpc": "2.0", "id": "a", "method": "config.set"}))),
        |it| it.permissions(["tools.register"]),
    );
    other_deferred_description: "synaps.deferred", "`description` of \"echo\""
        => folder(sound(), |it| it.deferred_tool("echo", "Other", json!({})));
    other_deferred_tool: "synaps.deferred", "{\"gone\"}" => folder(sound(), |it| it.deferred_tool("gone", "Gone", json!({})));
    byte_order_mark: "synaps.framing", "byte order mark" => call(Bom);
    crlf_after_a_body: "synaps.framing", "a line break after a body" => command([(On::any_tool().after_reply(), Noise("\r\n".into()))]);
    length_in_characters: "synaps.framing", "is not JSON" => mistaken(
        "**message}).encode()\n    sys.stdout.buffer.write(b\"Content-Length: %d\\r\\n\\r\\n%b\" % (len(body),",
        "**message}, ensure_ascii=False).encode()\n    sys.stdout.buffer.write(b\"Content-Length: %d\\r\\n\\r\\n%b\" % (len(body.decode()),",
    );
    huge_frame: "synaps.frame_size", "4194304" => call(WrongLength(5 << 20));
    banner: "synaps.clean_stdout", "demo 1.0 ready" => command([(On::launch(), Noise("demo 1.0 ready\n".into()))]);
    log_line_like_a_header: "synaps.clean_stdout", "INFO: up" => call(Noise("INFO: up\n".into()));
    null_error: "synaps.message", "`error` fails a call" => call(set("/error", Value::Null));
    batch: "synaps.message", "no batches" => call(Send(json!([])));
    no_version: "synaps.jsonrpc", "`jsonrpc`" => call(Remove("/jsonrpc".into()));
    id_as_a_string: "synaps.reply_id", "not an integer" => unanswered("tool.call", RetypedId, "synaps.reply_id");
    reply_to_nothing: "synaps.reply_id", "\"id\":null" => sending(json!({"id": null, "result": {}}));
    silent_hook: "synaps.answers", "hook.handle timed out" => unanswered("hook.handle", NoReply, "");
    exit_in_a_call: "synaps.stays_up", "during tool.call: the plugin exited with 1" => call(Exit(1));
    result_for_anything: "synaps.unknown_method", "gave the result null"
        => mistaken("raise Refusal(-32601, f\"method not found: {method}\")", "return None");
    one_read_for_a_body: "synaps.reads_frames", "no reply came" => {
        let _expiry = never(&["synaps.reads_frames"]);
        mistaken(READ, "sys.stdin.buffer.read1(length)")
    };
    each_read_decoded_alone: "synaps.reads_frames", "U+FFFD" => mistaken(
        READ,
        "''.join(sys.stdin.buffer.read(min(4096, n)).decode(errors='replace') for n in range(length, 0, -4096))",
    );
    bad_info: "synaps.results", "build.backend" => command([(On::method("info.get"), Remove("/result/build/backend".into()))]);
    block_without_a_reason: "synaps.hook_result", "`reason` is missing"
        => command([(On::hook("before_tool_call"), set("/result/action", json!("block")))]);
    failing_hook: "synaps.hook_result", "before_message: no"
        => folder(faulty(On::hook("before_message"), Error(-32000, "no".into())), |it| it);
    unknown_request: "synaps.requests", "\"memory.forget\"" => sending(json!({"id": 1, "method": "memory.forget"}));
    log_notification: "synaps.notifications", "log is lost" => sending(json!({"method": "log"}));
    task_outside_a_command: "synaps.notifications", "no command.invoke is open"
        => sending(json!({"method": "task.done", "params": {"id": "t"}}));
    failing_tool: "synaps.named_calls", "tool echo: no" => call(Error(-32000, "no".into()));
    crash_on_a_stray_line: "synaps.bad_input", "after the line `nope`: the plugin exited with 1"
        => mistaken("name, _, value = line.partition(b\":\")", "name, value = line.replace(b'\\r', b':', line.isspace()).split(b':')");
    exit_on_a_bad_frame: "synaps.bad_input", "holds `nope`: the plugin exited with 0" => command([(On::bad_input(), Exit(0))]);
    ignored_shutdown: "synaps.shutdown", "after `shutdown`" => command([(On::launch(), IgnoreShutdown)]);
    ignored_eof: "synaps.exits_on_eof", "stdin was closed" => command([(On::launch(), IgnoreEof)]);
    ignored_sigterm: "synaps.exits_on_sigterm", "SIGTERM" => command([(On::launch(), IgnoreSigterm)]);
    orphan: "synaps.leaves_no_child", "still ran" => call(LeaveChild);
}
