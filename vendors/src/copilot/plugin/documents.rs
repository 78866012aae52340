//! Skills, commands and subagents.

use rehearsal_wire::manifest::{Field, Read};

use crate::base::plugin::{
    Dialect, DocumentKind, Effect, Folder, Loaded, Shape, at_most, shaped_or_null, stem,
};

const SHAPES: [(&str, Shape); 3] = [
    ("name argument-hint", Shape::Text),
    ("user-invocable disable-model-invocation", Shape::Flag),
    ("allowed-tools", Shape::TextOrTexts),
];

/// Reads those of the manifest's `key` that are at or in `path`.
pub(super) fn at_path(folder: &mut Folder<'_>, key: &str, path: &str) {
    if key == "skills" {
        return (folder.outermost_skills(path).iter()).for_each(|file| skill(folder, file));
    }
    let is_one = folder.root.join(path).is_file();
    let files = if is_one {
        vec![path.into()]
    } else {
        folder.files_in(path, ".md")
    };
    for file in files {
        if key == "agents" {
            let name = stem(&file).trim_end_matches(".agent");
            folder.document(
                DocumentKind::Subagent,
                &file,
                name,
                Dialect::STRICT,
                subagent,
            );
        } else if let Some(markdown) = folder.markdown_in(Dialect::STRICT, Effect::Unread, &file) {
            // The model is offered a command as it is a skill.
            folder.judged(DocumentKind::Command, &markdown, stem(&file), judge);
            folder.wants_description(&markdown);
        }
    }
}

pub(super) fn skill(folder: &mut Folder<'_>, file: &str) {
    if let Some(markdown) = folder.skill(file, Dialect::STRICT, judge) {
        folder.wants_description(&markdown);
    }
}

fn judge(top: &Field<'_>, usual: &str) -> Read<Loaded> {
    shaped_or_null(top, &SHAPES)?;
    let [field, description] = ["name", "description"].map(|key| top.get(key));
    let text = description.optional(Field::string)?.unwrap_or_default();
    at_most(&description, text.trim(), 1024)?;
    let name = field.string().unwrap_or(usual.into());
    at_most(&field, &name, 64)?;
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    if !name.starts_with(is_plain) || !name.chars().all(|c| is_plain(c) || "-_.: ".contains(c)) {
        let rule = "has to start with a letter or a digit, and go on with those or any of `-_.: `";
        return field.fail(format!("is {name:?}, but {rule}"));
    }
    Ok(Loaded::unless_kept(name.replace(' ', "-"), top))
}

/// It goes by its file's name, whatever its front matter calls it.
fn subagent(top: &Field<'_>, name: &str) -> Read<Loaded> {
    top.get("description").string()?;
    let mut loaded = Loaded::unless_kept(name, top);
    loaded.is_hidden |= top.get("infer").flag() == Ok(false);
    Ok(loaded)
}
