//! Judging JSON Schemas that a plugin declares, and values against them.

use serde_json::Value;

/// Why a schema or a value did not pass.
#[derive(Debug)]
pub(crate) enum Unfit {
    #[cfg_attr(not(feature = "schema"), expect(dead_code))]
    Wrong(String),
    /// The fault, if there is one, cannot be told here.
    #[cfg_attr(not(feature = "schema"), expect(dead_code))]
    Unknown(String),
    #[cfg_attr(feature = "schema", expect(dead_code))]
    NoValidator,
}

/// The evidence for [`Unfit::NoValidator`].
pub(crate) const MISSING: &str = "it cannot be judged without rehearsal's feature `schema`";

#[derive(Clone, Copy, PartialEq)]
enum Formats {
    AsTheDialectSays,
    Asserted,
}

/// With no value, judges the schema alone. A bad schema leaves a value unknown.
pub(crate) fn judge(schema: &Value, value: Option<&Value>) -> Result<(), Unfit> {
    judge_by(schema, value, Formats::AsTheDialectSays)
}

/// Holds `value` to each `format` too, as the npm SDK's client does with a tool's output.
pub(crate) fn judge_with_formats(schema: &Value, value: &Value) -> Result<(), Unfit> {
    judge_by(schema, Some(value), Formats::Asserted)
}

#[cfg(not(feature = "schema"))]
fn judge_by(_: &Value, _: Option<&Value>, _: Formats) -> Result<(), Unfit> {
    Err(Unfit::NoValidator)
}

#[cfg(feature = "schema")]
fn judge_by(schema: &Value, value: Option<&Value>, formats: Formats) -> Result<(), Unfit> {
    let (mut schema, mut dropped) = (schema.clone(), Vec::new());
    drop_unsupported_patterns(&mut schema, &mut dropped);
    validate(schema, value, formats)?;
    match value.and(dropped.first()) {
        Some(pattern) => Err(Unfit::Unknown(format!(
            "the pattern {pattern} cannot be run here"
        ))),
        None => Ok(()),
    }
}

#[cfg(feature = "schema")]
fn validate(schema: Value, value: Option<&Value>, formats: Formats) -> Result<(), Unfit> {
    use boon::{CompileError, Compiler, Draft, Schemas, SchemeUrlLoader};

    const URL: &str = "urn:schema";
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.set_default_draft(Draft::V2020_12);
    if formats == Formats::Asserted {
        compiler.enable_format_assertions();
    }
    // The default would follow a plugin's `$ref` into the user's files.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    let compiled = match compiler.add_resource(URL, schema) {
        Ok(()) => compiler.compile(URL, &mut schemas),
        Err(error) => Err(error),
    };
    match (compiled, value) {
        (Ok(_), None) => Ok(()),
        (Ok(index), Some(value)) => {
            (schemas.validate(value, index)).map_err(|error| Unfit::Wrong(first_cause(&error)))
        }
        (Err(CompileError::ValidationError { src, .. }), None) => {
            Err(Unfit::Wrong(first_cause(&src)))
        }
        (
            Err(
                error
                @ (CompileError::JsonPointerNotFound(_) | CompileError::AnchorNotFound { .. }),
            ),
            None,
        ) => Err(Unfit::Wrong(error.to_string().replace(URL, ""))),
        (Err(error), _) => Err(Unfit::Unknown(error.to_string())),
    }
}

#[cfg(feature = "schema")]
fn first_cause(error: &boon::ValidationError<'_, '_>) -> String {
    match error.causes.first() {
        Some(cause) => first_cause(cause),
        None => format!("at `{}`: {}", error.instance_location, error.kind),
    }
}

/// JSON Schema's patterns are JavaScript's, and the validator's engine lacks look-around and
/// back-references. Takes out the valid ones that it cannot run, and lists them in `dropped`.
#[cfg(feature = "schema")]
fn drop_unsupported_patterns(schema: &mut Value, dropped: &mut Vec<Value>) {
    let is_unsupported = |pattern: &Value| {
        pattern
            .as_str()
            .is_some_and(rehearsal_vendors::hooks::is_a_pattern)
            && validate(
                serde_json::json!({"pattern": pattern}),
                None,
                Formats::AsTheDialectSays,
            )
            .is_err()
    };
    let inner: Vec<_> = match schema {
        Value::Object(members) => {
            if members.get("pattern").is_some_and(is_unsupported) {
                dropped.extend(members.remove("pattern"));
            }
            members.values_mut().collect()
        }
        Value::Array(items) => items.iter_mut().collect(),
        _ => return,
    };
    (inner.into_iter()).for_each(|it| drop_unsupported_patterns(it, dropped));
}
