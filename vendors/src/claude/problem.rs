//! What is wrong with a plugin's files, and what Claude Code does about it.

use rehearsal_wire::manifest::{Field, ManifestError, Read};

/// One fault in a plugin's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// What it is a fault of.
    pub part: Part,
    /// What comes of it.
    pub effect: Effect,
    /// The file, the field and the cause.
    pub text: String,
}

/// What a plugin declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Its name, and the paths of its components.
    Manifest,
    /// Its hooks, wherever they are declared.
    Hooks,
    /// Its MCP servers, wherever they are declared.
    Servers,
}

/// What comes of a [`Problem`]. Claude Code says nothing of any on stderr.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// None of the plugin loads.
    Fatal,
    /// That file is left out.
    Unread,
    /// That entry is left out.
    Dropped,
    /// The plugin works, but the vendor's validator warns.
    Advice,
}

/// Collects the problems of one part, in one file.
pub(super) struct Notes<'a> {
    pub(super) all: &'a mut Vec<Problem>,
    pub(super) part: Part,
    pub(super) file: &'a str,
}

impl Notes<'_> {
    /// The value, or else a note of why there is none.
    pub(super) fn keep<T>(&mut self, effect: Effect, read: Read<T>) -> Option<T> {
        let note = |error| {
            // A manifest can give a file any name, which the error cannot hold.
            let text = format!("{}{}", self.file, ManifestError { file: "", ..error });
            let part = self.part;
            self.all.push(Problem { part, effect, text });
        };
        read.map_err(note).ok()
    }

    pub(super) fn add(&mut self, effect: Effect, field: &Field<'_>, cause: impl Into<String>) {
        self.keep::<()>(effect, field.fail(cause));
    }

    /// The file and the field, as in `hooks/hooks.json: hooks.Stop[0]`.
    pub(super) fn place(&self, field: &Field<'_>) -> String {
        let path = field.fail::<()>("").err().map(|error| error.field);
        format!("{}: {}", self.file, path.unwrap_or_default())
    }
}

/// The members of an object, or none of anything else.
pub(super) fn members<'j>(field: &Field<'j>) -> Vec<(&'j str, Field<'j>)> {
    let object = field.value.and_then(|value| value.as_object());
    let keys = object.into_iter().flat_map(|object| object.keys());
    keys.map(|key| (key.as_str(), field.get(key))).collect()
}

/// The items of a list, which has to be there.
pub(super) fn items<'j>(field: &Field<'j>) -> Read<Vec<Field<'j>>> {
    if field.is_given() {
        field.each(|item| Ok(item.clone()))
    } else {
        field.must_be("a list")
    }
}
