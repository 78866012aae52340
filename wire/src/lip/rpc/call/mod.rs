//! From the invocation on the wire to the canonical call, refusing what upstream's plugin library
//! refuses.

mod content;
mod decode;
mod encode;
mod envelope;
mod invalid;
mod json;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::encode::encode_invocation;

use self::content::{MAX_ENTRIES, MAX_NAME};
use self::invalid::{Checked, Invalid, bounded, list, require};
use super::{
    Extension, Invocation, Item, ItemBody, Message, Options, Part, Reasoning, Tool, proto,
};
use crate::grpc::Status;

const MAX_INSTRUCTIONS: usize = 1024;
const MAX_EXTENSIONS: usize = 256;

/// An invocation in canonical form: valid, trimmed, and with its metadata unpacked.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[doc(alias = "lipapi.Call")]
pub struct Call {
    /// The request's id.
    pub id: String,
    /// The canonical model id.
    #[doc(alias = "Route.Selector")]
    pub route: String,
    /// The leg between the client and the proxy.
    pub a_leg_id: String,
    /// The session that the proxy vouches for.
    #[doc(alias = "AuthoritativeSessionID")]
    pub session_id: String,
    /// Messages that come before the conversation. Empty if there are `items`.
    pub instructions: Vec<Message>,
    /// The conversation. Empty if there are `items`.
    pub messages: Vec<Message>,
    /// The conversation, if it was sent as ordered items.
    pub items: Vec<Item>,
    /// The tools that the model may call.
    pub tools: Vec<Tool>,
    /// Whether it has to call one.
    pub tool_choice: ToolChoice,
    /// The only tools that it may call this time. Empty means all.
    pub allowed_tools: Vec<String>,
    /// Controls of generation.
    pub options: Options,
    /// The hint for the provider's cache, from its own field or from its semantic extension.
    pub prompt_cache_key: String,
    /// Values that have no field of their own.
    pub semantic_extensions: Vec<Extension>,
    /// The `ext.*` entries of the metadata, without that prefix.
    pub extensions: BTreeMap<String, String>,
    /// The frontend's operation, from its own field or else from the metadata.
    pub operation: String,
    /// Whether the client wants a stream; found like `operation`.
    pub delivery_mode: String,
    /// How the backend should reach its provider; found like `operation`.
    pub transport_mode: String,
}

/// Whether the model has to call a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolChoice {
    /// It decides.
    Auto,
    /// It may call none.
    None,
    /// It has to call one.
    Any,
    /// It has to call this one.
    Required(String),
}

/// Reads an invocation off the wire. Only its shape is checked; [`canonical_call`] checks the
/// values.
pub fn decode_invocation(wire: proto::Invocation) -> Result<Invocation, Status> {
    decode::invocation(wire).map_err(Invalid::into_status)
}

/// The canonical form of a valid invocation, or the status that names the field at fault.
pub fn canonical_call(invocation: &Invocation) -> Result<Call, Status> {
    canonical(invocation).map_err(Invalid::into_status)
}

/// Checks a JSON value of a plugin's reply. The error starts with `field`.
pub fn check_json(field: &str, raw: Option<&proto::RawJson>) -> Result<(), String> {
    let text = decode::json(field, raw.cloned());
    let checked = text.and_then(|text| json::usual(field, text.as_deref()));
    checked.map_err(|invalid| invalid.to_string())
}

/// Checks reasoning that a plugin sent. The error names the field at fault.
pub fn check_reasoning(thought: &Reasoning) -> Result<(), String> {
    content::reasoning(thought).map_err(|invalid| invalid.within("reasoning").to_string())
}

fn canonical(sent: &Invocation) -> Checked<Call> {
    envelope::ids(sent)?;
    let (instructions, messages) = if sent.items.is_empty() {
        require(
            !sent.messages.is_empty(),
            "messages",
            "must not be empty when there are no items",
        )?;
        list("messages", &sent.messages, MAX_ENTRIES, content::message)?;
        list(
            "instructions",
            &sent.instructions,
            MAX_INSTRUCTIONS,
            content::message,
        )?;
        (sent.instructions.clone(), sent.messages.clone())
    } else {
        content::items(&sent.items)?;
        envelope::requirements(&sent.requirements)
            .map_err(|invalid| invalid.within("requirements"))?;
        Default::default()
    };
    envelope::tools(&sent.tools)?;
    envelope::semantic_extensions(&sent.semantic_extensions)?;
    let (tool_choice, allowed_tools) =
        envelope::tool_choice(sent.tool_choice.as_deref().unwrap_or(""), &sent.tools)?;
    let own_or_metadata = |own: &str, key: &str| match sent.safe_metadata.get(key) {
        Some(fallback) if own.is_empty() => fallback.trim().to_owned(),
        _ => own.to_owned(),
    };
    Ok(Call {
        id: sent.request_id.trim().to_owned(),
        route: sent.canonical_model_id.trim().to_owned(),
        a_leg_id: sent.a_leg_id.trim().to_owned(),
        session_id: sent.proxy_owned_session_id.clone(),
        instructions,
        messages,
        items: sent.items.clone(),
        tools: sent.tools.clone(),
        tool_choice,
        allowed_tools,
        options: envelope::options(&sent.options).map_err(|invalid| invalid.within("options"))?,
        prompt_cache_key: envelope::prompt_cache_key(sent)?,
        semantic_extensions: sent.semantic_extensions.clone(),
        extensions: extensions(&sent.safe_metadata)?,
        operation: own_or_metadata(&sent.operation, "lip.operation"),
        delivery_mode: own_or_metadata(&sent.delivery_mode, "lip.delivery_mode"),
        transport_mode: own_or_metadata(&sent.transport_mode, "lip.transport_mode"),
    })
}

fn extensions(metadata: &BTreeMap<String, String>) -> Checked<BTreeMap<String, String>> {
    let extensions: BTreeMap<_, _> = metadata
        .iter()
        .filter_map(|(key, value)| {
            Some((key.strip_prefix("ext.")?.trim().to_owned(), value.clone()))
        })
        .filter(|(name, value)| !name.is_empty() && !value.is_empty())
        .collect();
    let names: Vec<_> = extensions.keys().collect();
    list("safe_metadata.ext", &names, MAX_EXTENSIONS, |name| {
        bounded("key", name, MAX_NAME)
    })?;
    Ok(extensions)
}

/// Whether the conversation holds a field that came with `exact_openresponses_fields`.
pub(super) fn has_exact_content(call: &Call) -> bool {
    let in_parts = |parts: &[Part]| {
        parts.iter().any(|part| match part {
            Part::Reasoning(thought) => content::has_exact_fields(thought),
            Part::File { data, .. } => !data.is_empty(),
            other => matches!(other, Part::Extension(_)),
        })
    };
    call.instructions
        .iter()
        .chain(&call.messages)
        .any(|message| in_parts(&message.parts))
        || call.items.iter().any(|item| match &item.body {
            ItemBody::Message(Message { parts, .. }) | ItemBody::ToolResult { parts, .. } => {
                in_parts(parts)
            }
            ItemBody::Reasoning(thought) => content::has_exact_fields(thought),
            ItemBody::Compaction {
                encrypted_content, ..
            } => !encrypted_content.trim().is_empty(),
            _ => false,
        })
}
