//! Telling which plugins a path holds.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use rehearsal_support::Error;
use rehearsal_support::error::Context;

use super::{FORMATS, Format, Run, whereabouts};
use crate::mcp;

/// One plugin, or a folder of them.
pub(super) struct Target {
    shown: String,
    folder: PathBuf,
    /// The file in that folder that was named, if one was.
    file: Option<PathBuf>,
    plugins: Vec<(PathBuf, &'static Format)>,
}

impl Target {
    pub(super) fn find(path: &Path) -> Result<Self, Error> {
        let shown = path.display().to_string();
        let action = || format!("cannot check {shown}");
        let found = path.metadata().and_then(|_| std::path::absolute(path));
        let found = found.map_err(|cause| format!("{cause}{}", whereabouts(path)));
        let found = found.context(action)?;
        if !found.is_dir() {
            let (folder, format) = plugin_of(&found).context(action)?;
            return Ok(Self {
                plugins: vec![(folder.clone(), format)],
                file: Some(found),
                shown,
                folder,
            });
        }
        let folder = folder(&found).context(action)?;
        let mut plugins = Vec::from_iter(kinds(&folder));
        // A repository of plugins may well have servers of its own.
        if plugins
            .iter()
            .all(|(_, format)| format.mark == mcp::check::FORMAT.mark)
        {
            let folders = [inside(&folder), inside(&folder.join("plugins"))].concat();
            plugins.extend(folders.iter().flat_map(|it| kinds(it)));
        }
        if plugins.is_empty() {
            return Err(unrecognised("it has")).context(action);
        }
        Ok(Self {
            shown,
            folder,
            file: None,
            plugins,
        })
    }

    pub(super) fn file(&self) -> Option<PathBuf> {
        self.file.clone()
    }

    pub(super) async fn check(self, whole: &Run) {
        for (index, (folder, format)) in self.plugins.iter().enumerate() {
            let left = self.plugins[index..].iter();
            whole.set_unfinished(left.filter_map(|(folder, _)| self.name(folder)).collect());
            let run = self
                .name(folder)
                .map_or(whole.clone(), |name| whole.about(name));
            (format.check)(&run, folder).await;
            // Or they would be given the reason that stops a later plugin.
            whole.skip_rest("it does not apply");
        }
    }

    /// What tells the plugin in `folder` from the others, unless it is the target itself.
    fn name(&self, folder: &Path) -> Option<String> {
        let name = folder.file_name().filter(|_| folder != self.folder)?;
        let mut others = self.plugins.iter().filter(|(other, _)| other != folder);
        let name = match others.any(|(other, _)| other.ends_with(name)) {
            true => folder.strip_prefix(&self.folder).ok()?.as_os_str(),
            false => name,
        };
        Some(name.to_string_lossy().into())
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

fn kinds(folder: &Path) -> impl Iterator<Item = (PathBuf, &'static Format)> {
    let fitting = FORMATS.iter().filter(|format| (format.recognises)(folder));
    fitting.map(|format| (folder.into(), *format))
}

/// Its subfolders that are not hidden, in order.
fn inside(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let shown = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut folders = Vec::from_iter(shown.map(|entry| entry.path()).filter(|it| it.is_dir()));
    folders.sort();
    folders
}

/// The plugin whose check reads `file`.
fn plugin_of(file: &Path) -> io::Result<(PathBuf, &'static Format)> {
    let mut owners = FORMATS
        .iter()
        .filter_map(|it| Some(((it.folder_of)(file)?, *it)));
    let is_json = file.extension().is_some_and(|it| it == "json");
    match owners.next() {
        Some((owner, format)) => Ok((folder(owner)?, format)),
        None if is_json => Err(io::Error::other(unrecognised("it is"))),
        None => Err(io::Error::other(
            "it is not a folder; to check a bare program, give its protocol",
        )),
    }
}

/// People also name the hidden folder that holds the manifest.
fn folder(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    if path.ends_with(".synaps-plugin") || path.ends_with(".claude-plugin") {
        path.pop();
    }
    match (path.parent(), path.file_name()) {
        // A link keeps its own name, which is the plugin's id to a host that finds it installed.
        (Some(parent), Some(name)) => Ok(parent.canonicalize()?.join(name)),
        _ => path.canonicalize(),
    }
}

fn unrecognised(start: &str) -> String {
    let marks = FORMATS
        .iter()
        .map(|it| format!("\n  {}, for {}", it.mark, it.name));
    let marks = String::from_iter(marks);
    format!(
        "{start} none of{marks}\nto check a bare program, such as an MCP server, give its protocol and its command"
    )
}
