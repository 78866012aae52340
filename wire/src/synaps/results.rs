//! The results of `info.get`, `sidecar.spawn_args` and the settings editor.

use serde::Serialize;
use serde_json::Value;

use super::derived::{INFO, SIDECAR, with_names};
use super::{list, read_object, strings, whole_number};
use crate::manifest::Field;

/// How a plugin wants its sidecar started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "SidecarSpawnArgs")]
pub struct SidecarArgs {
    /// Its arguments.
    pub args: Vec<String>,
    /// The language that it works in.
    pub language: Option<String>,
}

/// Reads the result of `sidecar.spawn_args`.
pub fn read_sidecar_args(result: &Value) -> Result<SidecarArgs, String> {
    read_object(&with_names(result, SIDECAR), |top| {
        Ok(SidecarArgs {
            args: top.get("args").each(Field::string)?,
            language: top.get("language").nullable(Field::string)?,
        })
    })
}

/// Looks at the result of `info.get`.
pub fn check_info(result: &Value) -> Result<(), String> {
    read_object(&with_names(result, INFO), |top| {
        top.get("build").nullable(|build| {
            strings(build, &["backend"], &[])?;
            build.get("version").optional(Field::string)?;
            build.get("features").each(Field::string)
        })?;
        top.get("capabilities").each(|item| {
            strings(item, &["kind", "name"], &[])?;
            item.get("modes").each(Field::string)
        })?;
        top.get("models").each(|item| {
            strings(item, &["id"], &["display_name"])?;
            item.get("installed").optional(Field::flag)
        })
    })
    .map(drop)
}

/// Looks at what an editor draws, which is bare or under `render`.
pub fn check_render(result: &Value) -> Result<(), String> {
    read_object(result.get("render").unwrap_or(result), |top| {
        strings(top, &[], &["footer"])?;
        top.get("cursor").nullable(whole_number)?;
        list(&top.get("rows"), |row| {
            strings(row, &["label"], &["marker"])?;
            row.get("selectable").optional(Field::flag)
        })
    })
    .map(drop)
}
