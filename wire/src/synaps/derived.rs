//! The results that Synaps reads with serde's derive, which also takes a list for a struct: its
//! items are the fields in order. That is how `[]`, the empty map of PHP and Lua, passes for `{}`.

use serde_json::Value;

use self::Member::{Each, One, Plain};

/// A struct's fields, in the order of Synaps's source.
pub(super) type Struct = &'static [(&'static str, Member)];

pub(super) enum Member {
    Plain,
    One(Struct),
    Each(Struct),
}

#[rustfmt::skip]
pub(super) const INITIALIZE: Struct = &[
    ("protocol_version", Plain),
    ("capabilities", One(&[
        ("tools", Each(&[("name", Plain), ("description", Plain), ("input_schema", Plain)])),
        ("providers", Each(&[
            ("id", Plain), ("display_name", Plain), ("description", Plain),
            ("models", Each(&[
                ("id", Plain), ("display_name", Plain), ("capabilities", Plain),
                ("context_window", Plain),
            ])),
            ("config_schema", Plain),
        ])),
        ("capabilities", Each(&[
            ("kind", Plain), ("name", Plain), ("permissions", Plain), ("params", Plain),
        ])),
    ])),
];

#[rustfmt::skip]
pub(super) const INFO: Struct = &[
    ("build", One(&[("backend", Plain), ("features", Plain), ("version", Plain)])),
    ("capabilities", Each(&[("kind", Plain), ("name", Plain), ("modes", Plain)])),
    ("models", Each(&[("id", Plain), ("display_name", Plain), ("installed", Plain)])),
];

pub(super) const SIDECAR: Struct = &[("args", Plain), ("language", Plain)];

pub(super) const COMPLETION: Struct =
    &[("content", Plain), ("stop_reason", Plain), ("usage", Plain)];

/// `value` with an object in place of each list that stands for a struct.
pub(super) fn with_names(value: &Value, fields: Struct) -> Value {
    let mut value = value.clone();
    name_items(&mut value, fields);
    value
}

fn name_items(value: &mut Value, fields: Struct) {
    if let Some(items) = value.as_array_mut().filter(|it| it.len() <= fields.len()) {
        *value = fields.iter().map(|it| it.0).zip(items.drain(..)).collect();
    }
    for (key, member) in fields {
        match (member, value.get_mut(key)) {
            (One(inner), Some(one)) => name_items(one, inner),
            (Each(inner), Some(Value::Array(items))) => {
                items.iter_mut().for_each(|item| name_items(item, inner));
            }
            _ => {}
        }
    }
}
