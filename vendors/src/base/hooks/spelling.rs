//! Names that are nearly right. A hook would take a misspelt field for an absent one, and let the
//! event pass.

use serde_json::{Map, Value};

use super::payload::{fields, tool_input, tool_name};
use super::{HookRules, Session};
use crate::base::spelling::meant;

impl HookRules {
    /// Refuses an event, or one of the fields `given` for it, that is all but a real one. A name
    /// that is far from any may be newer than this crate, and is let through.
    pub(crate) fn check_spelling(
        &self,
        event: &str,
        given: &Map<String, Value>,
    ) -> Result<(), String> {
        if let Some(real) = self.meant_event(event) {
            return Err(format!("{event} is not an event; {real} is"));
        }
        let given = self.in_own_form(event, given.clone());
        let tool = tool_name(&given).map(|(key, name)| (key.clone(), name.clone()));
        let tool = Map::from_iter(tool);
        let usual = fields(&self.payload(self.own_name(event), &Session::default(), &tool));
        let own = keys(&usual).chain(self.kind(event).matched_field);
        if let Some((name, real)) = misspelt(&given, Vec::from_iter(own)) {
            return Err(format!("{name} is not a field of {event}; {real} is"));
        }
        let Some(Value::Object(input)) = tool_input(&given) else {
            return Ok(());
        };
        let sample = tool_input(&usual).map(fields).unwrap_or_default();
        // With no tool named, the input says which it is, and a misspelling would choose another.
        let own = if tool.is_empty() {
            self.tools.iter().flat_map(|it| it.needs).copied().collect()
        } else {
            keys(&sample).collect()
        };
        misspelt(input, own).map_or(Ok(()), |(name, real)| {
            Err(format!(
                "{name} is not a field of the tool's input; {real} is"
            ))
        })
    }

    pub(super) fn meant_event(&self, name: &str) -> Option<&'static str> {
        meant(name, self.event_names()).filter(|_| self.event_names().all(|it| it != name))
    }

    /// The name of the tool in these fields, as the agent itself has it.
    pub(crate) fn named_tool(&self, event: &str, given: &Map<String, Value>) -> Option<String> {
        let given = self.in_own_form(event, given.clone());
        tool_name(&given)?.1.as_str().map(Into::into)
    }
}

fn keys(object: &Map<String, Value>) -> impl Iterator<Item = &str> {
    object.keys().map(String::as_str)
}

/// A name that is given beside the real one is meant as it is.
fn misspelt<'a>(given: &'a Map<String, Value>, real: Vec<&'a str>) -> Option<(&'a str, &'a str)> {
    given.keys().find_map(|name| {
        let real = meant(name, real.iter().copied())?;
        (!given.contains_key(real)).then_some((name.as_str(), real))
    })
}
