//! The `*.backendplugin.json` file that tells a host about one executable.
//!
//! [`Manifest::parse`] accepts and rejects what the real host does, in the same order of rules.

mod decode;
mod rules;

use std::fmt;

use serde::Serialize;

use crate::manifest::excerpt;

/// The one value that `schema` may have.
pub const SCHEMA: &str = "golip.backendplugin.manifest/v1";

/// A host looks only at files whose names end in this.
pub const FILE_SUFFIX: &str = ".backendplugin.json";

/// The largest manifest that a host reads.
pub const MAX_BYTES: usize = 256 << 10;

/// A manifest. Values are kept as text, so that one which breaks a rule can be written too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Manifest {
    /// [`SCHEMA`].
    pub schema: String,
    /// Unique among all that a host discovers.
    pub plugin_id: String,
    /// Free text, not empty.
    pub version: String,
    /// Free text.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub build_id: String,
    /// Relative to the root, with `/` between its segments.
    pub executable: String,
    /// Of the whole executable, in lowercase hex.
    pub sha256: String,
    /// Always 1.
    pub protocol_major: u32,
    /// The real host calls anything above 0 incompatible.
    pub protocol_min_minor: u32,
    /// At least `protocol_min_minor`.
    pub protocol_max_minor: u32,
    /// Where the executable runs.
    pub platforms: Vec<Platform>,
    /// The backend kinds that it serves.
    pub exports: Vec<Export>,
    /// No host supports any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<Extension>,
}

/// An operating system and an architecture, under Go's names for them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Platform {
    /// `linux`, `darwin` or `windows`.
    pub os: String,
    /// `amd64` or `arm64`.
    pub arch: String,
}

/// One backend kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Export {
    /// What a row of the host's `plugins.backends` asks for.
    pub kind: String,
    /// Free text.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub display_name: String,
    /// Free text.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// `static`, `workload`, `oauth_user`, `none` or `unknown`.
    pub credential_mode: String,
    /// `any` or `local_only`.
    pub access_scope: String,
    /// `per_instance` or `shared_artifact`.
    pub process_sharing: String,
    /// Empty, `inference` or `agent_runtime`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub execution_class: String,
    /// Informational.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub experimental: bool,
    /// Informational.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deprecated: bool,
}

/// A named addition to the format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Extension {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: u32,
}

impl Manifest {
    /// Reads and validates a manifest file's bytes.
    #[doc(alias = "ParseStrict", alias = "ParseStrictBytes")]
    pub fn parse(bytes: &[u8]) -> Result<Self, ManifestError> {
        let manifest = decode::decode(bytes)?;
        manifest.validate()?;
        Ok(manifest)
    }

    /// Finds the first rule that the values break.
    pub fn validate(&self) -> Result<(), ManifestError> {
        rules::check(self)
    }

    /// The text of the file, whether or not it is valid.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a manifest is plain data") + "\n"
    }
}

impl Platform {
    /// The platform that this code was compiled for.
    pub fn current() -> Self {
        let os = match std::env::consts::OS {
            "macos" => "darwin",
            other => other,
        };
        let arch = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        Self {
            os: os.into(),
            arch: arch.into(),
        }
    }
}

/// Why a host rejects a manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManifestError {
    /// The error that the real host gives.
    pub class: ErrorClass,
    /// Such as `exports[1].kind`. Empty when the fault is in the file as a whole.
    pub field: String,
    /// What is wrong, as the rest of a sentence about the field.
    pub cause: String,
}

impl std::fmt::Display for ManifestError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let field = if self.field.is_empty() {
            "the manifest"
        } else {
            &self.field
        };
        write!(f, "{field} {} ({})", self.cause, self.class)
    }
}

impl std::error::Error for ManifestError {}

/// The real host's ten manifest errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    /// Bad JSON, a wrong type, or a value with no class of its own.
    InvalidManifest,
    /// `schema` is not [`SCHEMA`].
    UnknownSchema,
    /// A key that the format does not have.
    UnknownField,
    /// A top-level key that would pass arguments, settings or secrets.
    ForbiddenField,
    /// Any entry in `extensions`.
    UnsupportedExtension,
    /// A size or a count is out of range.
    BoundsExceeded,
    /// Two exports share a kind.
    DuplicateExport,
    /// `executable` is not a plain relative path to a native program.
    InvalidExecutable,
    /// `sha256` is not 64 hex digits.
    InvalidDigest,
    /// An unknown `os` or `arch`.
    InvalidPlatform,
}

impl ErrorClass {
    fn at(self, field: impl Into<String>, cause: impl Into<String>) -> ManifestError {
        ManifestError {
            class: self,
            field: field.into(),
            cause: cause.into(),
        }
    }
}

impl fmt::Display for ErrorClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InvalidManifest => "invalid_manifest",
            Self::UnknownSchema => "unknown_schema",
            Self::UnknownField => "unknown_field",
            Self::ForbiddenField => "forbidden_field",
            Self::UnsupportedExtension => "unsupported_extension",
            Self::BoundsExceeded => "bounds_exceeded",
            Self::DuplicateExport => "duplicate_export",
            Self::InvalidExecutable => "invalid_executable",
            Self::InvalidDigest => "invalid_digest",
            Self::InvalidPlatform => "invalid_platform",
        })
    }
}

/// Lowercases as Go does, one character for one: `İ` becomes a bare `i`.
fn lowercase(text: &str) -> String {
    text.chars()
        .filter_map(|c| c.to_lowercase().next())
        .collect()
}
