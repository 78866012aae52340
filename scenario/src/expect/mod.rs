//! What a step expects, and whether that held.

mod matching;
mod shape;

use rehearsal_wire::yaml::Node;
use rehearsal_wire::yaml::read::{self, Entry, Read, mistake, unknown_key};
use serde_json::{Value, json};

pub(crate) use self::matching::Miss;
use self::shape::Shape;
pub(crate) use self::shape::{
    AFTER_CALL, AFTER_EXIT, AFTER_HOOK, AFTER_RUN, AFTER_TURN, Fields, HOOKS, flag,
};
use crate::placeholders::Values;

const FILES: &str = "files";

/// A step's `expect`, with its placeholders replaced.
#[derive(Default)]
pub(crate) struct Expect {
    /// The key, its shape and what is wanted.
    fields: Vec<(&'static str, Shape, Node)>,
    /// The path, and what is wanted.
    files: Vec<(String, Node)>,
}

impl Expect {
    /// `fields` are those that the kind of step called `step` has, besides `files`.
    pub(crate) fn read(node: &Node, step: &str, fields: Fields, values: Values<'_>) -> Read<Self> {
        let (node, mut expect) = (values.with_patterns().fill(node)?, Self::default());
        let keys = Vec::from_iter(fields.iter().map(|it| it.0).chain([FILES]));
        let what = format!("`expect` after `{step}`");
        for entry in shape::some_entries(
            &node,
            &format!("a mapping with keys among {}", keys.join(", ")),
        )? {
            match fields.iter().find(|it| it.0 == entry.name) {
                Some(&(key, shape)) => {
                    shape.check(entry.value, key)?;
                    expect.fields.push((key, shape, entry.value.clone()));
                }
                None if entry.name == FILES => expect.read_files(entry.value)?,
                None => return Err(unknown_key(&entry, &what, &keys)),
            }
        }
        Ok(expect)
    }

    fn read_files(&mut self, node: &Node) -> Read<()> {
        for entry in shape::some_entries(node, "a mapping of paths to their content")? {
            check_path(&entry)?;
            Shape::Text.check(entry.value, entry.name)?;
            self.files.push((entry.name.into(), entry.value.clone()));
        }
        Ok(())
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.fields.iter().any(|it| it.0 == key)
    }

    /// Whether it says that the list `key` is empty.
    pub(crate) fn wants_none(&self, key: &str) -> bool {
        let none = [json!([]), json!({"count": 0}), json!({"equals": []})];
        let is_none = |node| read::json(node).is_ok_and(|it| none.contains(&it));
        self.fields.iter().any(|it| it.0 == key && is_none(&it.2))
    }

    /// Each way in which `record` and the workspace differ from it. `file` gives null for a path that
    /// does not exist, or says why it cannot be read.
    pub(crate) fn misses(
        &self,
        record: &Value,
        file: impl Fn(&str) -> Result<Value, String>,
    ) -> Vec<Miss> {
        let fields = (self.fields.iter())
            .filter_map(|(key, shape, wanted)| matching::miss(wanted, *shape, &record[key], key));
        let files = self.files.iter().filter_map(|(path, wanted)| {
            let name = format!("the file {path}");
            match file(path) {
                Ok(content) => matching::miss(wanted, Shape::Text, &content, &name),
                Err(why) => Some(Miss::at(wanted, format!("{name} cannot be read: {why}"))),
            }
        });
        fields.chain(files).collect()
    }
}

/// Refuses a key that names a file outside its folder.
pub(crate) fn check_path(entry: &Entry<'_>) -> Read<()> {
    let name = entry.name;
    if name.starts_with(['~', '$']) || name.contains('*') || name.ends_with('/') {
        let problem = format!(
            "{name:?} has to be the plain path of one file within its folder; `run` can use a shell"
        );
        return Err(mistake(entry.key, problem));
    }
    let checked = rehearsal_agents::internal::check_path(entry.name.as_ref());
    checked.map_err(|why| mistake(entry.key, why.to_string()))
}

#[cfg(test)]
mod tests;
