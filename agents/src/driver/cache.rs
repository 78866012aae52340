//! The folder in which agents are kept from one run to the next.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rehearsal_support::error::{Context, setup};
use rehearsal_support::{Error, home};

use super::launch_config::make_dirs;
use super::{Env, Spec};

const VARIABLE: &str = "REHEARSAL_CACHE";

/// It may not exist yet.
pub(super) fn root(outer: &Env) -> Result<PathBuf, Error> {
    let usual = || Some(home::cache_folder(&outer.0)?.join("rehearsal"));
    let root = outer.get(VARIABLE).map(PathBuf::from).or_else(usual);
    let root = root.ok_or_else(|| setup(format!("there is no cache; set {VARIABLE} or HOME")))?;
    std::path::absolute(root).context(|| "cannot tell the working directory")
}

/// Where each version of an agent has a folder.
pub(super) fn versions_dir(spec: &Spec, outer: &Env) -> Result<PathBuf, Error> {
    Ok(root(outer)?.join("agents").join(spec.vendor.binary))
}

/// Within the folder of a version.
pub(super) fn executable(spec: &Spec, dir: &Path) -> PathBuf {
    dir.join("bin").join(spec.vendor.binary)
}

/// The numbers at the start of a version, by which versions are ordered.
pub(super) fn numbers(version: &str) -> Vec<u64> {
    let parts = version.split(['.', '-']);
    parts.map_while(|it| it.parse().ok()).collect()
}

/// The versions that it has of an agent, with their executables: the tested one, then the newest.
pub(super) fn copies(spec: &Spec, outer: &Env) -> Vec<(String, PathBuf)> {
    let entries = versions_dir(spec, outer).into_iter().flat_map(fs::read_dir);
    let mut copies = Vec::from_iter(entries.flatten().flatten().filter_map(|entry| {
        let version = entry.file_name().into_string().ok()?;
        let path = executable(spec, &entry.path());
        (!version.starts_with('.') && path.is_file()).then_some((version, path))
    }));
    copies.sort_by_key(|(it, _)| (Some(&**it) == spec.tested, numbers(it), it.clone()));
    copies.reverse();
    copies
}

/// Has `fill` make the folder `dir`, unless it is there. Other processes wait meanwhile, and none
/// ever sees half of it.
pub(super) fn make_once(
    dir: &Path,
    fill: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<(), Error> {
    if dir.is_dir() {
        return Ok(());
    }
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    let [lock, partial] = ["lock", "partial"].map(|it| dir.with_file_name(format!(".{name}.{it}")));
    let failed = || format!("cannot make {}", dir.display());
    make_dirs(dir.parent().unwrap_or(dir))?;
    let lock = File::create(lock).context(failed)?;
    lock.lock().context(failed)?;
    if dir.is_dir() {
        return Ok(());
    }
    // What an interrupted run has left may still be written to, so this one has another folder.
    let _ = fs::remove_dir_all(&partial);
    let own = partial.join(std::process::id().to_string());
    let made = make_dirs(&own).and_then(|()| fill(&own));
    let made = made.and_then(|()| fs::rename(&own, dir).context(failed));
    let _ = fs::remove_dir_all(&partial);
    made
}
