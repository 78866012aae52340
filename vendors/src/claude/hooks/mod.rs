//! How Claude Code runs hooks.

mod answer;
mod commands;
mod condition;
mod event;
mod matcher;
mod payload;
mod variables;
mod verdict;
mod wrappers;

pub(super) use event::{KINDS, timeout};
pub(super) use matcher::Matcher;
pub(crate) use variables::ROOT;
pub(super) use variables::{OPTION, PROJECT_DIR, option_variable, refusal, session_variables};

use serde_json::json;

use crate::base::hooks::{EventKind, HookRules};

pub(super) static HOOKS: HookRules = HookRules {
    title: super::VENDOR.title,
    events: KINDS,
    timeout: |event| timeout(event, None),
    tools: payload::TOOLS,
    mcp_name: |it| super::requests::plugin_tool(it).unwrap_or_default(),
    transcript_line: |session, is_users, text| {
        let (role, content) = if is_users {
            ("user", json!(text))
        } else {
            ("assistant", json!([{"type": "text", "text": text}]))
        };
        json!({"type": role, "sessionId": session.id, "message": {"role": role, "content": content}})
    },
    reply_field: Some("last_assistant_message"),
    config_dir: ".claude",
    fields: payload::fields,
    after_payload: "\n",
    matches: matcher::matches,
    holds: condition::holds,
    is_repeat: |one, other| one.action == other.action && one.condition == other.condition,
    variables: variables::of_hook,
    option_variable,
    fill: variables::fill,
    answer: verdict::answer_text,
    hear: verdict::hear,
    fails_closed: verdict::fails_closed,
    ..HookRules::USUAL
};

/// The event of that name. The error completes a sentence about the name.
pub(super) fn known_event(name: &str) -> Result<EventKind, String> {
    HOOKS.event(name)
}
