//! Anthropic Messages.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rehearsal_wire::http::Head;
use serde_json::{Value, json};

use super::{
    Block, Events, Format, Input, Output, flat_text, items, named_event, parts, role, text,
    text_or_other, tool,
};
use crate::{Message, Part, Stop, ToolCall, ToolResult};

/// How each of our signatures starts.
pub(super) const SIGNER: &str = "cmVoZWFyc2Fs";

/// It follows from the text, so any model can tell whether that has changed.
pub(super) fn signature(thinking: &str) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(thinking);
    format!("{SIGNER}{hash:016x}")
}

pub(super) struct Anthropic;

impl Format for Anthropic {
    fn read(&self, _: &Head, body: &Value) -> Input {
        let message = |message: &Value| Message {
            role: role(&message["role"]),
            parts: parts(&message["content"], part),
        };
        let tools = items(&body["tools"]).iter();
        Input {
            model: text(&body["model"]),
            stream: body["stream"] == true,
            system: flat_text(&body["system"]),
            messages: items(&body["messages"]).iter().map(message).collect(),
            tools: tools.map(|own| tool(own, &own["input_schema"])).collect(),
            schema: body["output_config"]["format"]["schema"].clone(),
            continues: None,
        }
    }

    fn conversation_keys(&self) -> &'static [&'static str] {
        &["messages"]
    }

    fn call_id_prefix(&self) -> &'static str {
        "toolu"
    }

    fn whole(&self, output: &Output) -> Value {
        let content = output.blocks.iter().map(|block| match block {
            Block::Text(text) => json!({"type": "text", "text": text}),
            Block::Thinking(text) => {
                json!({"type": "thinking", "thinking": text, "signature": signature(text)})
            }
            Block::Call { call, .. } => tool_use(call, &call.input),
        });
        let mut whole = message(output, content.collect(), output.output_tokens);
        whole["stop_reason"] = stop_reason(output.stop).into();
        whole
    }

    fn stream(&self, output: &Output) -> Events {
        let mut events = Events::default();
        let mut send = |name, data| events.push(named_event(name, data));
        let start = message(output, Vec::new(), output.output_tokens.min(1));
        send("message_start", json!({"message": start}));
        for (index, block) in output.blocks.iter().enumerate() {
            let (start, kind, key, whole) = match block {
                Block::Text(text) => {
                    let start = json!({"type": "text", "text": ""});
                    (start, "text_delta", "text", text)
                }
                Block::Thinking(text) => {
                    let start = json!({"type": "thinking", "thinking": "", "signature": ""});
                    (start, "thinking_delta", "thinking", text)
                }
                Block::Call { call, .. } => {
                    let (start, input) = (tool_use(call, &json!({})), &call.input);
                    (
                        start,
                        "input_json_delta",
                        "partial_json",
                        &input.to_string(),
                    )
                }
            };
            let start = json!({"index": index, "content_block": start});
            send("content_block_start", start);
            let delta = |kind, key: &str, piece: &str| json!({"index": index, "delta": {"type": kind, key: piece}});
            for piece in output.deltas(whole) {
                send("content_block_delta", delta(kind, key, piece));
            }
            if let Block::Thinking(text) = block {
                let signed = delta("signature_delta", "signature", &signature(text));
                send("content_block_delta", signed);
            }
            send("content_block_stop", json!({"index": index}));
        }
        let delta = json!({"stop_reason": stop_reason(output.stop), "stop_sequence": null});
        let usage = json!({"output_tokens": output.output_tokens});
        send("message_delta", json!({"delta": delta, "usage": usage}));
        events.push_end(named_event("message_stop", json!({})));
        events
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = match status {
            401 => "authentication_error",
            402 => "billing_error",
            403 => "permission_error",
            404 => "not_found_error",
            409 => "conflict_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            504 => "timeout_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }

    fn overloaded(&self) -> u16 {
        529
    }

    fn error_event(&self, message: &str, _: usize) -> String {
        named_event("error", self.error(self.overloaded(), message))
    }

    fn request_id_header(&self) -> Option<&'static str> {
        Some("request-id")
    }

    fn token_count(&self, tokens: usize) -> Value {
        json!({"input_tokens": tokens})
    }

    fn model(&self, name: &str) -> Value {
        json!({"type": "model", "id": name, "display_name": name, "lifecycle": "active", "created_at": "2026-01-01T00:00:00Z"})
    }

    fn models(&self, names: &[String]) -> Value {
        let data = Value::from_iter(names.iter().map(|name| self.model(name)));
        json!({"data": data, "has_more": false, "first_id": names.first(), "last_id": names.last()})
    }
}

fn part(block: &Value) -> Part {
    match block["type"].as_str() {
        Some("thinking") => Part::Thinking(text(&block["thinking"])),
        Some("tool_use") => Part::ToolCall(ToolCall {
            id: text(&block["id"]),
            name: text(&block["name"]),
            input: block["input"].clone(),
        }),
        Some("tool_result") => Part::ToolResult(ToolResult {
            id: text(&block["tool_use_id"]),
            name: String::new(),
            text: flat_text(&block["content"]),
            is_error: block["is_error"] == true,
        }),
        _ => text_or_other(block),
    }
}

fn tool_use(call: &ToolCall, input: &Value) -> Value {
    json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
}

fn message(output: &Output, content: Vec<Value>, output_tokens: u64) -> Value {
    json!({
        "id": format!("msg_{}", output.id),
        "type": "message",
        "role": "assistant",
        "model": output.model,
        "content": content,
        "stop_reason": null,
        "stop_sequence": null,
        "usage": {"input_tokens": output.input_tokens, "output_tokens": output_tokens},
    })
}

fn stop_reason(stop: Stop) -> &'static str {
    match stop {
        Stop::EndTurn => "end_turn",
        Stop::ToolUse => "tool_use",
        Stop::MaxTokens => "max_tokens",
        Stop::Refusal => "refusal",
    }
}
