//! From protobuf to [`Invocation`]. This refuses what has no such form: unlisted enum values and
//! mixed payloads.

mod item;

use self::item::item;
use super::invalid::{Checked, Invalid, each, require};
use crate::lip::proto::{self, PartKind, RawJson, RawJsonState};
use crate::lip::{
    Dialect, Extension, Invocation, Message, Options, Part, Reasoning, Requirements, Role, Tool,
};

pub(super) fn invocation(mut wire: proto::Invocation) -> Checked<Invocation> {
    if wire.item_authority {
        require(
            !wire.items.is_empty(),
            "items",
            "must not be empty when item_authority is set",
        )?;
    } else {
        (wire.items, wire.protocol_requirements) = Default::default();
    }
    let needs = requirements(wire.protocol_requirements.unwrap_or_default());
    Ok(Invocation {
        request_id: wire.request_id,
        attempt_id: wire.attempt_id,
        a_leg_id: wire.a_leg_id,
        b_leg_id: wire.b_leg_id,
        canonical_model_id: wire.canonical_model_id,
        native_model_id: wire.native_model_id,
        instructions: each("instructions", wire.instructions, message)?,
        messages: each("messages", wire.messages, message)?,
        items: each("items", wire.items, item)?,
        tools: each("tools", wire.tools, tool)?,
        tool_choice: wire.tool_choice,
        options: options(wire.options.unwrap_or_default())
            .map_err(|invalid| invalid.within("options"))?,
        safe_metadata: wire.safe_metadata,
        operation: wire.operation,
        delivery_mode: wire.delivery_mode,
        transport_mode: wire.transport_mode,
        requirements: needs.map_err(|invalid| invalid.within("requirements"))?,
        prompt_cache_key: wire.prompt_cache_key,
        proxy_owned_session_id: wire.proxy_owned_session_id,
        semantic_extensions: each(
            "semantic_extensions",
            wire.semantic_extensions,
            semantic_extension,
        )?,
    })
}

fn unlisted(field: &str, number: i32) -> Invalid {
    Invalid::new(field, format_args!("has the unknown enum value {number}"))
}

fn utf8(field: &str, bytes: Vec<u8>) -> Checked<String> {
    String::from_utf8(bytes).map_err(|_| Invalid::new(field, "is not UTF-8"))
}

/// JSON text, with `null` standing in for the carrier's own null. Empty text is the same as none.
fn json_or(null: Option<&str>, field: &str, raw: Option<RawJson>) -> Checked<Option<String>> {
    match raw.map(|raw| raw.state) {
        None => Ok(None),
        Some(Some(RawJsonState::IsNull(true))) => Ok(null.map(str::to_owned)),
        Some(Some(RawJsonState::Json(bytes))) => {
            Ok(Some(utf8(field, bytes)?).filter(|text| !text.is_empty()))
        }
        Some(_) => Err(Invalid::new(field, "holds neither a null nor JSON text")),
    }
}

pub(super) fn json(field: &str, raw: Option<RawJson>) -> Checked<Option<String>> {
    json_or(None, field, raw)
}

fn role(number: i32) -> Checked<Role> {
    match proto::Role::try_from(number) {
        Ok(proto::Role::System) => Ok(Role::System),
        Ok(proto::Role::Developer) => Ok(Role::Developer),
        Ok(proto::Role::User) => Ok(Role::User),
        Ok(proto::Role::Assistant) => Ok(Role::Assistant),
        Ok(proto::Role::Tool) => Ok(Role::Tool),
        Ok(proto::Role::Unspecified) | Err(_) => Err(unlisted("role", number)),
    }
}

fn message(wire: proto::Message) -> Checked<Message> {
    Ok(Message {
        role: role(wire.role)?,
        parts: each("parts", wire.parts, message_part)?,
    })
}

fn message_part(wire: proto::Part) -> Checked<Part> {
    let kind = wire.kind();
    let content = json("tool_args_json", wire.tool_args_json)?.unwrap_or_default();
    let none = String::new;
    Ok(match kind {
        PartKind::Text => Part::Text(wire.text.unwrap_or_default()),
        PartKind::Json => Part::Json(content),
        PartKind::ImageRef => Part::Image {
            reference: wire.image_ref.unwrap_or_default(),
            mime: none(),
        },
        PartKind::FileRef => Part::File {
            reference: wire.file_ref.unwrap_or_default(),
            data: none(),
            mime: none(),
            name: none(),
        },
        PartKind::ToolResult => Part::ToolResult {
            call_id: wire.tool_call_id.unwrap_or_default(),
            name: wire.tool_name.unwrap_or_default(),
            content,
        },
        PartKind::Reasoning => Part::Reasoning(reasoning(proto::ReasoningItem {
            dialect: wire.reasoning_dialect,
            text: wire.reasoning_text,
            opaque: wire.reasoning_opaque,
            signature: None,
            summary: wire.reasoning_summary,
            content: wire.reasoning_content,
            encrypted_content: wire.reasoning_encrypted_content,
        })?),
        PartKind::Unspecified => return Err(unlisted("kind", wire.kind)),
        other => {
            return Err(Invalid::new(
                "kind",
                format_args!("is {other:?}, which a message cannot hold"),
            ));
        }
    })
}

fn reasoning(wire: proto::ReasoningItem) -> Checked<Reasoning> {
    Ok(Reasoning {
        dialect: wire.dialect.unwrap_or_default(),
        text: wire.text.unwrap_or_default(),
        signature: wire.signature.unwrap_or_default(),
        opaque: json("opaque", wire.opaque)?,
        summary: json_or(Some("null"), "summary", wire.summary)?,
        content: json_or(Some("null"), "content", wire.content)?,
        encrypted_content: json_or(Some("null"), "encrypted_content", wire.encrypted_content)?,
    })
}

fn tool(wire: proto::ToolDef) -> Checked<Tool> {
    Ok(Tool {
        name: wire.name,
        description: wire.description,
        parameters: json("parameters", wire.parameters_json)?,
    })
}

fn options(wire: proto::GenerationOptions) -> Checked<Options> {
    Ok(Options {
        max_output_tokens: wire.max_output_tokens,
        temperature: wire
            .temperature_millis
            .map(|millis| f64::from(millis) / 1000.0),
        reasoning_effort: wire.reasoning_effort.unwrap_or_default(),
        parallel_tool_calls: wire.parallel_tool_calls,
        response_mime_type: wire.response_mime_type.unwrap_or_default(),
        response_schema: json("response_schema", wire.response_schema_json)?,
    })
}

fn semantic_extension(wire: proto::SemanticExtension) -> Checked<Extension> {
    let data = match wire.presence() {
        proto::Presence::Null => None,
        proto::Presence::Value => Some(utf8("data", wire.json)?),
        proto::Presence::Unspecified => return Err(unlisted("presence", wire.presence)),
    };
    Ok(Extension {
        namespace: wire.namespace,
        type_name: wire.type_name,
        implementor: wire.implementor,
        direction: wire.direction,
        data,
    })
}

fn requirements(wire: proto::ProtocolRequirements) -> Checked<Requirements> {
    let lists = [
        ("item", wire.item_dialects),
        ("reasoning", wire.reasoning_dialects),
        ("compaction", wire.compaction_dialects),
    ];
    let mut dialects = Vec::new();
    for (kind, list) in lists {
        dialects.extend(each(&format!("{kind}_dialects"), list, |entry| {
            require(
                entry.kind.trim().eq_ignore_ascii_case(kind),
                "kind",
                format_args!("must be {kind:?}"),
            )?;
            Ok(Dialect {
                kind: kind.to_owned(),
                name: entry.dialect,
                implementor: entry.implementor,
            })
        })?);
    }
    let extension = |it: proto::ExtensionRequirement| Extension {
        namespace: it.namespace,
        type_name: it.type_name,
        implementor: it.implementor,
        ..Extension::default()
    };
    let extensions = wire.extension_types.into_iter().map(extension).collect();
    Ok(Requirements {
        capabilities: wire.capabilities,
        dialects,
        extensions,
    })
}
