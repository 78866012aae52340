//! The `byob-plugin.json` that tells byob about one plugin. These rules come from reading the
//! host's source; none was run against it.

mod connector;
mod interface;
mod text;

use std::collections::BTreeMap;

pub use connector::Connector;
pub use interface::View;
use serde_json::{Value, json};
pub use text::is_inside;
use text::{Name, choice, inside, text};

use crate::manifest::{self, Field, ManifestError, Read};

/// Where the manifest is, within the plugin's folder.
pub const FILE: &str = "byob-plugin.json";

/// The largest manifest that the host reads.
pub const MAX_BYTES: usize = 1 << 20;

/// The events that a backend can subscribe to.
pub const EVENTS: [&str; 5] = [
    "chat_opened",
    "turn_started",
    "turn_finished",
    "step_done",
    "artifact_updated",
];

/// The stages of a turn that can have a hook.
pub const HOOKS: [&str; 5] = [
    "before_prompt",
    "before_request",
    "before_tool_call",
    "after_tool_call",
    "on_turn_end",
];

/// What a host needs of a manifest in order to run the plugin, trimmed and with its defaults.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    /// It need not be the folder's name.
    pub id: String,
    /// For people.
    pub name: String,
    /// Free text.
    pub version: String,
    /// Its long-lived process.
    pub backend: Option<Backend>,
    /// What the model can call.
    pub tools: Vec<Tool>,
    /// What the user can set.
    pub settings: Vec<Setting>,
    /// In the order of the file.
    pub hooks: Vec<Hook>,
    /// What it draws.
    pub views: Vec<View>,
    /// Its MCP servers, by name.
    pub connectors: BTreeMap<String, Connector>,
}

/// What serves a backend or a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Run {
    /// A Python script in the plugin's folder.
    Script(String),
    /// Any program. Only for a backend.
    Command(String),
    /// Code in the host, by id.
    Native(String),
    /// The plugin's backend. Only for a tool.
    Backend,
}

/// How the backend is started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backend {
    /// What runs.
    pub run: Run,
    /// After the script or the command.
    pub args: Vec<String>,
    /// Those of [`EVENTS`] that it hears from the start.
    pub events: Vec<String>,
}

/// A tool.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    /// What the model calls it.
    pub name: String,
    /// Empty only for a native tool.
    pub description: String,
    /// The schema of its arguments.
    pub params: Value,
    /// What serves it.
    pub run: Run,
    /// `read`, `write`, `network` or `execute`.
    pub access: String,
}

/// A value that reaches the plugin as a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// The variable's name.
    pub key: String,
    /// Whether `init` leaves it out.
    pub secret: bool,
    /// Whether the plugin is off without it.
    pub required: bool,
    /// As text. A list has an item on each line.
    pub default: Option<String>,
}

/// A place in a turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    /// One of [`HOOKS`].
    pub event: String,
    /// The lowest runs first.
    pub priority: i64,
    /// How long the backend has.
    pub timeout_ms: u64,
    /// Whether a failure halts the stage.
    pub fails_closed: bool,
    /// Only calls of these tools, or of any if empty.
    pub tools: Vec<String>,
    /// Code in the host that answers instead of the backend.
    pub native: Option<String>,
}

/// Decodes the file's bytes, and looks no further.
pub fn decode(bytes: &[u8]) -> Result<Value, ManifestError> {
    if bytes.len() > MAX_BYTES {
        return Err(ManifestError {
            file: FILE,
            field: String::new(),
            cause: format!("is larger than the limit of {MAX_BYTES} bytes"),
        });
    }
    manifest::decode(FILE, bytes)
}

impl Manifest {
    /// Reads and validates a manifest file's bytes.
    pub fn parse(bytes: &[u8]) -> Result<Self, ManifestError> {
        let json = decode(bytes)?;
        let top = Field::top(FILE, &json)?;
        let (id, name) = (Name::PLUGIN.read(&top.get("id"))?, text(&top.get("name"))?);
        let backend = top.get("backend").nullable(backend)?;
        let has_backend = backend.is_some();
        let version = top.get("version").optional(text::maybe_blank)?;
        let version = version.filter(|version| !version.is_empty());
        let hooks = top.get("hooks");
        Ok(Self {
            tools: top.get("tools").each(|item| tool(item, has_backend))?,
            connectors: top.get("mcpServers").members(connector::read)?,
            settings: top.get("settings").each(setting)?,
            hooks: hooks.each_of_at_most(16, |item| hook(item, has_backend))?,
            views: interface::read(&top, &name, has_backend)?,
            version: version.unwrap_or_else(|| "0.0.0".into()),
            id,
            name,
            backend,
        })
    }
}

fn backend(field: &Field<'_>) -> Read<Backend> {
    let [script, command, native] = ["run", "command", "native"].map(|key| field.get(key));
    let run = match (script.value, command.value, native.value) {
        _ if field.string().is_ok() => Run::Script(inside(field)?),
        (Some(_), None, None) => Run::Script(inside(&script)?),
        (None, Some(_), None) => Run::Command(text(&command)?),
        (None, None, Some(_)) => Run::Native(Name::NATIVE.read(&native)?),
        _ => return field.must_be("a script, or an object with one of run, command and native"),
    };
    Ok(Backend {
        run,
        args: field.get("args").each(Field::string)?,
        events: field.get("events").each(|name| name.one_of(&EVENTS))?,
    })
}

fn needs_backend<T>(field: &Field<'_>) -> Read<T> {
    field.fail("needs a backend, and the manifest has no `backend`")
}

fn tool(item: &Field<'_>, has_backend: bool) -> Read<Tool> {
    let native = item.object()?.get("native").optional(text)?;
    let name = match item.get("name") {
        name if !name.is_given() && native.is_some() => Name::TOOL.read(&item.get("native"))?,
        name => Name::TOOL.read(&name)?,
    };
    let field = item.get("run");
    let run = match (field.optional(inside)?, native) {
        (Some(path), _) if path != "backend" => Run::Script(path),
        (Some(_), _) if has_backend => Run::Backend,
        (Some(_), _) => return needs_backend(&field),
        (None, Some(id)) => Run::Native(id),
        (None, None) => return field.must_be("\"backend\" or a script"),
    };
    let is_native = matches!(run, Run::Native(_));
    item.get("title").optional(text)?;
    item.get("confirm").nullable(|field| match field.value {
        _ if is_native => field.fail("cannot be asked of a native tool"),
        Some(Value::Bool(_) | Value::String(_)) => Ok(()),
        Some(Value::Object(_)) => field.get("when").each(text).map(drop),
        _ => field.must_be("true, false, a warning or an object"),
    })?;
    let levels = ["read", "write", "network", "execute"];
    let access = item.get("access").nullable(|name| choice(name, &levels))?;
    let params = item.get("params").optional(Field::schema)?;
    Ok(Tool {
        name,
        description: match item.get("description") {
            about if is_native && !about.is_given() => String::new(),
            about => text(&about)?,
        },
        params: params.unwrap_or_else(|| json!({"type": "object", "properties": {}})),
        run,
        access: access.unwrap_or_else(|| "execute".into()),
    })
}

fn setting(item: &Field<'_>) -> Read<Setting> {
    let key = Name::SETTING.read(&item.object()?.get("key"))?;
    text(&item.get("label"))?;
    item.get("help").optional(text)?;
    let kinds = ["text", "number", "boolean", "directory", "file"];
    item.get("type").optional(|kind| choice(kind, &kinds))?;
    // The host takes these as JavaScript would, so that the string "false" is true.
    let is_truthy = |key| match item.get(key).value.unwrap_or(&Value::Null) {
        Value::Null | Value::Bool(false) => false,
        value => value != "" && value.as_f64() != Some(0.0),
    };
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let default = item.get("default").value.map(|value| match value {
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join("\n"),
        value => as_text(value),
    });
    Ok(Setting {
        key,
        secret: is_truthy("secret"),
        required: is_truthy("required"),
        default,
    })
}

fn hook(item: &Field<'_>, has_backend: bool) -> Read<Hook> {
    let event = choice(&item.object()?.get("event"), &HOOKS)?;
    let native = item.get("native").optional(|id| Name::NATIVE.read(id))?;
    if native.is_none() && !has_backend {
        return needs_backend(item);
    }
    let tools = item.get("tools").each(|name| Name::TOOL.read(name))?;
    if !tools.is_empty() && !event.ends_with("_tool_call") {
        let cause = format!("cannot filter {event}, which is not about a tool");
        return item.get("tools").fail(cause);
    }
    let number = |key, range| item.get(key).nullable(|number| number.integer(range));
    let fail = item.get("fail");
    let fail = fail.optional(|name| choice(name, &["open", "closed"]))?;
    Ok(Hook {
        event,
        priority: number("priority", -1_000_000..=1_000_000)?.unwrap_or(100),
        timeout_ms: number("timeout_ms", 1..=60_000)?.map_or(2000, i64::unsigned_abs),
        fails_closed: fail.as_deref() == Some("closed"),
        tools,
        native,
    })
}
