//! Synaps extensions. Each `read` accepts what the host accepts, and otherwise says what is wrong.

mod derived;
pub mod events;
pub mod handshake;
pub mod hook;
pub mod manifest;
pub mod provider;
pub mod reader;
pub mod results;

use serde_json::Value;

use crate::manifest::{Field, Read};

/// Reads an object of a message with the manifests' reader, which names the field at fault.
fn read_object<T>(value: &Value, read: impl FnOnce(&Field<'_>) -> Read<T>) -> Result<T, String> {
    let outcome = Field::top("", value).and_then(|top| read(&top));
    outcome.map_err(|error| match error.field.as_str() {
        "" => format!("it {}", error.cause),
        field => format!("`{field}` {}", error.cause),
    })
}

fn not_blank(field: &Field<'_>) -> Read<String> {
    field.string_that("text that is not blank", |text| !text.trim().is_empty())
}

fn not_empty(field: &Field<'_>) -> Read<String> {
    field.string_that("text that is not empty", |text| !text.is_empty())
}

fn whole_number(field: &Field<'_>) -> Read<u64> {
    let number = field.value.and_then(Value::as_u64);
    number.map_or_else(|| field.must_be("a whole number"), Ok)
}

/// Unlike [`Field::each`], it refuses an absent list.
fn list<T>(field: &Field<'_>, read: impl FnMut(&Field<'_>) -> Read<T>) -> Read<Vec<T>> {
    if !field.is_given() {
        return field.must_be("a list");
    }
    field.each(read)
}

/// Any JSON, where absent is null.
fn any(field: &Field<'_>) -> Value {
    field.value.cloned().unwrap_or_default()
}

fn any_but_null(field: &Field<'_>) -> Option<Value> {
    field.value.filter(|value| !value.is_null()).cloned()
}

/// The name of a tool, a provider or a model.
fn is_id(id: &str) -> bool {
    let is_barred = |c: char| c == ':' || c.is_whitespace() || c.is_control();
    (1..=64).contains(&id.len()) && !id.contains(is_barred)
}

const AN_ID: &str = "1 to 64 bytes, with no colon or space";

/// Refuses an object unless these keys hold strings, or for the optional ones null.
fn strings(object: &Field<'_>, required: &[&str], optional: &[&str]) -> Read<()> {
    object.object()?;
    for key in required {
        object.get(key).string()?;
    }
    for key in optional {
        object.get(key).nullable(Field::string)?;
    }
    Ok(())
}
