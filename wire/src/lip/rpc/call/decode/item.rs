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
            let proto::ToolCall {
                call_id,
                name,
                arguments,
            } = wire.tool_call.ok_or_else(missing)?;
            ItemBody::ToolCall {
                call_id,
                name,
                arguments: json("arguments", arguments)?,
            }
        }
        "tool_result" => {
            let proto::ToolResult {
                call_id,
                name,
                output,
                structured_parts,
            } = wire.tool_result.ok_or_else(missing)?;
            require(
                output.is_none() || structured_parts.is_empty(),
                "",
                "must have output or parts, not both",
            )?;
            let parts = each("parts", structured_parts, item_part)?;
            ItemBody::ToolResult {
                call_id,
                name,
                output: output.unwrap_or_default(),
                parts,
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
            let proto::ExtensionItem {
                namespace,
                type_name,
                implementor,
                opaque,
                direction,
            } = wire.extension.ok_or_else(missing)?;
            let (direction, data) = (direction.unwrap_or_default(), json("data", opaque)?);
            ItemBody::Extension(Extension {
                namespace,
                type_name,
                implementor,
                direction,
                data,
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
    let (own, part) = match kind {
        PartKind::Text => ("text", Part::Text(text(wire.text))),
        PartKind::Json => ("text", Part::Json(text(wire.text))),
        PartKind::ToolResult => (
            "text",
            Part::ToolResult {
                call_id: String::new(),
                name: String::new(),
                content: text(wire.text),
            },
        ),
        PartKind::ImageRef => (
            "image",
            Part::Image {
                reference: text(wire.image_ref),
                mime: text(wire.image_mime),
            },
        ),
        PartKind::VideoRef => (
            "video",
            Part::Video {
                reference: text(wire.video_ref),
                mime: text(wire.video_mime),
            },
        ),
        PartKind::FileRef => {
            let [reference, data, mime, name] = [
                wire.file_ref,
                wire.file_data,
                wire.file_mime,
                wire.file_name,
            ]
            .map(text);
            (
                "file",
                Part::File {
                    reference,
                    data,
                    mime,
                    name,
                },
            )
        }
        PartKind::Reasoning => ("reasoning", Part::Reasoning(reasoning(thought)?)),
        PartKind::Refusal => ("refusal", Part::Refusal(text(wire.refusal))),
        PartKind::Summary => ("summary", Part::Summary(text(wire.summary))),
        PartKind::AssistantRef => (
            "assistant_ref",
            Part::AssistantRef(text(wire.assistant_ref)),
        ),
        PartKind::Annotation => {
            let data = json("data", wire.annotation_data)?;
            (
                "annotation",
                Part::Annotation {
                    type_name: text(wire.annotation_type),
                    data,
                },
            )
        }
        PartKind::Extension => {
            require(
                wire.extension_namespace.is_none() || set(&wire.extension_namespace),
                "namespace",
                "is blank",
            )?;
            let [namespace, type_name, implementor] = [
                wire.extension_namespace,
                wire.extension_type,
                wire.extension_implementor,
            ]
            .map(text);
            let data = json("data", wire.extension_data)?;
            let direction = String::new();
            (
                "extension",
                Part::Extension(Extension {
                    namespace,
                    type_name,
                    implementor,
                    direction,
                    data,
                }),
            )
        }
        PartKind::ToolCall => {
            return Err(Invalid::new(
                "kind",
                "is ToolCall, which must be an item of its own",
            ));
        }
        PartKind::Unspecified => return Err(unlisted("kind", wire.kind)),
    };
    only(own, &payloads)?;
    Ok(part)
}
