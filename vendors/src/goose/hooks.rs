//! How Goose runs hooks. This follows Goose 1.52.0.

use std::time::Duration;

use serde_json::{Value, json};

use crate::base::hooks::{
    Decision, EventKind, Firing, HookRules, Places, Refusal, Run, Subject, Tool, Verdict, kind,
    merged, text_at, variables,
};
use crate::base::plugin::Hook;

/// Where an event has nothing else to match, its matchers are held to an empty text.
const KINDS: &[EventKind] = {
    use Refusal::{Blocks, Ignored, Prolongs};
    &[
        kind("SessionStart", "event", Ignored),
        kind("UserPromptSubmit", "message", Ignored),
        kind("PreToolUse", "tool_name", Blocks),
        kind("PreToolUseResult", "tool_name", Ignored),
        kind("BeforeReadFile", "matcher_context", Ignored),
        kind("BeforeShellExecution", "matcher_context", Ignored),
        kind("PostToolUse", "tool_name", Ignored),
        kind("PostToolUseFailure", "tool_name", Ignored),
        kind("AfterFileEdit", "matcher_context", Ignored),
        kind("AfterShellExecution", "matcher_context", Ignored),
        kind("Stop", "event", Prolongs),
        kind("SessionEnd", "event", Ignored),
    ]
};

pub(super) const ROOT: &str = "PLUGIN_ROOT";

pub(super) static HOOKS: HookRules = HookRules {
    title: super::VENDOR.title,
    events: KINDS,
    timeout: |_| Duration::from_secs(30),
    tools: &[
        Tool::new("shell", &["command"]),
        Tool::new("write", &["path", "content"]),
        Tool::new("edit", &["path", "before", "after"]),
        Tool::new("load_skill", &["name"]),
    ],
    write_input: |path, content| json!({"path": path, "content": content}),
    mcp_name: super::tools::name,
    reply_field: Some("last_assistant_message"),
    config_dir: ".agents",
    fields,
    matches,
    is_sequential: true,
    relay: |_, _, verdict| verdict.decision != Decision::Block,
    prefixes: &["GOOSE_", ROOT],
    variables: |session, _| variables(&[ROOT], session.root.as_ref()),
    fill: |action, _, value_of| Ok(action.with_values(&[ROOT], value_of)),
    // It does not take a byte order mark.
    answer: |output| output.stdout.trim().into(),
    hear,
    fails_closed: |hook, _, _| hook.fails_closed,
    places: Places {
        denial: "decision",
        ..Places::USUAL
    },
    ..HookRules::USUAL
};

fn fields(firing: &Firing<'_>) -> Value {
    let dir = json!({"working_dir": firing.cwd.to_string_lossy()});
    let call = |matched: &Value| {
        merged([
            firing.call(),
            dir.clone(),
            json!({"matcher_context": matched}),
        ])
    };
    let of_tool = merged([call(&firing.tool.into()), json!({"tool_call_id": "call_1"})]);
    let own = match firing.event {
        "UserPromptSubmit" => {
            let message = firing
                .given
                .get("message")
                .cloned()
                .unwrap_or("Hello".into());
            json!({"message": message, "matcher_context": message})
        }
        "PreToolUse" | "PostToolUse" | "PostToolUseFailure" => of_tool,
        "PreToolUseResult" => merged([
            of_tool,
            json!({"decision": "allow", "policy_evaluated": true}),
        ]),
        "BeforeShellExecution" | "AfterShellExecution" => call(&firing.input["command"]),
        "BeforeReadFile" | "AfterFileEdit" => call(&firing.input["path"]),
        "Stop" => merged([dir.clone(), json!({"last_assistant_message": "Done."})]),
        _ => Value::Null,
    };
    merged([
        json!({"event": firing.event, "session_id": firing.session.id, "matcher_context": null}),
        own,
    ])
}

/// Its patterns are in Rust's dialect, so `*` is none.
fn matches(hook: &Hook, subject: &Subject<'_>) -> Result<bool, String> {
    let value = if subject.kind.matched_field == Some("event") {
        ""
    } else {
        subject.value
    };
    let pattern = regex_lite::Regex::new(&hook.matcher).map_err(|it| it.to_string())?;
    Ok(pattern.is_match(value))
}

fn hear(run: &Run<'_>, verdict: &mut Verdict) -> Result<(), String> {
    let is_text = |it: &Value| it.is_string() || it.is_null();
    let json = run
        .json()
        .filter(|it| is_text(&it["reason"]))
        .unwrap_or_default();
    if run.code == 2 {
        verdict.refuse(run.kind, "exit status 2", run.stderr);
        return Ok(());
    } else if json["decision"] == "block" {
        verdict.refuse(
            run.kind,
            "a block",
            text_at(&json["reason"]).unwrap_or_default(),
        );
        return Ok(());
    } else if run.kind.name == "SessionStart" {
        verdict.user_messages.extend(text_at(&json["banner"]));
    }
    run.exited_well()?;
    // It counts this as a failure of any guard, which has an effect only on one that then blocks.
    if run.hook.fails_closed && !run.answer.is_empty() && json["decision"] != "allow" {
        return Err("it printed something other than a `decision` of allow or block".into());
    }
    Ok(())
}
