//! What JSON manifests have in common: the file's syntax, and its errors.

mod field;
mod syntax;

pub use field::{Field, Read};
use serde_json::Value;

/// Why a host rejects a manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManifestError {
    /// The manifest's path within the plugin's folder.
    pub file: &'static str,
    /// Such as `tools[1].name`. Empty when the fault is in the file as a whole.
    pub field: String,
    /// What is wrong, as the rest of a sentence about the field.
    pub cause: String,
}

impl std::fmt::Display for ManifestError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let field = if self.field.is_empty() {
            "the file"
        } else {
            &self.field
        };
        write!(f, "{}: {field} {}", self.file, self.cause)
    }
}

impl std::error::Error for ManifestError {}

/// Decodes `file` as strictly as hosts do: UTF-8 with no byte order mark, and plain JSON.
pub fn decode(file: &'static str, bytes: &[u8]) -> Read<Value> {
    serde_json::from_slice(bytes).map_err(|error| ManifestError {
        file,
        field: String::new(),
        cause: syntax::explain(bytes, &error),
    })
}

/// A value for a message, cut so that a huge one does not bury the cause.
pub(crate) fn excerpt(value: &str) -> String {
    crate::text::cut(value, 80)
}
