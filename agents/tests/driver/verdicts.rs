//! What fails a test when its session is dropped, and what takes charge of it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rehearsal_agents::{self as agents, AgentBuilder, AgentSession};
use rehearsal_support::{Scratch, StandIn};
use serde_json::json;

use crate::{offline, stand_in};

/// Runs its prompt as Claude Code would run a hook.
fn claude() -> StandIn {
    stand_in(agents::claude(), |process| {
        let script =
            r#"echo '{"hook_event_name":"PreToolUse"}' | "$CLAUDE_CODE_SHELL_PREFIX" "$0""#;
        process
            .run("sh", ["-c", script, &process.launch().args()[1]])
            .map(|_| 0)
    })
}

/// The panic of the session's drop, after `test`.
fn verdict(
    configure: fn(AgentBuilder) -> AgentBuilder,
    test: impl FnOnce(&AgentSession),
) -> Option<String> {
    let program = claude();
    let session = configure(offline(agents::claude(), &program).headless()).start();
    test(&session);
    let panic = catch_unwind(AssertUnwindSafe(|| drop(session))).err()?;
    Some(*panic.downcast().unwrap())
}

#[test]
fn a_failed_hook_fails_the_test_with_its_stderr() {
    let crash = |session: &AgentSession| drop(session.prompt("echo kaboom >&2; exit 1").block());
    let panic = verdict(|builder| builder, crash).unwrap();
    for part in ["1 failed hook", "allow_failed_hooks", "stderr: kaboom"] {
        assert!(panic.contains(part), "{panic}");
    }
    assert_eq!(verdict(AgentBuilder::allow_failed_hooks, crash), None);
    assert!(verdict(AgentBuilder::allow_load_failures, crash).is_some());
}

#[test]
fn a_block_is_no_failure_but_a_crash_with_the_same_status_is() {
    for (hook, fails) in [("echo no >&2; exit 2", false), ("if true; then", true)] {
        let run = |session: &AgentSession| {
            assert_eq!(session.prompt(hook).block().hooks[0].exit_code, Some(2));
        };
        assert_eq!(verdict(|builder| builder, run).is_some(), fails, "{hook}");
    }
}

#[test]
fn reading_failed_hooks_takes_charge_of_those_and_no_others() {
    let reads_the_second = |session: &AgentSession| {
        session.prompt("exit 11").block();
        assert_eq!(session.prompt("exit 12").block().failed_hooks().len(), 1);
    };
    let panic = verdict(|builder| builder, reads_the_second).unwrap();
    assert!(panic.contains("1 failed hook") && panic.contains("- PreToolUse `exit 11`"));

    let reads_all = |session: &AgentSession| {
        session.prompt("exit 11").block();
        assert_eq!(session.failed_hooks().len(), 1);
    };
    assert_eq!(verdict(|builder| builder, reads_all), None);
}

#[test]
fn what_cannot_be_recorded_is_named() {
    let dir = Scratch::new("mine");
    let hooks = [
        json!({"type": "command", "command": "true"}),
        json!({"type": "http", "url": "x"}),
    ];
    let settings = json!({"hooks": {"BeforeTool": [{"hooks": hooks}]}});
    std::fs::create_dir(dir.path().join(".gemini")).unwrap();
    std::fs::write(
        dir.path().join(".gemini/settings.json"),
        settings.to_string(),
    )
    .unwrap();
    let program = stand_in(agents::gemini(), |_| Ok(0));
    let session = offline(agents::gemini(), &program)
        .headless()
        .dir(&dir)
        .start();
    let [kind, file] = &session.not_recorded()[..] else {
        panic!("{:?}", session.not_recorded())
    };
    assert!(kind.contains("\"http\"") && file.contains(".gemini/settings.json"));
}
