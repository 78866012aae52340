//! Keeps secrets out of a report, which may well be published.

use std::collections::HashMap;

use rehearsal_fakemodel::{FakeModel, internal};
use rehearsal_support::journal::Secrets;
use serde::Serialize;
use serde_json::{Value, json};

/// `record` as JSON, without what `secrets` hides.
pub(crate) fn masked(secrets: &Secrets, record: &impl Serialize) -> Value {
    Masker::new(|text| secrets.hidden(text)).json_of(record)
}

/// Hides the keys that were sent to `model`, and anything shaped like one.
pub(crate) fn mask_keys(model: &FakeModel, requests: &mut Value) {
    Masker::new(|text| internal::masked(model, text)).rewrite(requests);
}

/// Masks each string and each key. It looks at a text once, since every request of a conversation
/// repeats the one before.
pub(crate) struct Masker<F> {
    mask: F,
    /// `None` for a text that stays as it is.
    seen: HashMap<String, Option<String>>,
}

impl<F: Fn(&str) -> String> Masker<F> {
    pub(crate) fn new(mask: F) -> Self {
        let seen = HashMap::new();
        Self { mask, seen }
    }

    pub(crate) fn json_of(&mut self, record: &impl Serialize) -> Value {
        // A directory whose name is not UTF-8 has no JSON.
        let mut record = serde_json::to_value(record).unwrap_or_else(
            |error| json!({"event": "note", "text": format!("an entry is left out: {error}")}),
        );
        self.rewrite(&mut record);
        record
    }

    fn rewrite(&mut self, value: &mut Value) {
        match value {
            Value::String(text) if let Some(masked) = self.changed(text) => *text = masked,
            Value::Array(items) => items.iter_mut().for_each(|item| self.rewrite(item)),
            Value::Object(members) => {
                members.values_mut().for_each(|it| self.rewrite(it));
                if members.keys().any(|key| self.changed(key).is_some()) {
                    let rename = |(key, it): (String, _)| (self.changed(&key).unwrap_or(key), it);
                    *members = std::mem::take(members).into_iter().map(rename).collect();
                }
            }
            _ => {}
        }
    }

    fn changed(&mut self, text: &str) -> Option<String> {
        if let Some(known) = self.seen.get(text) {
            return known.clone();
        }
        let masked = Some((self.mask)(text)).filter(|masked| masked != text);
        self.seen.insert(text.to_owned(), masked.clone());
        masked
    }
}
