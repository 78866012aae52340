//! `extension.deferred`: what a plugin declares so that it need not be started before it is used.

use serde_json::Value;

use super::require;
use crate::manifest::{Field, Read};
use crate::synaps::{AN_ID, is_id, not_blank};

const MAX_SCHEMA_BYTES: usize = 64 << 10;

/// Declarations that `initialize` has to repeat, when the host defers the start.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deferred {
    /// Its tools.
    pub tools: Vec<DeferredTool>,
    /// The ids of its providers.
    pub providers: Vec<String>,
    /// The ids of its context providers.
    pub context_providers: Vec<String>,
    /// `hook` or `user`.
    pub lifecycle: Option<String>,
}

/// A tool that the model is told of before its plugin runs.
#[derive(Clone, Debug, PartialEq)]
pub struct DeferredTool {
    /// Without the plugin's prefix.
    pub name: String,
    /// Not blank.
    pub description: String,
    /// An object.
    pub input_schema: Value,
}

pub(super) fn read(
    extension: &Field<'_>,
    permissions: &[String],
    has_hooks: bool,
) -> Read<Option<Deferred>> {
    let (block, old_list) = (extension.get("deferred"), extension.get("tools"));
    let activation = extension.get("activation");
    let is_activated = activation
        .nullable(|name| name.one_of(&["deferred"]))?
        .is_some();
    let has_old_tools = !old_list.each(|_| Ok(()))?.is_empty();
    match block.nullable(Field::object)? {
        Some(_) if is_activated || has_old_tools => {
            block.fail("cannot go with `tools` or `activation`, which are its old spelling")
        }
        Some(_) => declarations(&block, permissions, has_hooks).map(Some),
        None if has_old_tools => Ok(Some(Deferred {
            tools: tools(&old_list, permissions)?,
            ..Deferred::default()
        })),
        None if is_activated => activation.fail("needs `tools` beside it"),
        None => Ok(None),
    }
}

fn declarations(block: &Field<'_>, permissions: &[String], has_hooks: bool) -> Read<Deferred> {
    let ids = |key: &str, limit, read: fn(&Field<'_>) -> Read<String>| {
        let mut seen = Vec::new();
        block.get(key).each_of_at_most(limit, |item| {
            require(item, &format!("{key}.register"), permissions)?;
            item.get("id").unique(read(&item.object()?)?, &mut seen)
        })
    };
    let lifecycle = block.get("lifecycle");
    let deferred = Deferred {
        tools: tools(&block.get("tools"), permissions)?,
        providers: ids("providers", 16, provider)?,
        context_providers: ids("context_providers", 8, context_provider)?,
        lifecycle: lifecycle.nullable(|name| name.one_of(&["hook", "user"]))?,
    };
    match deferred.lifecycle.as_deref() {
        Some("hook") if !has_hooks => lifecycle.fail("is \"hook\", and there are no hooks"),
        Some("user") if !deferred.tools.is_empty() || !deferred.providers.is_empty() => {
            lifecycle.fail("is \"user\", which excludes tools and providers")
        }
        _ => Ok(deferred),
    }
}

fn tools(list: &Field<'_>, permissions: &[String]) -> Read<Vec<DeferredTool>> {
    let mut seen = Vec::new();
    list.each_of_at_most(256, |item| {
        require(item, "tools.register", permissions)?;
        let (name, about) = (item.object()?.get("name"), item.get("description"));
        not_blank(&about)?;
        Ok(DeferredTool {
            name: name.unique(id(&name)?, &mut seen)?,
            description: description(item)?,
            input_schema: schema(&item.get("input_schema"))?,
        })
    })
}

fn provider(item: &Field<'_>) -> Read<String> {
    line(&item.get("display_name"), 1, 256)?;
    description(item)?;
    item.get("config_schema").nullable(schema)?;
    let (models, mut seen) = (item.get("models"), Vec::new());
    models.each_of_at_most(64, |model| {
        let name = model.object()?.get("id");
        name.unique(id(&name)?, &mut seen)?;
        let shown = model.get("display_name");
        shown.nullable(|name| line(name, 0, 256))?;
        let window = model.get("context_window");
        window.nullable(|size| size.integer(0..=i64::MAX))?;
        let flags = model.get("capabilities");
        flags.nullable(|flags| flags.members::<_, Vec<_>>(Field::flag))
    })?;
    if seen.is_empty() {
        return models.must_be("a list of at least one model");
    }
    id(&item.get("id"))
}

fn context_provider(item: &Field<'_>) -> Read<String> {
    line(&item.get("capability"), 1, 128)?;
    description(item)?;
    item.get("schema_version").integer(1..=u32::MAX.into())?;
    let wanted = "1 to 128 ASCII characters, with no colon or space";
    item.get("id").string_that(wanted, |id| {
        (1..=128).contains(&id.len()) && id.bytes().all(|b| b.is_ascii_graphic() && b != b':')
    })
}

fn id(field: &Field<'_>) -> Read<String> {
    field.string_that(AN_ID, is_id)
}

fn line(field: &Field<'_>, least: usize, most: usize) -> Read<String> {
    field.string_that(format!("one line of {least} to {most} bytes"), |text| {
        (least..=most).contains(&text.len()) && !text.contains(char::is_control)
    })
}

fn description(item: &Field<'_>) -> Read<String> {
    let fits = |text: &str| (1..=1024).contains(&text.len());
    item.get("description")
        .string_that("text of 1 to 1024 bytes", fits)
}

fn schema(field: &Field<'_>) -> Read<Value> {
    let schema = field.schema()?;
    match schema.to_string().len() {
        ..=MAX_SCHEMA_BYTES => Ok(schema),
        size => field.fail(format!(
            "takes {size} bytes, and the limit is {MAX_SCHEMA_BYTES}"
        )),
    }
}
