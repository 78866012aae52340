//! Keeps secrets out of a report, which may well be published.

use std::collections::BTreeMap;

use rehearsal_fakemodel::{FakeModel, internal};
use rehearsal_support::journal::Secrets;
use serde::Serialize;
use serde_json::{Value, json};

/// `record` as JSON, without what `secrets` hides.
pub(crate) fn masked(secrets: &Secrets, record: &impl Serialize) -> Value {
    let mut record = value_of(record);
    rewrite(&mut record, &|text| secrets.hidden(text));
    record
}

/// Hides the keys that were sent to `model`, and anything shaped like one.
pub(crate) fn mask_keys(model: &FakeModel, requests: &mut Value) {
    rewrite(requests, &|text| internal::masked(model, text));
}

fn value_of(record: &impl Serialize) -> Value {
    // A directory whose name is not UTF-8 has no JSON.
    serde_json::to_value(record).unwrap_or_else(
        |error| json!({"event": "note", "text": format!("an entry is left out: {error}")}),
    )
}

/// Masks each string and each key.
fn rewrite(value: &mut Value, mask: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = mask(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, mask)),
        Value::Object(members) => {
            for (key, mut member) in std::mem::take(members) {
                rewrite(&mut member, mask);
                members.insert(mask(&key), member);
            }
        }
        _ => {}
    }
}

/// Gives the masked JSON text of each of a model's requests.
pub(crate) fn masked_requests(model: &FakeModel) -> impl Iterator<Item = String> {
    let mut writer = RequestWriter {
        model,
        quoted: BTreeMap::new(),
        json: String::new(),
    };
    internal::each_request(model).map(move |request| {
        writer.write(&value_of(&request));
        std::mem::take(&mut writer.json)
    })
}

/// Every request of a conversation repeats the one before, so this masks and escapes a text once.
struct RequestWriter<'a> {
    model: &'a FakeModel,
    /// Comparing a long text is faster than hashing it.
    quoted: BTreeMap<String, String>,
    json: String,
}

impl RequestWriter<'_> {
    fn write(&mut self, value: &Value) {
        let comma = |index| if index > 0 { "," } else { "" };
        match value {
            Value::String(text) => self.write_text(text),
            Value::Array(items) => {
                self.json += "[";
                for (index, item) in items.iter().enumerate() {
                    self.json += comma(index);
                    self.write(item);
                }
                self.json += "]";
            }
            Value::Object(members) => {
                self.json += "{";
                for (index, (key, member)) in members.iter().enumerate() {
                    self.json += comma(index);
                    self.write_text(key);
                    self.json += ":";
                    self.write(member);
                }
                self.json += "}";
            }
            other => self.json += &other.to_string(),
        }
    }

    fn write_text(&mut self, text: &str) {
        if let Some(quoted) = self.quoted.get(text) {
            return self.json.push_str(quoted);
        }
        let quoted = Value::from(internal::masked(self.model, text)).to_string();
        self.json += &quoted;
        self.quoted.insert(text.to_owned(), quoted);
    }
}
