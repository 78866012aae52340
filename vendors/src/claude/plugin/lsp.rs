//! The language servers that a plugin declares.

use rehearsal_wire::manifest::{Field, Read};

use crate::base::plugin::{Action, Effect, Folder, Launch, Notes, Part, Syntax, members, only};

pub(super) const FILE: &str = ".lsp.json";

const KEYS: &str = "command args extensionToLanguage transport env initializationOptions settings \
    workspaceFolder startupTimeout shutdownTimeout requestTimeout restartOnCrash maxRestarts diagnostics";

pub(super) fn of_file(folder: &mut Folder<'_>, file: &str) {
    if let Some(source) = folder.object(Part::LspServers, Effect::Unread, file, Syntax::Json) {
        let mut notes = folder.notes(Part::LspServers, &source);
        of_names(&source.top(), Effect::Unread, &mut notes);
    }
}

/// `effect` is that of a server that is not well declared.
pub(super) fn of_names(names: &Field<'_>, effect: Effect, notes: &mut Notes<'_, '_>) {
    for (_, field) in members(names) {
        if let Some(argv) = notes.keep(effect, server(&field)) {
            notes.runs(&field, Action::Exec(argv));
        }
    }
}

fn server(field: &Field<'_>) -> Read<Vec<String>> {
    let is_one_program = |it: &str| it.starts_with('/') || !it.contains(' ');
    let command = field.object()?.get("command");
    command.string_that("one program, with its arguments in `args`", is_one_program)?;
    let languages = only(field, KEYS)?.get("extensionToLanguage");
    if members(&languages).is_empty() {
        return languages.must_be(r#"an object such as {".go": "go"}"#);
    }
    for (extension, language) in members(&languages) {
        language.string()?;
        if !extension.starts_with('.') {
            return language.fail("has to start with a dot");
        }
    }
    field
        .get("transport")
        .optional(|it| it.one_of(&["stdio", "socket"]))?;
    Ok(Launch::read(field)?.argv)
}
