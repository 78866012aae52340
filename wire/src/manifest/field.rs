//! A place in a manifest, which knows its own name and so can say what is wrong there.

#![allow(
    missing_docs,
    reason = "each reader is named for the value that it wants"
)]

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde_json::Value;

use super::{ManifestError, excerpt};

pub type Read<T> = Result<T, ManifestError>;

/// A key or an item, which may be absent.
#[derive(Clone, Debug)]
pub struct Field<'j> {
    file: &'static str,
    path: String,
    pub value: Option<&'j Value>,
}

impl<'j> Field<'j> {
    pub fn top(file: &'static str, value: &'j Value) -> Read<Self> {
        Self {
            file,
            ..Self::any(value)
        }
        .object()
    }

    /// The whole of a file that may hold any value.
    pub fn any(value: &'j Value) -> Self {
        let (file, path, value) = ("", String::new(), Some(value));
        Self { file, path, value }
    }

    /// Such as `tools[1].name`.
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn at(&self, index: usize) -> Self {
        self.child(
            &format!("[{index}]"),
            self.value.and_then(|it| it.get(index)),
        )
    }

    pub fn get(&self, key: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        let step = format!("{dot}{}", excerpt(key).escape_debug());
        self.child(&step, self.value.and_then(|value| value.get(key)))
    }

    fn child(&self, step: &str, value: Option<&'j Value>) -> Self {
        let (file, path) = (self.file, format!("{}{step}", self.path));
        Self { file, path, value }
    }

    pub fn fail<T>(&self, cause: impl Into<String>) -> Read<T> {
        Err(ManifestError {
            file: self.file,
            field: self.path.clone(),
            cause: cause.into(),
        })
    }

    /// Fails with what was wanted, and what is there instead.
    pub fn must_be<T>(&self, wanted: impl Display) -> Read<T> {
        self.fail(match self.value {
            None => format!("is missing; it must be {wanted}"),
            Some(found) => format!("must be {wanted}, not {}", excerpt(&found.to_string())),
        })
    }

    pub fn is_given(&self) -> bool {
        self.value.is_some()
    }

    /// Reads it if it is there. `null` is there, and so has to pass `read`.
    pub fn optional<T>(&self, read: impl FnOnce(&Self) -> Read<T>) -> Read<Option<T>> {
        self.value.map(|_| read(self)).transpose()
    }

    /// Reads it if it is there and not `null`.
    pub fn nullable<T>(&self, read: impl FnOnce(&Self) -> Read<T>) -> Read<Option<T>> {
        let value = self.value.filter(|value| !value.is_null());
        value.map(|_| read(self)).transpose()
    }

    pub fn object(&self) -> Read<Self> {
        match self.value {
            Some(Value::Object(_)) => Ok(self.clone()),
            _ => self.must_be("an object"),
        }
    }

    /// A copy of an object that is not looked into.
    pub fn schema(&self) -> Read<Value> {
        Ok(self.object()?.value.cloned().unwrap_or_default())
    }

    pub fn string(&self) -> Read<String> {
        match self.value {
            Some(Value::String(text)) => Ok(text.clone()),
            _ => self.must_be("a string"),
        }
    }

    /// A string, as it is written, that `accept` accepts.
    pub fn string_that(
        &self,
        wanted: impl Display,
        accept: impl FnOnce(&str) -> bool,
    ) -> Read<String> {
        match self.value {
            Some(Value::String(text)) if accept(text) => Ok(text.clone()),
            _ => self.must_be(wanted),
        }
    }

    pub fn one_of(&self, names: &[&str]) -> Read<String> {
        let wanted = match names {
            [only] => format!("{only:?}"),
            _ => format!("one of {}", names.join(", ")),
        };
        self.string_that(wanted, |text| names.contains(&text))
    }

    pub fn flag(&self) -> Read<bool> {
        let flag = self.value.and_then(Value::as_bool);
        flag.map_or_else(|| self.must_be("true or false"), Ok)
    }

    pub fn integer(&self, range: RangeInclusive<i64>) -> Read<i64> {
        match self.value.and_then(Value::as_i64) {
            Some(number) if range.contains(&number) => Ok(number),
            _ => self.must_be(format_args!(
                "a whole number from {} to {}",
                range.start(),
                range.end()
            )),
        }
    }

    /// Reads each item of a list. An absent list is empty.
    pub fn each<T>(&self, read: impl FnMut(&Self) -> Read<T>) -> Read<Vec<T>> {
        self.each_of_at_most(usize::MAX, read)
    }

    pub fn each_of_at_most<T>(
        &self,
        limit: usize,
        mut read: impl FnMut(&Self) -> Read<T>,
    ) -> Read<Vec<T>> {
        let items = match self.value {
            None => &[][..],
            Some(Value::Array(items)) => items,
            Some(_) => return self.must_be("a list"),
        };
        if items.len() > limit {
            let count = items.len();
            return self.fail(format!("has {count} items, and the limit is {limit}"));
        }
        (0..items.len())
            .map(|index| read(&self.at(index)))
            .collect()
    }

    /// Reads each member of an object. An absent object is empty.
    pub fn members<T, C: FromIterator<(String, T)>>(
        &self,
        mut read: impl FnMut(&Self) -> Read<T>,
    ) -> Read<C> {
        self.optional(Self::object)?;
        let members = self.value.and_then(Value::as_object).into_iter().flatten();
        members
            .map(|(key, _)| Ok((key.clone(), read(&self.get(key))?)))
            .collect()
    }

    /// Refuses a `name` that is in `seen`, and otherwise adds it.
    pub fn unique(&self, name: String, seen: &mut Vec<String>) -> Read<String> {
        if seen.contains(&name) {
            return self.fail(format!("repeats {name:?}"));
        }
        seen.push(name.clone());
        Ok(name)
    }
}
