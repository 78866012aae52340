//! `extension.config`: the settings that a plugin asks for.

use serde_json::Value;

use super::any_but_null;
use crate::manifest::{Field, Read};

/// Each of these, with `_API_KEY` after it, is one of the host's own credentials.
const HOST_KEYS: &str = "ANTHROPIC CEREBRAS CHUTES CODESTRAL DEEPINFRA DEEPSEEK FIREWORKS GEMINI \
    GOOGLE GROQ HUGGINGFACE HYPERBOLIC INFERX KIMI LOCAL META MISTRAL MOONSHOT NVIDIA OPENAI \
    OPENROUTER PERPLEXITY PPLX SAMBANOVA SCALEWAY SILICONFLOW TOGETHER XAI";

const OTHER_HOST_SECRETS: &str = "ALL_PROXY AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY \
    AWS_SESSION_TOKEN DEEPINFRA_TOKEN HF_TOKEN HTTPS_PROXY HTTP_PROXY NO_PROXY \
    OPENAI_CODEX_ACCESS_TOKEN OVH_AI_ENDPOINTS_ACCESS_TOKEN";

/// One setting.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigEntry {
    /// Trimmed.
    pub key: String,
    /// Whether the load fails when nothing gives it a value.
    pub required: bool,
    /// The value of last resort.
    pub default: Option<Value>,
    /// A variable to take it from. The host ignores a name that is not in upper case.
    pub secret_env: Option<String>,
    /// Whether the host fills in its project's root instead.
    pub is_project_root: bool,
}

/// The variable that overrides every other source of a plugin's setting.
pub fn override_variable(id: &str, key: &str) -> String {
    let name = format!("SYNAPS_EXTENSION_{id}_{key}");
    name.replace('-', "_").to_ascii_uppercase()
}

pub(super) fn read(list: &Field<'_>, id: &str) -> Read<Vec<ConfigEntry>> {
    let own_variables = list.each(|item| Ok(override_variable(id, &key(item)?)))?;
    list.each(|item| {
        let kinds = ["string", "bool", "number"];
        item.get("type").nullable(|kind| kind.one_of(&kinds))?;
        item.get("description").nullable(Field::string)?;
        let context = item.get("host_context");
        let context = context.nullable(|name| name.one_of(&["project_root"]))?;
        let secret_env = item.get("secret_env").nullable(|name| match context {
            Some(_) => name.fail("cannot go with host_context"),
            None => secret_variable(name, &own_variables),
        })?;
        Ok(ConfigEntry {
            key: key(item)?,
            required: item.get("required").optional(Field::flag)? == Some(true),
            default: any_but_null(&item.get("default")),
            secret_env: secret_env.flatten(),
            is_project_root: context.is_some(),
        })
    })
}

fn key(item: &Field<'_>) -> Read<String> {
    let wanted = "a name with no dot, slash or space";
    let key = item.object()?.get("key").string_that(wanted, |key| {
        !key.trim().is_empty() && !key.trim().contains(['.', '/', ' '])
    })?;
    Ok(key.trim().to_owned())
}

fn secret_variable(field: &Field<'_>, own: &[String]) -> Read<Option<String>> {
    let name = field.string()?.trim().to_owned();
    let listed = |list: &str, name: &str| list.split(' ').any(|known| known == name);
    let provider = name.strip_suffix("_API_KEY");
    if !name.starts_with(|c| matches!(c, 'A'..='Z' | '_'))
        || name.contains(|c| !matches!(c, 'A'..='Z' | '0'..='9' | '_'))
    {
        Ok(None)
    } else if name.starts_with("SYNAPS_") && !own.contains(&name) {
        field.fail(format!(
            "names {name}, and of the host's variables this plugin may read only {}",
            own.join(", ")
        ))
    } else if provider.is_some_and(|name| listed(HOST_KEYS, name))
        || listed(OTHER_HOST_SECRETS, &name)
    {
        field.fail(format!("names {name}, which is the host's own credential"))
    } else {
        Ok(Some(name))
    }
}
