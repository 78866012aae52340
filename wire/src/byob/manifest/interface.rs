//! The parts of a manifest that shape the host's interface. A fault in any of them rejects the
//! plugin, but only views reach its backend.

use super::needs_backend;
use super::text::{Name, choice, inside, is_inside, maybe_blank, text, text_that};
use crate::manifest::{Field, Read};

/// Something that the plugin draws, as `init` lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    /// Unique in the plugin.
    pub id: String,
    /// `pane`, `settings`, `status`, `card` or `artifact`.
    pub site: String,
    /// At most 80 characters.
    pub title: String,
    /// Its page, if the backend does not draw it.
    pub html: Option<String>,
}

impl View {
    /// One that no manifest declares.
    pub fn pane(id: &str) -> Self {
        Self {
            id: id.into(),
            site: "pane".into(),
            title: id.into(),
            html: None,
        }
    }
}

pub(super) fn read(top: &Field<'_>, name: &str, has_backend: bool) -> Read<Vec<View>> {
    let mut seen = Vec::new();
    let views = top.get("views").each_of_at_most(16, |item| {
        let view = view(&item.object()?, name, has_backend)?;
        item.get("id").unique(view.id.clone(), &mut seen)?;
        Ok(view)
    })?;
    top.get("renderers")
        .each_of_at_most(16, |item| renderer(&item.object()?, &views))?;
    artifact_types(top)?;
    environments(&top.get("environments"))?;
    descriptions(top)?;
    Ok(views)
}

fn view(item: &Field<'_>, plugin_name: &str, has_backend: bool) -> Read<View> {
    let sites = ["pane", "settings", "status", "card", "artifact"];
    let site = choice(&item.get("site"), &sites)?;
    let html = item.get("html").optional(inside)?;
    match html {
        None if !has_backend => return needs_backend(item),
        Some(_) if site != "pane" && site != "card" => {
            return item.get("html").fail("is only for a pane or a card");
        }
        _ => {}
    }
    item.get("icon").optional(maybe_blank)?;
    let id = item.get("id").optional(|id| Name::VIEW.read(id))?;
    let title = item.get("title").optional(maybe_blank)?;
    let title = title.as_deref().filter(|title| !title.is_empty());
    Ok(View {
        id: id.unwrap_or_else(|| site.clone()),
        title: title.unwrap_or(plugin_name).chars().take(80).collect(),
        html,
        site,
    })
}

fn content_type(field: &Field<'_>, allows_wildcard: bool) -> Read<String> {
    let is_token = |part: &str| {
        !part.is_empty()
            && !part.contains(|c: char| !c.is_ascii_alphanumeric() && !".+_-".contains(c))
    };
    let name = text_that(field, "a content type such as text/csv", |name| {
        let (major, minor) = name.split_once('/').unwrap_or_default();
        name.len() <= 128 && is_token(major) && (is_token(minor) || allows_wildcard && minor == "*")
    })?;
    Ok(name.to_ascii_lowercase())
}

fn renderer(item: &Field<'_>, views: &[View]) -> Read<String> {
    content_type(&item.get("type"), true)?;
    let wanted = "web, text, web:<file>, native:<id>, or view:<id of a view at the artifact site>";
    text_that(&item.get("renderer"), wanted, |name| {
        match name.split_once(':') {
            Some(("web", file)) => is_inside(file),
            Some(("native", id)) => Name::NATIVE.fits(id),
            Some(("view", id)) => views.iter().any(|v| v.id == id && v.site == "artifact"),
            _ => name == "web" || name == "text",
        }
    })
}

fn artifact_types(top: &Field<'_>) -> Read<Vec<()>> {
    let list = Some(top.get("artifact_types")).filter(Field::is_given);
    let list = list.unwrap_or_else(|| top.get("content_types"));
    let mut seen = Vec::new();
    list.each_of_at_most(16, |item| {
        let name = item.object()?.get("type");
        name.unique(content_type(&name, false)?, &mut seen)?;
        let native = item.get("native").optional(|id| Name::NATIVE.read(id))?;
        let suffixes = item.get("suffixes").each(|suffix| {
            text_that(suffix, "an ending such as .csv", |ending| {
                (2..=32).contains(&ending.len())
                    && ending.starts_with('.')
                    && !ending.contains(['/', '\\'])
            })
        })?;
        if native.is_none() && suffixes.is_empty() {
            return item.fail("needs `native` or `suffixes`");
        }
        for key in ["label", "describe", "pick"] {
            item.get(key).optional(maybe_blank)?;
        }
        item.get("guidance").optional(inside)?;
        item.get("binary").nullable(Field::flag).map(drop)
    })
}

fn environments(list: &Field<'_>) -> Read<Vec<()>> {
    let mut seen = Vec::new();
    list.each_of_at_most(8, |item| {
        let native = item.object()?.get("native");
        let is_native = native.optional(|id| Name::NATIVE.read(id))?.is_some();
        let id = Some(item.get("id")).filter(|id| id.is_given() || !is_native);
        let id = id.unwrap_or(native);
        id.unique(Name::ENVIRONMENT.read(&id)?, &mut seen)?;
        item.get("label").optional(maybe_blank)?;
        item.get("inputs").each(inside)?;
        item.get("args").each(Field::string)?;
        let detects = !item.get("detect").each(inside)?.is_empty();
        let command = item.get("command").optional(maybe_blank)?;
        if is_native || detects && command.is_some_and(|command| !command.is_empty()) {
            return Ok(());
        }
        item.fail("needs `native`, or both `detect` and `command`")
    })
}

fn descriptions(top: &Field<'_>) -> Read<()> {
    for key in ["description", "icon"] {
        top.get(key).optional(maybe_blank)?;
    }
    for key in ["author", "prompt"] {
        top.get(key).optional(text)?;
    }
    top.get("starters").each(|item| {
        text(&item.object()?.get("title"))?;
        text(&item.get("prompt"))
    })?;
    top.get("provides").nullable(|tag| Name::PLUGIN.read(tag))?;
    top.get("system_prompt")
        .nullable(|source| match source.object() {
            Ok(_) => Name::NATIVE.read(&source.get("native")),
            Err(_) => inside(source),
        })?;
    top.get("python").optional(|python| {
        let requirements = python.object()?.get("requirements");
        requirements.each_of_at_most(64, |spec| {
            let wanted = "one package, in a line of at most 512 bytes that is not an option";
            text_that(spec, wanted, |spec| {
                (1..=512).contains(&spec.len())
                    && !spec.starts_with('-')
                    && !spec.contains(['\n', '\r'])
            })
        })
    })?;
    Ok(())
}
