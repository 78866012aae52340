//! What Claude Code does with each answer of a hook: as documented, as the lone-hook runner
//! predicts, and as the real program shows.

use rehearsal::agents::{self, Permissions};
use rehearsal::fakehost::hooks::{Decision, Event, Host};
use rehearsal::fakemodel::Reply;
use rehearsal::staging::agents::{Layout, Plugin, Staged};
use serde_json::json;

use crate::pinned::{self, Mode, offline};

/// Only a hook's output has this word, so the model can hear it from nowhere else.
const WORD: &str = "marmalade";

#[derive(Debug, PartialEq)]
struct Effects {
    /// What the model's one `Write` left in its file.
    written: Option<String>,
    is_heard: bool,
    requests: usize,
    has_failed_open: bool,
}

fn plugin(event: &str, script: &str) -> Staged {
    let timeout = if event == "SessionEnd" {
        5
    } else if script.contains("sleep") {
        1
    } else {
        60
    };
    let hook =
        json!({"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/hook", "timeout": timeout});
    let hooks = json!({"hooks": {event: [{"hooks": [hook]}]}});
    let specific = format!(
        r#"specific() {{ echo '{{"hookSpecificOutput":{{"hookEventName":"{event}",'"$1}}}}"; }}"#
    );
    // A `Stop` hook that always blocked would never let the turn end.
    let script = format!(
        "#!/bin/sh\n{specific}\n! grep -Eq '\"stop_hook_active\": *true' || exit 0\n{script}\n"
    );
    let plugin = Plugin::new("row").file("hooks/hooks.json", hooks.to_string());
    plugin
        .file("hook", script.replace("WORD", WORD))
        .stage(Layout::Claude)
}

fn predicted(plugin: &Staged, event: &str, asks: bool) -> Effects {
    let host = Host::builder().allow_failed_hooks().load(plugin);
    let host = host.block().unwrap();
    let mut fired = Event::new(event);
    if event.contains("Tool") || event == "PermissionRequest" {
        fired = fired.tool(
            "Write",
            json!({"file_path": host.dir().join("out.txt"), "content": "first"}),
        );
    }
    let fired = host.fire(fired).block();
    assert_eq!(fired.hooks.len(), 1);
    let verdict = fired.verdict;
    let blocks = |at: &[&str]| verdict.decision == Decision::Block && at.contains(&event);
    let is_refused =
        verdict.decision == Decision::Ask || (asks && verdict.decision != Decision::Allow);
    let runs = !blocks(&["UserPromptSubmit", "PreToolUse", "PermissionRequest"]) && !is_refused;
    let updated = verdict
        .updated_input
        .as_ref()
        .and_then(|input| input["content"].as_str());
    let tells_why = blocks(&["PreToolUse", "PermissionRequest", "PostToolUse", "Stop"])
        || verdict.decision == Decision::Ask;
    Effects {
        written: runs.then(|| updated.unwrap_or("first").to_owned()),
        is_heard: verdict.context.concat().contains(WORD)
            || (tells_why && verdict.reason.contains(WORD)),
        requests: match () {
            () if blocks(&["UserPromptSubmit"]) => 0,
            () if verdict.ends_turn => 1,
            () if blocks(&["Stop"]) => 3,
            () => 2,
        },
        has_failed_open: !verdict.failed_open.is_empty(),
    }
}

fn observed(plugin: &Staged, event: &str, asks: bool) -> Effects {
    let model = pinned::model();
    model.add([
        Reply::write_file("out.txt", "first"),
        Reply::text("Done.").always(),
    ]);
    model.allow_unreached();
    let permissions = if asks {
        Permissions::Ask
    } else {
        Permissions::AcceptEdits
    };
    let builder = offline(agents::claude(), Mode::Headless, &model);
    let session = builder.permissions(permissions).plugin(plugin).start();
    let turn = session.prompt("Write the file").block();
    assert!(
        !turn.hooks.is_empty() && turn.hooks.iter().all(|hook| hook.event == event),
        "{turn}"
    );
    let written = std::fs::read_to_string(session.dir().join("out.txt")).ok();
    assert_eq!(
        turn.tools.iter().any(|tool| tool.denied),
        written.is_none() && !turn.requests.is_empty()
    );
    assert_eq!(turn.error.is_some(), turn.requests.is_empty());
    Effects {
        written,
        is_heard: turn.model_saw(WORD),
        requests: turn.requests.len(),
        has_failed_open: !turn.failed_hooks().is_empty(),
    }
}

macro_rules! rows {
    ($($name:ident: $event:ident $script:literal, asks $asks:literal => $written:expr, heard $heard:literal, requests $requests:literal, failed $failed:literal;)*) => {$(
        #[test]
        fn $name() {
            let (event, written): (_, Option<&str>) = (stringify!($event), $written);
            let plugin = plugin(event, $script);
            let wanted = Effects { written: written.map(Into::into), is_heard: $heard, requests: $requests, has_failed_open: $failed };
            assert_eq!(observed(&plugin, event, $asks), wanted, "the real program");
            assert_eq!(predicted(&plugin, event, $asks), wanted, "the lone-hook runner");
        }
    )*};
}

const RAN: Option<&str> = Some("first");

rows! {
    exit_2_blocks_whatever_stdout_says: PreToolUse r#"specific '"permissionDecision":"allow"'; echo WORD >&2; exit 2"#, asks false => None, heard true, requests 2, failed false;
    deny_blocks: PreToolUse r#"specific '"permissionDecision":"deny","permissionDecisionReason":"WORD"'"#, asks false => None, heard true, requests 2, failed false;
    deny_blocks_even_with_exit_1: PreToolUse r#"specific '"permissionDecision":"deny","permissionDecisionReason":"WORD"'; exit 1"#, asks false => None, heard true, requests 2, failed false;
    the_old_block_blocks: PreToolUse r#"echo '{"decision":"block","reason":"WORD"}'"#, asks false => None, heard true, requests 2, failed false;
    silence_leaves_the_question: PreToolUse "exit 0", asks true => None, heard false, requests 2, failed false;
    allow_does_not_ask: PreToolUse r#"specific '"permissionDecision":"allow"'"#, asks true => RAN, heard false, requests 2, failed false;
    allow_changes_the_input: PreToolUse r#"specific '"permissionDecision":"allow","updatedInput":{"file_path":"'"$PWD"'/out.txt","content":"second"}'"#, asks true => Some("second"), heard false, requests 2, failed false;
    ask_refuses_headless: PreToolUse r#"specific '"permissionDecision":"ask"'"#, asks false => None, heard false, requests 2, failed false;
    exit_1_fails_open: PreToolUse "echo WORD >&2; exit 1", asks false => RAN, heard false, requests 2, failed true;
    a_timeout_fails_open: PreToolUse "echo WORD >&2; sleep 20; exit 2", asks false => RAN, heard false, requests 2, failed true;
    broken_json_fails_open: PreToolUse r#"echo '{"decision":"block","reason":"WORD"'"#, asks false => RAN, heard false, requests 2, failed true;
    a_log_line_fails_open: PreToolUse r#"echo checking; echo '{"decision":"block","reason":"WORD"}'"#, asks false => RAN, heard false, requests 2, failed true;
    no_event_name_fails_open: PreToolUse r#"echo '{"hookSpecificOutput":{"permissionDecision":"deny","permissionDecisionReason":"WORD"}}'"#, asks false => RAN, heard false, requests 2, failed true;
    continue_false_runs_the_tool_first: PreToolUse r#"echo '{"continue":false}'"#, asks false => RAN, heard false, requests 1, failed false;
    context_before_a_tool: PreToolUse r#"specific '"additionalContext":"WORD"'"#, asks false => RAN, heard true, requests 2, failed false;
    permission_is_given: PermissionRequest r#"specific '"decision":{"behavior":"allow"}'"#, asks true => RAN, heard false, requests 2, failed false;
    permission_is_refused: PermissionRequest r#"specific '"decision":{"behavior":"deny","message":"WORD"}'"#, asks true => None, heard true, requests 2, failed false;
    exit_2_after_a_tool_is_heard: PostToolUse "echo WORD >&2; exit 2", asks false => RAN, heard true, requests 2, failed false;
    context_after_a_tool: PostToolUse r#"specific '"additionalContext":"WORD"'"#, asks false => RAN, heard true, requests 2, failed false;
    exit_2_blocks_a_prompt: UserPromptSubmit "echo WORD >&2; exit 2", asks false => None, heard false, requests 0, failed false;
    block_blocks_a_prompt: UserPromptSubmit r#"echo '{"decision":"block","reason":"WORD"}'"#, asks false => None, heard false, requests 0, failed false;
    stdout_at_a_prompt_is_heard: UserPromptSubmit "echo WORD", asks false => RAN, heard true, requests 2, failed false;
    context_at_a_prompt: UserPromptSubmit r#"specific '"additionalContext":"WORD"'"#, asks false => RAN, heard true, requests 2, failed false;
    a_message_at_a_prompt_is_the_users: UserPromptSubmit r#"echo '{"systemMessage":"WORD"}'"#, asks false => RAN, heard false, requests 2, failed false;
    stdout_at_the_start_is_heard: SessionStart "echo WORD", asks false => RAN, heard true, requests 2, failed false;
    context_at_the_start: SessionStart r#"specific '"additionalContext":"WORD"'"#, asks false => RAN, heard true, requests 2, failed false;
    exit_2_at_the_start_blocks_nothing: SessionStart "echo WORD >&2; exit 2", asks false => RAN, heard false, requests 2, failed true;
    exit_2_prolongs_the_turn: Stop "echo WORD >&2; exit 2", asks false => RAN, heard true, requests 3, failed false;
    block_prolongs_the_turn: Stop r#"echo '{"decision":"block","reason":"WORD"}'"#, asks false => RAN, heard true, requests 3, failed false;
    a_message_at_the_stop_is_the_users: Stop r#"echo '{"systemMessage":"WORD"}'"#, asks false => RAN, heard false, requests 2, failed false;
    a_slow_end_is_cancelled: SessionEnd "sleep 4", asks false => RAN, heard false, requests 2, failed true;
}
