//! Keeps the secrets of this process's environment out of a report, which may well be published.

use std::cmp::Reverse;

use serde::Serialize;
use serde_json::{Value, json};

const MASKED: &str = "[masked]";
/// A variable is secret if a word of its name ends in one of these.
const LABELS: &str = "KEY KEYS TOKEN SECRET SECRETS PASS PASSWD PASSWORD PASSPHRASE PAT \
    CREDENTIAL CREDENTIALS AUTH AUTHORIZATION COOKIE";
/// A shorter value is part of too many other words to be hidden wherever it appears.
const SHORTEST_VALUE: usize = 6;

/// Longest first, since one may contain another.
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn of_environment() -> Self {
        let secret = std::env::vars_os().filter(|(name, _)| is_secret(&name.to_string_lossy()));
        let mut values =
            Vec::from_iter(secret.map(|(_, value)| value.to_string_lossy().into_owned()));
        values.retain(|value| value.len() >= SHORTEST_VALUE);
        values.sort_by_key(|value| Reverse(value.len()));
        Self(values)
    }

    /// `record` without the secret variables of its `env`, or their values anywhere else.
    pub(crate) fn masked(&self, record: &impl Serialize) -> Value {
        // A directory whose name is not UTF-8 has no JSON.
        let mut record = serde_json::to_value(record).unwrap_or_else(
            |error| json!({"event": "note", "text": format!("an entry is left out: {error}")}),
        );
        let env = record.get_mut("env").and_then(Value::as_object_mut);
        for (_, value) in env
            .into_iter()
            .flatten()
            .filter(|(name, _)| is_secret(name))
        {
            *value = MASKED.into();
        }
        self.hide(&mut record);
        record
    }

    fn hide(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                for secret in &self.0 {
                    *text = text.replace(secret, MASKED);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.hide(member)),
            _ => {}
        }
    }
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| LABELS.split(' ').any(|label| word.ends_with(label)))
}
