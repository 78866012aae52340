//! Skills, commands and subagents.

use rehearsal_wire::manifest::{Field, Read};

use crate::base::plugin::{
    Dialect, DocumentKind, Effect, Folder, Loaded, Part, Syntax, items, scalar,
};

const RESERVED: [&str; 8] = [
    "self", "system", "user", "model", "tool", "config", "default", "main",
];
const SHORTEST_PROMPT: usize = 10;

pub(super) fn read(folder: &mut Folder<'_>) {
    skills(folder);
    for file in folder.files_under("commands", "") {
        match file["commands".len()..]
            .trim_start_matches('/')
            .rsplit_once('.')
        {
            Some((path, "md")) => markdown_command(folder, &file, &path.replace('/', ":")),
            Some((path, "toml")) => toml_command(folder, &file, &path.replace('/', ":")),
            _ => {}
        }
    }
    for file in folder.files_in("agents", ".md") {
        let markdown = folder.document(
            DocumentKind::Subagent,
            &file,
            "",
            Dialect::BY_LINES,
            subagent,
        );
        if markdown.is_some_and(|it| it.body.trim().chars().count() < SHORTEST_PROMPT) {
            folder.refuse_last(
                &file,
                &format!("has under {SHORTEST_PROMPT} characters after its front matter"),
            );
        }
    }
    folder.unused(
        Effect::Unread,
        "agents",
        ".md",
        ": only the files directly in agents are",
    );
}

pub(super) fn skills(folder: &mut Folder<'_>) {
    for file in folder.skill_files("skills") {
        folder.skill(&file, Dialect::BY_LINES, skill);
    }
    folder.stray_skills("skills", false);
}

/// The name of a text that has a description, if it has only letters, digits and these `marks`.
fn described(top: &Field<'_>, marks: &str) -> Read<String> {
    let (description, name) = (top.get("description"), scalar(&top.get("name"))?);
    if description
        .value
        .is_none_or(|it| it.is_null() || it.as_str().is_some_and(|it| it.trim().is_empty()))
    {
        return description.must_be("some text");
    } else if name.is_empty()
        || !name
            .chars()
            .all(|c| c.is_alphanumeric() || marks.contains(c))
    {
        return top
            .get("name")
            .must_be(format!("made of letters, digits and any of `{marks}`"));
    }
    Ok(name)
}

fn skill(top: &Field<'_>, _: &str) -> Read<Loaded> {
    top.get("allowedTools").nullable(items)?;
    // One with `paths` is listed only once the model has touched such a file.
    let waits = top
        .get("paths")
        .nullable(items)?
        .is_some_and(|it| !it.is_empty());
    let mut loaded = Loaded::unless_kept(described(top, "_:.-")?, top);
    loaded.is_hidden |= waits;
    Ok(loaded)
}

fn subagent(top: &Field<'_>, _: &str) -> Read<Loaded> {
    let name = described(top, "-_")?;
    if RESERVED.contains(&&*name.to_lowercase()) {
        return top.get("name").fail("is a reserved word");
    } else if !(2..=50).contains(&name.chars().count()) || name.trim_matches(['-', '_']) != name {
        return top
            .get("name")
            .must_be("2 to 50 characters, with a letter or a digit at each end");
    }
    Ok(Loaded::listed(name))
}

/// The model is told of a command only if it has a description.
fn markdown_command(folder: &mut Folder<'_>, file: &str, name: &str) {
    let Some(markdown) = folder.markdown_in(Dialect::BY_LINES, Effect::Unread, file) else {
        return;
    };
    if markdown.body.contains("$ARGUMENTS") && !markdown.body.contains("{{args}}") {
        folder.of_file(
            Part::Documents,
            Effect::Advice,
            file,
            "has $ARGUMENTS, but only {{args}} is replaced",
        );
    }
    let top = markdown.fields.top();
    let is_hidden =
        Loaded::unless_kept(name, &top).is_hidden || top.get("description").string().is_err();
    folder
        .loads(DocumentKind::Command, name, &markdown.fields)
        .is_hidden = is_hidden;
}

fn toml_command(folder: &mut Folder<'_>, file: &str, name: &str) {
    let Some(source) = folder.object(Part::Documents, Effect::Unread, file, Syntax::Toml) else {
        return;
    };
    let prompt = source.top().get("prompt").string();
    if folder
        .notes(Part::Documents, &source)
        .keep(Effect::Unread, prompt)
        .is_some()
    {
        let is_hidden = !source.top().get("description").is_given();
        folder.loads(DocumentKind::Command, name, &source).is_hidden = is_hidden;
    }
}
