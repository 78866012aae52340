//! Each agent's reading of an answer, as a session uses it.

use rehearsal_vendors::{Event, HookEnd, Layout, rules};
use serde_json::{Value, json};

use crate::damage::{self, each};

fn failure(layout: Layout, event: &str, code: i32, stdout: &str) -> Option<String> {
    let end = HookEnd {
        event,
        command: "guard",
        input: &Value::Null,
        code,
        stdout,
        stderr: "",
    };
    end.failure(Some(rules(layout)))
}

fn denial() -> Value {
    let inner = json!({
        "hookEventName": "PreToolUse", "permissionDecision": "deny",
        "permissionDecisionReason": "no",
    });
    json!({"hookSpecificOutput": inner})
}

#[test]
fn an_answer_that_the_agent_drops_is_a_failed_hook() {
    let (usual, mut with_more) = (denial(), denial());
    with_more["hookSpecificOutput"]["rule"] = "r7".into();
    for (layout, answer, why) in [
        (Layout::Claude, &with_more, ""),
        (Layout::Codex, &usual, ""),
        (Layout::Codex, &with_more, "rule is an unknown field"),
        (Layout::Copilot, &usual, "it reads `permissionDecision`"),
        (Layout::Droid, &with_more, ""),
        (Layout::Gemini, &usual, "it reads `decision`"),
        (Layout::Pi, &usual, ""),
    ] {
        let event = rules(layout).event_name(Event::BeforeTool).unwrap();
        let found = failure(layout, event, 0, &answer.to_string()).unwrap_or_default();
        assert!(found.contains(why), "{layout}: {found}");
        assert_eq!(found.is_empty(), why.is_empty(), "{layout}: {found}");
    }
}

#[test]
fn no_answer_makes_an_agents_reading_panic() {
    let mut sound = denial();
    sound["hookSpecificOutput"]["updatedInput"] = json!({"command": "a"});
    sound["hookSpecificOutput"]["additionalContext"] = "é".into();
    sound["systemMessage"] = "a".into();
    let printed = |rng: &mut fastrand::Rng| damage::json(rng, &sound).to_string();
    each(300, printed, |stdout| {
        for &layout in Layout::ALL {
            for event in rules(layout).events.into_iter().chain(["PreToolUse"]) {
                failure(layout, event, 0, stdout);
                failure(layout, event, 2, stdout);
            }
        }
        failure(Layout::Claude, "PreToolUse", 0, stdout).is_none()
    });
}
