//! An event to fire.

use serde_json::{Map, Value};

/// An event, with the fields that matter to a test. Its payload gets all the others that Claude
/// Code sends. A bare name converts into one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "nothing happens until a host fires it"]
pub struct Event {
    pub(super) name: String,
    pub(super) fields: Map<String, Value>,
}

impl Event {
    /// One such as `PreToolUse`. A name that is all but right, of the event or of a field, is a
    /// mistake in the test, and [`Host::fire`](super::Host::fire) panics on it.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            fields: Map::new(),
        }
    }

    /// Sets `tool_name` and `tool_input`. A relative `file_path` is made absolute.
    pub fn tool(self, name: impl Into<String>, input: Value) -> Self {
        self.field("tool_name", name.into())
            .field("tool_input", input)
    }

    /// Sets or replaces any field at the top of the payload, such as `prompt`.
    pub fn field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.fields.insert(name.into(), value.into());
        self
    }
}

impl From<&str> for Event {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}
