//! A plugin's folder, as Synaps reads it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use rehearsal_wire::synaps::manifest::{self, Extension, FILE, Manifest};
use serde_json::Value;

use crate::base::{exists, read_file};

#[derive(Debug)]
pub(super) struct Folder {
    pub(super) path: PathBuf,
    pub(super) id: String,
    pub(super) manifest: Manifest,
    /// The manifest as it is written.
    pub(super) json: Value,
}

impl Folder {
    pub(super) fn read(given: &Path) -> Result<Self, String> {
        let path = given.canonicalize().map_err(|cause| cause.to_string())?;
        // A link's own name is the id, as it would be among the installed plugins.
        let name = given.file_name().or(path.file_name()).unwrap_or_default();
        let id = name.to_string_lossy().into_owned();
        let bytes = read_file(&path.join(FILE)).map_err(|cause| format!("{FILE}: {cause}"))?;
        let manifest = Manifest::parse(&bytes, &id).map_err(|cause| cause.to_string())?;
        if manifest.extension.is_some() && manifest::is_leftover(&id) {
            return Err(format!(
                "Synaps takes a folder named {id:?} for a backup, and does not start it"
            ));
        }
        let json = manifest::decode(&bytes).unwrap_or_default();
        Ok(Self {
            path,
            id,
            manifest,
            json,
        })
    }

    pub(super) fn command(&self, extension: &Extension) -> Command {
        let is_a_path = extension.command.contains('/');
        let folder = if is_a_path { &self.path } else { Path::new("") };
        let mut command = Command::new(folder.join(&extension.command));
        command.args(extension.args.iter().map(|arg| {
            let file = self.path.join(arg).canonicalize().ok();
            (file.filter(|file| file.starts_with(&self.path))).unwrap_or(arg.into())
        }));
        command.current_dir(&self.path);
        command
    }

    /// The `key = value` lines of its `config` file. The first line with a key wins.
    pub(super) fn stored_config(&self) -> BTreeMap<String, String> {
        let bytes = read_file(&self.path.join("config")).unwrap_or_default();
        let text = String::from_utf8(bytes).unwrap_or_default();
        let lines = text.lines().filter(|it| !it.trim_start().starts_with('#'));
        let pairs = lines.rev().filter_map(|line| line.split_once('='));
        (pairs.map(|(key, value)| (key.trim().into(), value.trim().into()))).collect()
    }
}

/// The nearest folder at or above `start` that is marked as a project, or else `start`.
pub(super) fn project_root(start: &Path) -> &Path {
    let is_marked =
        |dir: &&Path| ([".git", ".synaps-project"].iter()).any(|mark| exists(&dir.join(mark)));
    start.ancestors().find(is_marked).unwrap_or(start)
}
