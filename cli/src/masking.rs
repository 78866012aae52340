//! Keeps secrets out of a report, which may well be published.

use rehearsal_fakemodel::{FakeModel, internal};
use rehearsal_support::journal::{MASKED, Secrets, is_secret_name};
use serde::Serialize;
use serde_json::{Value, json};

/// `record` without `secrets`, or the secret variables of its `env`, however short.
pub(crate) fn masked(secrets: &Secrets, record: &impl Serialize) -> Value {
    // A directory whose name is not UTF-8 has no JSON.
    let mut record = serde_json::to_value(record).unwrap_or_else(
        |error| json!({"event": "note", "text": format!("an entry is left out: {error}")}),
    );
    let env = record.get_mut("env").and_then(Value::as_object_mut);
    let secret = env
        .into_iter()
        .flatten()
        .filter(|(name, _)| is_secret_name(name));
    secret.for_each(|(_, value)| *value = MASKED.into());
    rewrite_strings(&mut record, &|text| secrets.hidden(text));
    record
}

/// Hides the keys that were sent to `model`, and anything shaped like one.
pub(crate) fn mask_keys(model: &FakeModel, requests: &mut Value) {
    rewrite_strings(requests, &|text| internal::masked(model, text));
}

fn rewrite_strings(value: &mut Value, rewrite: &impl Fn(&str) -> String) {
    let inner = |value| rewrite_strings(value, rewrite);
    match value {
        Value::String(text) => *text = rewrite(text),
        Value::Array(items) => items.iter_mut().for_each(inner),
        Value::Object(members) => members.values_mut().for_each(inner),
        _ => {}
    }
}
