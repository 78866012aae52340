//! The types that an agent wants of a file's fields.

use rehearsal_wire::manifest::{Field, Read};
use serde_json::Value;

/// What a field has to hold, if it is there.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    Text,
    Flag,
    Number,
    /// A whole number above 0.
    Count,
    Object,
    Texts,
    TextOrTexts,
    /// An object of strings.
    TextMap,
    OneOf(&'static [&'static str]),
}

/// Each has the keys of its fields, with spaces between them.
pub(crate) type Shapes<'s> = &'s [(&'s str, Shape)];

impl Shape {
    fn check(self, field: &Field<'_>) -> Read<()> {
        match self {
            Self::Text => field.string().map(drop),
            Self::Flag => field.flag().map(drop),
            Self::Number if field.value.is_some_and(Value::is_number) => Ok(()),
            Self::Number => field.must_be("a number"),
            Self::Count => field.integer(1..=i32::MAX.into()).map(drop),
            Self::Object => field.object().map(drop),
            Self::Texts => field.each(Field::string).map(drop),
            Self::TextOrTexts => (Self::Text.check(field).or(Self::Texts.check(field)))
                .or_else(|_| field.must_be("a string or a list of strings")),
            Self::TextMap => field.members::<_, Vec<_>>(Field::string).map(drop),
            Self::OneOf(names) => field.one_of(names).map(drop),
        }
    }
}

/// Holds each field that is there to its shape.
pub(crate) fn shaped(holder: &Field<'_>, shapes: Shapes<'_>) -> Read<()> {
    fields(holder, shapes).try_for_each(|(it, shape)| it.optional(|it| shape.check(it)).map(drop))
}

/// Like [`shaped`], for an agent that takes `null` for a field that is absent.
pub(crate) fn shaped_or_null(holder: &Field<'_>, shapes: Shapes<'_>) -> Read<()> {
    fields(holder, shapes).try_for_each(|(it, shape)| it.nullable(|it| shape.check(it)).map(drop))
}

fn fields<'j>(holder: &Field<'j>, shapes: Shapes<'_>) -> impl Iterator<Item = (Field<'j>, Shape)> {
    (shapes.iter())
        .flat_map(|(keys, shape)| keys.split_whitespace().map(|key| (holder.get(key), *shape)))
}

/// A string, or the text of a number or a flag.
pub(crate) fn scalar(field: &Field<'_>) -> Read<String> {
    match field.value {
        Some(value @ (Value::Number(_) | Value::Bool(_))) => Ok(value.to_string()),
        _ => field.string(),
    }
}

/// A string with more than spaces in it.
pub(crate) fn words(field: &Field<'_>) -> Read<String> {
    field.string_that("some text", |it| !it.trim().is_empty())
}

/// A string of ASCII letters, digits and the characters of `marks`.
pub(crate) fn made_of(field: &Field<'_>, marks: &str) -> Read<String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || marks.contains(c);
    let wanted = format!("made of letters, digits and any of `{marks}`");
    field.string_that(wanted, |it| !it.is_empty() && it.chars().all(is_allowed))
}

/// Whether it has lower-case letters, digits and the characters of `marks`, and no others.
pub(crate) fn is_lower_case(name: &str, marks: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || marks.contains(c);
    !name.is_empty() && name.chars().all(is_allowed)
}

/// `text` is that of `field`.
pub(crate) fn at_most(field: &Field<'_>, text: &str, limit: usize) -> Read<()> {
    match text.chars().count() {
        count if count > limit => {
            field.fail(format!("has {count} characters, and the limit is {limit}"))
        }
        _ => Ok(()),
    }
}
