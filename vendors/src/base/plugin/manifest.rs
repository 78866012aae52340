//! What manifests have in common.

use std::path::Path;

use rehearsal_wire::file;
use rehearsal_wire::manifest::Field;
use serde_json::Value;

use super::{DocumentKind, Effect, Notes, Part, Source, inside, members, one_or_more};
use crate::base::spelling::meant;

/// No manifest is anywhere near this long.
const LIMIT: usize = 1 << 20;

/// A manifest's text, for telling whose a folder is. One that cannot be read is empty.
pub(crate) fn glance_at_text(root: &Path, file: &str) -> String {
    let bytes = file::read(&root.join(file), LIMIT).unwrap_or_default();
    (String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}')).into()
}

/// The same, as values. One that is not JSON is `null`.
pub(crate) fn glance(root: &Path, file: &str) -> Value {
    serde_json::from_str(&glance_at_text(root, file)).unwrap_or_default()
}

impl Notes<'_, '_> {
    /// Takes the plugin's name, and advises each of the `wanted` fields, which only describe it.
    pub(crate) fn describes(&mut self, top: &Field<'_>, wanted: &[&str]) {
        if let Ok(name) = super::words(&top.get("name")) {
            self.folder.plugin.name = name;
        }
        for field in wanted.iter().map(|key| top.get(key)) {
            (self.of(Part::Metadata)).keep(Effect::Advice, field.string());
        }
    }

    /// Finds the keys that just miss one of the `components`, and so declare nothing.
    pub(crate) fn misspelt(&mut self, top: &Field<'_>, components: &str) {
        for (key, field) in members(top) {
            if let Some(real) =
                meant(key, components.split(' ')).filter(|it| !top.get(it).is_given())
            {
                self.add(
                    Effect::Dropped,
                    &field,
                    format!("is not a field; {real} is"),
                );
            }
        }
    }

    /// Notes a field that the agent ignores, unless it only names the `usual` place of its part.
    pub(crate) fn ignored(&mut self, effect: Effect, field: &Field<'_>, usual: &str) {
        let is_harmless = |it: &Field<'_>| match it.string() {
            Ok(path) => inside(path.as_ref())
                .is_some_and(|it| it.starts_with(usual) || self.folder.uses(&it.to_string_lossy())),
            Err(_) => members(it).is_empty(),
        };
        if !one_or_more(field).iter().all(is_harmless) {
            self.add(effect, field, format!("is ignored; only {usual} is read"));
        }
    }

    /// Like [`file`](Self::file), for a path in a `package.json`, which a build may be yet to make.
    pub(crate) fn built_file(&mut self, field: &Field<'_>, path: &str) -> Option<String> {
        let scripts = &self.source.value["scripts"];
        let builds = ["build", "prepare", "prepack", "prepublishOnly"];
        let first = inside(path.as_ref()).and_then(|it| Some(it.iter().next()?.to_owned()));
        if builds.iter().any(|it| scripts[it].is_string())
            && first.is_some_and(|it| !self.folder.root.join(it).exists())
        {
            let cause = format!("names {path}, which is not there; build the package to check it");
            self.add(Effect::Advice, field, cause);
            return None;
        }
        self.file(field, path)
    }

    /// Loads the files that are in every request. `declared` takes the place of the `usual` one.
    pub(crate) fn context_files(&mut self, declared: &Field<'_>, usual: &str) {
        let is_declared = declared.value.is_some_and(|it| !it.is_null() && it != "");
        let mut files = Vec::from_iter((!is_declared).then(|| usual.to_owned()));
        for field in one_or_more(declared).iter().filter(|_| is_declared) {
            let is_within = |it: &str| !it.trim().is_empty() && !it.contains("..");
            let path = self.keep(
                Effect::Dropped,
                field.string_that("a path inside the extension", is_within),
            );
            files.extend(path.and_then(|it| self.file(field, &it)));
        }
        let folder = &mut *self.folder;
        for file in files {
            if let Some(text) = folder.bytes(Part::Documents, Effect::Unread, &file) {
                let source = Source::empty(folder.shown(&file));
                folder
                    .loads(DocumentKind::Context, &file, &source)
                    .is_hidden = text.trim_ascii().is_empty();
            }
        }
    }
}
