//! What fails a test when its hook host is dropped.

use rehearsal_fakehost::hooks::{Decision, Event, Host, HostBuilder};
use serde_json::{Value, json};

use crate::claude::folder::Folder;
use crate::failure_on_drop;

const PRE: &str = "PreToolUse";

fn fired(builder: HostBuilder, folder: &Folder, event: impl Into<Event>) -> Host {
    let host = builder.load(folder).block().unwrap();
    host.fire(event).block();
    host
}

fn guard(hook: Value) -> Folder {
    Folder::claude().hooks(PRE, "", json!([hook]))
}

#[test]
fn a_failed_hook_fails_unless_it_is_read_or_allowed() {
    for (hook, evidence) in [
        (json!("echo oops >&2; exit 1"), "stderr: oops"),
        (json!("kill -9 $$"), "died by signal 9"),
        (json!("echo '{no}'"), "not valid JSON"),
        (json!("python3 missing.py"), "FAILS CLOSED: it crashed"),
        (
            json!({"command": "exit 1", "onFailure": "block"}),
            "FAILS CLOSED",
        ),
    ] {
        let folder = guard(hook);
        let failure = failure_on_drop(fired(Host::builder().allow_no_hooks(), &folder, PRE));
        let start = "1 failed hook, which `allow_failed_hooks`";
        assert!(
            failure.contains(start) && failure.contains(evidence),
            "{failure}"
        );
        assert_eq!(fired(Host::builder(), &folder, PRE).failed_hooks().len(), 1);
        drop(fired(Host::builder().allow_failed_hooks(), &folder, PRE));
    }
}

#[test]
fn reading_covers_no_later_failure() {
    let folder = guard(json!("exit 1"));
    let host = fired(Host::builder(), &folder, PRE);
    assert_eq!(host.failed_hooks()[0].exit_code, Some(1));
    host.fire(PRE).block();
    assert!(failure_on_drop(host).contains("1 failed hook"));
}

#[test]
fn a_block_is_no_failure() {
    let folder = guard(json!("exit 2"));
    let host = Host::load(&folder).block().unwrap();
    assert_eq!(host.fire(PRE).block().verdict.decision, Decision::Block);
    assert_eq!(host.failed_hooks(), []);
}

#[test]
fn an_event_that_no_hook_hears_and_a_dropped_hook_fail_unless_allowed() {
    let sound = json!([{"hooks": [{"type": "command", "command": "true"}]}]);
    let beside =
        |event: &str, group: Value| Folder::claude().events(json!({PRE: sound, event: [group]}));
    let bad_pattern = json!({"matcher": "(", "hooks": sound[0]["hooks"]});
    for (folder, event, evidence) in [
        (guard(json!("true")), "Stop", "no hook ran for Stop"),
        (
            Folder::claude().hooks(PRE, "Edit", json!(["true"])),
            PRE,
            r#"does not match "Bash""#,
        ),
        (guard(json!("true")), "Tomorrow", "Tomorrow is not an event"),
        (
            beside("Stop", json!({"hooks": [{"type": "command"}]})),
            PRE,
            "command is missing",
        ),
        (
            beside("stop", sound[0].clone()),
            PRE,
            "is not an event; Stop is",
        ),
        (
            beside("PostToolUse", bad_pattern),
            PRE,
            "is not a valid pattern",
        ),
    ] {
        let failure = failure_on_drop(fired(Host::builder().allow_failed_hooks(), &folder, event));
        let (verdict, _journal) = failure.split_once("\n    +").unwrap_or((&failure, ""));
        assert!(
            verdict.contains("`allow_no_hooks`") && verdict.contains(evidence),
            "{failure}"
        );
        drop(fired(Host::builder().allow_no_hooks(), &folder, event));
    }
}

#[test]
fn what_only_the_agent_can_run_is_never_a_clean_proceed() {
    let skill = "---\ndescription: a\nhooks:\n  PreToolUse:\n    - matcher: Bash\n      hooks: \
        [{type: command, command: exit 2}]\n---\n";
    let with_each = |own: &str| {
        let own = json!({"type": "command", "command": own});
        let prompt = json!({"type": "prompt", "prompt": "Safe?"});
        let file = json!({"hooks": {PRE: [{"hooks": [own]}]}, "modules": ["./mod.js"]});
        let module = Folder::claude().file("hooks/mod.js", "export function register() {}");
        [
            Folder::claude().hooks(PRE, "", json!([own, prompt])),
            guard(own).file("skills/plan/SKILL.md", skill),
            module.file("hooks/hooks.json", file.to_string()),
        ]
    };
    let reasons = ["a prompt hook", "while plan is in use", "a module"];
    for (folder, reason) in with_each("true").iter().zip(reasons) {
        let lenient = Host::builder().allow_failed_hooks().allow_no_hooks();
        let failure = failure_on_drop(fired(lenient, folder, PRE));
        assert!(
            failure.contains("1 skipped hook, which `allow_skipped_hooks`"),
            "{failure}"
        );

        let host = Host::builder().allow_skipped_hooks().load(folder);
        let fired = host.block().unwrap().fire(PRE).block();
        assert!(fired.verdict.is_partial && fired.skipped[0].needs_agent);
        assert!(fired.skipped[0].reason.contains(reason), "{fired}");
        assert!(
            fired
                .to_string()
                .starts_with("PreToolUse: proceed, without")
        );
    }
    // Neither a block nor a call that the hook is not for is in doubt.
    for folder in with_each("exit 2") {
        drop(fired(Host::builder(), &folder, PRE));
    }
    let write = Event::new(PRE).write_file("a", "");
    drop(fired(Host::builder(), &with_each("true")[1], write));
}

#[test]
fn a_matcher_that_backtracks_without_end_is_cut_off() {
    let hooks = json!([{"type": "command", "command": "true"}]);
    let groups = json!([{"matcher": r"^(\w+)*!", "hooks": hooks}, {"hooks": hooks}]);
    let folder = Folder::claude().events(json!({PRE: groups}));
    let host = Host::load(&folder).block().unwrap();
    let fired = host
        .fire(Event::new(PRE).tool("a".repeat(64), json!({})))
        .block();
    assert!(fired.skipped[0].reason.contains("cut off"), "{fired}");
    assert_eq!(fired.hooks.len(), 1);
    assert!(failure_on_drop(host).contains("violates claude.matchers"));
}
