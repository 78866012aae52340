//! How Qwen Code runs hooks. This follows Qwen Code 0.24.4.

mod answer;
mod payload;

use serde_json::json;

use crate::base::hooks::{EventKind, HookRules, Refusal, Subject, Tool, finds, kind, variables};
use crate::base::plugin::Hook;

const KINDS: &[EventKind] = {
    use Refusal::{Blocks, DropsPrompt, Ignored, Prolongs};
    &[
        kind("SessionStart", "source", Ignored),
        kind("InstructionsLoaded", "file_path", Ignored),
        kind("UserPromptSubmit", "", DropsPrompt),
        kind("UserPromptExpansion", "command_name", DropsPrompt),
        kind("PreToolUse", "tool_name", Blocks),
        kind("PermissionRequest", "tool_name", Blocks),
        kind("PermissionDenied", "tool_name", Ignored),
        kind("PostToolUse", "tool_name", Ignored),
        kind("PostToolUseFailure", "tool_name", Ignored),
        kind("PostToolBatch", "", Blocks),
        kind("TodoCreated", "", Blocks),
        kind("TodoCompleted", "", Blocks),
        kind("Notification", "notification_type", Ignored),
        kind("MessageDisplay", "", Ignored),
        kind("SubagentStart", "agent_type", Ignored),
        kind("SubagentStop", "agent_type", Prolongs),
        kind("Stop", "", Prolongs),
        kind("StopFailure", "error", Ignored),
        kind("PreCompact", "trigger", Ignored),
        kind("PostCompact", "trigger", Ignored),
        kind("SessionEnd", "reason", Ignored),
        kind("SessionDelete", "", Ignored),
    ]
};

/// The other names by which a matcher can give a tool.
const ALIASES: [(&str, &str); 4] = [
    ("run_shell_command", "Shell ShellTool Bash"),
    ("write_file", "WriteFile WriteFileTool Write"),
    ("edit", "Edit EditTool replace"),
    ("read_file", "ReadFile ReadFileTool Read"),
];

pub(super) const ROOT: &str = "CLAUDE_PLUGIN_ROOT";

pub(super) static HOOKS: HookRules = HookRules {
    title: super::VENDOR.title,
    events: KINDS,
    tools: &[
        Tool::new("run_shell_command", &["command"]),
        Tool::new("write_file", &["file_path", "content"]),
        Tool::new("edit", &["file_path", "old_string", "new_string"]),
        Tool::new("read_file", &["file_path"]),
        Tool::new("skill", &["skill"]),
    ],
    mcp_name: super::tools::name,
    transcript_line: |session, is_users, text| {
        let (kind, role) = if is_users {
            ("user", "user")
        } else {
            ("assistant", "model")
        };
        json!({"sessionId": session.id, "type": kind, "message": {"role": role, "parts": [{"text": text}]}})
    },
    reply_field: Some("last_assistant_message"),
    config_dir: ".qwen",
    fields: payload::fields,
    matches,
    is_repeat: |one, other| one.action == other.action && one.name == other.name,
    prefixes: &["QWEN_", "GEMINI_"],
    variables: |session, _| {
        variables(
            &[
                "QWEN_PROJECT_DIR",
                "GEMINI_PROJECT_DIR",
                "CLAUDE_PROJECT_DIR",
            ],
            Some(&session.cwd),
        )
    },
    // The plugin's folder is no variable, and is written into the command.
    fill: |action, session, _| {
        let root = session
            .root
            .as_ref()
            .map(|it| it.to_string_lossy().into_owned());
        Ok(action.with_values(&[ROOT], &|_| root.clone()))
    },
    answer: answer::text,
    hear: answer::hear,
    overrule: answer::overrule,
    ..HookRules::USUAL
};

/// A whole name or a list of them fits by an alias too. Anything else is a pattern.
fn matches(hook: &Hook, subject: &Subject<'_>) -> Result<bool, String> {
    let aliases = ALIASES
        .iter()
        .filter(|it| it.0 == subject.value)
        .flat_map(|it| it.1.split(' '));
    let names = Vec::from_iter(aliases.chain([subject.value, "*"]));
    let matcher = hook.matcher.trim();
    let is_a_list = !matcher.starts_with(['^', '(']);
    let mut entries = Vec::from_iter(matcher.split('|').map(str::trim));
    entries.retain(|it| !it.is_empty());
    match matcher {
        "" => Ok(true),
        _ if !is_a_list => finds(matcher, subject.value),
        _ if entries.iter().any(|it| names.contains(it)) => Ok(true),
        _ => Ok(!entries.is_empty() && finds(&entries.join("|"), subject.value)?),
    }
}
