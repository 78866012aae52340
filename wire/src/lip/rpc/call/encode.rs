//! From [`Invocation`] to protobuf. An empty string is a field that is not sent.

use crate::lip::proto::{self, PartKind, RawJson};
use crate::lip::{
    Extension, Invocation, Item, ItemBody, Message, Options, Part, Reasoning, Requirements, Role,
};

/// The invocation as it travels. Nothing is checked; [`canonical_call`](super::canonical_call) does
/// that.
pub fn encode_invocation(invocation: Invocation) -> proto::Invocation {
    let item_authority = !invocation.items.is_empty();
    let tool = |tool: crate::lip::Tool| proto::ToolDef {
        name: tool.name,
        description: tool.description,
        parameters_json: json(tool.parameters),
    };
    proto::Invocation {
        request_id: invocation.request_id,
        attempt_id: invocation.attempt_id,
        a_leg_id: invocation.a_leg_id,
        b_leg_id: invocation.b_leg_id,
        canonical_model_id: invocation.canonical_model_id,
        native_model_id: invocation.native_model_id,
        instructions: each(invocation.instructions, message),
        messages: each(invocation.messages, message),
        tools: each(invocation.tools, tool),
        tool_choice: invocation.tool_choice,
        options: Some(options(invocation.options)),
        safe_metadata: invocation.safe_metadata,
        operation: invocation.operation,
        delivery_mode: invocation.delivery_mode,
        transport_mode: invocation.transport_mode,
        item_authority,
        items: each(invocation.items, item),
        protocol_requirements: item_authority.then(|| requirements(invocation.requirements)),
        prompt_cache_key: invocation.prompt_cache_key,
        proxy_owned_session_id: invocation.proxy_owned_session_id,
        semantic_extensions: each(invocation.semantic_extensions, semantic_extension),
    }
}

fn each<T, U>(list: Vec<T>, encode: impl Fn(T) -> U) -> Vec<U> {
    list.into_iter().map(encode).collect()
}

fn set(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

fn json(text: Option<String>) -> Option<RawJson> {
    text.as_deref().map(RawJson::of)
}

fn role(role: Role) -> i32 {
    i32::from(match role {
        Role::System => proto::Role::System,
        Role::Developer => proto::Role::Developer,
        Role::User => proto::Role::User,
        Role::Assistant => proto::Role::Assistant,
        Role::Tool => proto::Role::Tool,
    })
}

fn kind(part: &Part) -> i32 {
    i32::from(match part {
        Part::Text(_) => PartKind::Text,
        Part::Json(_) => PartKind::Json,
        Part::Image { .. } => PartKind::ImageRef,
        Part::File { .. } => PartKind::FileRef,
        Part::Reasoning(_) => PartKind::Reasoning,
        Part::ToolResult { .. } => PartKind::ToolResult,
        Part::Video { .. } => PartKind::VideoRef,
        Part::Refusal(_) => PartKind::Refusal,
        Part::Summary(_) => PartKind::Summary,
        Part::Annotation { .. } => PartKind::Annotation,
        Part::AssistantRef(_) => PartKind::AssistantRef,
        Part::Extension(_) => PartKind::Extension,
    })
}

fn message(message: Message) -> proto::Message {
    proto::Message {
        role: role(message.role),
        parts: each(message.parts, message_part),
    }
}

/// Outside an item there is no field for a MIME type, a file's name or data, or a signature.
fn message_part(part: Part) -> proto::Part {
    let mut wire = proto::Part {
        kind: kind(&part),
        ..Default::default()
    };
    match part {
        Part::Text(text) => wire.text = Some(text),
        Part::Json(text) => wire.tool_args_json = json(Some(text)),
        Part::Image { reference, .. } => wire.image_ref = Some(reference),
        Part::File { reference, .. } => wire.file_ref = Some(reference),
        Part::ToolResult {
            call_id,
            name,
            content,
        } => {
            (wire.tool_call_id, wire.tool_name) = (set(call_id), set(name));
            wire.tool_args_json = json(set(content));
        }
        Part::Reasoning(thought) => {
            let thought = reasoning(thought);
            (wire.reasoning_dialect, wire.reasoning_text) = (thought.dialect, thought.text);
            (wire.reasoning_opaque, wire.reasoning_summary) = (thought.opaque, thought.summary);
            wire.reasoning_content = thought.content;
            wire.reasoning_encrypted_content = thought.encrypted_content;
        }
        _ => {}
    }
    wire
}

fn reasoning(thought: Reasoning) -> proto::ReasoningItem {
    proto::ReasoningItem {
        dialect: set(thought.dialect),
        text: set(thought.text),
        opaque: json(thought.opaque),
        signature: set(thought.signature),
        summary: json(thought.summary),
        content: json(thought.content),
        encrypted_content: json(thought.encrypted_content),
    }
}

fn item(item: Item) -> proto::Item {
    let mut wire = proto::Item {
        id: item.id,
        status: item.status,
        phase: item.phase,
        ..Default::default()
    };
    let kind = match item.body {
        ItemBody::Message(message) => {
            (wire.role, wire.content) = (role(message.role), each(message.parts, item_part));
            "message"
        }
        ItemBody::ToolCall {
            call_id,
            name,
            arguments,
        } => {
            wire.tool_call = Some(proto::ToolCall {
                call_id,
                name,
                arguments: json(arguments),
            });
            "tool_call"
        }
        ItemBody::ToolResult {
            call_id,
            name,
            output,
            parts,
        } => {
            wire.tool_result = Some(proto::ToolResult {
                call_id,
                name,
                output: set(output),
                structured_parts: each(parts, item_part),
            });
            "tool_result"
        }
        ItemBody::Reference(id) => {
            wire.item_reference = Some(proto::ItemReference { id });
            "item_reference"
        }
        ItemBody::Reasoning(thought) => {
            wire.reasoning = Some(reasoning(thought));
            "reasoning"
        }
        ItemBody::Compaction {
            dialect,
            implementor,
            encapsulated_id,
            encrypted_content,
            opaque,
        } => {
            wire.compaction = Some(proto::CompactionItem {
                dialect,
                implementor,
                opaque: json(opaque),
                encapsulated_id: set(encapsulated_id),
                encrypted_content: set(encrypted_content),
            });
            "compaction"
        }
        ItemBody::Extension(extension) => {
            wire.extension = Some(proto::ExtensionItem {
                namespace: extension.namespace,
                type_name: extension.type_name,
                implementor: extension.implementor,
                opaque: json(extension.data),
                direction: set(extension.direction),
            });
            "extension"
        }
    };
    wire.kind = kind.into();
    wire
}

fn item_part(part: Part) -> proto::ContentPart {
    let mut wire = proto::ContentPart {
        kind: kind(&part),
        ..Default::default()
    };
    match part {
        Part::Text(text) | Part::Json(text) | Part::ToolResult { content: text, .. } => {
            wire.text = Some(text)
        }
        Part::Image { reference, mime } => {
            (wire.image_ref, wire.image_mime) = (set(reference), set(mime))
        }
        Part::Video { reference, mime } => {
            (wire.video_ref, wire.video_mime) = (set(reference), set(mime))
        }
        Part::File {
            reference,
            data,
            mime,
            name,
        } => {
            (wire.file_ref, wire.file_data) = (set(reference), set(data));
            (wire.file_mime, wire.file_name) = (set(mime), set(name));
        }
        Part::Reasoning(thought) => {
            let thought = reasoning(thought);
            (wire.reasoning_dialect, wire.reasoning_text) = (thought.dialect, thought.text);
            (wire.reasoning_opaque, wire.reasoning_summary) = (thought.opaque, thought.summary);
            (wire.reasoning_content, wire.reasoning_signature) =
                (thought.content, thought.signature);
            wire.reasoning_encrypted_content = thought.encrypted_content;
        }
        Part::Refusal(text) => wire.refusal = Some(text),
        Part::Summary(text) => wire.summary = Some(text),
        Part::AssistantRef(reference) => wire.assistant_ref = Some(reference),
        Part::Annotation { type_name, data } => {
            (wire.annotation_type, wire.annotation_data) = (set(type_name), json(data))
        }
        Part::Extension(extension) => {
            wire.extension_namespace = set(extension.namespace);
            wire.extension_type = set(extension.type_name);
            wire.extension_implementor = set(extension.implementor);
            wire.extension_data = json(extension.data);
        }
    }
    wire
}

fn options(options: Options) -> proto::GenerationOptions {
    proto::GenerationOptions {
        max_output_tokens: options.max_output_tokens,
        temperature_millis: (options.temperature).map(|degree| (degree * 1000.0).round() as i32),
        reasoning_effort: set(options.reasoning_effort),
        parallel_tool_calls: options.parallel_tool_calls,
        response_mime_type: set(options.response_mime_type),
        response_schema_json: json(options.response_schema),
    }
}

fn semantic_extension(extension: Extension) -> proto::SemanticExtension {
    let presence = match extension.data {
        Some(_) => proto::Presence::Value,
        None => proto::Presence::Null,
    };
    proto::SemanticExtension {
        namespace: extension.namespace,
        type_name: extension.type_name,
        implementor: extension.implementor,
        direction: extension.direction,
        presence: presence.into(),
        json: extension.data.unwrap_or_default().into_bytes(),
    }
}

fn requirements(needs: Requirements) -> proto::ProtocolRequirements {
    let mut wire = proto::ProtocolRequirements {
        capabilities: needs.capabilities,
        extension_types: each(needs.extensions, |extension| proto::ExtensionRequirement {
            namespace: extension.namespace,
            type_name: extension.type_name,
            implementor: extension.implementor,
        }),
        ..Default::default()
    };
    for dialect in needs.dialects {
        let list = match dialect.kind.as_str() {
            "reasoning" => &mut wire.reasoning_dialects,
            "compaction" => &mut wire.compaction_dialects,
            _ => &mut wire.item_dialects,
        };
        list.push(proto::DialectRequirement {
            kind: dialect.kind,
            dialect: dialect.name,
            implementor: dialect.implementor,
        });
    }
    wire
}
