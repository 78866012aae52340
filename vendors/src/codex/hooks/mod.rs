//! How Codex runs hooks. This follows Codex 0.177.3.

mod answer;
mod payload;

use std::time::Duration;

use serde_json::json;

use crate::base::hooks::{EventKind, HookRules, Refusal, Subject, Tool, kind, variables};
use crate::base::plugin::Hook;
use crate::base::requests::patch;

const KINDS: &[EventKind] = {
    use Refusal::{Blocks, DropsPrompt, Ignored, Prolongs};
    &[
        kind("SessionStart", "source", Ignored),
        kind("UserPromptSubmit", "", DropsPrompt),
        kind("PreToolUse", "tool_name", Blocks),
        kind("PermissionRequest", "tool_name", Blocks),
        kind("PostToolUse", "tool_name", Blocks),
        kind("PreCompact", "trigger", Ignored),
        kind("PostCompact", "trigger", Ignored),
        kind("SubagentStart", "agent_type", Ignored),
        kind("SubagentStop", "agent_type", Prolongs),
        kind("Stop", "", Prolongs),
        kind("Interrupt", "", Ignored),
        kind("SessionEnd", "reason", Ignored),
    ]
};

pub(super) static HOOKS: HookRules = HookRules {
    title: super::VENDOR.title,
    events: KINDS,
    timeout: |event| timeout(event, None),
    tools: &[
        Tool::new("Bash", &["command"]),
        Tool::new("apply_patch", &["command"]),
    ],
    write_input: |path, content| json!({"command": patch(path, content)}),
    mcp_name: super::mcp_name,
    transcript_line: |_, is_users, text| {
        let (role, kind) = if is_users {
            ("user", "input_text")
        } else {
            ("assistant", "output_text")
        };
        let item =
            json!({"type": "message", "role": role, "content": [{"type": kind, "text": text}]});
        json!({"type": "response_item", "payload": item})
    },
    reply_field: Some("last_assistant_message"),
    config_dir: ".codex",
    fields: payload::fields,
    matches,
    prefixes: &["CODEX_", "PLUGIN_ROOT", "PLUGIN_DATA"],
    variables: |session, _| {
        let data = session.root.as_ref().map(|_| &session.data);
        [
            variables(&["CODEX_HOME"], Some(&session.config)),
            variables(&ROOTS, session.root.as_ref()),
            variables(&DATA, data),
        ]
        .concat()
    },
    fill: |action, _, value_of| Ok(action.with_values(&[ROOTS, DATA].concat(), value_of)),
    answer: |output| output.stdout.trim().into(),
    hear: answer::hear,
    ..HookRules::USUAL
};

pub(super) const ROOTS: [&str; 2] = ["PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"];
const DATA: [&str; 2] = ["PLUGIN_DATA", "CLAUDE_PLUGIN_DATA"];

/// How long a command gets, given how many seconds its hook asks for.
pub(super) fn timeout(event: &str, seconds: Option<i64>) -> Duration {
    let seconds = if ["SessionEnd", "Interrupt"].contains(&event) {
        seconds.unwrap_or(1).clamp(1, 3)
    } else {
        seconds.unwrap_or(600).max(1)
    };
    Duration::from_secs(seconds.unsigned_abs())
}

/// It counts four bytes to a token, and 0 lifts the limit.
pub(super) fn context_bytes(tokens: u64) -> usize {
    let bytes = usize::try_from(tokens.saturating_mul(4)).ok();
    bytes.filter(|it| *it > 0).unwrap_or(usize::MAX)
}

/// Why `text` is no pattern in Rust's dialect, which cannot look ahead or behind.
pub(super) fn not_a_matcher(text: &str) -> Option<String> {
    // Our small engine lacks Unicode's classes, which Codex's has.
    let is_judged = text != "*" && !text.contains(r"\p") && !text.contains(r"\P");
    let error = regex_lite::Regex::new(text).err().filter(|_| is_judged)?;
    Some(error.to_string())
}

/// A matcher is whole names with `|` between them, or else a pattern in Rust's dialect. Some tools
/// answer to Claude Code's names too.
fn matches(hook: &Hook, subject: &Subject<'_>) -> Result<bool, String> {
    let others: &[&str] = match subject.value {
        "apply_patch" => &["Write", "Edit"],
        "spawn_agent" => &["Agent"],
        _ => &[],
    };
    let mut names = std::iter::once(subject.value).chain(others.iter().copied());
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_|".contains(c);
    Ok(match &*hook.matcher {
        "" | "*" => true,
        list if list.chars().all(is_plain) => names.any(|it| list.split('|').any(|own| own == it)),
        pattern => {
            let pattern = regex_lite::Regex::new(pattern).map_err(|it| it.to_string())?;
            names.any(|it| pattern.is_match(it))
        }
    })
}
