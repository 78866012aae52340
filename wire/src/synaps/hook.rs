//! The params and results of `hook.handle`.

use serde::Serialize;
use serde_json::{Value, json};

use super::manifest::Hook;
use super::read_object;

/// What a hook is told. Change a field to send what the constructors do not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HookEvent {
    /// Such as `before_tool_call`.
    pub kind: String,
    /// The tool's name for the model.
    pub tool_name: Option<String>,
    /// Its name at run time, such as `tally:add`.
    pub tool_runtime_name: Option<String>,
    /// Its input.
    pub tool_input: Option<Value>,
    /// Its output.
    pub tool_output: Option<String>,
    /// The user's or the model's text, or a compaction's summary.
    pub message: Option<String>,
    /// The conversation. A worker has none.
    pub session_id: Option<String>,
    /// All messages, at the end of a session.
    pub transcript: Option<Vec<Value>>,
    /// More about the event, or null.
    pub data: Value,
}

impl HookEvent {
    fn of(kind: &str) -> Self {
        Self {
            kind: kind.into(),
            tool_name: None,
            tool_runtime_name: None,
            tool_input: None,
            tool_output: None,
            message: None,
            session_id: Some("session-1".into()),
            transcript: None,
            data: Value::Null,
        }
    }

    /// A tool is about to run. Name a plugin's tool as `plugin:tool`.
    pub fn before_tool_call(tool: &str, input: Value) -> Self {
        let is_barred = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-';
        Self {
            tool_name: Some(tool.replace(is_barred, "_")),
            tool_runtime_name: Some(tool.into()),
            tool_input: Some(input),
            ..Self::of("before_tool_call")
        }
    }

    /// A tool has run.
    pub fn after_tool_call(tool: &str, input: Value, output: impl Into<String>) -> Self {
        Self {
            kind: "after_tool_call".into(),
            tool_output: Some(output.into()),
            ..Self::before_tool_call(tool, input)
        }
    }

    /// The user's message is about to go to the model.
    pub fn before_message(message: impl Into<String>) -> Self {
        let message = Some(message.into());
        Self {
            message,
            ..Self::of("before_message")
        }
    }

    /// The model has answered with this text, and called no tool.
    pub fn on_message_complete(message: impl Into<String>) -> Self {
        let context = json!({"enabled": false, "band": "normal", "phase": "unknown"});
        Self {
            message: Some(message.into()),
            data: json!({
                "content_block_count": 1, "has_tool_use": false, "context_management": context,
            }),
            ..Self::of("on_message_complete")
        }
    }

    /// A conversation was replaced by this summary.
    pub fn on_compaction(summary: impl Into<String>) -> Self {
        Self {
            message: Some(summary.into()),
            data: json!({
                "old_session_id": "session-0", "new_session_id": "session-1",
                "message_count": 2, "source": "manual",
            }),
            ..Self::of("on_compaction")
        }
    }

    /// A conversation starts.
    pub fn on_session_start() -> Self {
        Self::of("on_session_start")
    }

    /// A conversation ends, with these messages in Anthropic's shape.
    pub fn on_session_end(transcript: Option<Vec<Value>>) -> Self {
        Self {
            transcript,
            ..Self::of("on_session_end")
        }
    }

    /// Sets the conversation, in place of `session-1`.
    #[must_use = "this gives the changed event"]
    #[doc(alias = "with_session")]
    pub fn session(mut self, id: impl Into<String>) -> Self {
        let id = id.into();
        if let Some(new) = self.data.get_mut("new_session_id") {
            *new = id.clone().into();
        }
        self.session_id = Some(id);
        self
    }
}

/// What Synaps does after a hook.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants explain their fields")]
pub enum HookResult {
    /// It goes on: the hook had no objection, failed, or was not asked.
    Continue,
    /// It refuses the tool call.
    Block { reason: String },
    /// It asks the user first.
    Confirm { message: String },
    /// It runs the tool with this input.
    Modify { input: Value },
    /// One subscription changed the input, and a later one wants the user asked.
    ModifyAndConfirm { input: Value, message: String },
    /// It gives the model this in place of the tool's output.
    Replace { output: String },
    /// It adds this to the model's context.
    Inject { content: String },
    /// It takes this for the phase of the work.
    ContextPhase { phase: String },
}

/// Each action but `continue`, with the hooks that may take it.
const ACTIONS: [(&str, &[&str]); 6] = [
    ("block", &["before_tool_call"]),
    ("confirm", &["before_tool_call"]),
    ("modify", &["before_tool_call"]),
    ("replace", &["after_tool_call"]),
    ("inject", &["before_message", "on_session_start"]),
    ("context_phase", &["on_message_complete"]),
];

/// Reads what a hook of this kind returned.
pub fn read(kind: &str, result: &Value) -> Result<HookResult, String> {
    let allowed = ACTIONS.iter().filter(|(_, kinds)| kinds.contains(&kind));
    let allowed: Vec<_> = (["continue"].into_iter().chain(allowed.map(|it| it.0))).collect();
    read_object(result, |top| {
        let text = |key| top.get(key).string();
        Ok(match &*top.get("action").one_of(&allowed)? {
            "block" => text("reason").map(|reason| HookResult::Block { reason })?,
            "confirm" => text("message").map(|message| HookResult::Confirm { message })?,
            "replace" => text("output").map(|output| HookResult::Replace { output })?,
            "inject" => text("content").map(|content| HookResult::Inject { content })?,
            "context_phase" => text("phase").map(|phase| HookResult::ContextPhase { phase })?,
            "modify" => match top.get("input").value.cloned() {
                Some(input) => HookResult::Modify { input },
                None => top.get("input").must_be("the tool's new input")?,
            },
            _ => HookResult::Continue,
        })
    })
}

/// Whether a subscription wants this event.
pub fn is_wanted(hook: &Hook, event: &HookEvent) -> bool {
    let (name, runtime_name) = (
        event.tool_name.as_deref(),
        event.tool_runtime_name.as_deref(),
    );
    // Whoever guards edits or writes is also asked about a batch of them.
    let is_batch = event.kind == "before_tool_call" && runtime_name.or(name) == Some("multi_edit");
    let is_tool = |tool: &str| {
        [name, runtime_name].contains(&Some(tool)) || is_batch && ["edit", "write"].contains(&tool)
    };
    let input = event.tool_input.as_ref().unwrap_or(&Value::Null);
    hook.kind == event.kind
        && hook.tool.as_deref().is_none_or(is_tool)
        && hook.input_equals.as_ref().is_none_or(|it| it == input)
        && (hook.input_contains.as_ref()).is_none_or(|text| input.to_string().contains(text))
}
