//! Keeps secrets out of a report, which may well be published.

use std::collections::BTreeMap;

use rehearsal_fakemodel::{FakeModel, internal};
use rehearsal_support::journal::Secrets;
use rehearsal_wire::text::rewrite;
use serde::Serialize;
use serde_json::{Value, json};

/// `record` as JSON, without what `secrets` hides.
pub(crate) fn masked(secrets: &Secrets, record: &impl Serialize) -> Value {
    let mut record = value_of(record);
    rewrite(&mut record, &mut |text| secrets.hidden(text));
    record
}

/// Hides the keys that were sent to `model`, and anything shaped like one.
pub(crate) fn mask_keys(model: &FakeModel, requests: &mut Value) {
    rewrite(requests, &mut |text| internal::masked(model, text));
}

fn value_of(record: &impl Serialize) -> Value {
    // A directory whose name is not UTF-8 has no JSON.
    serde_json::to_value(record).unwrap_or_else(
        |error| json!({"event": "note", "text": format!("an entry is left out: {error}")}),
    )
}

/// Gives each of a model's requests as masked JSON. Every request of a conversation repeats the one
/// before, so this masks a text once.
pub(crate) fn masked_requests(model: &FakeModel) -> impl Iterator<Item = Value> {
    // Comparing a long text is faster than hashing it.
    let mut known = BTreeMap::<String, String>::new();
    let mut mask = move |text: &str| {
        let new = |text: &String| internal::masked(model, text);
        known.entry(text.into()).or_insert_with_key(new).clone()
    };
    internal::each_request(model).map(move |request| {
        let mut request = value_of(&request);
        rewrite(&mut request, &mut mask);
        request
    })
}
