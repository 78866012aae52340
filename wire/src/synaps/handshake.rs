//! What a plugin declares in its reply to `initialize`.

use serde::Serialize;
use serde_json::Value;

use super::derived::{INITIALIZE, with_names};
use super::{AN_ID, any, is_id, not_blank, read_object, whole_number};
use crate::manifest::{Field, Read};

/// What a plugin declares in its reply to `initialize`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "InitializeCapabilitiesResult")]
pub struct Declarations {
    /// Its tools.
    pub tools: Vec<Tool>,
    /// Its model providers.
    pub providers: Vec<Provider>,
    /// What else it can do.
    pub capabilities: Vec<Capability>,
}

/// A tool that a plugin offers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "RegisteredExtensionToolSpec")]
pub struct Tool {
    /// Without the plugin's prefix.
    pub name: String,
    /// What the model is told.
    pub description: String,
    /// The JSON Schema of its input.
    pub input_schema: Value,
}

/// A source of models that a plugin offers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "RegisteredProviderSpec")]
pub struct Provider {
    /// Without the plugin's prefix.
    pub id: String,
    /// Its name for people.
    pub display_name: String,
    /// What it is.
    pub description: String,
    /// One or more.
    pub models: Vec<Model>,
    /// The JSON Schema of the settings that it needs.
    pub config_schema: Option<Value>,
}

/// One model of a [`Provider`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "RegisteredProviderModelSpec")]
pub struct Model {
    /// Without any prefix.
    pub id: String,
    /// Its name for people.
    pub display_name: Option<String>,
    /// In tokens.
    pub context_window: Option<u64>,
    /// The flags `streaming` and `tool_use`, or null.
    pub capabilities: Value,
}

/// Something that a plugin can do, of a kind that its author names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "CapabilityDeclaration")]
pub struct Capability {
    /// Such as `ocr`.
    pub kind: String,
    /// Its name for people.
    pub name: String,
    /// Those that it needs.
    pub permissions: Vec<String>,
    /// Anything, or null.
    pub params: Value,
}

/// Reads the result of `initialize`.
pub fn read(result: &Value) -> Result<Declarations, String> {
    read_object(&with_names(result, INITIALIZE), |top| {
        let version = top.get("protocol_version");
        if version.value.and_then(Value::as_u64) != Some(1) {
            return version.must_be("1");
        }
        let lists = top.get("capabilities");
        lists.optional(Field::object)?;
        let (mut names, mut ids) = (Vec::new(), Vec::new());
        Ok(Declarations {
            tools: lists.get("tools").each(|item| tool(item, &mut names))?,
            providers: (lists.get("providers")).each(|item| provider(item, &mut ids))?,
            capabilities: lists.get("capabilities").each(capability)?,
        })
    })
}

/// Each permission that the declarations need, with what needs it.
pub fn needs(declared: &Declarations) -> Vec<(String, &str)> {
    let tool = (declared.tools.first()).map(|it| ("tool", &it.name, "tools.register"));
    let provider =
        (declared.providers.first()).map(|it| ("provider", &it.id, "providers.register"));
    let others = (declared.capabilities.iter())
        .flat_map(|it| (it.permissions.iter()).map(|needed| ("capability", &it.name, &**needed)));
    let all = tool.into_iter().chain(provider).chain(others);
    all.map(|(kind, name, needed)| (format!("the {kind} {name:?}"), needed))
        .collect()
}

/// The host trims an id to judge it, and keeps it as it is written.
fn unique_id(field: &Field<'_>, seen: &mut Vec<String>) -> Read<String> {
    let id = field.string_that(AN_ID, |id| is_id(id.trim()))?;
    field.unique(id.trim().to_owned(), seen)?;
    Ok(id)
}

fn tool(item: &Field<'_>, seen: &mut Vec<String>) -> Read<Tool> {
    Ok(Tool {
        name: unique_id(&item.object()?.get("name"), seen)?,
        description: not_blank(&item.get("description"))?,
        input_schema: item.get("input_schema").schema()?,
    })
}

fn provider(item: &Field<'_>, seen: &mut Vec<String>) -> Read<Provider> {
    let id = item.object()?.get("id");
    id.string_that("made of a-z, 0-9, _ and -", |id| {
        (id.trim().chars()).all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-'))
    })?;
    let mut model_ids = Vec::new();
    let models = (item.get("models")).each(|item| model(item, &mut model_ids))?;
    if models.is_empty() {
        return item.get("models").must_be("a list of at least one model");
    }
    let required = item.get("config_schema").get("required");
    if required.value.is_some_and(Value::is_array) {
        required.each(Field::string)?;
    }
    Ok(Provider {
        id: unique_id(&id, seen)?,
        display_name: not_blank(&item.get("display_name"))?,
        description: not_blank(&item.get("description"))?,
        models,
        config_schema: item.get("config_schema").nullable(Field::schema)?,
    })
}

fn model(item: &Field<'_>, seen: &mut Vec<String>) -> Read<Model> {
    Ok(Model {
        id: unique_id(&item.object()?.get("id"), seen)?,
        display_name: item.get("display_name").nullable(Field::string)?,
        context_window: item.get("context_window").nullable(whole_number)?,
        capabilities: any(&item.get("capabilities")),
    })
}

fn capability(item: &Field<'_>) -> Read<Capability> {
    let known = super::manifest::permissions();
    Ok(Capability {
        kind: not_blank(&item.object()?.get("kind"))?,
        name: not_blank(&item.get("name"))?,
        permissions: item.get("permissions").each(|name| name.one_of(&known))?,
        params: any(&item.get("params")),
    })
}
