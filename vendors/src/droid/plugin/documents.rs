//! Skills, commands, subagents and output styles.

use rehearsal_wire::manifest::{Field, Read};

use crate::base::plugin::{
    Dialect, DocumentKind, Effect, Folder, Loaded, Part, Shape, is_lower_case, shaped, stem, words,
};

const DIALECT: Dialect = Dialect {
    takes_a_mark: false,
    ..Dialect::BY_LINES
};

const SKILL: [(&str, Shape); 4] = [
    ("license compatibility", Shape::Text),
    ("metadata", Shape::Object),
    ("allowed-tools tools", Shape::TextOrTexts),
    (
        "enabled user-invocable disable-model-invocation",
        Shape::Flag,
    ),
];
const SUBAGENT: [(&str, Shape); 2] = [
    ("name description model reasoningEffort", Shape::Text),
    ("tools mcpServers", Shape::TextOrTexts),
];

/// In a folder that `is_translated`, an install renames `agents` to `droids`.
pub(super) fn read(folder: &mut Folder<'_>, is_translated: bool) {
    for dir in folder.entries("skills") {
        (folder.outermost_skills(&dir).iter()).for_each(|file| skill(folder, file));
    }
    folder.stray_skills("skills", false);
    for dir in ["droids"]
        .into_iter()
        .chain(is_translated.then_some("agents"))
    {
        (folder.files_in(dir, ".md").iter()).for_each(|file| subagent(folder, file));
        folder.unused(
            Effect::Unread,
            dir,
            ".md",
            &format!(": only the files directly in {dir} are"),
        );
    }
    // Any file is a command, and an executable one is run.
    for file in folder.files_under("commands", "") {
        folder.unlisted(DocumentKind::Command, &file, stem(&file));
    }
    for file in folder.files_in("output-styles", ".md") {
        folder.unlisted(DocumentKind::OutputStyle, &file, stem(&file));
    }
}

fn skill(folder: &mut Folder<'_>, file: &str) {
    if folder
        .skill(file, DIALECT, judge)
        .is_some_and(|it| it.body.trim().is_empty())
    {
        folder.plugin.documents.pop();
        let cause = "has nothing after its front matter";
        folder.of_file(Part::Documents, Effect::Unread, file, cause);
    }
}

fn judge(top: &Field<'_>, _: &str) -> Read<Loaded> {
    let wanted = "made of lower-case letters, digits and hyphens";
    let name = top
        .get("name")
        .string_that(wanted, |it| is_lower_case(it, "-"))?;
    top.get("description").string()?;
    shaped(top, &SKILL)?;
    let mut loaded = Loaded::unless_kept(name, top);
    loaded.is_hidden |= top.get("enabled").flag() == Ok(false);
    Ok(loaded)
}

/// One whose front matter is refused still loads, as if it had none.
fn subagent(folder: &mut Folder<'_>, file: &str) {
    let Some(markdown) = folder.markdown_in(DIALECT, Effect::Advice, file) else {
        return;
    };
    let (source, top) = (&markdown.fields, markdown.fields.top());
    let sound =
        (folder.notes(Part::Documents, source)).keep(Effect::Dropped, shaped(&top, &SUBAGENT));
    let own = sound.and_then(|()| words(&top.get("name")).ok());
    folder.wants_description(&markdown);
    folder.loads(
        DocumentKind::Subagent,
        own.as_deref().unwrap_or(stem(file)),
        source,
    );
}
