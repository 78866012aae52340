//! Gemini's `generateContent`.

use rehearsal_wire::http::Head;
use serde_json::{Value, json};

use super::{
    Block, Events, Format, Input, Output, data_event, flat_text, items, parts, role, text,
    text_or_other, tool,
};
use crate::{Message, Part, Stop, Tool, ToolCall, ToolResult};

pub(super) struct Gemini;

impl Format for Gemini {
    fn read(&self, head: &Head, body: &Value) -> Input {
        let body = body.get("generateContentRequest").unwrap_or(body);
        let named = head.path().split_once("/models/").unwrap_or_default().1;
        let (model, verb) = named.rsplit_once(':').unwrap_or((named, ""));
        let message = |content: &Value| Message {
            role: role(&content["role"]),
            parts: parts(&content["parts"], part),
        };
        let mut messages = Vec::from_iter(contents(body).iter().map(message));
        pair_by_name(&mut messages);
        let config = member(body, &["generationConfig"]);
        Input {
            model: model.to_owned(),
            stream: verb == "streamGenerateContent",
            system: flat_text(&member(body, &["systemInstruction"])["parts"]),
            messages,
            tools: items(&body["tools"]).iter().flat_map(tools).collect(),
            schema: member(config, &["responseJsonSchema", "responseSchema"]).clone(),
            continues: None,
        }
    }

    fn conversation_keys(&self) -> &'static [&'static str] {
        &["contents", "generateContentRequest"]
    }

    fn whole(&self, output: &Output) -> Value {
        response(output, reply_parts(output, |text| vec![text]).into(), true)
    }

    fn stream(&self, output: &Output) -> Events {
        let mut events = Events::default();
        let parts = reply_parts(output, |text| output.deltas(text));
        let mut parts = parts.into_iter().peekable();
        while let Some(part) = parts.next() {
            match parts.peek() {
                Some(_) => events.push(data_event(&response(output, json!([part]), false))),
                None => events.push_end(data_event(&response(output, json!([part]), true))),
            }
        }
        events
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let name = match status {
            401 => "UNAUTHENTICATED",
            403 => "PERMISSION_DENIED",
            404 => "NOT_FOUND",
            409 => "ABORTED",
            429 => "RESOURCE_EXHAUSTED",
            499 => "CANCELLED",
            501 => "UNIMPLEMENTED",
            503 => "UNAVAILABLE",
            504 => "DEADLINE_EXCEEDED",
            500.. => "INTERNAL",
            _ => "INVALID_ARGUMENT",
        };
        json!({"error": {"code": status, "message": message, "status": name}})
    }

    /// The SDKs look for it as bare JSON, not as an event.
    fn error_event(&self, message: &str, _: usize) -> String {
        format!("{}\n", self.error(self.overloaded(), message))
    }

    fn request_id_header(&self) -> Option<&'static str> {
        None
    }

    fn token_count(&self, tokens: usize) -> Value {
        json!({"totalTokens": tokens})
    }

    fn model(&self, name: &str) -> Value {
        json!({
            "name": format!("models/{name}"),
            "displayName": name,
            "supportedGenerationMethods": ["generateContent", "countTokens"],
        })
    }

    fn models(&self, names: &[String]) -> Value {
        json!({"models": Value::from_iter(names.iter().map(|name| self.model(name)))})
    }
}

pub(super) fn contents(body: &Value) -> &[Value] {
    match &body["contents"] {
        one @ Value::Object(_) => std::slice::from_ref(one),
        several => items(several),
    }
}

/// From Gemini 3 on, a reply's first call is signed, and has to come back so.
pub(super) fn signs_calls(model: &str) -> bool {
    let version = model.strip_prefix("gemini-").unwrap_or_default();
    let major = version.split(['.', '-']).next().unwrap_or_default();
    major.parse::<u8>().is_ok_and(|major| major >= 3)
}

/// A reply's parts, with each text as `split` cuts it.
fn reply_parts<'a>(output: &'a Output, split: impl Fn(&'a str) -> Vec<&'a str>) -> Vec<Value> {
    let mut parts = Vec::from_iter(output.blocks.iter().flat_map(|it| pieces(it, &split)));
    let first_call = parts.iter_mut().find(|it| it.get("functionCall").is_some());
    if let Some(call) = first_call.filter(|_| signs_calls(&output.model)) {
        call["thoughtSignature"] = "cmVoZWFyc2Fs".into();
    }
    parts
}

/// The first of `names` that is there. Google takes each in snake case too.
pub(super) fn member<'a>(object: &'a Value, names: &[&str]) -> &'a Value {
    let is_named = |key: &str, name: &str| {
        let letters = key.bytes().filter(|&byte| byte != b'_');
        (letters.map(|byte| byte.to_ascii_lowercase()))
            .eq(name.bytes().map(|byte| byte.to_ascii_lowercase()))
    };
    let found = names.iter().find_map(|name| {
        let mut members = object.as_object()?.iter();
        members.find_map(|(key, value)| is_named(key, name).then_some(value))
    });
    found.unwrap_or(&Value::Null)
}

fn tools(group: &Value) -> Vec<Tool> {
    let declared = member(group, &["functionDeclarations"]);
    if declared.is_null() {
        let kinds = group.as_object().into_iter().flatten();
        return Vec::from_iter(kinds.map(|(kind, _)| tool(&json!({"type": kind}), &Value::Null)));
    }
    let function = |own| tool(own, member(own, &["parametersJsonSchema", "parameters"]));
    items(declared).iter().map(function).collect()
}

fn part(part: &Value) -> Part {
    let (call, result) = (
        member(part, &["functionCall"]),
        member(part, &["functionResponse"]),
    );
    if call.is_object() {
        return Part::ToolCall(ToolCall {
            id: text(&call["id"]),
            name: text(&call["name"]),
            input: call["args"].clone(),
        });
    }
    if result.is_object() {
        let response = &result["response"];
        let sole = response.as_object().filter(|members| members.len() == 1);
        let sole = sole.and_then(|members| members.values().next()?.as_str());
        return Part::ToolResult(ToolResult {
            id: text(&result["id"]),
            name: text(&result["name"]),
            text: sole.map_or_else(|| response.to_string(), str::to_owned),
            is_error: !response["error"].is_null(),
        });
    }
    if part["thought"] == true {
        return Part::Thinking(text(&part["text"]));
    }
    text_or_other(part)
}

/// Ids are optional here: without them, a result belongs to the first open call of its name.
fn pair_by_name(messages: &mut [Message]) {
    let mut open: Vec<&mut ToolCall> = Vec::new();
    for part in messages.iter_mut().flat_map(|message| &mut message.parts) {
        match part {
            Part::ToolCall(call) => open.push(call),
            Part::ToolResult(result) => {
                let has_id =
                    |call: &&mut ToolCall| call.id == result.id && call.name == result.name;
                let lacks_one = |call: &&mut ToolCall| {
                    // Gemini CLI makes up a call for a tool that its user has run, with an id of its own.
                    let is_made_up = call.id.starts_with("synth_");
                    call.name == result.name
                        && (call.id.is_empty() || result.id.is_empty() || is_made_up)
                };
                let place = open.iter().position(has_id);
                if let Some(place) = place.or_else(|| open.iter().position(lacks_one)) {
                    let call = open.remove(place);
                    if call.id.is_empty() {
                        call.id.clone_from(&result.id);
                    }
                    result.id.clone_from(&call.id);
                }
            }
            _ => {}
        }
    }
}

fn pieces<'a>(block: &'a Block, split: impl Fn(&'a str) -> Vec<&'a str>) -> Vec<Value> {
    match block {
        Block::Text(text) => Vec::from_iter(split(text).iter().map(|text| json!({"text": text}))),
        Block::Thinking(text) => Vec::from_iter(
            split(text)
                .iter()
                .map(|text| json!({"text": text, "thought": true})),
        ),
        Block::Call { call, .. } => {
            vec![json!({"functionCall": {"id": call.id, "name": call.name, "args": call.input}})]
        }
    }
}

fn response(output: &Output, parts: Value, is_last: bool) -> Value {
    let mut response = json!({
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}}],
        "modelVersion": output.model,
        "responseId": format!("resp_{}", output.id),
    });
    if is_last {
        response["candidates"][0]["finishReason"] = match output.stop {
            Stop::EndTurn | Stop::ToolUse => "STOP",
            Stop::MaxTokens => "MAX_TOKENS",
            Stop::Refusal => "SAFETY",
        }
        .into();
        response["usageMetadata"] = json!({
            "promptTokenCount": output.input_tokens,
            "candidatesTokenCount": output.output_tokens,
            "totalTokenCount": output.input_tokens + output.output_tokens,
        });
    }
    response
}
