//! The paths and patterns by which a manifest names its files.

use std::collections::BTreeSet;
use std::path::Path;

use rehearsal_wire::manifest::Field;

use super::Kind;
use crate::base::plugin::{Effect, Folder, Notes};

/// The files that `entries` name. One that starts with `!` or `-` takes some out again.
pub(super) fn files(kind: Kind, entries: &[Field<'_>], notes: &mut Notes<'_, '_>) -> Vec<String> {
    let (mut found, mut left_out, mut kept) = (Vec::new(), Vec::new(), Vec::new());
    for field in entries {
        let Some(text) = notes.keep(Effect::Dropped, field.string()) else {
            continue;
        };
        let plain = |it: &str| it.trim_start_matches("./").trim_end_matches('/').to_owned();
        if let Some(pattern) = text.strip_prefix(['!', '-']) {
            left_out.push(plain(pattern));
        } else if let Some(path) = text.strip_prefix('+') {
            kept.push(plain(path));
        } else if text.contains(['{', '[']) || plain(&text).starts_with("node_modules/") {
            notes.add(
                Effect::Unchecked,
                field,
                format!("is {text}, which was not followed"),
            );
        } else if text.contains(['*', '?']) {
            let paths = matching(notes.folder, &plain(&text));
            if paths.is_empty() {
                notes.add(
                    Effect::Advice,
                    field,
                    format!("is {text}, which matches nothing"),
                );
            }
            found.extend(paths.iter().flat_map(|it| kind.files(notes.folder, it)));
        } else if let Some(path) = notes.built_file(field, &text) {
            let files = kind.files(notes.folder, &path);
            if files.is_empty() {
                notes.add(
                    Effect::Advice,
                    field,
                    format!("names {text}, which has no {}", kind.key()),
                );
            }
            found.extend(files);
        }
    }
    let is_among = |patterns: &[String], file: &str| {
        // A skill may also be named by its folder.
        let dir = file.strip_suffix("/SKILL.md").unwrap_or(file);
        let names = [file, dir]
            .map(|it| [it, it.rsplit('/').next().unwrap_or(it)])
            .concat();
        patterns
            .iter()
            .any(|pattern| names.iter().any(|it| matches(pattern, it)))
    };
    let (found, off): (_, Vec<_>) =
        (found.into_iter()).partition(|it| !is_among(&left_out, it) || is_among(&kept, it));
    // Those were left out on purpose, and so are no strays.
    (off.iter()).for_each(|it| _ = notes.folder.plugin.used.insert(notes.folder.shown(it)));
    found
}

/// The files and folders that a pattern matches.
fn matching(folder: &Folder<'_>, pattern: &str) -> Vec<String> {
    let fixed = pattern.split(['*', '?']).next().unwrap_or_default();
    let files = folder.files_under(fixed.rsplit_once('/').map_or("", |it| it.0), "");
    let paths = files
        .iter()
        .flat_map(|it| Path::new(it).ancestors())
        .filter_map(Path::to_str);
    let paths = paths
        .filter(|it| !it.is_empty() && matches(pattern, it))
        .map(String::from);
    Vec::from_iter(BTreeSet::from_iter(paths))
}

/// `**` stands for any folders, `*` for any part of one name, and `?` for one character.
fn matches(pattern: &str, path: &str) -> bool {
    let escaped = regress::escape(pattern);
    let wildcards = [
        (r"\*\*/", "(?:.*/)?"),
        (r"\*\*", ".*"),
        (r"\*", "[^/]*"),
        (r"\?", "[^/]"),
    ];
    let pattern = wildcards
        .iter()
        .fold(escaped, |text, (from, to)| text.replace(from, to));
    regress::Regex::new(&format!("^{pattern}$")).is_ok_and(|it| it.find(path).is_some())
}
