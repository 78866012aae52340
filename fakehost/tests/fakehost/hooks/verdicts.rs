use rehearsal_fakehost::hooks::{Decision, Verdict};
use serde_json::{Value, json};

use super::{prints, specific, through};

const PRE: &str = "PreToolUse";
const PROMPT: &str = "UserPromptSubmit";

/// The fields of the verdict that are not the default.
fn verdict(event: &str, hooks: Value) -> Value {
    let [mut verdict, default] =
        [through(event, hooks).verdict, Verdict::default()].map(|it| json!(it));
    verdict
        .as_object_mut()
        .unwrap()
        .retain(|key, value| default[key] != *value);
    verdict
}

fn decides(decision: &str) -> String {
    specific(
        PRE,
        json!({"permissionDecision": decision, "permissionDecisionReason": decision}),
    )
}

#[test]
fn a_tool_is_blocked_allowed_or_asked_about() {
    let input = json!({"command": "ls"});
    let rewrites = specific(
        PRE,
        json!({"permissionDecision": "allow", "updatedInput": input}),
    );
    let blocked = |reason| json!({"decision": "block", "reason": reason});
    for (hook, expected) in [
        ("true".into(), json!({})),
        ("echo a log".into(), json!({})),
        (decides("allow") + "; echo no >&2; exit 2", blocked("no")),
        (decides("deny") + "; echo no >&2; exit 2", blocked("deny")),
        (decides("deny") + "; exit 1", blocked("deny")),
        (
            format!(r"printf '\357\273\277'; {}", decides("deny")),
            blocked("deny"),
        ),
        (
            prints(json!({"decision": "block", "reason": "no"})),
            blocked("no"),
        ),
        (
            prints(json!({"decision": "approve"})),
            json!({"decision": "allow"}),
        ),
        (decides("ask"), json!({"decision": "ask", "reason": "ask"})),
        (
            rewrites,
            json!({"decision": "allow", "updated_input": input}),
        ),
        (
            specific(PRE, json!({"updatedInput": input})),
            json!({"updated_input": input}),
        ),
        (
            prints(json!({"continue": false})),
            json!({"ends_turn": true}),
        ),
    ] {
        assert_eq!(verdict(PRE, json!([hook])), expected, "{hook}");
    }
}

#[test]
fn each_way_of_failing_open_is_called_out() {
    let deny = json!({"permissionDecision": "deny"});
    for (hook, why) in [
        (
            json!("echo no >&2; exit 1"),
            "exited with 1, and only 2 blocks",
        ),
        (json!("echo {}; exit 1"), "exited with 1"),
        (json!("/no/such/script"), "exited with 127"),
        (
            json!({"command": "/no/such/script", "args": []}),
            "did not start",
        ),
        (json!("kill -9 $$"), "died by signal 9"),
        (
            json!({"command": decides("deny") + "; sleep 60", "timeout": 0.05}),
            "timeout of 50ms",
        ),
        (json!("echo '{no}'"), "not valid JSON"),
        (
            json!(r#"echo '{"decision": "block"'"#),
            "does not end as JSON",
        ),
        (
            json!(format!("echo checking; {}", decides("deny"))),
            "other text beside the JSON",
        ),
        (
            json!(decides("deny") + "; echo done"),
            "other text beside the JSON",
        ),
        (
            json!(prints(json!({"hookSpecificOutput": deny}))),
            "hookEventName is missing",
        ),
        (
            json!(specific("Stop", deny.clone())),
            r#"must be "PreToolUse", not "Stop""#,
        ),
        (
            json!(prints(deny.clone())),
            "it reads `hookSpecificOutput.permissionDecision`",
        ),
        (
            json!(decides("block")),
            "must be one of allow, deny, ask, defer",
        ),
        (
            json!(prints(json!({"decision": "deny"}))),
            "must be one of approve, block",
        ),
        (
            json!(prints(json!({"decision": "block", "reason": null}))),
            "reason must be a string",
        ),
        (json!({"command": "exit 2", "async": true}), "it is async"),
        (json!(r#"echo '{"async":true}'; exit 2"#), "it is async"),
    ] {
        let fired = through(PRE, json!([hook]));
        let Verdict {
            decision,
            context,
            failed_open,
            ..
        } = &fired.verdict;
        assert_eq!(
            (*decision, context.len()),
            (Decision::Proceed, 0),
            "{fired}"
        );
        assert!(
            matches!(&**failed_open, [only] if only.contains(why)),
            "{fired}"
        );
        assert!(fired.to_string().contains("FAILS OPEN"), "{fired}");
    }
}

#[test]
fn a_hook_can_ask_to_fail_closed() {
    let why = "it exited with 1, and only 2 blocks";
    let expected = json!({"decision": "block", "reason": why, "failed_closed": [why]});
    assert_eq!(
        verdict(PRE, json!([{"command": "exit 1", "onFailure": "block"}])),
        expected
    );
}

#[test]
fn a_new_input_that_the_tool_refuses_fails_the_call() {
    let hook = specific(
        PRE,
        json!({"permissionDecision": "allow", "updatedInput": {"cmd": "ls"}}),
    );
    let why = "its new input for Bash has no text in `command`, so the call fails";
    let expected = json!({"decision": "block", "reason": why, "failed_closed": [why]});
    assert_eq!(verdict(PRE, json!([hook])), expected);
}

#[test]
fn a_result_is_replaced_only_by_one_of_its_own_shape() {
    let replaced = |output: &Value| {
        let hook = specific("PostToolUse", json!({"updatedToolOutput": output}));
        through("PostToolUse", json!([hook])).verdict
    };
    let output = json!({"stdout": "REDACTED", "stderr": "", "interrupted": false});
    assert_eq!(replaced(&output).updated_output, Some(output));
    let plain = replaced(&json!("REDACTED"));
    assert_eq!((plain.updated_output, plain.failed_open.len()), (None, 1));
}

#[test]
fn a_long_context_reaches_the_model_as_a_preview() {
    let told = |length| {
        let hook = format!("head -c {length} /dev/zero | tr '\\0' a");
        let verdict = through(PROMPT, json!([hook])).verdict;
        (verdict.context[0].len(), verdict.failed_open.len())
    };
    assert_eq!([10_000, 10_001].map(told), [(10_000, 0), (2_000, 1)]);
}

#[test]
fn an_answer_may_ask_in_other_agents_ways_too() {
    let inner = json!({"hookEventName": PROMPT, "additionalContext": "hi"});
    let hook = prints(json!({"hookSpecificOutput": inner, "additionalContext": "hi"}));
    assert_eq!(verdict(PROMPT, json!([hook])), json!({"context": ["hi"]}));
}

#[test]
fn the_strictest_of_several_hooks_wins() {
    let hooks = json!([
        decides("allow"),
        decides("deny"),
        decides("ask"),
        "echo too >&2; exit 2"
    ]);
    assert_eq!(
        verdict(PRE, hooks),
        json!({"decision": "block", "reason": "deny\ntoo"})
    );
    let hooks = json!([decides("ask"), decides("allow")]);
    assert_eq!(
        verdict(PRE, hooks),
        json!({"decision": "ask", "reason": "ask"})
    );
    let hooks = json!(["exit 2", prints(json!({"continue": false}))]);
    assert_eq!(verdict("Stop", hooks), json!({"ends_turn": true}));
}

#[test]
fn each_other_event_hears_its_hooks_in_its_own_way() {
    const ASKING: &str = "PermissionRequest";
    let refuses = || "echo no >&2; exit 2".to_owned();
    let blocks = || prints(json!({"decision": "block", "reason": "no"}));
    let adds = |event| specific(event, json!({"additionalContext": "hi"}));
    let answers = |decision| specific(ASKING, json!({"decision": decision}));
    let says = || prints(json!({"systemMessage": "hi"}));
    let blocked = || json!({"decision": "block", "reason": "no"});
    let told = |text| json!({"context": [text]});
    let unheard = |event| json!({"failed_open": [format!("exit status 2 blocks nothing on {event}, and the model hears nothing")]});
    for (event, hook, expected) in [
        (
            ASKING,
            answers(json!({"behavior": "allow"})),
            json!({"decision": "allow"}),
        ),
        (
            ASKING,
            answers(json!({"behavior": "deny", "message": "no"})),
            blocked(),
        ),
        (ASKING, refuses(), unheard(ASKING)),
        ("PostToolUse", refuses(), told("no")),
        ("PostToolUse", blocks(), told("no")),
        (PROMPT, refuses(), blocked()),
        (PROMPT, blocks(), blocked()),
        (
            PROMPT,
            prints(json!({"continue": false})),
            json!({"decision": "block", "ends_turn": true}),
        ),
        (PROMPT, "echo hi".into(), told("hi")),
        (
            PROMPT,
            "echo hi; exit 1".into(),
            json!({"failed_open": ["it exited with 1, and only 2 blocks"]}),
        ),
        (PROMPT, prints(json!({"other": "hi"})), json!({})),
        ("SessionStart", "echo hi".into(), told("hi")),
        ("SessionStart", refuses(), unheard("SessionStart")),
        ("SessionStart", adds("SessionStart"), told("hi")),
        (PROMPT, adds(PROMPT), told("hi")),
        (PRE, adds(PRE), told("hi")),
        ("PostToolUse", adds("PostToolUse"), told("hi")),
        ("Stop", refuses(), blocked()),
        ("Stop", blocks(), blocked()),
        (
            "Stop",
            adds("Stop"),
            json!({"decision": "block", "context": ["hi"]}),
        ),
        ("Stop", says(), json!({"user_messages": ["hi"]})),
        (PROMPT, says(), json!({"user_messages": ["hi"]})),
    ] {
        assert_eq!(verdict(event, json!([hook])), expected, "{event}: {hook}");
    }
}

#[test]
fn the_end_of_a_session_does_not_wait_for_a_longer_timeout() {
    let fired = through(
        "SessionEnd",
        json!([{"command": "sleep 60", "timeout": 50}]),
    );
    assert!(
        fired.verdict.failed_open[0].contains("timeout of 1.5s"),
        "{fired}"
    );
}
