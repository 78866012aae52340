//! OpenAI Responses.

use rehearsal_wire::http::Head;
use serde_json::{Value, json};

use super::{
    Block, CREATED, Events, Format, Input, Output, flat_text, items, named_event, openai, parts,
    role, text, text_or_other, tool,
};
use crate::{Message, Part, Role, Stop, Tool};

pub(super) struct Responses;

impl Format for Responses {
    fn read(&self, _: &Head, body: &Value) -> Input {
        let mut input = Input {
            model: text(&body["model"]),
            stream: body["stream"] == true,
            system: flat_text(&body["instructions"]),
            messages: Vec::new(),
            tools: tools(&body["tools"]),
            schema: body["text"]["format"]["schema"].clone(),
            continues: (body["previous_response_id"].as_str())
                .or(body["conversation"].as_str())
                .or(body["conversation"]["id"].as_str())
                .map(str::to_owned),
        };
        if body["input"].is_string() {
            let (role, parts) = (Role::User, parts(&body["input"], text_or_other));
            input.messages.push(Message { role, parts });
        }
        for item in items(&body["input"]) {
            input.tools.extend(tools(&item["tools"]));
            let Some(message) = message(item) else {
                continue;
            };
            // One reply comes back as an item for each of its parts.
            match input.messages.last_mut() {
                Some(last) if last.role == Role::Assistant && message.role == last.role => {
                    last.parts.extend(message.parts);
                }
                _ => input.messages.push(message),
            }
        }
        input
    }

    fn conversation_keys(&self) -> &'static [&'static str] {
        &["input", "previous_response_id", "conversation", "prompt"]
    }

    fn whole(&self, output: &Output) -> Value {
        let mut whole = response(output);
        let reason = match output.stop {
            Stop::EndTurn | Stop::ToolUse => None,
            Stop::MaxTokens => Some("max_output_tokens"),
            Stop::Refusal => Some("content_filter"),
        };
        whole["status"] = reason.map_or("completed", |_| "incomplete").into();
        whole["incomplete_details"] = reason.map(|reason| json!({"reason": reason})).into();
        whole["output"] = (0..output.blocks.len())
            .map(|at| item(output, at, true))
            .collect();
        whole["usage"] = json!({
            "input_tokens": output.input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": output.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": output.input_tokens + output.output_tokens,
        });
        whole
    }

    fn stream(&self, output: &Output) -> Events {
        let mut events = Events::default();
        for kind in ["created", "in_progress"] {
            events.push(event(&events, kind, json!({"response": response(output)})));
        }
        for index in 0..output.blocks.len() {
            let wrapped =
                |is_done| json!({"output_index": index, "item": item(output, index, is_done)});
            events.push(event(&events, "output_item.added", wrapped(false)));
            let id = item(output, index, false)["id"].take();
            for (kind, mut data) in steps(output, &output.blocks[index]) {
                (data["item_id"], data["output_index"]) = (id.clone(), index.into());
                events.push(event(&events, &kind, data));
            }
            events.push(event(&events, "output_item.done", wrapped(true)));
        }
        let whole = self.whole(output);
        let kind = text(&whole["status"]);
        events.push_end(event(&events, &kind, json!({"response": whole})));
        events
    }

    fn error_event(&self, message: &str, sent: usize) -> String {
        // The reference has the fields at the top, and the SDKs raise on the nested ones.
        let mut data = self.error(self.overloaded(), message);
        data["error"]["code"] = "server_error".into();
        for key in ["code", "message", "param"] {
            data[key] = data["error"][key].clone();
        }
        data["sequence_number"] = sent.into();
        named_event("error", data)
    }
}

fn tools(declared: &Value) -> Vec<Tool> {
    let each = items(declared).iter().flat_map(|own| {
        if own["type"] != "namespace" {
            return vec![tool(own, &own["parameters"])];
        }
        let namespace = text(&own["name"]);
        let mut members = tools(&own["tools"]);
        for member in &mut members {
            member.name = format!("{namespace}__{}", member.name);
            member.namespace = Some(namespace.clone());
        }
        members
    });
    each.collect()
}

fn message(item: &Value) -> Option<Message> {
    let (role, part) = match item["type"].as_str().unwrap_or("message") {
        "additional_tools" => return None,
        "message" => {
            let (role, parts) = (role(&item["role"]), parts(&item["content"], text_or_other));
            return Some(Message { role, parts });
        }
        // One agent's to another. The real service would have encrypted what a model wrote in it.
        "agent_message" => {
            let part = |it: &Value| text_or_other(it.get("encrypted_content").unwrap_or(it));
            let (role, parts) = (Role::User, parts(&item["content"], part));
            return Some(Message { role, parts });
        }
        "reasoning" => (Role::Assistant, Part::Thinking(flat_text(&item["summary"]))),
        "function_call" | "custom_tool_call" => {
            (Role::Assistant, openai::call(&item["call_id"], item))
        }
        "function_call_output" | "custom_tool_call_output" => (
            Role::User,
            openai::result(&item["call_id"], &item["output"]),
        ),
        kind if kind.ends_with("_call") => (Role::Assistant, Part::Other(item.clone())),
        _ => (Role::User, Part::Other(item.clone())),
    };
    let parts = vec![part];
    Some(Message { role, parts })
}

fn response(output: &Output) -> Value {
    json!({
        "id": format!("resp_{}", output.id),
        "object": "response",
        "created_at": CREATED,
        "status": "in_progress",
        "model": output.model,
        "output": [],
        "error": null,
        "incomplete_details": null,
        "parallel_tool_calls": true,
        "tool_choice": "auto",
        "tools": [],
        "usage": null,
    })
}

fn output_text(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []})
}

fn summary_text(text: &str) -> Value {
    json!({"type": "summary_text", "text": text})
}

fn item(output: &Output, index: usize, is_done: bool) -> Value {
    let once_done = |part: Value| Value::from_iter(is_done.then_some(part));
    let (prefix, mut item) = match &output.blocks[index] {
        Block::Text(text) => {
            let content = once_done(output_text(text));
            let item = json!({"type": "message", "role": "assistant", "content": content});
            ("msg", item)
        }
        Block::Thinking(text) => (
            "rs",
            json!({"type": "reasoning", "summary": once_done(summary_text(text))}),
        ),
        Block::Call { call, namespace } => {
            let (is_custom, key, arguments) = openai::arguments(call);
            let (prefix, kind) = if is_custom {
                ("ctc", "custom_tool_call")
            } else {
                ("fc", "function_call")
            };
            let arguments = if is_done { &arguments } else { "" };
            let mut item = json!({"type": kind, "call_id": call.id, key: arguments});
            item["name"] = bare_name(&call.name, namespace.as_deref()).into();
            if let Some(namespace) = namespace {
                item["namespace"] = namespace.as_str().into();
            }
            (prefix, item)
        }
    };
    item["id"] = format!("{prefix}_{}_{index}", output.id).into();
    item["status"] = if is_done { "completed" } else { "in_progress" }.into();
    item
}

fn bare_name<'a>(name: &'a str, namespace: Option<&str>) -> &'a str {
    let bare = namespace.and_then(|namespace| name.strip_prefix(namespace)?.strip_prefix("__"));
    bare.unwrap_or(name)
}

/// The events between an item's `added` and its `done`.
fn steps(output: &Output, block: &Block) -> Vec<(String, Value)> {
    let streamed = |kind: &str, key: &str, whole: &str, fields: Value| {
        let step = |stage: &str, key: &str, text: &str| {
            let mut data = fields.clone();
            data[key] = text.into();
            (format!("{kind}.{stage}"), data)
        };
        let pieces = output.deltas(whole).into_iter();
        let deltas = pieces.map(|piece| step("delta", "delta", piece));
        Vec::from_iter(deltas.chain([step("done", key, whole)]))
    };
    let (mut steps, kind, index, part, text): (_, _, _, fn(&str) -> Value, _) = match block {
        Block::Text(text) => {
            let fields = json!({"content_index": 0, "logprobs": []});
            let steps = streamed("output_text", "text", text, fields);
            (steps, "content_part", "content_index", output_text, text)
        }
        Block::Thinking(text) => {
            let fields = json!({"summary_index": 0});
            let steps = streamed("reasoning_summary_text", "text", text, fields);
            let kind = "reasoning_summary_part";
            (steps, kind, "summary_index", summary_text, text)
        }
        Block::Call { call, namespace } => {
            let (is_custom, key, arguments) = openai::arguments(call);
            let kind = if is_custom {
                "custom_tool_call_input"
            } else {
                "function_call_arguments"
            };
            let fields = json!({"name": bare_name(&call.name, namespace.as_deref())});
            return streamed(kind, key, &arguments, fields);
        }
    };
    let edge = |stage, text| {
        let data = json!({index: 0, "part": part(text)});
        (format!("{kind}.{stage}"), data)
    };
    steps.insert(0, edge("added", ""));
    steps.push(edge("done", text));
    steps
}

fn event(earlier: &Events, kind: &str, mut data: Value) -> String {
    data["sequence_number"] = earlier.all.len().into();
    named_event(&format!("response.{kind}"), data)
}
