//! OpenAI Chat Completions.

use rehearsal_wire::http::Head;
use serde_json::{Value, json};

use super::{
    Block, CREATED, Events, Format, Input, Output, data_event, items, openai, parts, role, text,
    text_or_other, tool,
};
use crate::{Message, Part, Stop, ToolCall};

/// OpenAI has no place for reasoning in this format. This is where compatible servers put it.
const REASONING: &str = "reasoning_content";

pub(super) struct Chat;

impl Format for Chat {
    fn read(&self, _: &Head, body: &Value) -> Input {
        let tools = items(&body["tools"]).iter().map(inner);
        Input {
            model: text(&body["model"]),
            stream: body["stream"] == true,
            system: String::new(),
            messages: items(&body["messages"]).iter().map(message).collect(),
            tools: tools.map(|own| tool(own, &own["parameters"])).collect(),
            schema: body["response_format"]["json_schema"]["schema"].clone(),
            continues: None,
        }
    }

    fn conversation_keys(&self) -> &'static [&'static str] {
        &["messages"]
    }

    fn whole(&self, output: &Output) -> Value {
        let (mut content, mut reasoning) = (None::<String>, None::<String>);
        let mut calls = Vec::new();
        for block in &output.blocks {
            match block {
                Block::Text(text) => content.get_or_insert_default().push_str(text),
                Block::Thinking(text) => reasoning.get_or_insert_default().push_str(text),
                Block::Call { call, .. } => calls.push(tool_call(call, true)),
            }
        }
        let mut message = json!({"role": "assistant", "content": content, "refusal": null});
        if let Some(reasoning) = reasoning {
            message[REASONING] = reasoning.into();
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        let choices = choices("message", message, finish_reason(output.stop).into());
        let mut whole = envelope(output, "chat.completion", choices);
        whole["usage"] = usage(output);
        whole
    }

    fn stream(&self, output: &Output) -> Events {
        let chunk = |choices| envelope(output, "chat.completion.chunk", choices);
        let mut events = Events::default();
        let mut send =
            |delta| events.push(data_event(&chunk(choices("delta", delta, Value::Null))));
        let has_text = (output.blocks.iter()).any(|block| matches!(block, Block::Text(_)));
        send(json!({"role": "assistant", "content": has_text.then_some("")}));
        let mut index = 0;
        for block in &output.blocks {
            let (key, text) = match block {
                Block::Text(text) => ("content", text),
                Block::Thinking(text) => (REASONING, text),
                Block::Call { call, .. } => {
                    let mut start = tool_call(call, false);
                    start["index"] = index.into();
                    send(json!({"tool_calls": [start]}));
                    let (is_custom, key, arguments) = openai::arguments(call);
                    for piece in output.deltas(&arguments) {
                        let call = json!({"index": index, kind(is_custom): {key: piece}});
                        send(json!({"tool_calls": [call]}));
                    }
                    index += 1;
                    continue;
                }
            };
            for piece in output.deltas(text) {
                send(json!({key: piece}));
            }
        }
        let last = choices("delta", json!({}), finish_reason(output.stop).into());
        events.push_end(data_event(&chunk(last)));
        if output.streams_usage {
            let mut last = chunk(json!([]));
            last["usage"] = usage(output);
            events.push(data_event(&last));
        }
        events.push("data: [DONE]\n\n".into());
        events
    }

    fn error_event(&self, message: &str, _: usize) -> String {
        data_event(&self.error(self.overloaded(), message))
    }
}

/// A tool or a call keeps its details under the name of its type.
fn inner(outer: &Value) -> &Value {
    (outer.get("function").or(outer.get("custom"))).unwrap_or(outer)
}

fn message(message: &Value) -> Message {
    let role = role(&message["role"]);
    if message["role"] == "tool" {
        let result = openai::result(&message["tool_call_id"], &message["content"]);
        let parts = vec![result];
        return Message { role, parts };
    }
    let reasoning = message[REASONING].as_str().filter(|text| !text.is_empty());
    let mut own = Vec::from_iter(reasoning.map(|text| Part::Thinking(text.to_owned())));
    own.extend(parts(&message["content"], text_or_other));
    let calls = items(&message["tool_calls"]).iter();
    own.extend(calls.map(|call| openai::call(&call["id"], inner(call))));
    Message { role, parts: own }
}

fn kind(is_custom: bool) -> &'static str {
    if is_custom { "custom" } else { "function" }
}

fn tool_call(call: &ToolCall, is_whole: bool) -> Value {
    let (is_custom, key, arguments) = openai::arguments(call);
    let called = json!({"name": call.name, key: if is_whole { &arguments } else { "" }});
    json!({"id": call.id, "type": kind(is_custom), kind(is_custom): called})
}

fn choices(key: &str, content: Value, finish_reason: Value) -> Value {
    json!([{"index": 0, key: content, "logprobs": null, "finish_reason": finish_reason}])
}

fn envelope(output: &Output, object: &str, choices: Value) -> Value {
    json!({
        "id": format!("chatcmpl-{}", output.id),
        "object": object,
        "created": CREATED,
        "model": output.model,
        "choices": choices,
    })
}

fn usage(output: &Output) -> Value {
    json!({
        "prompt_tokens": output.input_tokens,
        "completion_tokens": output.output_tokens,
        "total_tokens": output.input_tokens + output.output_tokens,
    })
}

fn finish_reason(stop: Stop) -> &'static str {
    match stop {
        Stop::EndTurn => "stop",
        Stop::ToolUse => "tool_calls",
        Stop::MaxTokens => "length",
        Stop::Refusal => "content_filter",
    }
}
