//! The params and results of `provider.complete` and `provider.stream`.

use serde::Serialize;
use serde_json::{Value, json};

use super::derived::{COMPLETION, with_names};
use super::{any, any_but_null, list, not_blank, read_object};
use crate::manifest::Field;

/// What a plugin's model is asked. Set its fields for more than one message.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[doc(alias = "ProviderCompleteParams")]
pub struct Prompt {
    /// Without the plugin's prefix.
    pub provider_id: String,
    /// Without any prefix.
    pub model_id: String,
    /// In Anthropic's shape.
    pub messages: Vec<Value>,
    /// The instructions.
    pub system_prompt: Option<String>,
    /// The tools that the model may ask for.
    pub tools: Vec<Value>,
    /// How freely it samples.
    pub temperature: Option<f32>,
    /// The most that it may write.
    pub max_tokens: Option<u32>,
    /// The most that it may think, in tokens.
    pub thinking_budget: u32,
}

impl Prompt {
    /// One message from the user, to this model of this provider.
    pub fn new(provider: impl Into<String>, model: impl Into<String>, text: &str) -> Self {
        Self {
            provider_id: provider.into(),
            model_id: model.into(),
            messages: vec![json!({"role": "user", "content": text})],
            system_prompt: None,
            tools: Vec::new(),
            temperature: None,
            max_tokens: None,
            thinking_budget: 0,
        }
    }
}

/// What a plugin's model answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "ProviderCompleteResult")]
pub struct Completion {
    /// Blocks, such as those of type `text` and `tool_use`.
    pub content: Vec<Value>,
    /// Synaps takes none for `end_turn`.
    pub stop_reason: Option<String>,
    /// As the plugin gave it.
    pub usage: Option<Value>,
}

impl Completion {
    /// Its text blocks, joined.
    pub fn text(&self) -> String {
        let blocks = self.content.iter().filter(|block| block["type"] == "text");
        blocks.filter_map(|block| block["text"].as_str()).collect()
    }
}

/// Reads a result. Only a stream's may have no content.
pub fn read(result: &Value, is_stream: bool) -> Result<Completion, String> {
    read_object(&with_names(result, COMPLETION), |top| {
        let content = list(&top.get("content"), |block| Ok(any(block)))?;
        if content.is_empty() && !is_stream {
            return top.get("content").must_be("a list of at least one block");
        }
        Ok(Completion {
            content,
            stop_reason: top.get("stop_reason").nullable(Field::string)?,
            usage: any_but_null(&top.get("usage")),
        })
    })
}

/// Looks at a result's `tool_use` blocks as the host does before it runs them.
pub fn check_tool_uses(result: &Value) -> Result<(), String> {
    read_object(&with_names(result, COMPLETION), |top| {
        top.get("content").each(|block| {
            if any(&block.get("type")) == "tool_use" {
                not_blank(&block.get("id"))?;
                not_blank(&block.get("name"))?;
                block.get("input").optional(Field::object)?;
            }
            Ok(())
        })
    })
    .map(drop)
}
