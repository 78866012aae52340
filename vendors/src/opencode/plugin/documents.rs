//! Skills, commands, agents and instructions.

use rehearsal_wire::manifest::{Field, Read};

use super::spellings;
use crate::base::plugin::{
    Dialect, DocumentKind, Effect, Folder, Loaded, Notes, Part, Shape, Source, inside, joined,
    one_or_more, quote, shaped,
};

const SKILLS: Dialect = Dialect {
    mend: |lines| {
        let outer = lines.iter_mut().filter(|it| !it.starts_with(' '));
        outer.for_each(|line| quote(line, |it| it.contains(':')));
    },
    ..Dialect::STRICT
};

const COMMAND: [(&str, Shape); 2] = [
    ("description agent model variant", Shape::Text),
    ("subtask", Shape::Flag),
];
const AGENT: [(&str, Shape); 6] = [
    ("description model variant prompt", Shape::Text),
    ("temperature top_p", Shape::Number),
    ("disable hidden", Shape::Flag),
    ("steps maxSteps", Shape::Count),
    ("tools options", Shape::Object),
    ("mode", Shape::OneOf(&["subagent", "primary", "all"])),
];
const COLOURS: &str = "primary secondary accent success warning error info";
/// A config may change these, which are there without it.
const BUILT_IN: &str = "build plan title summary compaction";

/// Reads those of the config directory `dir`.
pub(super) fn read(folder: &mut Folder<'_>, dir: &str) {
    for path in spellings("skills").map(|it| joined(dir, it)) {
        skills(folder, &path);
        folder.stray_skills(&path, false);
    }
    for (name, kind) in [
        ("commands", DocumentKind::Command),
        ("agents", DocumentKind::Subagent),
    ] {
        for path in spellings(name).map(|it| joined(dir, it)) {
            for file in folder.files_under(&path, ".md") {
                let usual = file[path.len()..]
                    .trim_start_matches('/')
                    .trim_end_matches(".md");
                // One whose front matter is not YAML loads as if it had none.
                let Some(markdown) = folder.markdown_in(Dialect::STRICT, Effect::Advice, &file)
                else {
                    continue;
                };
                let (top, notes) = (
                    markdown.fields.top(),
                    &mut folder.notes(Part::Documents, &markdown.fields),
                );
                declare(
                    kind,
                    &top.get("name").string().unwrap_or(usual.into()),
                    &top,
                    notes,
                );
                folder.wants_description(&markdown);
            }
        }
    }
}

fn skills(folder: &mut Folder<'_>, dir: &str) {
    for file in folder.every_skill(dir) {
        if let Some(markdown) = folder.skill(&file, SKILLS, skill) {
            folder.wants_description(&markdown);
        }
    }
}

fn skill(top: &Field<'_>, _: &str) -> Read<Loaded> {
    let name = top.get("name").string()?;
    let is_hidden = top.get("description").optional(Field::string)?.is_none();
    Ok(Loaded { name, is_hidden })
}

/// A command or an agent, from its front matter or from its object in a config.
pub(super) fn declare(kind: DocumentKind, name: &str, top: &Field<'_>, notes: &mut Notes<'_, '_>) {
    let is_hidden = if kind == DocumentKind::Command {
        command(top).map(|()| true)
    } else {
        agent(top).map(|is_offered| !is_offered || BUILT_IN.split(' ').any(|it| it == name))
    };
    if let Some(is_hidden) = notes.keep(Effect::Fatal, is_hidden) {
        let place = notes.place(top);
        let document = notes.folder.loads(kind, name, notes.source);
        (document.is_hidden, document.place) = (is_hidden, place);
    }
}

fn command(top: &Field<'_>) -> Read<()> {
    // In a file of its own, the body is the template.
    if !top.path().is_empty() {
        top.get("template").string()?;
    }
    shaped(top, &COMMAND)
}

/// Says whether the model can hand it a task.
fn agent(top: &Field<'_>) -> Read<bool> {
    shaped(top, &AGENT)?;
    top.get("tools").members::<_, Vec<_>>(Field::flag)?;
    let is_a_colour = |it: &str| match it.strip_prefix('#') {
        Some(digits) => digits.len() == 6 && digits.chars().all(|c| c.is_ascii_hexdigit()),
        None => COLOURS.split(' ').any(|name| name == it),
    };
    let wanted = format!(
        "a colour such as \"#ff5733\", or one of {}",
        COLOURS.replace(' ', ", ")
    );
    top.get("color")
        .optional(|it| it.string_that(wanted, is_a_colour))?;
    let is_primary = top.get("mode").string().is_ok_and(|it| it == "primary");
    Ok(!is_primary && top.get("disable").flag() != Ok(true))
}

/// The skills and instructions that a config names. Their paths are from the project, which need
/// not be this folder, so one that is missing is only advice.
pub(super) fn of_config(top: &Field<'_>, notes: &mut Notes<'_, '_>) {
    let named = [top.get("skills").get("paths"), top.get("instructions")];
    for (field, is_context) in named.iter().zip([false, true]) {
        for item in one_or_more(field) {
            let text = item.string().unwrap_or_default();
            let path = inside(text.as_ref()).filter(|_| !text.contains(['*', '~', ':', '{']));
            match path.map(|it| it.to_string_lossy().into_owned()) {
                None => _ = notes.add(Effect::Unchecked, &item, "is not one path in this folder"),
                Some(path) if !notes.folder.has(&path) => {
                    notes.add(
                        Effect::Advice,
                        &item,
                        format!("names {path}, which does not exist"),
                    );
                }
                Some(path) if is_context => {
                    let source = Source::empty(notes.folder.shown(&path));
                    // It reaches the model only where this folder is the project.
                    notes
                        .folder
                        .loads(DocumentKind::Context, &path, &source)
                        .is_hidden = true;
                }
                Some(path) => skills(notes.folder, &path),
            }
        }
    }
}
