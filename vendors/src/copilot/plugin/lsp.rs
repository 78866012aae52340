//! The language servers that a plugin declares.

use rehearsal_wire::manifest::{Field, Read};

use crate::base::plugin::{Action, Effect, Folder, Launch, Notes, Part, Syntax, members};

pub(super) const FILES: [&str; 3] = ["lsp.json", ".github/lsp.json", ".lsp.json"];

pub(super) fn read(declared: &Field<'_>, notes: &mut Notes<'_, '_>) {
    if declared.object().is_ok() {
        return of_names(declared, &mut notes.of(Part::LspServers));
    }
    let path = declared
        .string()
        .ok()
        .and_then(|it| notes.file(declared, &it));
    if let Some(file) = path.as_deref().or(notes.folder.first(&FILES)) {
        of_file(notes.folder, file);
    }
}

pub(super) fn of_file(folder: &mut Folder<'_>, file: &str) {
    let Some(source) = folder.object(Part::LspServers, Effect::Unread, file, Syntax::Json) else {
        return;
    };
    match source.top().get("lspServers").object() {
        Ok(names) => of_names(&names, &mut folder.notes(Part::LspServers, &source)),
        // That is how Claude Code has them.
        Err(_) => folder.leave(
            Effect::Unread,
            file,
            ": its servers have to be inside `lspServers`",
        ),
    }
}

fn of_names(names: &Field<'_>, notes: &mut Notes<'_, '_>) {
    for (_, field) in members(names) {
        if let Some(action) = notes.keep(Effect::Dropped, server(&field)) {
            notes.runs(&field, action);
        }
    }
}

fn server(field: &Field<'_>) -> Read<Action> {
    field.object()?.get("fileExtensions").object()?;
    for (key, shell) in [("bash", "bash"), ("powershell", "pwsh")] {
        if let Some(line) = field.get(key).optional(Field::string)? {
            return Ok(Action::Shell { shell, line });
        }
    }
    Ok(Action::Exec(Launch::read(field)?.argv))
}
