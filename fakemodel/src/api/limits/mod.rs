//! Holding a request to its vendor's rules. Those on tools are in `wire`, since the checks share them.

mod anthropic;
mod gemini;
mod openai;
pub(crate) mod pairs;

use rehearsal_wire::apis::{Breach, judge_tools};
use rehearsal_wire::http::Head;
use serde_json::Value;

use super::Input;
use crate::Api;

const BYTES_PER_TOKEN: usize = 4;

/// A request for a reply.
pub(crate) struct Subject<'a> {
    pub(crate) head: &'a Head,
    pub(crate) body: &'a Value,
    pub(crate) input: &'a Input,
    pub(crate) bytes: usize,
    pub(crate) tokens: usize,
    /// The most tokens that fit.
    pub(crate) window: usize,
}

impl Subject<'_> {
    /// What is wrong, if it does not fit.
    fn overflow(&self) -> Option<String> {
        let Self { tokens, window, .. } = self;
        (tokens > window)
            .then(|| format!("it has about {tokens} tokens, over the window of {window}"))
    }
}

/// All but the pairing of calls and results.
pub(crate) fn judge(api: Api, subject: &Subject<'_>) -> Vec<Breach> {
    let (tools, others) = match api {
        Api::Anthropic => (anthropic::tools(subject.body), anthropic::judge(subject)),
        Api::Gemini => (gemini::tools(subject.body), gemini::judge(subject)),
        _ => (openai::tools(subject.body), openai::judge(api, subject)),
    };
    let mut breaches = judge_tools(api, &tools);
    breaches.extend(others.into_iter().flatten());
    breaches
}

/// About how many tokens so many bytes of text are.
pub(crate) fn tokens(bytes: usize) -> usize {
    bytes.div_ceil(BYTES_PER_TOKEN)
}

/// The length of the images and files in a body, which the vendors do not count as text.
pub(crate) fn media_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) if text.starts_with("data:") => text.len(),
        Value::Array(items) => items.iter().map(media_bytes).sum(),
        Value::Object(members) => {
            let typed = ["media_type", "mimeType", "mime_type", "format"];
            match members.get("data").and_then(Value::as_str) {
                Some(data) if typed.iter().any(|it| members.contains_key(*it)) => data.len(),
                _ => members.values().map(media_bytes).sum(),
            }
        }
        _ => 0,
    }
}
