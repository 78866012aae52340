//! How Droid runs hooks. This follows Droid 0.215.0.

mod answer;
mod payload;

use regress::Regex;
use serde_json::Value;

use crate::base::hooks::{
    EventKind, HookRules, Refusal, Session, Subject, Tool, ValueOf, Variables, fields, finds, kind,
    variables,
};
use crate::base::plugin::{Action, Hook};

const KINDS: &[EventKind] = {
    use Refusal::{Blocks, DropsPrompt, Ignored, Prolongs, TellsModel};
    &[
        kind("SessionStart", "source", Ignored),
        kind("UserPromptSubmit", "", DropsPrompt),
        kind("PreToolUse", "tool_name", Blocks),
        kind("PostToolUse", "tool_name", TellsModel),
        kind("Notification", "", Ignored),
        kind("SubagentStop", "", Ignored),
        kind("Stop", "", Prolongs),
        kind("PreCompact", "", Blocks),
        kind("SessionEnd", "", Ignored),
    ]
};

pub(super) const ROOTS: [&str; 2] = ["DROID_PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"];

pub(super) static HOOKS: HookRules = HookRules {
    title: super::VENDOR.title,
    events: KINDS,
    tools: &[
        Tool::new("Execute", &["command"]),
        Tool::new("Create", &["file_path", "content"]),
        Tool::new("Edit", &["file_path", "old_str", "new_str"]),
        Tool::new("Read", &["file_path"]),
        Tool::new("Skill", &["skill"]),
    ],
    shell_input: super::rated_command,
    mcp_name: |it| format!("{}___{}", it.server, it.tool),
    transcript_line: |_, is_users, text| {
        let role = if is_users { "user" } else { "assistant" };
        let message =
            serde_json::json!({"role": role, "content": [{"type": "text", "text": text}]});
        serde_json::json!({"type": "message", "message": message})
    },
    config_dir: ".factory",
    fields: payload::fields,
    matches,
    holds,
    prefixes: &["DROID_", "FACTORY_"],
    variables: of_hook,
    fill,
    // It does not take a byte order mark.
    answer: |output| output.stdout.trim().into(),
    hear: answer::hear,
    overrule: answer::overrule,
    ..HookRules::USUAL
};

fn matches(hook: &Hook, subject: &Subject<'_>) -> Result<bool, String> {
    Ok(hook.matcher == subject.value || (HookRules::USUAL.matches)(hook, subject)?)
}

/// A group's `commandRegex`.
fn holds(pattern: &str, subject: &Subject<'_>) -> bool {
    let command = subject.payload["tool_input"]["command"].as_str();
    let command = command.filter(|_| subject.value == "Execute");
    pattern.is_empty() || command.is_some_and(|it| finds(pattern, it) == Ok(true))
}

/// Each plain field of the payload is a variable too. The plugin's folder is not, so a script that
/// reads it from the environment gets a path that leads nowhere.
fn of_hook(session: &Session, payload: &Value) -> Variables {
    let plain = |(name, value): (String, Value)| match value {
        Value::String(text) => Some((name, text.into())),
        Value::Bool(_) | Value::Number(_) => Some((name, value.to_string().into())),
        _ => None,
    };
    let projects = [
        "FACTORY_PROJECT_DIR",
        "DROID_PROJECT_DIR",
        "CLAUDE_PROJECT_DIR",
    ];
    [
        variables(&projects, Some(&session.cwd)),
        variables(&ROOTS, Some("/PLUGIN_ROOT_NOT_EXPANDED_ERROR")),
        fields(payload).into_iter().filter_map(plain).collect(),
    ]
    .concat()
}

/// It writes the plugin's folder into the command, with or without braces.
fn fill(action: &Action, session: &Session, _: ValueOf<'_>) -> Result<Action, String> {
    let name = "(CLAUDE|DROID)_PLUGIN_ROOT";
    let placeholder = Regex::new(&format!(r"\$(\{{{name}\}}|{name}\b)")).expect("it is valid");
    let root = session.root.clone().unwrap_or_default();
    Ok(action.map(|text| placeholder.replace_all_with(text, |_| root.to_string_lossy().into())))
}
