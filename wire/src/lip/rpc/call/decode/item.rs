//! Ordered items and their parts.

use super::{json, reasoning, role, unlisted};
use crate::lip::proto::{self, PartKind};
use crate::lip::rpc::call::invalid::{Checked, Invalid, each, require};
use crate::lip::{Extension, Item, ItemBody, Message, Part};

/// Refuses a payload that is present and is not `own`.
fn only(own: &str, payloads: &[(&str, bool)]) -> Checked {
    match payloads
        .iter()
        .find(|(name, present)| *present && *name != own)
    {
        Some((stray, _)) => Err(Invalid::new(
            "",
            format_args!("has a {stray} payload where only {own} belongs"),
        )),
        None => Ok(()),
    }
}

pub(super) fn item(wire: proto::Item) -> Checked<Item> {
    let payloads = [
        ("message", wire.role != 0 || !wire.content.is_empty()),
        ("tool_call", wire.tool_call.is_some()),
        ("tool_result", wire.tool_result.is_some()),
        ("item_reference", wire.item_reference.is_some()),
        ("reasoning", wire.reasoning.is_some()),
        ("compaction", wire.compaction.is_some()),
        ("extension", wire.extension.is_some()),
    ];
    let missing = || Invalid::new(&wire.kind, "is missing");
    let body = match wire.kind.as_str() {
        "message" => ItemBody::Message(Message {
            role: role(wire.role)?,
            parts: each("parts", wire.content, item_part)?,
        }),
        "tool_call" => {
            let call = wire.tool_call.ok_or_else(missing)?;
            ItemBody::ToolCall {
                call_id: call.call_id,
                name: call.name,
                arguments: json("arguments", call.arguments)?,
            }
        }
        "tool_result" => {
            let result = wire.tool_result.ok_or_else(missing)?;
            let has_one = result.output.is_none() || result.structured_parts.is_empty();
            require(has_one, "", "must have output or parts, not both")?;
            ItemBody::ToolResult {
                call_id: result.call_id,
                name: result.name,
                output: result.output.unwrap_or_default(),
                parts: each("parts", result.structured_parts, item_part)?,
            }
        }
        "item_reference" => ItemBody::Reference(wire.item_reference.ok_or_else(missing)?.id),
        "reasoning" => ItemBody::Reasoning(reasoning(wire.reasoning.ok_or_else(missing)?)?),
        "compaction" => {
            let compaction = wire.compaction.ok_or_else(missing)?;
            ItemBody::Compaction {
                dialect: compaction.dialect,
                implementor: compaction.implementor,
                encapsulated_id: compaction.encapsulated_id.unwrap_or_default(),
                encrypted_content: compaction.encrypted_content.unwrap_or_default(),
                opaque: json("opaque", compaction.opaque)?,
            }
        }
        "extension" => {
            let extension = wire.extension.ok_or_else(missing)?;
            ItemBody::Extension(Extension {
                namespace: extension.namespace,
                type_name: extension.type_name,
                implementor: extension.implementor,
                direction: extension.direction.unwrap_or_default(),
                data: json("data", extension.opaque)?,
            })
        }
        unknown => {
            return Err(Invalid::new(
                "kind",
                format_args!("is {unknown:?}, which is no kind of item"),
            ));
        }
    };
    only(&wire.kind, &payloads)?;
    Ok(Item {
        id: wire.id,
        status: wire.status,
        phase: wire.phase,
        body,
    })
}

fn item_part(wire: proto::ContentPart) -> Checked<Part> {
    let kind = wire.kind();
    let thought = proto::ReasoningItem {
        dialect: wire.reasoning_dialect,
        text: wire.reasoning_text,
        opaque: wire.reasoning_opaque,
        signature: wire.reasoning_signature,
        summary: wire.reasoning_summary,
        content: wire.reasoning_content,
        encrypted_content: wire.reasoning_encrypted_content,
    };
    let set = |field: &Option<String>| field.as_ref().is_some_and(|text| !text.trim().is_empty());
    let payloads = [
        ("text", set(&wire.text)),
        ("image", set(&wire.image_ref)),
        ("file", set(&wire.file_ref) || set(&wire.file_data)),
        ("video", set(&wire.video_ref)),
        ("reasoning", thought != proto::ReasoningItem::default()),
        ("refusal", set(&wire.refusal)),
        ("summary", set(&wire.summary)),
        ("annotation", set(&wire.annotation_type)),
        ("assistant_ref", set(&wire.assistant_ref)),
        ("extension", set(&wire.extension_type)),
    ];
    let text = Option::<String>::unwrap_or_default;
    let part = match kind {
        PartKind::Text => Part::Text(text(wire.text)),
        PartKind::Json => Part::Json(text(wire.text)),
        PartKind::ToolResult => Part::ToolResult {
            call_id: String::new(),
            name: String::new(),
            content: text(wire.text),
        },
        PartKind::ImageRef => Part::Image {
            reference: text(wire.image_ref),
            mime: text(wire.image_mime),
        },
        PartKind::VideoRef => Part::Video {
            reference: text(wire.video_ref),
            mime: text(wire.video_mime),
        },
        PartKind::FileRef => Part::File {
            reference: text(wire.file_ref),
            data: text(wire.file_data),
            mime: text(wire.file_mime),
            name: text(wire.file_name),
        },
        PartKind::Reasoning => Part::Reasoning(reasoning(thought)?),
        PartKind::Refusal => Part::Refusal(text(wire.refusal)),
        PartKind::Summary => Part::Summary(text(wire.summary)),
        PartKind::AssistantRef => Part::AssistantRef(text(wire.assistant_ref)),
        PartKind::Annotation => Part::Annotation {
            type_name: text(wire.annotation_type),
            data: json("data", wire.annotation_data)?,
        },
        PartKind::Extension => {
            let is_blank = wire.extension_namespace.is_some() && !set(&wire.extension_namespace);
            require(!is_blank, "namespace", "is blank")?;
            Part::Extension(Extension {
                namespace: text(wire.extension_namespace),
                type_name: text(wire.extension_type),
                implementor: text(wire.extension_implementor),
                direction: String::new(),
                data: json("data", wire.extension_data)?,
            })
        }
        PartKind::ToolCall => {
            return Err(Invalid::new(
                "kind",
                "is ToolCall, which must be an item of its own",
            ));
        }
        PartKind::Unspecified => return Err(unlisted("kind", wire.kind)),
    };
    only(payload_name(&part), &payloads)?;
    Ok(part)
}

fn payload_name(part: &Part) -> &'static str {
    match part {
        Part::Text(_) | Part::Json(_) | Part::ToolResult { .. } => "text",
        Part::Image { .. } => "image",
        Part::Video { .. } => "video",
        Part::File { .. } => "file",
        Part::Reasoning(_) => "reasoning",
        Part::Refusal(_) => "refusal",
        Part::Summary(_) => "summary",
        Part::AssistantRef(_) => "assistant_ref",
        Part::Annotation { .. } => "annotation",
        Part::Extension(_) => "extension",
    }
}
