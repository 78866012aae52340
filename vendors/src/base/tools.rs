//! What an agent does to an MCP server's tools before it offers them to a model.

use rehearsal_wire::apis::Api;
use rehearsal_wire::apis::schema::{change_each, items};
use serde_json::{Map, Value, json};

use super::requests::McpTool;

/// What is known of that for one agent.
#[derive(Debug)]
pub(crate) struct ToolRules {
    /// The format in which it asks the scripted model.
    pub(crate) api: Api,
    /// Its name for a tool, before any cut.
    pub(crate) name: fn(&McpTool) -> String,
    pub(crate) longest_name: usize,
    pub(crate) too_long: TooLong,
    /// Whether it keeps both of two tools whose names it spells alike.
    pub(crate) tells_apart: bool,
    /// Whether it drops all of a server's tools if that lists one name twice.
    pub(crate) needs_unique_names: bool,
    /// Whether it sends only the tools that the model has searched for.
    pub(crate) defers: bool,
    /// Makes those of its changes that bear on the API's rules. An error says why it drops the tool.
    pub(crate) schema: fn(&mut Schema) -> Result<(), String>,
}

/// What becomes of a name that is too long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TooLong {
    Dropped,
    /// It is cut, and stays unlike the others.
    Cut,
    /// Its middle gives way to three dots.
    Elided,
}

impl ToolRules {
    /// For an agent that changes nothing.
    pub(crate) const fn plain(api: Api, name: fn(&McpTool) -> String) -> Self {
        Self {
            api,
            name,
            longest_name: usize::MAX,
            too_long: TooLong::Cut,
            tells_apart: false,
            needs_unique_names: false,
            defers: false,
            schema: |_| Ok(()),
        }
    }
}

/// A tool's schema on its way to the model.
#[derive(Debug)]
pub(crate) struct Schema {
    pub(crate) value: Value,
    /// What the agent has done to it, each after "it".
    pub(crate) changes: Vec<String>,
}

impl Schema {
    fn note(&mut self, change: String) {
        if !self.changes.contains(&change) {
            self.changes.push(change);
        }
    }

    /// `change` says what it did to one of the schemas within, if anything.
    pub(crate) fn each(&mut self, change: impl Fn(&mut Map<String, Value>) -> Option<String>) {
        let mut changes = Vec::new();
        change_each(&mut self.value, &mut |it| changes.extend(change(it)));
        changes.into_iter().for_each(|it| self.note(it));
    }

    pub(crate) fn remove_from_root(&mut self, keywords: &[&str]) {
        for keyword in keywords {
            let members = self.value.as_object_mut();
            if members.and_then(|it| it.remove(*keyword)).is_some() {
                self.note(format!("takes `{keyword}` out of the root of its schema"));
            }
        }
    }

    /// The model is told nothing else by this, so it is not noted.
    pub(crate) fn add_properties(&mut self) {
        if let Some(members) = self.value.as_object_mut() {
            members.entry("properties").or_insert(json!({}));
        }
    }

    /// Lets an array without `items` hold anything, and a tuple hold its kinds in any order. An
    /// array that may also be of another type is passed over.
    pub(crate) fn loosen_arrays(&mut self) {
        self.each(|it| {
            it.get("type").filter(|kind| *kind == "array")?;
            let own = it.entry("items").or_insert(json!({}));
            own.as_array()?;
            *own = json!({"anyOf": items(own)});
            Some("turns a list of `items` into `anyOf`".into())
        });
    }
}
