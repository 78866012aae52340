//! What is known of the agents: how to tell who is calling, and what for.

pub(crate) mod actions;
pub(crate) mod hooks;
mod mcp;

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value, json};

use crate::api::{Input, Route};
use crate::body::Body;
use crate::received::Origin;
use crate::record::after_last_reply;
use crate::script::Turn;
use crate::server::Head;
use crate::{Caller, Message, Role, Side};

/// The starts of texts that agents add to the conversation as if the user had said them.
const INJECTED: [&str; 12] = [
    "<system-reminder>",
    "<system_reminder>",
    "<environment_context>",
    "<session_context>",
    "<hook_context>",
    "<skill-context",
    "<skill>",
    "<turn_aborted>",
    "# AGENTS.md instructions",
    "Base directory for this skill:",
    "[Request interrupted by user",
    "System: Please continue.",
];

/// How the system text of a compaction starts, in OpenCode and in Pi.
const SUMMARISER: &str = "You are a context summarization";

/// How Claude Code asks for a compaction, now and in earlier versions. Nothing else in the request
/// marks one.
const CLAUDE_COMPACTION: [&str; 2] = [
    "CRITICAL: Respond with TEXT ONLY. Do NOT call any tools.",
    "Your task is to create a detailed summary of the conversation so far,",
];

/// The tool by which a subagent of Gemini CLI ends.
const SUBAGENT_END: &str = "complete_task";

/// Stands for the id of a subagent that has none.
const UNNAMED: &str = "unnamed";

const SESSION_HEADERS: [&str; 3] = ["x-claude-code-session-id", "x-session-id", "session-id"];

/// What the user said, in order.
pub(crate) fn prompts(messages: &[Message]) -> impl Iterator<Item = &str> {
    let said = messages.iter().filter(|message| message.role == Role::User);
    // Copilot puts the time before each prompt.
    let undated = said.flat_map(Message::texts).map(|text| {
        let dated = text.strip_prefix("<current_datetime>");
        let dated = dated.and_then(|rest| rest.split_once("</current_datetime>\n\n"));
        dated.map_or(text, |(_, prompt)| prompt)
    });
    undated.filter(|text| {
        let text = text.trim_start();
        !text.is_empty() && !INJECTED.iter().any(|start| text.starts_with(start))
    })
}

/// A retry may change the model, the tools and the added context, but not what the user said.
pub(crate) fn turn(origin: &Origin, messages: &[Message]) -> Turn {
    let mut hasher = DefaultHasher::new();
    (&origin.session, &origin.subagent, origin.side).hash(&mut hasher);
    prompts(messages).for_each(|prompt| prompt.hash(&mut hasher));
    Turn(hasher.finish())
}

pub(crate) fn origin(head: &Head, route: &Route, input: &Input, body: &Body) -> Origin {
    let codex = head
        .header("x-codex-turn-metadata")
        .map(serde_json::from_str);
    let codex: Value = codex.and_then(Result::ok).unwrap_or_default();
    let caller = caller(head, input);
    let side = match route {
        Route::Generate(_) => caller.and_then(|caller| side(caller, head, &codex, input, body)),
        Route::Count(_) => Some(Side::TokenCount),
        Route::Models(..) => Some(Side::Models),
        Route::Probe => Some(Side::Probe),
        Route::Unknown => None,
    };
    let session = SESSION_HEADERS.iter().find_map(|name| head.header(name));
    let subagent = match caller {
        Some(Caller::Codex) => {
            (head.header("x-openai-subagent")).map(|kind| head.header("thread-id").unwrap_or(kind))
        }
        Some(Caller::OpenCode) => head.header("x-parent-session-id").and(session),
        Some(Caller::Copilot) => {
            (head.header("x-interaction-type") == Some("conversation-subagent")).then_some(UNNAMED)
        }
        Some(Caller::Gemini) => {
            let tools = body.list_mentioning("tools", SUBAGENT_END);
            let functions = tools
                .iter()
                .filter_map(|it| it["functionDeclarations"].as_array());
            (functions.flatten().any(|it| it["name"] == SUBAGENT_END)).then_some(UNNAMED)
        }
        _ => head.header("x-claude-code-agent-id"),
    };
    Origin {
        caller,
        side,
        session: codex["session_id"].as_str().or(session).map(str::to_owned),
        subagent: subagent.filter(|_| side.is_none()).map(str::to_owned),
    }
}

fn caller(head: &Head, input: &Input) -> Option<Caller> {
    let agent = head.header("user-agent").unwrap_or_default();
    let has = |name| head.header(name).is_some();
    // Others may speak with Claude Code's or Copilot's headers, so their own names come first.
    Some(if agent.starts_with("opencode/") {
        Caller::OpenCode
    } else if agent.starts_with("factory-cli/") {
        Caller::Droid
    } else if agent.starts_with("GeminiCLI") {
        Caller::Gemini
    } else if agent.starts_with("codex") || has("x-codex-turn-metadata") {
        Caller::Codex
    } else if agent.starts_with("claude-cli/") || has("x-claude-code-session-id") {
        Caller::Claude
    } else if has("x-interaction-type") || has("x-initiator") {
        Caller::Copilot
    } else if input.system.contains("operating inside pi,")
        || input
            .system
            .starts_with(&format!("{SUMMARISER} assistant."))
    {
        Caller::Pi
    } else {
        return None;
    })
}

fn side(caller: Caller, head: &Head, codex: &Value, input: &Input, body: &Body) -> Option<Side> {
    let has_tools = body.list("tools").is_some() || !input.tools.is_empty();
    let starts_with_any =
        |text: &str, starts: &[&str]| starts.iter().any(|it| text.starts_with(it));
    let asks_for = |field: &str| !has_tools && input.schema["properties"].get(field).is_some();
    let new = after_last_reply(&input.messages);
    let said = prompts(new).last().unwrap_or_default();
    let interaction = head.header("x-interaction-type").unwrap_or_default();
    Some(match caller {
        Caller::Claude | Caller::Codex if asks_for("title") => Side::Title,
        Caller::Claude if hooks::is_of_prompt_hook(input, has_tools) => Side::Hook,
        Caller::Claude if hooks::is_of_agent_hook(body) => Side::Hook,
        Caller::Claude if starts_with_any(said, &CLAUDE_COMPACTION) => Side::Compaction,
        Caller::Codex if codex["thread_source"] == "thread_title" => Side::Title,
        Caller::Codex if codex["request_kind"] == "compaction" => Side::Compaction,
        Caller::Copilot if interaction == "conversation-compaction" => Side::Compaction,
        Caller::Copilot if interaction == "conversation-background" => Side::Other,
        Caller::Gemini if asks_for("complexity_score") => Side::Routing,
        Caller::Gemini if !input.stream && said.contains("<state_snapshot>") => Side::Compaction,
        Caller::Gemini if !input.stream && input.schema.is_null() => Side::Title,
        Caller::Gemini if !input.stream => Side::Other,
        // A plugin writes the system text and picks the tools of its own agents.
        Caller::OpenCode | Caller::Pi if has_tools => return None,
        Caller::OpenCode | Caller::Pi if input.system.starts_with(SUMMARISER) => Side::Compaction,
        Caller::OpenCode if head.header("x-parent-session-id").is_none() => Side::Title,
        _ => return None,
    })
}

/// The text that satisfies a side request.
pub(crate) fn side_text(side: Side, caller: Option<Caller>, schema: &Value) -> String {
    const SUMMARY: &str = "The conversation so far was scripted.";
    match (side, caller) {
        (Side::Routing, _) => {
            json!({"complexity_reasoning": "It is scripted.", "complexity_score": 1}).to_string()
        }
        _ if schema.is_object() => instance(schema).to_string(),
        (Side::Title, Some(Caller::Codex)) => json!({"title": TITLE}).to_string(),
        (Side::Compaction, Some(Caller::Gemini)) => {
            format!("<state_snapshot>{SUMMARY}</state_snapshot>")
        }
        (Side::Compaction, _) => format!("<summary>{SUMMARY}</summary>"),

        _ => TITLE.into(),
    }
}

const TITLE: &str = "Rehearsal";

/// The plainest value that `schema` allows.
fn instance(schema: &Value) -> Value {
    if let Some(choice) = schema["enum"].get(0).or(schema.get("const")) {
        return choice.clone();
    }
    if let Some(first) = schema["anyOf"].get(0).or(schema["oneOf"].get(0)) {
        return instance(first);
    }
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    match kind.unwrap_or("object").to_ascii_lowercase().as_str() {
        "string" => TITLE.into(),
        "number" | "integer" => schema.get("minimum").cloned().unwrap_or(0.into()),
        "boolean" => false.into(),
        "array" => json!([]),
        "null" => Value::Null,
        _ => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            Map::from_iter(fields.map(|(name, field)| (name.clone(), instance(field)))).into()
        }
    }
}
