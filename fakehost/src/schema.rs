//! Judging JSON Schemas that a plugin declares, and values against them.

use serde_json::Value;

/// Why a schema or a value did not pass.
#[derive(Debug)]
pub(crate) enum Unfit {
    #[cfg_attr(not(feature = "schema"), expect(dead_code))]
    Wrong(String),
    /// The fault, if there is one, cannot be told here.
    Unknown(String),
}

#[cfg(not(feature = "schema"))]
pub(crate) fn judge(_: &Value, _: Option<&Value>) -> Result<(), Unfit> {
    Err(Unfit::Unknown("it needs the feature `schema`".into()))
}

/// With no value, judges the schema alone. A bad schema leaves a value unknown.
#[cfg(feature = "schema")]
pub(crate) fn judge(schema: &Value, value: Option<&Value>) -> Result<(), Unfit> {
    use boon::{CompileError, Compiler, Draft, Schemas, SchemeUrlLoader};

    const URL: &str = "urn:schema";
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.set_default_draft(Draft::V2020_12);
    // The default would follow a plugin's `$ref` into the user's files.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    let mut schema = schema.clone();
    drop_backtracking_patterns(&mut schema);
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

/// JSON Schema allows look-around and back-references, and the validator's engine has neither.
#[cfg(feature = "schema")]
fn drop_backtracking_patterns(schema: &mut Value) {
    const MARKS: [&str; 6] = ["(?=", "(?!", "(?<=", "(?<!", r"\1", r"\k<"];
    match schema {
        Value::Object(members) => {
            let pattern = members.get("pattern").and_then(Value::as_str);
            if pattern.is_some_and(|pattern| MARKS.iter().any(|mark| pattern.contains(mark))) {
                members.remove("pattern");
            }
            members.values_mut().for_each(drop_backtracking_patterns);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_backtracking_patterns),
        _ => {}
    }
}
