//! Skills, and the commands that an install turns into skills.

use std::collections::BTreeSet;

use rehearsal_wire::manifest::{Field, Read};
use rehearsal_wire::{file, yaml};

use crate::base::plugin::{
    Dialect, DocumentKind, Effect, Folder, Loaded, SKILL_FILE, Shape, at_most, is_lower_case,
    quote, scalar, shaped_or_null, words,
};

const DIALECT: Dialect = Dialect {
    takes_a_mark: false,
    mend,
};

/// An install passes over a command that would make a skill of more than 4000 bytes.
const SHORT: usize = 3500;

fn mend(lines: &mut [String]) {
    let mut seen = BTreeSet::new();
    for (number, line) in lines.iter_mut().enumerate() {
        quote(line, |it| {
            it.contains(": ") || it.starts_with(['[', '{', '@', '`'])
        });
        // Only a key that it uses may not come twice.
        let key = line.split(':').next().unwrap_or_default().to_owned();
        if is_lower_case(&key, "_-")
            && !["name", "description"].contains(&&*key)
            && !seen.insert(key)
        {
            line.insert_str(0, &format!("again-{number}-"));
        }
    }
}

pub(super) fn skill(folder: &mut Folder<'_>, file: &str) {
    if folder.skill(file, DIALECT, judge).is_some() {
        let is_hidden = is_only_for_the_user(folder, file);
        (folder.plugin.documents.last_mut().into_iter()).for_each(|it| it.is_hidden = is_hidden);
    }
}

fn judge(top: &Field<'_>, dir: &str) -> Read<Loaded> {
    let [name, description] = ["name", "description"].map(|key| top.get(key));
    if scalar(&description)?.trim().is_empty() {
        return description.fail("is empty");
    }
    shaped_or_null(top, &[("metadata", Shape::Object)])?;
    let own = name.nullable(scalar)?.filter(|it| !it.trim().is_empty());
    let own = own.as_deref().unwrap_or(dir).trim();
    at_most(&name, own, 64)?;
    Ok(Loaded::listed(own))
}

fn is_only_for_the_user(folder: &Folder<'_>, skill: &str) -> bool {
    let path = format!("{}agents/openai.yaml", skill.trim_end_matches(SKILL_FILE));
    let allows = || {
        let bytes = file::read(&folder.root.join(path), folder.limits.bytes).ok()?;
        let top = yaml::parse(&String::from_utf8_lossy(&bytes), folder.limits).ok()?;
        yaml::read::json(&top).ok()?["policy"]["allow_implicit_invocation"].as_bool()
    };
    allows() == Some(false)
}

/// Reads the commands at or below `path`.
pub(super) fn commands(folder: &mut Folder<'_>, path: &str) {
    for file in folder.files_under(path, ".md") {
        let Some(markdown) = folder.markdown_in(DIALECT, Effect::Advice, &file) else {
            continue;
        };
        let within = file.strip_prefix(&format!("{path}/"));
        let name = within.or(file.rsplit('/').next()).unwrap_or_default();
        let name = name
            .trim_end_matches(".md")
            .replace(['/', '_'], "-")
            .to_lowercase();
        let is_plain = !["$", "{{", "!`", "@"]
            .iter()
            .any(|it| markdown.body.contains(it));
        let description = words(&markdown.fields.top().get("description"));
        let is_short = description.is_ok_and(|it| it.len() + markdown.body.len() < SHORT);
        let name = format!("source-command-{name}");
        if is_plain && is_short && name.len() <= 64 && is_lower_case(&name, "-") {
            folder.loads(DocumentKind::Skill, &name, &markdown.fields);
        } else {
            let why = " as a command: Codex has none, and makes a skill only of a short one \
                with a description and no arguments";
            folder.leave(Effect::Advice, &file, why);
        }
    }
}
