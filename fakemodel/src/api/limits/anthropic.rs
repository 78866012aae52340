//! What Anthropic Messages refuses.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use imagesize::ImageType;
use rehearsal_wire::apis::rules::anthropic as rules;
use rehearsal_wire::apis::{Breach, Tool, judge_reference};
use serde_json::Value;

use super::Subject;
use crate::api::anthropic::{SIGNER, signature};
use crate::api::{items, text};

const MEMBERS: &str = "cache_control container diagnostics inference_geo max_tokens messages \
    metadata model output_config prefill service_tier speed stop_sequences stream system \
    temperature thinking tool_choice tools top_k top_p";
const IMAGE_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];
/// Of an image's base64, so much is decoded to find its format and size.
const IMAGE_START: usize = 256 << 10;

/// A block of a message, or of a tool's result in one.
struct Block<'a> {
    json: &'a Value,
    message: usize,
    index: usize,
    is_in_result: bool,
}

impl Block<'_> {
    fn path(&self) -> String {
        format!("messages.{}.content.{}", self.message, self.index)
    }
}

pub(super) fn tools(body: &Value) -> Vec<Tool<'_>> {
    let all = items(&body["tools"]).iter().enumerate();
    let custom = all.filter(|(_, it)| it["type"].is_null() || it["type"] == "custom");
    Vec::from_iter(custom.map(|(at, it)| Tool {
        name: text(&it["name"]),
        schema: &it["input_schema"],
        is_strict: it["strict"] == true,
        index: (at, None),
    }))
}

pub(super) fn judge(subject: &Subject<'_>) -> Vec<Option<Breach>> {
    let Subject {
        tokens,
        window,
        bytes,
        ..
    } = *subject;
    let blocks = blocks(subject.body);
    let of_type = |kind: &'static str| blocks.iter().filter(move |it| it.json["type"] == kind);
    let longest_side = if of_type("image").count() > 20 {
        2000
    } else {
        8000
    };
    let mut breaches = vec![
        (bytes > 32 << 20).then(|| {
            let cause = format!("the body has {bytes} bytes, over 32 MiB");
            rules::BODY_SIZE.breach(cause, "Request exceeds the maximum size")
        }),
        unknown_member(subject),
        cache_marks(subject.body, &blocks),
        of_type("text").find_map(empty_text),
        of_type("image").find_map(|it| image(it, longest_side)),
        thinking(subject.body, of_type("thinking")),
        prefill(subject),
        subject.overflow().map(|cause| {
            let message = format!("prompt is too long: {tokens} tokens > {window} maximum");
            rules::WINDOW.breach(cause, message)
        }),
    ];
    breaches.extend(
        of_type("tool_reference").map(|it| judge_reference(it.json["tool_name"].as_str()?)),
    );
    breaches
}

fn blocks(body: &Value) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    for (message, json) in items(&body["messages"]).iter().enumerate() {
        for (index, outer) in items(&json["content"]).iter().enumerate() {
            let inner = items(&outer["content"]).iter().map(|it| (it, true));
            let all = [(outer, false)].into_iter().chain(inner);
            blocks.extend(all.map(|(json, is_in_result)| Block {
                json,
                message,
                index,
                is_in_result,
            }));
        }
    }
    blocks
}

/// Each beta brings members of its own, which are not published.
fn unknown_member(subject: &Subject<'_>) -> Option<Breach> {
    let mut keys = subject.body.as_object()?.keys();
    let key = keys.find(|key| !MEMBERS.split(' ').any(|it| it == *key))?;
    subject.head.header("anthropic-beta").is_none().then(|| {
        rules::UNKNOWN_MEMBER.breach(
            format!("the body has the unknown member {key:?}"),
            format!("{key}: Extra inputs are not permitted"),
        )
    })
}

fn cache_marks(body: &Value, blocks: &[Block<'_>]) -> Option<Breach> {
    let outside = [&body["tools"], &body["system"]]
        .into_iter()
        .flat_map(items);
    let all = outside.chain(blocks.iter().map(|it| it.json)).chain([body]);
    let marks = all.filter(|it| it["cache_control"].is_object()).count();
    (marks > 4).then(|| {
        rules::CACHE_MARKS.breach(
            format!("there are {marks} marks of `cache_control`, over 4"),
            format!("A maximum of 4 blocks with cache_control may be provided. Found {marks}."),
        )
    })
}

fn empty_text(block: &Block<'_>) -> Option<Breach> {
    (block.json["text"] == "" && !block.is_in_result).then(|| {
        let cause = format!("the text at {} is empty", block.path());
        rules::EMPTY_TEXT.breach(cause, "messages: text content blocks must be non-empty")
    })
}

fn image(block: &Block<'_>, longest_side: usize) -> Option<Breach> {
    let (source, path) = (&block.json["source"], block.path());
    let (data, kind) = (
        source["data"].as_str()?.as_bytes(),
        text(&source["media_type"]),
    );
    let cause = |flaw: String| format!("the image at {path} {flaw}");
    if !IMAGE_TYPES.contains(&&*kind) {
        let message = format!(
            "{path}.image.source.base64.media_type: Input should be one of {IMAGE_TYPES:?}"
        );
        return Some(rules::IMAGE_TYPE.breach(cause(format!("is of the type {kind:?}")), message));
    }
    if data.len() > 10 << 20 {
        let flaw = format!("has {} bytes of base64, over 10 MiB", data.len());
        let message = format!("{path}.image.source.base64: image exceeds 10 MB maximum");
        return Some(rules::IMAGE_SIZE.breach(cause(flaw), message));
    }
    let start = BASE64_STANDARD.decode(&data[..data.len().min(IMAGE_START)]);
    let start = start.unwrap_or_default();
    let Ok(ImageType::Jpeg | ImageType::Png | ImageType::Gif | ImageType::Webp) =
        imagesize::image_type(&start)
    else {
        let flaw = "is no JPEG, PNG, GIF or WebP in base64".into();
        return Some(rules::IMAGE_TYPE.breach(cause(flaw), "Could not process image"));
    };
    let size = imagesize::blob_size(&start).ok()?;
    let side = size.width.max(size.height);
    (side > longest_side).then(|| {
        rules::IMAGE_SIZE.breach(
            cause(format!("has a side of {side} pixels, over {longest_side}")),
            format!(
                "{path}.image.source.base64.data: At least one of the image dimensions exceed max \
                allowed size: {longest_side} pixels"
            ),
        )
    })
}

/// Only the last reply's is looked at. A signature that the real service made cannot be judged.
fn thinking<'a>(body: &Value, blocks: impl Iterator<Item = &'a Block<'a>>) -> Option<Breach> {
    let last = (items(&body["messages"]).iter()).rposition(|it| it["role"] == "assistant")?;
    let block = blocks.filter(|it| it.message == last).find(|it| {
        let signed = text(&it.json["signature"]);
        let is_ours = signed.len() > SIGNER.len() && signed.starts_with(SIGNER);
        signed.is_empty() || is_ours && signed != signature(&text(&it.json["thinking"]))
    })?;
    let path = block.path();
    Some(rules::THINKING.breach(
        format!("the thinking at {path} has changed, or has lost its signature"),
        format!("{path}: `thinking` blocks in the latest assistant message cannot be modified."),
    ))
}

fn prefill(subject: &Subject<'_>) -> Option<Breach> {
    let model = &subject.input.model;
    // A number that does not fit a byte is a date.
    let words = model.strip_prefix("claude-")?.split(['-', '.']);
    let version = Vec::from_iter(words.filter_map(|it| it.parse::<u8>().ok()));
    let is_prefilled = items(&subject.body["messages"]).last()?["role"] == "assistant";
    (is_prefilled && version[..] >= [4, 6][..]).then(|| {
        rules::PREFILL.breach(
            format!("the last message is the assistant's, which {model} does not continue"),
            "This model does not support assistant message prefill. The conversation must end with a user message.",
        )
    })
}
