//! The plugin's own requests, and the stores behind them.

use std::cmp::Reverse;
use std::time::{SystemTime, UNIX_EPOCH};

use rehearsal_support::lock;
use rehearsal_wire::jsonrpc::{CallError, INVALID_PARAMS, no_such_method};
use serde::Serialize;
use serde_json::{Value, json};

use super::rules::REQUESTS;
use super::shared::Shared;
use crate::base::{ensure, excerpt};

const STORE_FAILED: i64 = -32000;
const RECORDS_BY_DEFAULT: u64 = 50;

type Served = Result<Value, CallError>;
type Handler = fn(&Shared, &Value) -> Served;

/// One record of the plugin's memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "MemoryRecord")]
pub struct Memory {
    /// When it was stored, since the Unix epoch.
    pub timestamp_ms: u64,
    /// The text.
    pub content: String,
    /// What it can be found by.
    pub tags: Vec<String>,
    /// Anything else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta: Option<Value>,
}

impl Memory {
    pub(super) fn now(content: String, tags: Vec<String>, meta: Option<Value>) -> Self {
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
        Self {
            timestamp_ms: elapsed.unwrap_or_default().as_millis() as u64,
            content,
            tags,
            meta,
        }
    }
}

/// The codes and texts of the errors are Synaps's, since a plugin may go by them.
pub(super) fn serve(shared: &Shared, method: &str, params: &Value) -> Served {
    if shared.settings().has_exclusive_memory && ["memory.append", "memory.query"].contains(&method)
    {
        let why = "legacy extension memory is disabled by the host-selected backend";
        return Err(CallError::new(STORE_FAILED, why));
    }
    let (permission, handler): (Option<&str>, Handler) = match method {
        "memory.append" => (Some("memory.write"), append),
        "memory.query" => (Some("memory.read"), query),
        "config.get" => (None, get),
        "config.set" => (Some("config.write"), set),
        "config.subscribe" => (Some("config.subscribe"), |_, _| Ok(json!({"ok": true}))),
        _ => {
            let evidence = format!("it requested {:?}, which is no method", excerpt(method));
            shared.violation(&REQUESTS, evidence);
            return Err(no_such_method(method));
        }
    };
    if let Some(needed) = permission.filter(|needed| !shared.is_granted(needed)) {
        let evidence = format!("it requested {method}, which needs {needed:?}");
        shared.lacks(needed, evidence);
        return Err(invalid(format!("permission denied: {needed} required")));
    }
    handler(shared, params).inspect_err(|error| {
        let evidence = format!("its {method} was refused: {}", excerpt(&error.message));
        shared.violation(&REQUESTS, evidence);
    })
}

fn append(shared: &Shared, params: &Value) -> Served {
    let namespace = namespace(shared, params)?;
    let content = text(params, "content")?;
    let tags: Option<Vec<String>> = serde_json::from_value(params["tags"].clone())
        .map_err(|_| invalid("tags must be an array of strings"))?;
    can_name_a_store(namespace)?;
    let (size, limit) = (content.len(), shared.settings().limits.memory_bytes);
    if size > limit {
        let why = format!("content too large: {size} bytes (max {limit})");
        return Err(CallError::new(STORE_FAILED, why));
    }
    let meta = Some(params["meta"].clone()).filter(|meta| !meta.is_null());
    let memory = Memory::now(content.into(), tags.unwrap_or_default(), meta);
    let result = json!({"ok": true, "timestamp_ms": memory.timestamp_ms});
    lock(&shared.memories).push(memory);
    Ok(result)
}

fn query(shared: &Shared, params: &Value) -> Served {
    let namespace = namespace(shared, params)?;
    can_name_a_store(namespace)?;
    let number = |key: &str, otherwise| params[key].as_u64().unwrap_or(otherwise);
    let period = number("since_ms", 0)..=number("until_ms", u64::MAX);
    let part = params["content_contains"].as_str().map(str::to_lowercase);
    let is_wanted = |memory: &&Memory| {
        let is_tagged = |prefix| memory.tags.iter().any(|tag| tag.starts_with(prefix));
        period.contains(&memory.timestamp_ms)
            && params["tag_prefix"].as_str().is_none_or(is_tagged)
            && (part.as_ref()).is_none_or(|part| memory.content.to_lowercase().contains(part))
    };
    let memories = lock(&shared.memories);
    // Backwards, so that of two from the same millisecond the later still comes first.
    let mut found: Vec<_> = memories.iter().rev().filter(is_wanted).collect();
    found.sort_by_key(|memory| Reverse(memory.timestamp_ms));
    found.truncate(number("limit", RECORDS_BY_DEFAULT) as usize);
    let records = found.into_iter().map(|memory| {
        let mut record = json!(memory);
        record["namespace"] = namespace.into();
        record
    });
    Ok(json!({"records": Value::from_iter(records)}))
}

fn get(shared: &Shared, params: &Value) -> Served {
    Ok(json!({"value": lock(&shared.config).get(key(params)?)}))
}

fn set(shared: &Shared, params: &Value) -> Served {
    let (key, value) = (key(params)?, text(params, "value")?.trim());
    if value.contains('\n') || key.contains(['=', '\n']) || key.starts_with('#') {
        let key = excerpt(key);
        let evidence = format!("its config.set of {key:?} does not fit a `key = value` line");
        shared.violation(&REQUESTS, evidence + ", so Synaps would not give it back");
    }
    lock(&shared.config).insert(key.into(), value.into());
    Ok(json!({"ok": true}))
}

fn invalid(why: impl Into<String>) -> CallError {
    CallError::new(INVALID_PARAMS, why)
}

fn text<'p>(params: &'p Value, name: &str) -> Result<&'p str, CallError> {
    let missing = || invalid(format!("missing or invalid '{name}' parameter"));
    params[name].as_str().ok_or_else(missing)
}

fn key(params: &Value) -> Result<&str, CallError> {
    match text(params, "key")?.trim() {
        "" => Err(invalid("config key must be non-empty")),
        key if key.contains(['.', '/', ' ']) => Err(invalid(
            "config key must not contain dots, slashes, or spaces",
        )),
        key => Ok(key),
    }
}

fn namespace<'p>(shared: &Shared, params: &'p Value) -> Result<&'p str, CallError> {
    let (id, given) = (&shared.plan.id, text(params, "namespace")?);
    let foreign = || format!("namespace must equal extension id '{id}' (got '{given}')");
    ensure(given == id || shared.plan.is_id_made_up, foreign).map_err(invalid)?;
    Ok(given)
}

fn can_name_a_store(namespace: &str) -> Result<(), CallError> {
    let is_barred = |c: char| c == '/' || c == '\\' || c.is_whitespace();
    let fits = (1..=64).contains(&namespace.len());
    let is_sound = fits && !namespace.contains(is_barred) && !namespace.contains("..");
    let refusal = || CallError::new(STORE_FAILED, format!("invalid namespace: {namespace:?}"));
    ensure(is_sound, refusal)
}
