//! The `plugin.json` that tells Synaps about one plugin.
//!
//! The host reads it twice. One loader starts the `extension`, and reports what it rejects. The
//! other takes skills, commands and settings, and passes over a file that it cannot read.

mod catalog;
mod config;
mod deferred;

pub use config::{ConfigEntry, override_variable};
pub use deferred::{Deferred, DeferredTool};
use serde_json::Value;

use super::any_but_null;
use crate::manifest::{self, Field, ManifestError, Read};

/// Where the manifest is, within the plugin's folder.
pub const FILE: &str = ".synaps-plugin/plugin.json";

/// Each kind of hook, with the permission that subscribing to it needs.
pub const HOOKS: [(&str, &str); 7] = [
    ("before_tool_call", "tools.intercept"),
    ("after_tool_call", "tools.intercept"),
    ("before_message", "privacy.llm_content"),
    ("on_message_complete", "privacy.llm_content"),
    ("on_compaction", "privacy.llm_content"),
    ("on_session_start", "session.lifecycle"),
    ("on_session_end", "session.lifecycle"),
];

/// An extension with no hook needs one of these.
const CAPABILITIES: [&str; 10] = [
    "tools.register",
    "providers.register",
    "context_providers.register",
    "memory.read",
    "memory.write",
    "config.write",
    "config.subscribe",
    "audio.input",
    "audio.output",
    "session.drive",
];

const HOOK_PERMISSIONS: [&str; 4] = [
    "tools.intercept",
    "tools.transform_output",
    "privacy.llm_content",
    "session.lifecycle",
];

/// A manifest whose extension, if it has one, the host would start.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    /// The name that its skills and commands go by, or why the host passes over them.
    pub catalog_name: Result<String, ManifestError>,
    /// The process, if the plugin has one.
    pub extension: Option<Extension>,
}

/// How a plugin's process is started, and what it may do.
#[derive(Clone, Debug, PartialEq)]
pub struct Extension {
    /// Absolute, a bare name to find on `PATH`, or relative to the plugin's folder.
    pub command: String,
    /// As they are written.
    pub args: Vec<String>,
    /// All of them are granted.
    pub permissions: Vec<String>,
    /// What it subscribes to.
    pub hooks: Vec<Hook>,
    /// The keys of the `config` in `initialize`.
    pub config: Vec<ConfigEntry>,
    /// What it declares ahead of its first use, in either spelling.
    pub deferred: Option<Deferred>,
}

/// A subscription.
#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    /// One of [`HOOKS`].
    pub kind: String,
    /// Only calls of this tool.
    pub tool: Option<String>,
    /// Only inputs whose JSON text holds this.
    pub input_contains: Option<String>,
    /// Only this input.
    pub input_equals: Option<Value>,
}

/// Every permission that can be granted.
pub fn permissions() -> Vec<&'static str> {
    [&CAPABILITIES[..], &HOOK_PERMISSIONS].concat()
}

/// Decodes the file's bytes, and looks no further.
pub fn decode(bytes: &[u8]) -> Result<Value, ManifestError> {
    manifest::decode(FILE, bytes)
}

/// Whether the host takes a folder of this name for a leftover, and does not start its extension.
pub fn is_leftover(folder: &str) -> bool {
    let name = folder.to_ascii_lowercase();
    let endings = "backup update-backup bak disabled old orig tmp temp";
    let ending = name.rsplit_once('.').map(|(_, ending)| ending);
    name.contains(".backup.") || endings.split(' ').any(|known| Some(known) == ending)
}

impl Manifest {
    /// Reads the manifest of the plugin `id`, which is the name of its folder.
    pub fn parse(bytes: &[u8], id: &str) -> Result<Self, ManifestError> {
        let json = decode(bytes)?;
        let top = Field::top(FILE, &json)?;
        Ok(Self {
            extension: top
                .get("extension")
                .optional(|field| extension(&field.object()?, id))?,
            catalog_name: catalog::name(&top),
        })
    }
}

fn extension(field: &Field<'_>, id: &str) -> Read<Extension> {
    field.get("runtime").one_of(&["process"])?;
    let version = field.get("protocol_version");
    if version.value.is_some_and(|value| value.as_u64() != Some(1)) {
        return version.must_be("1");
    }
    let command = field.get("command");
    let command = command.string_that("a program", |text| !text.trim().is_empty())?;
    check_unused(field)?;

    let permissions = field.get("permissions").each(permission)?;
    let hooks = field.get("hooks").each(|item| hook(item, &permissions))?;
    let is_capability = |name: &String| CAPABILITIES.contains(&name.as_str());
    if hooks.is_empty() && !permissions.iter().any(is_capability) {
        return field.fail(format!(
            "must have a hook, or one of the permissions {}",
            CAPABILITIES.join(", ")
        ));
    }
    Ok(Extension {
        command,
        args: field.get("args").each(Field::string)?,
        config: config::read(&field.get("config"), id)?,
        deferred: deferred::read(field, &permissions, !hooks.is_empty())?,
        permissions,
        hooks,
    })
}

/// Loading makes no use of these, and yet fails on a wrong type. Discovery drops the theme's
/// tokens before their names and colours would be checked.
fn check_unused(field: &Field<'_>) -> Read<()> {
    field.get("setup").nullable(Field::string)?;
    let _: Vec<_> = field.get("theme_tokens").members(Field::string)?;
    let _: Vec<_> = field.get("prebuilt").members(|asset| {
        asset.object()?.get("url").string()?;
        asset.get("sha256").string()
    })?;
    Ok(())
}

fn permission(field: &Field<'_>) -> Read<String> {
    if field.string()? == "tools.override" {
        return field.fail("is \"tools.override\", which the host reserves and never grants");
    }
    field.one_of(&permissions())
}

/// Refuses `field` unless the permission that it needs is granted.
fn require(field: &Field<'_>, needed: &str, granted: &[String]) -> Read<()> {
    if granted.iter().any(|name| name == needed) {
        return Ok(());
    }
    field.fail(format!("needs {needed:?} in extension.permissions"))
}

fn hook(field: &Field<'_>, permissions: &[String]) -> Read<Hook> {
    let kind = field.object()?.get("hook");
    let kind = kind.one_of(&HOOKS.map(|(kind, _)| kind))?;
    for (_, needed) in HOOKS.iter().filter(|(name, _)| *name == kind) {
        require(field, needed, permissions)?;
    }
    let tool = field.get("tool").nullable(Field::string)?;
    if tool.is_some() && !kind.ends_with("_tool_call") {
        let cause = format!("cannot filter {kind}, which is not about a tool");
        return field.get("tool").fail(cause);
    }
    let matcher = field.get("match");
    let keys: Option<Vec<_>> = matcher.nullable(|matcher| matcher.members(|_| Ok(())))?;
    for (key, ()) in keys.unwrap_or_default() {
        if key != "input_contains" && key != "input_equals" {
            let cause = "is not a known key; those are input_contains and input_equals";
            return matcher.get(&key).fail(cause);
        }
    }
    Ok(Hook {
        kind,
        tool,
        input_contains: matcher.get("input_contains").nullable(Field::string)?,
        input_equals: any_but_null(&matcher.get("input_equals")),
    })
}
