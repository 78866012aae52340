//! Every small change to a message.

use serde_json::{Value, json};

/// A message with one thing changed.
pub struct Change {
    /// The JSON pointer of what was changed.
    pub at: String,
    /// What stands there now. Nothing does if it was removed.
    pub to: Option<Value>,
    pub message: Value,
}

pub fn all(message: &Value) -> Vec<Change> {
    let mut edits = Vec::new();
    collect(message, "", &mut edits);
    // Those make it another message, and have probes of their own.
    edits
        .retain(|(at, to)| !matches!((&**at, to), ("" | "/id" | "/method", _) | ("/result", None)));
    let apply = |(at, to): (String, Option<Value>)| {
        let mut message = message.clone();
        let (parent, key) = at.rsplit_once('/').unwrap();
        let key = key.replace("~1", "/");
        match (message.pointer_mut(parent).unwrap(), to.clone()) {
            (Value::Array(items), Some(to)) => items[key.parse::<usize>().unwrap()] = to,
            (Value::Array(items), None) => drop(items.remove(key.parse().unwrap())),
            (object, Some(to)) => object[key] = to,
            (object, None) => drop(object.as_object_mut().unwrap().remove(&key)),
        }
        Change { at, to, message }
    };
    edits.into_iter().map(apply).collect()
}

fn collect(value: &Value, at: &str, edits: &mut Vec<(String, Option<Value>)>) {
    let others = match value {
        Value::String(_) => json!([null, 7, "no such, thing!"]),
        Value::Number(_) => json!([null, "1 or so", -1, 1.5, 1e16]),
        Value::Bool(flag) => json!([null, "maybe", !flag]),
        Value::Array(_) => json!([null, "a", {}]),
        _ => json!([null, true, []]),
    };
    let others = others.as_array().unwrap().iter().cloned().map(Some);
    edits.extend(others.chain([None]).map(|to| (at.to_owned(), to)));
    if let Value::Object(members) = value {
        edits.push((format!("{at}/unheardOf"), Some(json!({}))));
        for (key, member) in members {
            collect(member, &format!("{at}/{}", key.replace('/', "~1")), edits);
        }
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        collect(item, &format!("{at}/{index}"), edits);
    }
}
