//! The rules for all of an invocation but its conversation.

use std::collections::HashSet;

use super::content::{MAX_ENTRIES, MAX_ID, MAX_NAME, UNLIMITED, tool_name};
use super::invalid::{Checked, Invalid, bounded, each, list, not_blank, one_of, require, unpadded};
use super::{ToolChoice, json};
use crate::lip::rpc::descriptor::CAPABILITIES;
use crate::lip::{Extension, Invocation, Options, Requirements, Tool};

const MAX_SHORT_TEXT: usize = 4 << 10;
const MAX_MODEL: usize = 64 << 10;
const MAX_TOOLS: usize = 2048;
const MAX_TOOL_DESCRIPTION: usize = 32 << 10;
const MAX_SEMANTIC_EXTENSIONS: usize = 64;
/// Keys that would let an extension smuggle a whole request or response.
const ENVELOPE_KEYS: [&str; 8] = [
    "request", "response", "messages", "items", "input", "output", "events", "stream",
];

pub(super) fn ids(invocation: &Invocation) -> Checked {
    not_blank("request_id", invocation.request_id.trim(), MAX_ID)?;
    not_blank("attempt_id", &invocation.attempt_id, UNLIMITED)?;
    not_blank("a_leg_id", invocation.a_leg_id.trim(), MAX_SHORT_TEXT)?;
    not_blank("b_leg_id", &invocation.b_leg_id, UNLIMITED)?;
    not_blank(
        "canonical_model_id",
        invocation.canonical_model_id.trim(),
        MAX_MODEL,
    )?;
    unpadded(
        "proxy_owned_session_id",
        &invocation.proxy_owned_session_id,
        MAX_SHORT_TEXT,
    )
}

pub(super) fn tools(tools: &[Tool]) -> Checked {
    list("tools", tools, MAX_TOOLS, |tool| {
        tool_name("name", &tool.name)?;
        bounded("description", &tool.description, MAX_TOOL_DESCRIPTION)?;
        json::usual("parameters", tool.parameters.as_deref())
    })
}

/// The choice, and the tools that it is limited to.
pub(super) fn tool_choice(text: &str, tools: &[Tool]) -> Checked<(ToolChoice, Vec<String>)> {
    let fault =
        |problem: &str| Invalid::new("tool_choice", format_args!("is {text:?}, which {problem}"));
    let mode = |name| match name {
        "auto" => Ok(ToolChoice::Auto),
        "none" => Ok(ToolChoice::None),
        "any" => Ok(ToolChoice::Any),
        _ => Err(fault(
            "is not auto, none, any, required:<name> or allowed:<mode>:<names>",
        )),
    };
    let declared = |name: &str| match tools.iter().find(|tool| tool.name == name) {
        Some(tool) => Ok(tool.name.clone()),
        None => Err(fault("names a tool that is not declared")),
    };
    if let Some(name) = text.strip_prefix("required:") {
        return Ok((ToolChoice::Required(declared(name)?), Vec::new()));
    }
    if let Some((name, allowed)) = text
        .strip_prefix("allowed:")
        .and_then(|rest| rest.split_once(':'))
    {
        let allowed = allowed
            .split(',')
            .map(declared)
            .collect::<Checked<Vec<_>>>()?;
        if allowed.iter().collect::<HashSet<_>>().len() < allowed.len() {
            return Err(fault("names a tool twice"));
        }
        return Ok((mode(name)?, allowed));
    }
    match mode(if text.is_empty() { "auto" } else { text })? {
        ToolChoice::None if !tools.is_empty() => Err(fault("cannot go with declared tools")),
        choice => Ok((choice, Vec::new())),
    }
}

/// The options in their canonical form.
pub(super) fn options(sent: &Options) -> Checked<Options> {
    let (effort, mime) = (sent.reasoning_effort.trim(), sent.response_mime_type.trim());
    let in_range = sent
        .temperature
        .is_none_or(|temperature| (0.0..=2.0).contains(&temperature));
    require(in_range, "temperature", "must be from 0 to 2")?;
    let fits = sent
        .max_output_tokens
        .is_none_or(|tokens| i32::try_from(tokens).is_ok());
    require(
        fits,
        "max_output_tokens",
        format_args!("is over the limit of {}", i32::MAX),
    )?;
    bounded("reasoning_effort", effort, MAX_SHORT_TEXT)?;
    bounded("response_mime_type", mime, MAX_SHORT_TEXT)?;
    json::usual("response_schema", sent.response_schema.as_deref())?;
    Ok(Options {
        reasoning_effort: effort.into(),
        response_mime_type: mime.into(),
        response_schema: None,
        ..*sent
    })
}

pub(super) fn requirements(needs: &Requirements) -> Checked {
    let known = CAPABILITIES.map(|(name, _)| name);
    list("capabilities", &needs.capabilities, MAX_ENTRIES, |name| {
        one_of("", name, &known)
    })?;
    each("dialects", &needs.dialects, |dialect| {
        not_blank("name", &dialect.name, UNLIMITED)
    })?;
    let mut seen = HashSet::new();
    list("extensions", &needs.extensions, MAX_ENTRIES, |it| {
        not_blank("namespace", &it.namespace, UNLIMITED)?;
        not_blank("type_name", &it.type_name, UNLIMITED)?;
        let names = [&it.type_name, &it.implementor].map(|name| name.trim().to_lowercase());
        let is_new = seen.insert((it.namespace.trim(), names));
        require(is_new, "", "repeats an earlier one")
    })
}

fn identity(extension: &Extension) -> [&str; 4] {
    [
        &extension.namespace,
        &extension.type_name,
        &extension.implementor,
        &extension.direction,
    ]
}

pub(super) fn semantic_extensions(extensions: &[Extension]) -> Checked {
    let mut seen = HashSet::new();
    let check = |extension| {
        let is_new = seen.insert(identity(extension));
        semantic_extension(extension, is_new)
    };
    list(
        "semantic_extensions",
        extensions,
        MAX_SEMANTIC_EXTENSIONS,
        check,
    )
}

fn semantic_extension(extension: &Extension, is_new: bool) -> Checked {
    let fields = ["namespace", "type_name", "implementor"];
    let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' | b'.');
    for (field, name) in fields.into_iter().zip(identity(extension)) {
        let is_identifier = name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(is_plain);
        require(is_identifier, field, "must be a lowercase ASCII identifier")?;
        bounded(field, name, MAX_NAME)?;
    }
    let directions = ["request", "response", "bidirectional"];
    one_of("direction", &extension.direction, &directions)?;
    require(is_new, "", "repeats an earlier one")?;
    let Some(data) = &extension.data else {
        return Ok(());
    };
    json::shallow("data", data)?;
    json::keys(data).try_for_each(|key| {
        let is_free = !ENVELOPE_KEYS.contains(&key.to_lowercase().as_str());
        require(is_free, "data", format!("must not hold the key {key:?}"))
    })
}

/// The key may come in its own field, in a semantic extension, or in both if they agree.
pub(super) fn prompt_cache_key(invocation: &Invocation) -> Checked<String> {
    let own = invocation.prompt_cache_key.trim();
    let is_carrier = |extension: &&Extension| {
        identity(extension) == ["lip", "prompt_cache_key", "proxy", "request"]
    };
    let Some(carrier) = invocation.semantic_extensions.iter().find(is_carrier) else {
        return Ok(own.to_owned());
    };
    let carried = carrier
        .data
        .as_deref()
        .and_then(|data| serde_json::from_str::<String>(data).ok());
    let carried = carried.ok_or_else(|| {
        Invalid::new("prompt_cache_key", "must be a JSON string in its extension")
    })?;
    require(
        own.is_empty() || own == carried.trim(),
        "prompt_cache_key",
        "differs from the one in its extension",
    )?;
    Ok(carried.trim().to_owned())
}
