//! Skills, commands and agents: Markdown files with YAML front matter.

use std::collections::BTreeSet;
use std::path::{Display, Path, PathBuf};

use rehearsal_vendors::claude::Plugin;

use super::rules::{DESCRIPTIONS, DOCUMENTS};
use crate::base::{Run, SKILL_FILE, entries, front_matter};

/// Deeper than any tree of commands, and the end of a loop of links.
const DEPTH: usize = 6;

pub(super) fn check(run: &Run, root: &Path, plugin: &Plugin) {
    let mut files = BTreeSet::new();
    let usual = ["skills", "commands", "agents"].map(|kind| (kind, PathBuf::from(kind)));
    for (kind, path) in usual.iter().chain(&plugin.components) {
        let path = root.join(path);
        match *kind {
            "skills" if path.join(SKILL_FILE).exists() => drop(files.insert(path.join(SKILL_FILE))),
            "skills" => {
                let folders = entries(&path).into_iter().filter(|it| it.is_dir());
                files.extend(folders.filter_map(|folder| skill_in(run, root, &folder)));
            }
            "commands" | "agents" => markdown_under(path, DEPTH, &mut files),
            _ => {}
        }
    }
    for file in files {
        let about = |cause| format!("{}: {cause}", shown(root, &file));
        let described = is_described(&file);
        run.judge(&DOCUMENTS, described.clone().map(drop).map_err(about));
        if let Ok(described) = described {
            run.judge(&DESCRIPTIONS, described.map_err(about));
        }
    }
}

fn shown<'p>(root: &Path, path: &'p Path) -> Display<'p> {
    path.strip_prefix(root).unwrap_or(path).display()
}

fn skill_in(run: &Run, root: &Path, folder: &Path) -> Option<PathBuf> {
    if folder.join(SKILL_FILE).exists() {
        return Some(folder.join(SKILL_FILE));
    }
    let is_miscased = |it: &PathBuf| {
        it.file_name()
            .unwrap_or_default()
            .eq_ignore_ascii_case(SKILL_FILE)
    };
    match entries(folder).into_iter().find(is_miscased) {
        Some(file) => run.fail(
            &DOCUMENTS,
            format!("{} has to be {SKILL_FILE}", shown(root, &file)),
        ),
        // It may only hold what other skills share.
        None => run.warn(
            &DOCUMENTS,
            format!("{} has no {SKILL_FILE}", shown(root, folder)),
        ),
    }
    None
}

fn markdown_under(path: PathBuf, depth: usize, files: &mut BTreeSet<PathBuf>) {
    if path.is_dir() && depth > 0 {
        (entries(&path).into_iter()).for_each(|entry| markdown_under(entry, depth - 1, files));
    } else if path.extension().is_some_and(|it| it == "md") {
        files.insert(path);
    }
}

/// The outer error is a broken file, and the inner one a missing description.
fn is_described(file: &Path) -> Result<Result<(), String>, String> {
    let fields = match front_matter(file)? {
        Ok(fields) => fields,
        Err(absence) => return Ok(Err(absence)),
    };
    match fields.get("description").filter(|it| !it.is_null()) {
        None => Ok(Err("its front matter has no description".into())),
        Some(text) if text.as_str().is_some() => Ok(Ok(())),
        Some(_) => Err("its description is not text".into()),
    }
}
