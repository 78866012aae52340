//! No input makes a reader of Claude Code's files or answers panic.

use std::time::Duration;

use rehearsal_support::Scratch;
use rehearsal_vendors::claude;
use rehearsal_vendors::hooks::{self, Decision, HookOutput, HookStatus, Session};
use rehearsal_vendors::plugins::{self, Action, Hook};
use serde_json::json;

use crate::damage::{self, each, file, soup};

#[test]
fn a_file_of_mcp_servers() {
    let local = json!({"command": "a", "args": ["${B:-c}"], "env": {"D": "e"}});
    let sound = json!({"mcpServers": {"a": local, "b": {"type": "http", "url": "http://a/"}}});
    let dir = Scratch::new("servers");
    file(&sound, |bytes| {
        std::fs::write(dir.path().join(claude::SERVERS_FILE), bytes).unwrap();
        let read = claude::SERVERS.read(dir.path(), None, dir.path(), plugins::limits().unwrap());
        read.problems
            .first()
            .map_or(Ok(()), |it| Err(it.to_string()))
    });
}

#[test]
fn a_guard_blocks_by_exit_2_or_by_its_answer_and_space_around_that_does_not_matter() {
    let inner = json!({
        "hookEventName": "PreToolUse", "permissionDecision": "deny",
        "permissionDecisionReason": "no", "updatedInput": {"a": 1}, "additionalContext": "b",
    });
    let sound = json!({"hookSpecificOutput": inner, "continue": true, "systemMessage": "c"});
    let hook = Hook::new(
        "PreToolUse",
        Action::Exec(vec!["guard".into()]),
        Duration::MAX,
    );
    let (_, rules) = hooks::choose(None, None).unwrap();
    let decision = |code, stdout: &str| {
        let (status, stderr) = (&HookStatus::Exited(code), "");
        rules
            .verdict(
                &hook,
                &json!({}),
                HookOutput {
                    status,
                    stdout,
                    stderr,
                },
            )
            .decision
    };
    let printed = |rng: &mut fastrand::Rng| {
        let text = damage::json(rng, &sound).to_string();
        String::from_utf8_lossy(&damage::bytes(rng, text.as_bytes())).into_owned()
    };
    each(300, printed, |stdout| {
        assert_eq!(decision(2, stdout), Decision::Block);
        let decided = decision(0, stdout);
        assert_eq!(decision(0, &format!("\u{feff} {stdout}\r\n")), decided);
        decided == Decision::Block
    });
}

#[test]
fn any_matcher_and_condition_give_a_verdict() {
    let pieces = "Bash Write | , ␣ . * ( ) [ ] { } \\ ^ $ ? + é git / ** ~ : mcp__";
    let hook = |rng: &mut fastrand::Rng| {
        let mut hook = Hook::new(
            "PreToolUse",
            Action::Exec(vec!["guard".into()]),
            Duration::MAX,
        );
        match rng.usize(..3) {
            0 => hook.matcher = soup(rng, pieces, 5),
            n => {
                hook.condition = Some(format!(
                    "{}({})",
                    ["Bash", "Write"][n - 1],
                    soup(rng, pieces, 5)
                ))
            }
        }
        hook
    };
    let calls = [
        json!({"tool_name": "Bash", "tool_input": {"command": "A=1 git é | b"}}),
        json!({"tool_name": "Write", "cwd": "/a (b", "tool_input": {"file_path": "/a (b/git/é"}}),
    ];
    let (rules, session) = (hooks::choose(None, None).unwrap().1, Session::default());
    each(300, hook, |hook| {
        calls
            .iter()
            .filter(|it| rules.applies(hook, it, &session).is_ok())
            .count()
            > 0
    });
}
