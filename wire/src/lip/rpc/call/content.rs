//! The rules for a conversation, whether it is sent as messages or as items.
//!
//! Limits above that of a whole frame can never be reached over a wire, and are not checked.

use std::collections::{HashMap, HashSet};

use super::invalid::{
    Checked, Invalid, bounded, list, not_blank, not_empty, one_of, require, unpadded,
};
use super::json;
use crate::lip::{Extension, Item, ItemBody, Message, Part, Reasoning, Role};

pub(super) const UNLIMITED: usize = usize::MAX;
pub(super) const MAX_ENTRIES: usize = 4096;
pub(super) const MAX_NAME: usize = 256;
pub(super) const MAX_ID: usize = 512;
const MAX_PARTS: usize = 2048;
const MAX_REFERENCE: usize = 8 << 10;
const MAX_DIRECTION: usize = 64;

pub(super) fn tool_name(field: &str, name: &str) -> Checked {
    not_blank(field, name, MAX_NAME)?;
    unpadded(field, name, MAX_NAME)
}

fn parts(parts: &[Part], check: impl FnMut(&Part) -> Checked) -> Checked {
    require(!parts.is_empty(), "parts", "must not be empty")?;
    list("parts", parts, MAX_PARTS, check)
}

pub(super) fn message(message: &Message) -> Checked {
    parts(&message.parts, |part| match part {
        Part::Text(text) => not_empty("text", text, UNLIMITED),
        Part::Json(text) => json::usual("json", Some(text)),
        Part::Image { reference, .. } | Part::File { reference, .. } => {
            not_empty("reference", reference, MAX_REFERENCE)
        }
        Part::ToolResult {
            call_id,
            name,
            content,
        } => {
            not_empty("call_id", call_id, MAX_REFERENCE)?;
            unpadded("name", name, MAX_NAME)?;
            json::usual(
                "content",
                Some(content.as_str()).filter(|content| !content.is_empty()),
            )
        }
        Part::Reasoning(thought) => {
            require(
                message.role == Role::Assistant,
                "",
                "is reasoning, which only the assistant's messages hold",
            )?;
            reasoning(thought)
        }
        _ => Err(Invalid::new("", "is of a kind that only an item holds")),
    })
}

pub(super) fn reasoning(thought: &Reasoning) -> Checked {
    let dialect = &thought.dialect;
    not_blank("dialect", dialect, MAX_REFERENCE)?;
    let is_canonical = *dialect == dialect.trim().to_lowercase();
    require(is_canonical, "dialect", "must be trimmed and in lower case")?;
    let has_text = !thought.text.is_empty() || !thought.signature.is_empty();
    let has_payload = has_text || thought.opaque.is_some() || has_exact_fields(thought);
    require(has_payload, "", "is reasoning with no payload")?;
    bounded("signature", &thought.signature, MAX_REFERENCE)?;
    if let Some(opaque) = &thought.opaque {
        json::well_formed("opaque", opaque)?;
    }
    json::array("summary", thought.summary.as_deref())?;
    json::array("content", thought.content.as_deref())?;
    json::usual("encrypted_content", thought.encrypted_content.as_deref())
}

pub(super) fn has_exact_fields(thought: &Reasoning) -> bool {
    thought.summary.is_some() || thought.content.is_some() || thought.encrypted_content.is_some()
}

/// Inside an item, `opaque` is held to the usual limits as well.
fn item_reasoning(thought: &Reasoning) -> Checked {
    reasoning(thought)?;
    json::usual("opaque", thought.opaque.as_deref())
}

pub(super) fn items(items: &[Item]) -> Checked {
    let last_position = HashMap::<_, _>::from_iter(items.iter().map(|item| &item.id).zip(0..));
    let (mut ids, mut call_ids) = (HashSet::new(), HashSet::new());
    let first_use = |is_new, field, id| require(is_new, field, format_args!("repeats {id:?}"));
    list("items", items, MAX_ENTRIES, |entry| {
        item(entry)?;
        let position = ids.len();
        first_use(ids.insert(entry.id.trim()), "id", &entry.id)?;
        match &entry.body {
            ItemBody::Reference(id) if last_position.get(id).is_some_and(|&at| at > position) => {
                let problem = format_args!("refers to {id:?}, which comes later");
                Err(Invalid::new("", problem))
            }
            ItemBody::ToolCall { call_id: id, .. } => first_use(call_ids.insert(id), "call_id", id),
            ItemBody::ToolResult { call_id, .. } if !call_ids.contains(call_id) => {
                let problem = format_args!("is {call_id:?}, which no earlier call has");
                Err(Invalid::new("call_id", problem))
            }
            _ => Ok(()),
        }
    })
}

fn item(item: &Item) -> Checked {
    not_blank("id", &item.id, MAX_ID)?;
    one_of(
        "status",
        &item.status,
        &["", "in_progress", "completed", "incomplete"],
    )?;
    one_of("phase", &item.phase, &["", "commentary", "final_answer"])?;
    let is_assistant =
        matches!(&item.body, ItemBody::Message(message) if message.role == Role::Assistant);
    require(
        item.phase.is_empty() || is_assistant,
        "phase",
        "belongs only on the assistant's messages",
    )?;
    match &item.body {
        ItemBody::Message(message) => parts(&message.parts, item_part),
        ItemBody::ToolCall {
            call_id,
            name,
            arguments,
        } => {
            not_blank("call_id", call_id, MAX_REFERENCE)?;
            tool_name("name", name)?;
            json::usual("arguments", arguments.as_deref())
        }
        ItemBody::ToolResult {
            name,
            output,
            parts,
            ..
        } => {
            tool_name("name", name)?;
            require(
                output.is_empty() != parts.is_empty(),
                "",
                "must have either output or parts",
            )?;
            list("parts", parts, MAX_PARTS, item_part)
        }
        ItemBody::Reference(id) => not_blank("reference", id, MAX_ID),
        ItemBody::Reasoning(thought) => item_reasoning(thought),
        ItemBody::Compaction {
            dialect,
            implementor,
            encapsulated_id,
            opaque,
            ..
        } => {
            bounded("dialect", dialect, MAX_REFERENCE)?;
            bounded("implementor", implementor, MAX_NAME)?;
            bounded("encapsulated_id", encapsulated_id, MAX_REFERENCE)?;
            json::usual("opaque", opaque.as_deref())
        }
        ItemBody::Extension(vendors) => {
            not_blank("namespace", &vendors.namespace, MAX_NAME)?;
            extension(vendors)
        }
    }
}

fn item_part(part: &Part) -> Checked {
    match part {
        Part::Text(text) | Part::ToolResult { content: text, .. } => {
            not_blank("text", text, UNLIMITED)
        }
        Part::Json(text) => json::well_formed("json", text),
        Part::Refusal(text) | Part::Summary(text) | Part::AssistantRef(text) => {
            not_blank("", text, MAX_REFERENCE)
        }
        Part::Image { reference, mime } | Part::Video { reference, mime } => {
            not_blank("reference", reference, MAX_REFERENCE)?;
            bounded("mime", mime, MAX_REFERENCE)
        }
        Part::File {
            reference,
            data,
            mime,
            name,
        } => {
            require(
                !reference.is_empty() || !data.is_empty(),
                "",
                "is a file with neither a reference nor data",
            )?;
            bounded("reference", reference, MAX_REFERENCE)?;
            bounded("mime", mime, MAX_REFERENCE)?;
            bounded("name", name, MAX_REFERENCE)
        }
        Part::Reasoning(thought) => item_reasoning(thought),
        Part::Annotation { type_name, data } => {
            not_blank("type_name", type_name, MAX_REFERENCE)?;
            json::usual("data", data.as_deref())
        }
        Part::Extension(vendors) => extension_part(vendors),
    }
}

fn extension(vendors: &Extension) -> Checked {
    bounded("namespace", &vendors.namespace, MAX_NAME)?;
    require(
        !vendors.namespace.trim().contains([' ', '\t', '\r', '\n']),
        "namespace",
        "must be one word",
    )?;
    not_blank("type_name", &vendors.type_name, MAX_NAME)?;
    bounded("implementor", &vendors.implementor, MAX_NAME)?;
    bounded("direction", &vendors.direction, MAX_DIRECTION)?;
    json::usual("data", vendors.data.as_deref())
}

fn extension_part(vendors: &Extension) -> Checked {
    #[derive(serde::Deserialize)]
    struct Typed {
        r#type: String,
    }
    extension(vendors)?;
    unpadded("type_name", &vendors.type_name, MAX_NAME)?;
    require(
        vendors.type_name.contains([':', '/']),
        "type_name",
        "must have a vendor's prefix, before : or /",
    )?;
    let object = vendors
        .data
        .as_deref()
        .filter(|data| data.trim_start().starts_with('{'));
    let declared = object.and_then(|data| serde_json::from_str::<Typed>(data).ok());
    let agrees = declared.is_some_and(|declared| declared.r#type == vendors.type_name);
    require(
        agrees,
        "data",
        format_args!(
            "must be an object whose \"type\" is {:?}",
            vendors.type_name
        ),
    )
}
