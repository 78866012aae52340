//! Editing a manifest.

use serde_json::{Map, Value};

/// Applies a JSON merge patch: objects are merged, `null` removes, and all else replaces.
pub(crate) fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else {
        return target.clone_from(patch);
    };
    if !target.is_object() {
        *target = Map::new().into();
    }
    for (key, change) in changes {
        match (change, target.as_object_mut()) {
            (Value::Null, Some(members)) => drop(members.remove(key)),
            _ => merge(&mut target[key], change),
        }
    }
}

/// The list under `key`, made if it is not there.
pub(crate) fn list<'j>(object: &'j mut Value, key: &str) -> &'j mut Vec<Value> {
    let slot = &mut object[key];
    if !slot.is_array() {
        *slot = Value::Array(Vec::new());
    }
    slot.as_array_mut().expect("it was just made a list")
}

/// The item of the list under `key` that has the same `name` as `item`, which is added if none has.
pub(crate) fn find_or_add<'j>(
    object: &'j mut Value,
    key: &str,
    name: &str,
    item: Value,
) -> &'j mut Value {
    let items = list(object, key);
    match items.iter().position(|other| other[name] == item[name]) {
        Some(index) => &mut items[index],
        None => items.push_mut(item),
    }
}

/// A bare name is short for an object that has it under `key`.
pub(crate) fn named(key: &str, entry: Value) -> Value {
    match entry {
        Value::String(_) => serde_json::json!({ key: entry }),
        entry => entry,
    }
}

/// Pointers to the `command` of the object at `pointer`, and to each of its `args`.
pub(crate) fn command_line(manifest: &Value, pointer: &str) -> Vec<String> {
    let args = manifest.pointer(&format!("{pointer}/args"));
    let count = args.and_then(Value::as_array).map_or(0, Vec::len);
    let args = (0..count).map(|index| format!("{pointer}/args/{index}"));
    args.chain([format!("{pointer}/command")]).collect()
}

pub(crate) fn encode(manifest: &Value) -> Vec<u8> {
    format!("{manifest:#}\n").into_bytes()
}
