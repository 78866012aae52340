//! The code that OpenCode loads into itself: plugins, and the tools beside them.

use rehearsal_wire::manifest::Field;

use super::{PACKAGE_FILE, spellings};
use crate::base::plugin::{
    Effect, Folder, Notes, Part, Source, Syntax, glance_at_text, joined, stem,
};

/// Those of the files that it finds by itself.
pub(super) const SUFFIXES: [&str; 2] = [".js", ".ts"];
const INDEXES: [&str; 5] = [
    "index.ts",
    "index.tsx",
    "index.js",
    "index.mjs",
    "index.cjs",
];

/// Reads those of the config directory `dir`.
pub(super) fn of_dir(folder: &mut Folder<'_>, dir: &str) {
    for name in ["plugins", "tools"].into_iter().flat_map(spellings) {
        for file in SUFFIXES
            .map(|it| folder.files_in(&joined(dir, name), it))
            .concat()
        {
            load(folder, &file);
        }
    }
    for name in spellings("plugins") {
        strays(folder, &joined(dir, name));
    }
}

fn load(folder: &mut Folder<'_>, file: &str) {
    let source = Source::empty(folder.shown(file));
    (folder.notes(Part::Modules, &source)).module(&source.top(), file);
}

/// What no other module of the folder names is not merely imported.
fn strays(folder: &mut Folder<'_>, dir: &str) {
    let beside = folder.files_in(dir, "");
    let is_imported = |folder: &Folder<'_>, path: &str| {
        let mut others = beside.iter().filter(|it| *it != path);
        others.any(|it| glance_at_text(folder.root, it).contains(&format!("/{}", stem(path))))
    };
    for path in folder.entries(dir) {
        let index = INDEXES
            .iter()
            .map(|it| joined(&path, it))
            .find(|it| folder.has(it));
        let is_a_module = [".mjs", ".cjs", ".mts", ".tsx"]
            .iter()
            .any(|it| path.ends_with(it));
        if let Some(file) = index.or(is_a_module.then(|| path.clone()))
            && !folder.uses(&file)
            && !is_imported(folder, &path)
        {
            let why =
                format!(": only .js and .ts files directly in {dir} are, unless `plugin` names it");
            folder.stray(Effect::Unread, &file, &why);
        }
    }
}

/// Reads the file or the package at `path`, which `field` of a config names.
pub(super) fn at_path(field: &Field<'_>, path: &str, notes: &mut Notes<'_, '_>) {
    let Some(path) = notes.file(field, path) else {
        return;
    };
    if !notes.folder.root.join(&path).is_dir() {
        notes.module(field, &path);
    } else if notes.folder.has(&joined(&path, PACKAGE_FILE)) {
        of_package(notes.folder, &path);
    } else if !index(notes.folder, &path) {
        notes.add(
            Effect::Dropped,
            field,
            "names a folder that has no package.json and no index",
        );
    }
}

fn index(folder: &mut Folder<'_>, dir: &str) -> bool {
    let file = INDEXES
        .iter()
        .map(|it| joined(dir, it))
        .find(|it| folder.has(it));
    file.map(|it| load(folder, &it)).is_some()
}

pub(super) fn of_package(folder: &mut Folder<'_>, dir: &str) {
    let file = joined(dir, PACKAGE_FILE);
    let Some(source) = folder.object(Part::Manifest, Effect::Fatal, &file, Syntax::MarkedJson)
    else {
        return;
    };
    let (top, mut notes) = (source.top(), folder.notes(Part::Modules, &source));
    if dir.is_empty() {
        notes.describes(&top, &[]);
    }
    let is_a_path = |it: &Field<'_>| it.string().is_ok();
    let export = |key| {
        let whole = top.get("exports").get(key);
        [whole.get("import"), whole.get("default"), whole]
            .into_iter()
            .find(is_a_path)
    };
    let server = export("./server").or(Some(top.get("main")).filter(is_a_path));
    let mut entries = Vec::from_iter(server.into_iter().chain(export("./tui")));
    if entries.is_empty() && !index(notes.folder, dir) {
        entries.extend(export(".").or(Some(top.get("exports")).filter(is_a_path)));
        let effect = if entries.is_empty() {
            Effect::Dropped
        } else {
            Effect::Advice
        };
        notes.add(
            effect,
            &top.get("main"),
            r#"is missing, and so is "./server" in `exports`"#,
        );
    }
    for field in entries {
        let path = joined(dir, &field.string().unwrap_or_default());
        let whole = ["", ".js", ".ts", "/index.js"].map(|end| format!("{path}{end}"));
        let found = whole.iter().find(|it| notes.folder.root.join(it).is_file());
        if let Some(file) = notes.built_file(&field, found.unwrap_or(&path)) {
            notes.module(&field, &file);
        }
    }
}
