//! The commands that a plugin has run beside a session.

use rehearsal_wire::manifest::{Field, Read};

use super::super::hooks::OPTION;
use crate::base::plugin::{Action, Effect, Folder, Notes, Part, Syntax, items, only};

pub(super) fn of_file(folder: &mut Folder<'_>, file: &str) {
    if let Some(source) = folder.values(Part::Monitors, Effect::Unread, file, Syntax::Json) {
        let mut notes = folder.notes(Part::Monitors, &source);
        of_list(&source.top(), Effect::Unread, &mut notes);
    }
}

/// `effect` is that of a monitor that is not well declared.
pub(super) fn of_list(list: &Field<'_>, effect: Effect, notes: &mut Notes<'_, '_>) {
    let mut names = Vec::new();
    for field in notes.keep(effect, items(list)).unwrap_or_default() {
        match notes.keep(effect, command(&field, &mut names)) {
            Some(line) if line.contains(&format!("${{{OPTION}")) => {
                let cause = format!("uses ${{{OPTION}…}}, which Claude Code refuses in a monitor");
                notes.add(Effect::Dropped, &field, cause);
            }
            Some(line) => notes.runs(
                &field,
                Action::Shell {
                    shell: "/bin/sh",
                    line,
                },
            ),
            None => {}
        }
    }
}

fn command(field: &Field<'_>, names: &mut Vec<String>) -> Read<String> {
    let name = only(field, "name command description when")?.get("name");
    name.unique(name.string()?, names)?;
    field.get("description").string()?;
    let is_a_time = |it: &str| {
        it == "always"
            || it
                .strip_prefix("on-skill-invoke:")
                .is_some_and(|it| !it.is_empty())
    };
    let when = |it: &Field<'_>| it.string_that("always, or on-skill-invoke:SKILL", is_a_time);
    field.get("when").optional(when)?;
    field.get("command").string()
}
