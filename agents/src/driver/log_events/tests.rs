use std::io::Write;

use rehearsal_support::Scratch;
use serde_json::json;

use super::*;
use crate::RealAgent;
use crate::driver::progress::Progress;
use crate::samples::{damaged, pick};

/// Lines of every agent's log. Each passes over the others'.
fn lines() -> Vec<Value> {
    let said = |role, block| json!({"role": role, "content": [block]});
    let call = json!({"type": "tool_use", "id": "a", "name": "é", "input": {}});
    let tool = json!({"id": "a", "name": "é", "result": [{"functionResponse": {"response": {"error": "é"}}}]});
    vec![
        json!({"type": "user", "content": "é", "message": {"content": "é"}}),
        json!({"type": "assistant", "message": said("assistant", call)}),
        json!({"type": "message", "id": "é", "message": said("user", json!({"type": "tool_result", "content": "é"}))}),
        json!({"type": "message", "message": said("user", json!({"type": "text", "text": "é"}))}),
        json!({"type": "event_msg", "payload": {"type": "task_started"}}),
        json!({"type": "response_item", "payload": {"type": "function_call_output", "output": "é\nOutput:"}}),
        json!({"type": "assistant.message", "data": {"content": "é", "toolRequests": [{"toolCallId": "a"}]}}),
        json!({"type": "gemini", "id": "a", "content": "é", "toolCalls": [tool]}),
        json!({"result": {"id": "a", "text": "é", "is_error": true}}),
        json!({"type": "context.append_loop_event", "event": {"type": "tool.result", "toolCallId": "a", "result": {"output": "é"}}}),
        json!({"message": {"role": "assistant", "metadata": {"userVisible": true}, "content": [{"type": "text", "text": "é"}]}}),
        json!("began"),
    ]
}

#[test]
fn a_log_gives_the_same_signs_in_whatever_pieces_it_is_written() {
    let (mut rng, lines) = (fastrand::Rng::with_seed(5), lines());
    let words = ["type", "user", "text", "content", "id", "é"];
    for agent in RealAgent::ALL {
        let (log, mut text) = (&agent.0.log, String::new());
        let Some(pattern) = log.files.and_then(|it| it.split(' ').next_back()) else {
            continue;
        };
        for _ in 0..100 {
            let whole = &lines[rng.usize(..lines.len())];
            let line = damaged(&mut rng, &words, whole);
            text += &format!(
                "{line}{}",
                pick(&mut rng, &["\n", "\n", "\n", "\r\n", "\n\n", "{\n"])
            );
        }
        let [whole, split] = [text.len(), rng.usize(50..150)].map(|piece| {
            let base = Scratch::new("log");
            let path = base.path().join(pattern.replace('*', "a"));
            let mut follower = Follower::new(log, base.path(), base.path());
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            let mut file = File::create(path).unwrap();
            let read = |piece| {
                file.write_all(piece).unwrap();
                follower.read()
            };
            Vec::from_iter(text.as_bytes().chunks(piece).flat_map(read))
        });
        assert!(whole == split && !whole.is_empty(), "{agent:?}: {text}");
        let mut progress = Progress::default();
        whole.into_iter().for_each(|event| progress.take_in(event));
    }
}

#[test]
fn half_a_surrogate_pair_costs_one_character_and_not_the_line() {
    let line = br#"["cut \ud83d", "\ude00\ud83d\ude00", "\\ud83d"]"#;
    assert_eq!(
        json_of(line),
        Some(json!(["cut \u{fffd}", "\u{fffd}😀", "\\ud83d"]))
    );
    assert_eq!(json_of(br#"["\ud83d"#), None);
}

#[test]
fn a_hook_that_an_agent_has_killed_is_told_from_one_that_has_only_failed() {
    let claude = |killed| {
        json!({"type": "attachment", "attachment":
        {"type": "hook_cancelled", "hookEvent": "Stop", "command": "mine", "timedOut": killed}})
    };
    let copilot = |killed| {
        let message = if killed {
            "HookTimeoutError: mine"
        } else {
            "Error: mine"
        };
        json!({"type": "hook.end", "data": {"hookType": "Stop", "error": {"message": message}}})
    };
    let droid = |killed| {
        json!({"type": "message", "message": {
        "hookEventName": "Stop", "hookCommands": [{"command": "mine", "timeout": 0.005}],
        "hookResults": [{"exitCode": 1}], "hookStartTime": 100, "hookEndTime": if killed { 105 } else { 104 }}})
    };
    let rows = [
        (crate::claude(), claude as fn(bool) -> Value),
        (crate::copilot(), copilot),
        (crate::droid(), droid),
    ];
    for (agent, line) in rows {
        let [failed, killed] = [false, true].map(|it| (agent.0.log.read)(&line(it)));
        let is_it = |it: &HookTimeout| it.event == "Stop" && it.hook.ends_with("mine");
        assert!(
            failed.is_empty() && matches!(&killed[..], [LogEvent::TimedOut(it)] if is_it(it)),
            "{agent:?}"
        );
    }
}
