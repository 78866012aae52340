//! Telling which plugins a path holds.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use rehearsal_support::Error;
use rehearsal_support::error::Context;

use super::{FORMATS, Format, Run};

/// One plugin, or a folder of them.
pub(super) struct Target {
    shown: String,
    folder: PathBuf,
    plugins: Vec<(PathBuf, &'static Format)>,
}

impl Target {
    pub(super) fn find(path: &Path) -> Result<Self, Error> {
        let shown = path.display().to_string();
        let action = || format!("cannot check {shown}");
        let folder = folder(path).context(action)?;
        let places = [
            vec![folder.clone()],
            inside(&folder),
            inside(&folder.join("plugins")),
        ];
        let mut found = places
            .iter()
            .map(|folders| Vec::from_iter(folders.iter().flat_map(kinds)));
        let plugins = found.find(|plugins| !plugins.is_empty());
        let plugins = plugins.ok_or_else(unrecognised).context(action)?;
        Ok(Self {
            shown,
            folder,
            plugins,
        })
    }

    pub(super) async fn check(self, run: &Run) {
        for (folder, format) in &self.plugins {
            let run = match folder.file_name().filter(|_| *folder != self.folder) {
                Some(name) => run.about(name.to_string_lossy()),
                None => run.clone(),
            };
            (format.check)(&run, folder).await;
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names = Vec::from_iter(self.plugins.iter().map(|(_, format)| format.name));
        names.sort_unstable();
        names.dedup();
        let is_itself = self
            .plugins
            .iter()
            .all(|(folder, _)| *folder == self.folder);
        let relation = if is_itself { "" } else { "which holds " };
        write!(f, "{}, {relation}{}", self.shown, names.join(" and "))
    }
}

fn kinds(folder: &PathBuf) -> impl Iterator<Item = (PathBuf, &'static Format)> {
    let fitting = FORMATS.iter().filter(|format| (format.recognises)(folder));
    fitting.map(|format| (folder.clone(), *format))
}

/// Its subfolders that are not hidden, in order.
fn inside(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let shown = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut folders = Vec::from_iter(shown.map(|entry| entry.path()).filter(|it| it.is_dir()));
    folders.sort();
    folders
}

/// People also name the manifest, or the hidden folder that holds it.
fn folder(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.canonicalize()?;
    if path.is_file() && path.extension().is_some_and(|it| it == "json") {
        path.pop();
    }
    if path.ends_with(".synaps-plugin") || path.ends_with(".claude-plugin") {
        path.pop();
    }
    let problem = "it is not a folder; to check a bare program, give its protocol";
    path.is_dir()
        .then_some(path)
        .ok_or_else(|| io::Error::other(problem))
}

fn unrecognised() -> String {
    let marks = FORMATS
        .iter()
        .map(|it| format!("\n  {}, for {}", it.mark, it.name));
    format!("it has none of{}", String::from_iter(marks))
}
