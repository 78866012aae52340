//! The fields that only the loader of skills, commands and settings reads.

use crate::manifest::{Field, Read};
use crate::synaps::strings;

/// The plugin's `name`, if that loader can read the file.
pub(super) fn name(top: &Field<'_>) -> Read<String> {
    strings(top, &["name"], &["version", "description"])?;
    let compatibility = top.get("compatibility");
    compatibility.nullable(|field| strings(field, &[], &["synaps", "extension_protocol"]))?;
    top.get("keybinds").each(|item| {
        item.get("action").optional(Field::string)?;
        let optional = ["command", "skill", "prompt", "script", "description"];
        strings(item, &["key"], &optional)
    })?;
    top.get("commands").each(command)?;
    for key in ["help_entries", "help"] {
        let required = ["id", "command", "title", "summary"];
        top.get(key)
            .each(|item| strings(item, &required, &["usage", "source"]))?;
    }
    top.get("provides").nullable(|provides| {
        let sidecar = provides.object()?.get("sidecar");
        sidecar.nullable(|sidecar| strings(sidecar, &["command"], &["setup"]))
    })?;
    top.get("settings").nullable(|settings| {
        settings.object()?.get("categories").each(category)?;
        settings.get("category").each(category)
    })?;
    top.get("name").string()
}

fn command(item: &Field<'_>) -> Read<()> {
    strings(item, &["name"], &["description"])?;
    let is_text = |key| item.get(key).string().is_ok();
    let is_list = |key| item.get(key).each(Field::string).is_ok();
    if (is_text("command") && is_list("args"))
        || is_text("tool")
        || (is_text("skill") && is_text("prompt"))
        || (item.get("interactive").flag().is_ok() && is_list("subcommands"))
    {
        return Ok(());
    }
    item.fail(
        "must have `command` with any `args` as strings, `tool`, `skill` with `prompt`, \
         or `interactive` with any `subcommands` as strings",
    )
}

fn category(item: &Field<'_>) -> Read<Vec<()>> {
    strings(item, &["id", "label"], &[])?;
    item.get("fields").each(|field| {
        strings(field, &["key", "label"], &["help"])?;
        let editors = ["text", "cycler", "picker", "custom"];
        field.get("editor").one_of(&editors)?;
        field.get("options").each(Field::string)?;
        field.get("numeric").optional(Field::flag).map(drop)
    })
}
