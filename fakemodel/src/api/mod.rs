//! The wire formats: each reads a body into an [`Input`], and writes an [`Output`].

mod anthropic;
mod chat;
mod gemini;
pub(crate) mod limits;
mod openai;
mod responses;

use rehearsal_vendors::requests::{ModelRequest, OfferedTool};
use rehearsal_wire::apis::schema::items;
use rehearsal_wire::http::Head;
use serde_json::{Value, json};

use crate::record::{after_last_reply, prompts};
use crate::{Api, Message, Part, Role, Stop, Tool, ToolCall};

/// The time in every reply, so that two runs give the same bytes.
const CREATED: u64 = 1_767_225_600;

pub(crate) trait Format: Sync {
    fn read(&self, head: &Head, body: &Value) -> Input;
    /// The members of which a body needs one.
    fn conversation_keys(&self) -> &'static [&'static str];
    fn whole(&self, output: &Output) -> Value;
    fn stream(&self, output: &Output) -> Events;
    /// The event that follows `sent` others.
    fn error_event(&self, message: &str, sent: usize) -> String;

    // OpenAI's ways, which its two formats share.
    fn call_id_prefix(&self) -> &'static str {
        "call"
    }
    /// The status that says "overloaded".
    fn overloaded(&self) -> u16 {
        503
    }
    fn error(&self, status: u16, message: &str) -> Value {
        openai::error(status, message)
    }
    /// The header that names a request, if there is one.
    fn request_id_header(&self) -> Option<&'static str> {
        Some("x-request-id")
    }
    fn token_count(&self, tokens: usize) -> Value {
        json!({"object": "response.input_tokens", "input_tokens": tokens})
    }
    fn model(&self, name: &str) -> Value {
        json!({"id": name, "object": "model", "created": CREATED, "owned_by": "rehearsal"})
    }
    fn models(&self, names: &[String]) -> Value {
        let data = Value::from_iter(names.iter().map(|name| self.model(name)));
        json!({"object": "list", "data": data})
    }
}

pub(crate) fn format(api: Api) -> &'static dyn Format {
    match api {
        Api::Anthropic => &anthropic::Anthropic,
        Api::Responses => &responses::Responses,
        Api::Gemini => &gemini::Gemini,
        _ => &chat::Chat,
    }
}

/// What a path asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    Generate(Api),
    Count(Api),
    /// The list, or the one of this name.
    Models(Api, Option<String>),
    Probe,
    Unknown,
}

pub(crate) const KNOWN_PATHS: &str = "POST /v1/messages, /v1/responses, /v1/chat/completions and \
    /v1beta/models/MODEL:generateContent or :streamGenerateContent, their token counts, and \
    GET /v1/models";

impl Route {
    pub(crate) fn of(head: &Head) -> Self {
        let versions = ["/v1beta/", "/v1alpha/", "/v1/", "/"];
        let mut versions = versions.iter();
        let path = versions.find_map(|version| head.path().strip_prefix(version));
        let Some(path) = path.map(|path| path.trim_end_matches('/')) else {
            return Self::Unknown;
        };
        let model = path.strip_prefix("models/");
        let verb = model.and_then(|model| Some(model.rsplit_once(':')?.1));
        match (head.method.as_str(), path, verb) {
            ("POST", "messages", _) => Self::Generate(Api::Anthropic),
            ("POST", "messages/count_tokens", _) => Self::Count(Api::Anthropic),
            ("POST", "responses", _) => Self::Generate(Api::Responses),
            ("POST", "responses/input_tokens", _) => Self::Count(Api::Responses),
            ("POST", "chat/completions", _) => Self::Generate(Api::Chat),
            ("POST", _, Some("generateContent" | "streamGenerateContent")) => {
                Self::Generate(Api::Gemini)
            }
            ("POST", _, Some("countTokens")) => Self::Count(Api::Gemini),
            ("GET", ..) if path == "models" || model.is_some() => {
                Self::Models(vendor(head), model.map(str::to_owned))
            }
            ("GET" | "HEAD", "" | "api/hello", _) => Self::Probe,
            _ => Self::Unknown,
        }
    }

    pub(crate) fn api(&self) -> Option<Api> {
        match self {
            Self::Generate(api) | Self::Count(api) | Self::Models(api, _) => Some(*api),
            Self::Probe | Self::Unknown => None,
        }
    }

    pub(crate) fn read(&self, head: &Head, body: &Value) -> Input {
        let input = self.api().map(|api| format(api).read(head, body));
        let mut input = input.unwrap_or_default();
        input.lift_system_text();
        input.name_results();
        input
    }
}

/// Whose client this is, where the path does not say.
pub(crate) fn vendor(head: &Head) -> Api {
    if head.header("anthropic-version").is_some() {
        Api::Anthropic
    } else if head.header("x-goog-api-key").is_some() || head.path().starts_with("/v1beta/") {
        Api::Gemini
    } else {
        Api::Chat
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Input {
    pub(crate) model: String,
    pub(crate) stream: bool,
    pub(crate) system: String,
    pub(crate) messages: Vec<Message>,
    pub(crate) tools: Vec<Tool>,
    /// The JSON schema that the reply's text has to follow, or null.
    pub(crate) schema: Value,
    /// The reply whose conversation this goes on with, without repeating it.
    pub(crate) continues: Option<String>,
}

impl Input {
    pub(crate) fn for_rules<'a>(&'a self, head: &'a Head) -> ModelRequest<'a> {
        let told = self.messages.iter().filter(|it| it.role != Role::Assistant);
        let results = self.messages.iter().flat_map(Message::tool_results);
        let new_prompts = prompts(after_last_reply(&self.messages));
        let tools = self.tools.iter().map(|tool| OfferedTool {
            name: &tool.name,
            description: &tool.description,
            schema: &tool.schema,
        });
        ModelRequest {
            head,
            stream: self.stream,
            system: &self.system,
            texts: told.flat_map(Message::texts).collect(),
            results: Vec::from_iter(results.map(|it| &*it.text)),
            new_prompt: new_prompts.last().unwrap_or_default(),
            tools: tools.collect(),
            schema: &self.schema,
        }
    }

    fn lift_system_text(&mut self) {
        let leading = (self.messages.iter()).take_while(|first| first.role == Role::System);
        let leading = leading.count();
        for message in self.messages.drain(..leading) {
            for text in message.texts() {
                self.system
                    .extend((!self.system.is_empty()).then_some('\n'));
                self.system += text;
            }
        }
    }

    fn name_results(&mut self) {
        let mut names = std::collections::BTreeMap::new();
        for part in self.messages.iter_mut().flat_map(|old| &mut old.parts) {
            match part {
                Part::ToolCall(call) => drop(names.insert(&call.id, &call.name)),
                Part::ToolResult(result) => {
                    if let Some(name) = names.get(&result.id) {
                        result.name.clone_from(name);
                    }
                }
                _ => {}
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct Output {
    /// The end of the reply's ids.
    pub(crate) id: String,
    pub(crate) model: String,
    pub(crate) blocks: Vec<Block>,
    pub(crate) stop: Stop,
    pub(crate) input_tokens: u64,
    pub(crate) output_tokens: u64,
    pub(crate) chunk: Option<usize>,
    /// Chat Completions streams usage only if asked.
    pub(crate) streams_usage: bool,
}

#[derive(Debug)]
pub(crate) enum Block {
    Text(String),
    Thinking(String),
    Call {
        call: ToolCall,
        namespace: Option<String>,
    },
}

impl Block {
    /// In bytes.
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Text(text) | Self::Thinking(text) => text.len(),
            Self::Call { call, .. } => call.name.len() + call.input.to_string().len(),
        }
    }
}

impl Output {
    /// `text` in the pieces that are streamed. An empty text is one empty piece.
    fn deltas<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let size = self.chunk.unwrap_or_else(|| (text.len() / 64).max(16));
        let starts = text.char_indices().map(|(at, _)| at).step_by(size);
        let (mut pieces, mut from) = (Vec::new(), 0);
        for end in starts.skip(1).chain([text.len()]) {
            pieces.push(&text[from..end]);
            from = end;
        }
        pieces
    }
}

/// A stream's events, each as it is on the wire.
#[derive(Debug, Default)]
pub(crate) struct Events {
    pub(crate) all: Vec<String>,
    /// How many come before the one that tells the caller that the reply is whole.
    pub(crate) before_end: usize,
}

impl Events {
    fn push(&mut self, event: String) {
        self.all.push(event);
    }

    fn push_end(&mut self, event: String) {
        self.before_end = self.all.len();
        self.push(event);
    }
}

fn data_event(data: &Value) -> String {
    format!("data: {data}\n\n")
}

/// An event whose name is also the `type` of its data.
fn named_event(name: &str, mut data: Value) -> String {
    data["type"] = name.into();
    format!("event: {name}\n{}", data_event(&data))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The parts of a content that is a string, or a list of blocks that `part` reads.
fn parts(content: &Value, part: impl Fn(&Value) -> Part) -> Vec<Part> {
    match content {
        Value::Null => Vec::new(),
        Value::String(text) => vec![Part::Text(text.clone())],
        Value::Array(blocks) => blocks.iter().map(part).collect(),
        block => vec![part(block)],
    }
}

fn text_or_other(block: &Value) -> Part {
    match block.as_str().or(block["text"].as_str()) {
        Some(text) => Part::Text(text.to_owned()),
        None => Part::Other(block.clone()),
    }
}

/// All of a content as text. A block that has none stands as its JSON.
fn flat_text(content: &Value) -> String {
    let texts = parts(content, text_or_other).into_iter();
    let texts = texts.filter_map(|part| match part {
        Part::Text(text) => Some(text),
        Part::Other(block) => Some(block.to_string()),
        _ => None,
    });
    Vec::from_iter(texts).join("\n")
}

fn role(name: &Value) -> Role {
    match name.as_str() {
        Some("assistant" | "model") => Role::Assistant,
        Some("system" | "developer") => Role::System,
        _ => Role::User,
    }
}

/// A tool without a name, such as a vendor's own, goes by its type.
fn tool(declared: &Value, schema: &Value) -> Tool {
    Tool {
        name: text(declared.get("name").unwrap_or(&declared["type"])),
        namespace: None,
        description: text(&declared["description"]),
        schema: schema.clone(),
    }
}
