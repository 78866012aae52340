//! Telling which plugins a path holds.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use rehearsal_support::Error;
use rehearsal_support::error::Context;
use rehearsal_vendors::{Layout, rules, vendor};
use rehearsal_wire::synaps;

use crate::base::{Format, Run, entries, other_agent, whereabouts};

/// One plugin, or a folder of them.
pub(super) struct Target {
    shown: String,
    folder: PathBuf,
    /// The file in that folder that was named, if one was.
    pub(super) file: Option<PathBuf>,
    plugins: Vec<(PathBuf, Format)>,
    /// What each plugin of another agent is.
    unchecked: Vec<String>,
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
                unchecked: Vec::new(),
                shown,
                folder,
            });
        }
        let folder = folder(&found).context(action)?;
        let mut folders = vec![folder.clone()];
        // A repository of plugins may well have servers of its own.
        if kinds(&folder).all(|(_, format)| format == Format::Servers) {
            let inside = [entries(&folder), entries(&folder.join("plugins"))];
            folders.extend(inside.into_iter().flatten().filter(|it| it.is_dir()));
        }
        let plugins = Vec::from_iter(folders.iter().flat_map(|it| kinds(it)));
        let unchecked = Vec::from_iter(folders.iter().filter_map(|it| unchecked(it, &folder)));
        if plugins.is_empty() {
            return Err(nothing_to_check("it has", &unchecked)).context(action);
        }
        Ok(Self {
            shown,
            folder,
            file: None,
            plugins,
            unchecked,
        })
    }

    pub(super) async fn check(self, whole: &Run) {
        for (index, (folder, format)) in self.plugins.iter().enumerate() {
            let left = self.plugins[index..].iter();
            whole.set_unfinished(left.filter_map(|(folder, _)| self.name(folder)).collect());
            let run = self
                .name(folder)
                .map_or(whole.clone(), |name| whole.about(name));
            format.check(&run, folder).await;
            // Or they would be given the reason that stops a later plugin.
            whole.skip_rest("it does not apply");
        }
    }

    /// What tells the plugin in `folder` from the others, unless it is the target itself.
    fn name(&self, folder: &Path) -> Option<String> {
        let name = folder.file_name().filter(|_| folder != self.folder)?;
        let mut others = self.plugins.iter().filter(|(other, _)| other != folder);
        if others.any(|(other, _)| other.ends_with(name)) {
            return Some(
                folder
                    .strip_prefix(&self.folder)
                    .ok()?
                    .display()
                    .to_string(),
            );
        }
        Some(name.to_string_lossy().into())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names = Vec::from_iter(
            self.plugins
                .iter()
                .map(|(_, format)| format.name_and_mark().0),
        );
        names.sort_unstable();
        names.dedup();
        let is_inside = |(folder, _): &(PathBuf, _)| *folder != self.folder;
        let holds = self.plugins.iter().any(is_inside);
        let relation = if holds { "which holds " } else { "" };
        write!(f, "{}, {relation}{}", self.shown, names.join(" and "))?;
        (self.unchecked.iter()).try_for_each(|it| write!(f, "; {it}"))
    }
}

fn kinds(folder: &Path) -> impl Iterator<Item = (PathBuf, Format)> {
    let fitting = Format::ALL
        .iter()
        .filter(|format| format.recognises(folder));
    fitting.map(|format| (folder.into(), *format))
}

/// Says whose plugin `folder` is, if it is another agent's. `target` is that folder, or holds it.
fn unchecked(folder: &Path, target: &Path) -> Option<String> {
    let agent = vendor(other_agent(folder)?).title;
    let name = folder.strip_prefix(target).ok()?.to_string_lossy();
    let name = if name.is_empty() { "it" } else { &name };
    Some(format!(
        "{name} is a plugin for {agent}, whose plugins are not checked"
    ))
}

/// The plugin whose check reads `file`.
fn plugin_of(file: &Path) -> io::Result<(PathBuf, Format)> {
    let owned = |format: &Format| Some((format.folder_of(file)?, *format));
    if let Some((owner, format)) = Format::ALL.iter().find_map(owned) {
        return Ok((folder(owner)?, format));
    } else if file.extension().is_none_or(|it| it != "json") {
        let why = "it is not a folder; to check a bare program, give its protocol";
        return Err(io::Error::other(why));
    }
    // A manifest or a file of hooks lies at most one folder deep.
    let mut folders = file.ancestors().skip(1).take(2).flat_map(folder);
    let unchecked = folders.find_map(|it| unchecked(&it, &it));
    Err(io::Error::other(nothing_to_check(
        "it is",
        unchecked.as_slice(),
    )))
}

/// People also name the hidden folder that holds the manifest.
fn folder(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    let of_agents = Layout::ALL.iter().map(|it| rules(*it).manifest);
    let mut hidden =
        (of_agents.chain([synaps::manifest::FILE])).filter_map(|it| it.split_once('/'));
    if hidden.any(|(name, _)| path.ends_with(name)) {
        path.pop();
    }
    match (path.parent(), path.file_name()) {
        // A link keeps its own name, which is the plugin's id to a host that finds it installed.
        (Some(parent), Some(name)) => Ok(parent.canonicalize()?.join(name)),
        _ => path.canonicalize(),
    }
}

fn nothing_to_check(start: &str, unchecked: &[String]) -> String {
    if !unchecked.is_empty() {
        return unchecked.join("; ");
    }
    let marks = Format::ALL.iter().map(|it| it.name_and_mark());
    let marks = String::from_iter(marks.map(|(name, mark)| format!("\n  {mark}, for {name}")));
    format!(
        "{start} none of{marks}\nto check a bare program, such as an MCP server, give its protocol and its command"
    )
}
