//! Writing JSON back in the order of its file. In OpenCode the later of two rules wins.
//!
//! serde_json's `preserve_order` would do that, but also reorder the JSON of users' own tests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// `value` as indented text. Its keys come as in the first of these texts, then as in the next, and
/// those that are in none come last.
pub(super) fn in_order_of(texts: &[&str], value: &Value) -> String {
    let texts = texts.to_vec();
    serde_json::to_string_pretty(&Ordered { texts, value }).expect("a value can be written")
}

struct Ordered<'a> {
    texts: Vec<&'a str>,
    value: &'a Value,
}

impl<'a> Ordered<'a> {
    /// Those of the texts that have the shape `T`.
    fn parsed<T: Deserialize<'a>>(&self) -> Vec<T> {
        let parse = |text: &&'a str| serde_json::from_str(text).ok();
        self.texts.iter().filter_map(parse).collect()
    }
}

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::Object(members) => {
                let objects = self.parsed::<BTreeMap<String, &RawValue>>();
                let mut members = Vec::from_iter(members);
                members.sort_by_key(|(key, _)| {
                    // An object's members are slices of its text, so their addresses are in order.
                    let mut found = objects.iter().map(|object| object.get(*key)).enumerate();
                    let place = found.find_map(|(text, it)| Some((text, it?.get().as_ptr())));
                    (place.is_none(), place)
                });
                out.collect_map(members.into_iter().map(|(key, value)| {
                    let found = objects.iter().filter_map(|object| object.get(key));
                    let texts = found.map(|member| member.get()).collect();
                    (key, Ordered { texts, value })
                }))
            }
            Value::Array(items) => {
                let lists = self.parsed::<Vec<&RawValue>>();
                out.collect_seq(items.iter().enumerate().map(|(index, value)| {
                    let found = lists.iter().filter_map(|list| list.get(index));
                    let texts = found.map(|item| item.get()).collect();
                    Ordered { texts, value }
                }))
            }
            plain => plain.serialize(out),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::value;

    #[test]
    fn the_old_text_changes_no_value() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let [old, new] = [(); 2].map(|()| value(&mut rng, &["a", "b", "\"é"], 3));
            let written = in_order_of(&[&old.to_string()], &new);
            assert_eq!(serde_json::from_str(&written).ok(), Some(new), "{old}");
        }
    }
}
