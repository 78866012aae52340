//! Skills, commands, subagents and output styles.

use std::path::Path;

use rehearsal_wire::manifest::{Field, Read};
use serde_json::Value;

use super::{body, hooks, manifest, tools};
use crate::base::plugin::{
    DocumentKind, Effect, Folder, Markdown, Notes, Part, SKILL_FILE, members, one_or_more,
};

/// Reads those of the manifest's `key` that are at or below `path`.
pub(super) fn at_path(folder: &mut Folder<'_>, key: &str, path: &str) {
    let kind = match key {
        "skills" => return skills(folder, path),
        "commands" => DocumentKind::Command,
        "agents" => DocumentKind::Subagent,
        "outputStyles" => DocumentKind::OutputStyle,
        _ => return,
    };
    folder.plugin.used.insert(folder.shown(path));
    for file in folder.files_under(path, ".md") {
        let (dir, leaf) = file.rsplit_once('/').unwrap_or(("", &file));
        // Folders on the way become a part of the name.
        let within = |it: &str| {
            it.strip_prefix(path)
                .unwrap_or(leaf)
                .trim_start_matches('/')
                .replace('/', ":")
        };
        if kind == DocumentKind::Command && folder.has(&format!("{dir}/{SKILL_FILE}")) {
            if leaf == SKILL_FILE {
                read(folder, DocumentKind::Skill, &file, &within(dir));
            }
        } else {
            let name = if file == path {
                leaf.into()
            } else {
                within(&file)
            };
            read(folder, kind, &file, name.trim_end_matches(".md"));
        }
    }
}

fn skills(folder: &mut Folder<'_>, path: &str) {
    let own = Path::new(path)
        .join(SKILL_FILE)
        .to_string_lossy()
        .into_owned();
    let files = if folder.has(&own) {
        vec![own]
    } else {
        folder.skill_files(path)
    };
    for file in files {
        folder.plugin.used.insert(folder.shown(path));
        let name = file.rsplit('/').nth(1).unwrap_or_default();
        read(folder, DocumentKind::Skill, &file, name);
    }
}

/// The plugin's folder may itself be its one skill.
pub(super) fn own_skill(folder: &mut Folder<'_>) {
    read(folder, DocumentKind::Skill, SKILL_FILE, "");
}

/// Reads the commands that a manifest has by name.
pub(super) fn of_names(names: &Field<'_>, notes: &mut Notes<'_, '_>) {
    for (name, field) in members(names) {
        let [source, content] = ["source", "content"].map(|key| field.get(key));
        if source.is_given() == content.is_given() {
            notes.add(Effect::Fatal, &field, "needs either `source` or `content`");
        } else if content.is_given() {
            notes.keep(Effect::Fatal, content.string());
            (notes
                .folder
                .loads(DocumentKind::Command, name, notes.source))
            .place = notes.source.place(field.path());
        } else if let Some(file) = manifest::path("commands", &source, notes) {
            read(notes.folder, DocumentKind::Command, &file, name);
        }
    }
}

/// `name` is the one that its place gives it, if any.
fn read(folder: &mut Folder<'_>, kind: DocumentKind, file: &str, name: &str) {
    let Some(markdown) = folder.markdown(file, true) else {
        return;
    };
    let Markdown { fields: source, .. } = &markdown;
    let (top, mut notes) = (source.top(), folder.notes(Part::Documents, source));
    if !source.value.is_null() && !source.value.is_object() {
        notes.add(
            Effect::Unread,
            &top,
            "needs front matter of `key: value` lines",
        );
    }
    for (key, field) in members(&top)
        .into_iter()
        .filter(|it| it.1.value != Some(&Value::Null))
    {
        notes.keep(Effect::Dropped, shape(key, &field));
    }
    let name = match (kind, top.get("name").string()) {
        (DocumentKind::Subagent, Ok(own)) => {
            format!("{}{own}", &name[..name.rfind(':').map_or(0, |at| at + 1)])
        }
        (_, own) if name.is_empty() => own.unwrap_or(notes.folder.plugin.name.clone()),
        _ => name.into(),
    };
    if kind == DocumentKind::Subagent && !notes.folder.plugin.is_project {
        for (key, effect) in [
            ("hooks", Effect::Dropped),
            ("mcpServers", Effect::Advice),
            ("permissionMode", Effect::Advice),
        ] {
            if top.get(key).is_given() {
                let problem = notes.add(effect, &top.get(key), "is ignored in a plugin's subagent");
                problem.unless_used = Some(problem.place.key());
            }
        }
    } else {
        hooks::of_events(&top.get("hooks"), Some(&name), &mut notes.of(Part::Hooks));
    }
    for key in ["allowed-tools", "tools", "disallowedTools"] {
        tools::check_names(&top.get(key), &mut notes);
    }
    if matches!(kind, DocumentKind::Skill | DocumentKind::Command) {
        body::check(folder, file, &markdown);
    }
    let is_described = folder.wants_description(&markdown);
    let flag = &source.value["disable-model-invocation"];
    let is_listed =
        is_described && source.value["description"] != "" && flag != true && flag != "true";
    // `paths` holds it back until such a file is touched.
    let is_hidden = !is_listed || !source.value["paths"].is_null();
    folder.loads(kind, &name, source).is_hidden = is_hidden && kind != DocumentKind::Subagent;
}

fn shape(key: &str, field: &Field<'_>) -> Read<()> {
    match key {
        "description"
            if field
                .value
                .is_some_and(|it| it.is_array() || it.is_object()) =>
        {
            field.fail("is not text")
        }
        "name" => field.string().map(drop),
        "shell" => field.one_of(&["bash", "powershell"]).map(drop),
        "hooks" => field.object().map(drop),
        "allowed-tools" if one_or_more(field).iter().any(|it| it.string().is_err()) => {
            field.must_be("a string or a list of strings")
        }
        _ => Ok(()),
    }
}
