use rehearsal_fakehost::HostErrorKind::{Manifest, Protocol, Refused, Spawn, TimedOut};
use rehearsal_fakehost::byob::{Host, NativeBackend, Outbox};
use rehearsal_fakehost::{Outcome, check};
use rehearsal_fakeplugin::{FakePlugin, Fault, On};
use rehearsal_staging::byob::{Defect, Root, Verdict};
use rehearsal_wire::byob::messages::merged;
use serde_json::{Value, json};

use super::{assert_fails, echo, patient, violated};
use crate::claude::folder::Folder;

/// A plugin whose manifest has these fields besides its id and name.
pub(super) fn declaring(fields: Value) -> Folder {
    let manifest = merged(json!({"id": "demo", "name": "Demo"}), fields);
    Folder::empty().file("byob-plugin.json", manifest.to_string())
}

/// The same, with `plugin` as its backend and the tool `echo`.
pub(super) fn backed_by(plugin: &FakePlugin, fields: Value) -> Folder {
    let tool = json!({"name": "echo", "description": "Echo", "run": "backend"});
    declaring(merged(
        json!({"backend": {"command": plugin.path()}, "tools": [tool]}),
        fields,
    ))
}

fn settings() -> Value {
    json!([
        {"key": "UNIT", "label": "Unit", "default": "kg"},
        {"key": "PIN", "label": "Pin", "secret": true, "required": true},
        {"key": "HOME", "label": "Unset"},
    ])
}

#[test]
fn a_backend_is_launched_and_told_what_byob_would() {
    let plugin = FakePlugin::byob().start();
    let folder = declaring(json!({
        "backend": {"command": "./bin/run", "args": ["a b"], "events": ["turn_finished"]},
        "settings": settings(),
        "views": [{"site": "pane"}],
    }));
    let folder = folder.script(
        "bin/run",
        &format!("#!/bin/sh\nexec {} \"$@\"\n", plugin.path().display()),
    );
    let host = patient()
        .setting("PIN", "s3cr3t-pin")
        .init_field("byob", "9")
        .load(&folder);
    let host = host.block().unwrap();
    assert!(plugin.launches().is_empty());
    host.event("turn_finished", json!({"stopped": true}))
        .unwrap();
    let event = plugin
        .wait_calls("turn_finished", 1)
        .block()
        .remove(0)
        .params;
    assert_eq!(
        (&event["stopped"], &event["workspace"]),
        (&json!(true), &json!(host.workspace()))
    );

    let (launch, dir) = (
        plugin.launches().remove(0),
        folder.as_ref().to_str().unwrap(),
    );
    assert_eq!(
        (launch.args(), &*launch.dir),
        (&["a b".to_owned()][..], folder.as_ref())
    );
    let names = [
        "UNIT",
        "PIN",
        "BYOB_PLUGIN_DIR",
        "HOB_PLUGIN_DIR",
        "PYTHONUNBUFFERED",
    ];
    assert_eq!(
        names.map(|it| &launch.env[it]),
        ["kg", "s3cr3t-pin", dir, dir, "1"]
    );
    assert!(launch.env.contains_key("PATH") && !launch.env.contains_key("HOME"));
    let expected = json!({
        "type": "init", "v": 1, "plugin": "demo", "name": "Demo", "version": "0.0.0", "byob": "9",
        "caps": ["event", "request", "reply", "view", "notify", "notice", "log", "fault", "web"],
        "events": ["chat_opened", "turn_started", "turn_finished", "step_done", "artifact_updated"],
        "settings": {"UNIT": "kg"}, "dir": dir, "scope": "global", "chat": null, "workspace": null,
        "views": [{"id": "pane", "site": "pane", "title": "Demo"}], "restart": 0,
    });
    assert_eq!(plugin.calls("init")[0].params, expected);
}

#[test]
fn a_setting_that_is_missing_or_undeclared_is_named() {
    let folder = declaring(json!({"backend": "a.py", "settings": settings()}));
    assert_fails(
        Host::load(&folder).block(),
        Manifest,
        "the required setting PIN has no value",
    );
    let misspelt = Host::builder().setting("PIN", "1").setting("UNITS", "m");
    assert_fails(
        misspelt.load(&folder).block(),
        Manifest,
        "declares no setting UNITS",
    );
}

#[test]
fn a_native_backend_is_found_by_its_id_and_gets_the_secrets() {
    struct Secrets(Value);
    impl NativeBackend for Secrets {
        fn init(&mut self, init: &Value, out: &Outbox) {
            self.0 = init["secrets"].clone();
            out.log(&self.0.to_string());
        }

        fn request(&mut self, _: &str, _: &Value, _: &Outbox) -> Result<Value, String> {
            Ok(self.0.clone())
        }
    }
    let folder = declaring(json!({"backend": {"native": "vault"}, "settings": settings()}));
    let builder = Host::builder().setting("PIN", "s3cr3t-pin");
    let host = builder.clone().load(&folder).block().unwrap();
    assert_fails(host.start().block(), Spawn, r#"registered as "vault""#);
    let host = builder
        .register("vault", || Secrets(Value::Null))
        .load(&folder);
    let host = host.block().unwrap();
    assert_eq!(
        host.request("", json!({})).block().unwrap(),
        json!({"PIN": "s3cr3t-pin"})
    );
    assert!(host.stderr().starts_with("(log)") && !host.stderr().contains("s3cr3t"));
}

#[test]
fn only_what_the_manifest_declares_is_asked() {
    let plugin = FakePlugin::byob()
        .fault(On::hook("on_turn_end"), Fault::NoReply)
        .start();
    let hooks = json!([
        {"event": "before_tool_call", "tools": ["echo"], "timeout_ms": 60_000},
        {"event": "on_turn_end", "timeout_ms": 3},
    ]);
    let folder = backed_by(
        &plugin,
        json!({"hooks": hooks, "views": [{"site": "status"}]}),
    );
    let host = patient().load(&folder).block().unwrap();
    let hook = |event, fields| host.hook(event, fields).block();
    assert_fails(
        host.call_tool("ech", json!({})).block(),
        Refused,
        r#"no tool "ech", only ["echo"]"#,
    );
    assert_fails(host.view("pane").block(), Refused, r#"only ["status"]"#);
    assert_fails(hook("before_prompt", json!({})), Refused, "no hook");
    assert_fails(
        hook("before_tool_call", json!({"tool": "b"})),
        Refused,
        "not for the tool",
    );
    assert_fails(hook("before_tool_call", json!([])), Refused, "an object");
    assert_fails(
        host.event("step_done", json!({})),
        Refused,
        "not subscribed",
    );
    assert!(plugin.launches().is_empty());

    assert_eq!(host.view("status").block().unwrap()["type"], "text");
    assert_eq!(
        hook("before_tool_call", json!({"tool": "echo"})).unwrap()["action"],
        "continue"
    );
    assert_fails(hook("on_turn_end", json!({})), TimedOut, "within 3ms");
    plugin.wait_fired(1).block();
}

#[test]
fn a_result_that_byob_cannot_use_is_a_violation() {
    let plugin = FakePlugin::byob()
        .answer(On::hook("before_prompt"), json!({"action": "deny"}))
        .answer(On::any_tool(), json!({"files": ["a.txt"]}))
        .start();
    let hook = json!({"event": "before_prompt", "timeout_ms": 60_000});
    let folder = backed_by(&plugin, json!({"hooks": [hook]}));
    let host = patient().load(&folder).block().unwrap();
    assert_fails(
        host.hook("before_prompt", json!({})).block(),
        Protocol,
        "is no verdict",
    );
    echo(&host).unwrap();
    std::fs::write(host.workspace().join("a.txt"), "").unwrap();
    echo(&host).unwrap();
    assert_eq!(violated(&host), ["byob.results"; 2]);
}

#[test]
fn each_broken_root_fails_where_byob_would() {
    for defect in Defect::all() {
        let plugin = FakePlugin::byob().start();
        let root = Root::builder().fake(&plugin).broken(defect).build();
        let id = match defect.verdict() {
            // This one is a fault of the root, and not of any plugin in it.
            _ if defect == Defect::DuplicatePluginId => continue,
            Verdict::Rejected(_) => "byob.manifest",
            Verdict::FailsOnUse => "byob.starts",
            Verdict::SkillDropped => "byob.skills",
            _ => continue,
        };
        let report = check(root.plugin_dir()).block();
        assert_eq!(report.ids(Outcome::Fail), [id], "{defect:?}: {report}");
        let started = Host::load(root.plugin_dir())
            .block()
            .and_then(|host| host.start().block());
        let expected = [("byob.manifest", Manifest), ("byob.starts", Spawn)];
        let expected = expected.iter().find(|it| it.0 == id).map(|it| it.1);
        assert_eq!(started.err().map(|it| it.kind), expected, "{defect:?}");
    }
}

#[test]
fn a_verdict_is_read_as_byob_reads_it() {
    for (event, verdict, flaw) in [
        ("before_tool_call", json!("deny"), ""),
        ("before_prompt", json!("continue"), ""),
        ("before_prompt", json!({"action": null, "add": "more"}), ""),
        ("before_request", json!({"messages": null}), ""),
        (
            "before_prompt",
            json!("deny"),
            "is no verdict of before_prompt",
        ),
        (
            "before_prompt",
            json!({"sections": "a"}),
            "`sections` of before_prompt must be a list",
        ),
        (
            "before_request",
            json!({"messages": []}),
            "must be a list of at least one",
        ),
        (
            "before_request",
            json!({"tools": "a"}),
            "`tools` of before_request must be a list",
        ),
        (
            "before_tool_call",
            json!({"action": "modify", "args": "a"}),
            "must be an object",
        ),
        (
            "after_tool_call",
            json!({"card": {}}),
            "a tree is an object",
        ),
    ] {
        let plugin = FakePlugin::byob()
            .answer(On::method("hook"), verdict.clone())
            .start();
        let host = super::hosting(patient().hook_timeout(super::NEVER), &plugin);
        let outcome = host.hook(event, json!({})).block();
        if flaw.is_empty() {
            assert_eq!(outcome, Ok(verdict));
        } else {
            assert_fails(outcome, Protocol, flaw);
            assert_eq!(violated(&host), ["byob.results"]);
        }
    }
}
