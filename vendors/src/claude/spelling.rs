//! Names that are nearly right. A hook would take a misspelt field for an absent one, and let the
//! event pass.

use serde_json::{Map, Value};

use super::event::KINDS;
use super::{Session, payload};
use crate::base::spelling::meant;

/// Refuses an event, or one of the fields `given` for it, that is all but a real one. A name that
/// is far from any may be newer than this crate, and is let through.
pub fn check_spelling(
    event: &str,
    session: &Session,
    given: &Map<String, Value>,
) -> Result<(), String> {
    if let Some(real) = meant(event, KINDS.iter().map(|kind| kind.name)) {
        return Err(format!("{event} is not an event; {real} is"));
    }
    let tool = given.get_key_value("tool_name");
    let tool = Map::from_iter(tool.map(|(key, name)| (key.clone(), name.clone())));
    let usual = payload(event, session, &tool);
    let kind = KINDS.iter().find(|kind| kind.name == event);
    let own = keys(&usual).chain(kind.and_then(|kind| kind.matched_field));
    if let Some((name, real)) = misspelt(given, Vec::from_iter(own)) {
        return Err(format!("{name} is not a field of {event}; {real} is"));
    }
    let Some(Value::Object(input)) = given.get("tool_input") else {
        return Ok(());
    };
    // With no tool named, the input says which it is, and a misspelling would choose another.
    let own = if tool.is_empty() {
        payload::TOOL_FIELDS.to_vec()
    } else {
        keys(&usual["tool_input"]).collect()
    };
    misspelt(input, own).map_or(Ok(()), |(name, real)| {
        Err(format!(
            "{name} is not a field of the tool's input; {real} is"
        ))
    })
}

fn keys(object: &Value) -> impl Iterator<Item = &str> {
    (object.as_object().into_iter().flatten()).map(|(key, _)| key.as_str())
}

/// A name that is given beside the real one is meant as it is.
fn misspelt<'a>(given: &'a Map<String, Value>, real: Vec<&'a str>) -> Option<(&'a str, &'a str)> {
    given.keys().find_map(|name| {
        let real = meant(name, real.iter().copied())?;
        (!given.contains_key(real)).then_some((name.as_str(), real))
    })
}
