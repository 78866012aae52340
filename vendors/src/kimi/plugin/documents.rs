//! Skills, commands, subagents, and the text that a plugin adds to the system prompt.

use rehearsal_wire::manifest::{Field, Read};

use super::path;
use crate::base::plugin::{
    Dialect, DocumentKind, Effect, Folder, Loaded, Notes, Part, SKILL_FILE, Shape, Source,
    is_lower_case, joined, one_or_more, shaped_or_null, stem, words,
};

const LONGEST_PROMPT: usize = 32 << 10;

pub(super) fn read(top: &Field<'_>, notes: &mut Notes<'_, '_>) {
    let mut paths = |key, effect| {
        let fields = one_or_more(&top.get(key));
        Vec::from_iter(fields.iter().filter_map(|it| path(it, effect, notes)))
    };
    let (skills, mut agents) = (
        paths("skills", Effect::Fatal),
        paths("agents", Effect::Fatal),
    );
    let (commands, prompts) = (
        paths("commands", Effect::Dropped),
        paths("systemPromptPath", Effect::Dropped),
    );
    let folder = &mut *notes.folder;
    if !top.get("skills").is_given() {
        folder.skill(SKILL_FILE, Dialect::STRICT, skill);
    }
    skills.iter().for_each(|dir| skills_in(folder, dir));
    agents.extend((!top.get("agents").is_given()).then(|| "agents".into()));
    for dir in agents {
        (folder.files_under(&dir, ".md").iter()).for_each(|file| subagent(folder, file));
    }
    for start in commands {
        for file in folder.files_under(&start, ".md") {
            let within = file
                .strip_prefix(&format!("{start}/"))
                .and_then(|it| it.strip_suffix(".md"));
            command(folder, &file, within.unwrap_or(stem(&file)));
        }
    }
    prompts.iter().for_each(|file| system_prompt(folder, file));
}

fn skills_in(folder: &mut Folder<'_>, dir: &str) {
    let below = folder
        .entries(dir)
        .into_iter()
        .flat_map(|it| folder.outermost_skills(&it));
    for file in Vec::from_iter(below.chain([joined(dir, SKILL_FILE)])) {
        folder.skill(&file, Dialect::STRICT, skill);
    }
    // Any other Markdown file right there is a skill too, and needs no front matter.
    for file in folder.files_in(dir, ".md") {
        if let Some(markdown) = folder.markdown_in(Dialect::STRICT, Effect::Unread, &file) {
            folder.judged(DocumentKind::Skill, &markdown, stem(&file), |top, name| {
                loaded(words(&top.get("name")).unwrap_or(name.into()), top)
            });
        }
    }
    if !dir.is_empty() {
        folder.stray_skills(dir, false);
    }
}

fn skill(top: &Field<'_>, _: &str) -> Read<Loaded> {
    words(&top.get("description"))?;
    loaded(words(&top.get("name"))?, top)
}

fn loaded(name: String, top: &Field<'_>) -> Read<Loaded> {
    let kind = top
        .get("type")
        .optional(|it| it.one_of(&["prompt", "inline", "flow", "reference"]))?;
    let mut loaded = Loaded::unless_kept(name.trim(), top);
    let others = ["disableModelInvocation", "disable_model_invocation"];
    loaded.is_hidden |= others.iter().any(|key| top.get(key).flag() == Ok(true))
        || matches!(kind.as_deref(), Some("flow" | "reference"));
    Ok(loaded)
}

fn subagent(folder: &mut Folder<'_>, file: &str) {
    let markdown = folder.document(
        DocumentKind::Subagent,
        file,
        stem(file),
        Dialect::STRICT,
        |top, stem| {
            shaped_or_null(
                top,
                &[
                    ("name", Shape::Text),
                    ("override", Shape::Flag),
                    ("tools disallowedTools subagents", Shape::TextOrTexts),
                ],
            )?;
            words(&top.get("description"))?;
            let name = words(&top.get("name")).unwrap_or(stem.into());
            if !name.trim().split('-').all(|it| is_lower_case(it, "")) {
                return top
                    .get("name")
                    .must_be("words in lower case, with a hyphen between each two");
            }
            Ok(Loaded::listed(name.trim()))
        },
    );
    if markdown.is_some_and(|it| it.body.trim().is_empty()) {
        folder.refuse_last(file, "has nothing after its front matter");
    }
}

fn command(folder: &mut Folder<'_>, file: &str, name: &str) {
    if let Some(markdown) = folder.markdown_in(Dialect::STRICT, Effect::Unread, file) {
        let name = words(&markdown.fields.top().get("name")).unwrap_or(name.into());
        folder
            .loads(DocumentKind::Command, &name, &markdown.fields)
            .is_hidden = true;
    }
}

fn system_prompt(folder: &mut Folder<'_>, file: &str) {
    if let Some(text) = folder.bytes(Part::Documents, Effect::Unread, file) {
        folder.loads(
            DocumentKind::Context,
            file,
            &Source::empty(folder.shown(file)),
        );
        if text.len() > LONGEST_PROMPT {
            folder.refuse_last(
                file,
                &format!(
                    "has {} bytes, and the limit is {LONGEST_PROMPT}",
                    text.len()
                ),
            );
        }
    }
}
