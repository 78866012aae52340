//! What a host asks a model for.

use std::collections::BTreeMap;

enums! {
    Role { System = 1, User = 2, Assistant = 3, Tool = 4, Developer = 5 }
    PartKind {
        Text = 1, ImageRef = 2, FileRef = 3, Reasoning = 4, ToolCall = 5, ToolResult = 6, Json = 7,
        VideoRef = 8, Refusal = 9, Summary = 10, Annotation = 11, AssistantRef = 12, Extension = 13,
    }
    Presence { Null = 1, Value = 2 }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct RawJson {
    #[prost(oneof = "RawJsonState", tags = "1, 2")]
    pub state: Option<RawJsonState>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
pub enum RawJsonState {
    #[prost(bool, tag = 1)]
    IsNull(bool),
    #[prost(bytes, tag = 2)]
    Json(Vec<u8>),
}

impl RawJson {
    /// The carrier of some JSON text. `null` has a form of its own.
    pub fn of(text: &str) -> Self {
        let state = if text == "null" {
            RawJsonState::IsNull(true)
        } else {
            RawJsonState::Json(text.into())
        };
        Self { state: Some(state) }
    }
}

messages! {
    Invocation {
        1 request_id: String = string;
        2 attempt_id: String = string;
        3 a_leg_id: String = string;
        4 b_leg_id: String = string;
        5 canonical_model_id: String = string;
        6 native_model_id: String = string;
        7 instructions: Vec<Message> = message, repeated;
        8 messages: Vec<Message> = message, repeated;
        9 tools: Vec<ToolDef> = message, repeated;
        10 tool_choice: Option<String> = string, optional;
        11 options: Option<GenerationOptions> = message, optional;
        12 safe_metadata: BTreeMap<String, String> = btree_map = "string, string";
        13 operation: String = string;
        14 delivery_mode: String = string;
        15 transport_mode: String = string;
        16 item_authority: bool = bool;
        17 items: Vec<Item> = message, repeated;
        18 protocol_requirements: Option<ProtocolRequirements> = message, optional;
        19 prompt_cache_key: String = string;
        20 proxy_owned_session_id: String = string;
        21 semantic_extensions: Vec<SemanticExtension> = message, repeated;
    }
    Message {
        1 role: i32 = enumeration = "Role";
        2 parts: Vec<Part> = message, repeated;
    }
    Part {
        1 kind: i32 = enumeration = "PartKind";
        2 text: Option<String> = string, optional;
        3 image_ref: Option<String> = string, optional;
        4 file_ref: Option<String> = string, optional;
        5 reasoning_text: Option<String> = string, optional;
        6 tool_args_json: Option<RawJson> = message, optional;
        7 tool_call_id: Option<String> = string, optional;
        8 tool_name: Option<String> = string, optional;
        9 reasoning_dialect: Option<String> = string, optional;
        10 reasoning_opaque: Option<RawJson> = message, optional;
        11 reasoning_summary: Option<RawJson> = message, optional;
        12 reasoning_content: Option<RawJson> = message, optional;
        13 reasoning_encrypted_content: Option<RawJson> = message, optional;
    }
    ToolDef {
        1 name: String = string;
        2 description: String = string;
        3 parameters_json: Option<RawJson> = message, optional;
    }
    GenerationOptions {
        1 max_output_tokens: Option<u32> = uint32, optional;
        2 temperature_millis: Option<i32> = int32, optional;
        3 reasoning_effort: Option<String> = string, optional;
        4 parallel_tool_calls: Option<bool> = bool, optional;
        5 response_mime_type: Option<String> = string, optional;
        6 response_schema_json: Option<RawJson> = message, optional;
    }
    SemanticExtension {
        1 namespace: String = string;
        2 type_name: String = string;
        3 implementor: String = string;
        4 direction: String = string;
        5 presence: i32 = enumeration = "Presence";
        6 json: Vec<u8> = bytes = "vec";
    }
    ProtocolRequirements {
        1 capabilities: Vec<String> = string, repeated;
        2 item_dialects: Vec<DialectRequirement> = message, repeated;
        3 reasoning_dialects: Vec<DialectRequirement> = message, repeated;
        4 compaction_dialects: Vec<DialectRequirement> = message, repeated;
        5 extension_types: Vec<ExtensionRequirement> = message, repeated;
    }
    DialectRequirement {
        1 kind: String = string;
        2 dialect: String = string;
        3 implementor: String = string;
    }
    ExtensionRequirement {
        1 namespace: String = string;
        2 type_name: String = string;
        3 implementor: String = string;
    }
    Item {
        1 kind: String = string;
        2 id: String = string;
        3 status: String = string;
        4 role: i32 = enumeration = "Role";
        5 phase: String = string;
        6 content: Vec<ContentPart> = message, repeated;
        7 tool_call: Option<ToolCall> = message, optional;
        8 tool_result: Option<ToolResult> = message, optional;
        9 item_reference: Option<ItemReference> = message, optional;
        10 reasoning: Option<ReasoningItem> = message, optional;
        11 compaction: Option<CompactionItem> = message, optional;
        12 extension: Option<ExtensionItem> = message, optional;
    }
    ItemReference {
        1 id: String = string;
    }
    ReasoningItem {
        1 dialect: Option<String> = string, optional;
        2 text: Option<String> = string, optional;
        3 opaque: Option<RawJson> = message, optional;
        4 signature: Option<String> = string, optional;
        5 summary: Option<RawJson> = message, optional;
        6 content: Option<RawJson> = message, optional;
        7 encrypted_content: Option<RawJson> = message, optional;
    }
    CompactionItem {
        1 dialect: String = string;
        2 implementor: String = string;
        3 opaque: Option<RawJson> = message, optional;
        4 encapsulated_id: Option<String> = string, optional;
        5 encrypted_content: Option<String> = string, optional;
    }
    ExtensionItem {
        1 namespace: String = string;
        2 type_name: String = string;
        3 implementor: String = string;
        4 opaque: Option<RawJson> = message, optional;
        5 direction: Option<String> = string, optional;
    }
    ContentPart {
        1 kind: i32 = enumeration = "PartKind";
        2 text: Option<String> = string, optional;
        3 image_ref: Option<String> = string, optional;
        4 file_ref: Option<String> = string, optional;
        5 video_ref: Option<String> = string, optional;
        6 reasoning_dialect: Option<String> = string, optional;
        7 reasoning_text: Option<String> = string, optional;
        8 reasoning_opaque: Option<RawJson> = message, optional;
        9 refusal: Option<String> = string, optional;
        10 summary: Option<String> = string, optional;
        11 annotation_type: Option<String> = string, optional;
        12 annotation_data: Option<RawJson> = message, optional;
        13 assistant_ref: Option<String> = string, optional;
        14 image_mime: Option<String> = string, optional;
        15 file_mime: Option<String> = string, optional;
        16 file_name: Option<String> = string, optional;
        17 video_mime: Option<String> = string, optional;
        18 reasoning_signature: Option<String> = string, optional;
        19 file_data: Option<String> = string, optional;
        20 extension_type: Option<String> = string, optional;
        21 extension_data: Option<RawJson> = message, optional;
        22 reasoning_summary: Option<RawJson> = message, optional;
        23 reasoning_content: Option<RawJson> = message, optional;
        24 reasoning_encrypted_content: Option<RawJson> = message, optional;
        25 extension_namespace: Option<String> = string, optional;
        26 extension_implementor: Option<String> = string, optional;
    }
    ToolCall {
        1 call_id: String = string;
        2 name: String = string;
        3 arguments: Option<RawJson> = message, optional;
    }
    ToolResult {
        1 call_id: String = string;
        2 name: String = string;
        3 output: Option<String> = string, optional;
        4 structured_parts: Vec<ContentPart> = message, repeated;
    }
}
