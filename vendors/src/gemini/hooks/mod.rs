//! How Gemini CLI runs hooks. This follows Gemini CLI 0.72.0.

mod answer;
mod payload;

use rehearsal_wire::shell::quoted;
use serde_json::Value;

use crate::base::hooks::{
    EventKind, HookRules, Places, Refusal, Session, Subject, Tool, ValueOf, Verdict, finds, kind,
    merged, variables,
};
use crate::base::plugin::{Action, Hook};

const KINDS: &[EventKind] = {
    use Refusal::{Blocks, DropsPrompt, Ignored, Prolongs};
    &[
        kind("SessionStart", "source", Ignored),
        kind("BeforeAgent", "", DropsPrompt),
        kind("BeforeModel", "", Blocks),
        kind("BeforeToolSelection", "", Ignored),
        kind("AfterModel", "", Blocks),
        kind("BeforeTool", "tool_name", Blocks),
        kind("AfterTool", "tool_name", Blocks),
        kind("Notification", "", Ignored),
        kind("AfterAgent", "", Prolongs),
        kind("PreCompress", "trigger", Ignored),
        kind("SessionEnd", "reason", Ignored),
    ]
};

const PROJECTS: [&str; 3] = ["GEMINI_PROJECT_DIR", "GEMINI_CWD", "CLAUDE_PROJECT_DIR"];
const OTHERS: [&str; 2] = ["GEMINI_PLANS_DIR", "GEMINI_SESSION_ID"];

pub(super) static HOOKS: HookRules = HookRules {
    title: super::VENDOR.title,
    events: KINDS,
    tools: &[
        Tool::new("run_shell_command", &["command"]),
        Tool::new("write_file", &["file_path", "content"]),
        Tool::new("replace", &["file_path", "old_string", "new_string"]),
        Tool::new("read_file", &["file_path"]),
    ],
    mcp_name: |it| format!("mcp_{}_{}", it.server, it.tool),
    transcript_line: |_, is_users, text| {
        if is_users {
            serde_json::json!({"type": "user", "content": [{"text": text}]})
        } else {
            serde_json::json!({"type": "gemini", "content": text})
        }
    },
    reply_field: Some("prompt_response"),
    config_dir: ".gemini",
    fields: payload::fields,
    matches,
    is_repeat: |one, other| one.action == other.action && one.name == other.name,
    relay,
    prefixes: &["GEMINI_"],
    variables: |session, _| {
        [
            variables(&PROJECTS, Some(&session.cwd)),
            variables(&OTHERS[..1], Some(session.config.join("plans"))),
            variables(&OTHERS[1..], Some(&session.id)),
        ]
        .concat()
    },
    fill,
    answer: answer::text,
    hear: answer::hear,
    places: Places {
        denial: "decision",
        input: "hookSpecificOutput.tool_input",
        ..Places::USUAL
    },
    ..HookRules::USUAL
};

/// Only a tool's name is held to a pattern, which is not anchored.
fn matches(hook: &Hook, subject: &Subject<'_>) -> Result<bool, String> {
    Ok(match hook.matcher.trim() {
        "" | "*" => true,
        matcher if subject.kind.is_about_a_tool() => finds(matcher, subject.value)?,
        matcher => matcher == subject.value,
    })
}

/// A hook gets what the one before it has added.
fn relay(event: &str, payload: &mut Value, verdict: &Verdict) -> bool {
    let key = match event {
        "BeforeTool" => "tool_input",
        "BeforeModel" => "llm_request",
        _ => "",
    };
    if let (Some(old), Some(new)) = (payload.get_mut(key), &verdict.updated_input) {
        *old = merged([old.take(), new.clone()]);
    } else if let ("BeforeAgent", Some(Value::String(prompt))) = (event, payload.get_mut("prompt"))
    {
        prompt.extend(verdict.context.iter().map(|it| format!("\n\n{it}")));
    }
    true
}

/// It fills in an extension's placeholders as it loads that, and some variables as the hook starts.
fn fill(action: &Action, session: &Session, value_of: ValueOf<'_>) -> Result<Action, String> {
    let root = session.root.clone().unwrap_or_default();
    let placeholders = [
        ("${extensionPath}", root.to_string_lossy()),
        ("${workspacePath}", session.cwd.to_string_lossy()),
    ];
    let placeholders = placeholders.map(|(mark, value)| (mark.to_owned(), value.into_owned()));
    let variable = |name: &&str| Some((format!("${name}"), quoted(&value_of(name)?)));
    let variables = PROJECTS.iter().chain(&OTHERS).filter_map(variable);
    Ok(action.replaced(placeholders.into_iter().chain(variables)))
}
