//! Finding the scenario files below some paths.

use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};
use rehearsal_scenario::internal::SUFFIXES;
use rehearsal_support::Error;
use rehearsal_support::error::Context;

/// These are passed over even where nothing has git ignore them.
const NEVER_ENTERED: [&str; 3] = [".git", "node_modules", "__pycache__"];

#[derive(Default)]
pub(super) struct Found {
    pub(super) files: Vec<PathBuf>,
    /// Each with whether it holds any of those files.
    pub(super) folders: Vec<(PathBuf, bool)>,
}

/// All that is below `path`, in order, less what git ignores.
pub(super) fn walk(path: &Path) -> impl Iterator<Item = Result<DirEntry, ignore::Error>> {
    WalkBuilder::new(path)
        .hidden(false)
        .ignore(false)
        .filter_entry(|it| !NEVER_ENTERED.iter().any(|name| it.file_name() == *name))
        .sort_by_file_name(Ord::cmp)
        .build()
}

pub(super) fn find(paths: &[PathBuf]) -> Result<Found, Error> {
    let mut found = Found::default();
    for path in paths {
        let action = || format!("cannot read {}", path.display());
        if !path.metadata().context(action)?.is_dir() {
            found.files.push(path.clone());
            continue;
        }
        let before = found.files.len();
        for entry in walk(path) {
            let entry = entry.context(action)?;
            let name = entry.file_name().to_string_lossy().to_lowercase();
            // macOS and editors leave such files beside the real ones.
            if SUFFIXES
                .iter()
                .any(|it| name.ends_with(it) || name == it[1..])
                && !name.starts_with("._")
                && !name.starts_with(".#")
            {
                found.files.push(entry.into_path());
            }
        }
        found
            .folders
            .push((path.clone(), found.files.len() > before));
    }
    Ok(found)
}
