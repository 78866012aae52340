//! Doing each [`Defect`] to a sound root. Only the one thing is wrong afterwards, so that a host
//! which skips that check goes on to accept the plugin.

use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rehearsal_support::executable;
use rehearsal_wire::lip::manifest::{MAX_BYTES, Manifest};

use super::Defect;
use super::root::FIRST_MANIFEST;
use crate::files;

/// Counting the NUL at its end.
const PATH_MAX: usize = if cfg!(target_os = "linux") {
    4096
} else {
    1024
};
const TWIN_MANIFEST: &str = "twin.backendplugin.json";

/// Breaks the first plugin of `root`, whose parent is ours too. Gives the path for the host.
pub(super) fn inflict(defect: Defect, root: &Path, mut manifest: Manifest) -> io::Result<PathBuf> {
    let (manifest_path, program) = (root.join(FIRST_MANIFEST), root.join(&manifest.executable));
    let sound = manifest.clone();
    match defect {
        Defect::RootMissing => fs::remove_dir_all(root)?,
        Defect::RootSymlink => turn_into_symlink(root)?,
        Defect::ManifestPathTooLong => return move_to_longest_path(root),
        Defect::ManifestSymlink => turn_into_symlink(&manifest_path)?,
        Defect::ManifestDirectory => turn_into_directory(&manifest_path)?,
        Defect::ManifestUnreadable => set_mode(&manifest_path, 0o000)?,
        Defect::ManifestTooLarge => resize(&manifest_path, MAX_BYTES + 1)?,
        Defect::ManifestMalformed => resize(&manifest_path, sound.to_json().len() / 2)?,
        Defect::ExecutableOutsideRoot => {
            manifest.executable = "../outside".into();
            rename_with_sidecars(&program, &root.join(&manifest.executable))?;
        }
        Defect::UnsupportedPlatform => {
            let arch = &mut manifest.platforms[0].arch;
            *arch = if arch == "amd64" { "arm64" } else { "amd64" }.into();
        }
        Defect::ExecutableMissing => fs::remove_file(&program)?,
        Defect::ExecutableSymlink => turn_into_symlink(&program)?,
        Defect::ExecutableDirectory => turn_into_directory(&program)?,
        Defect::ExecutableNamedAsScript => {
            manifest.executable += ".vbs";
            rename_with_sidecars(&program, &root.join(&manifest.executable))?;
        }
        Defect::ExecutableIsScript => {
            let script = b"#!/bin/sh\nexit 0\n";
            replace_executable(&program, &script[..])?;
            manifest.sha256 = files::digest(script);
        }
        Defect::DigestMismatch => {
            replace_executable(&program, fs::File::open(&program)?.chain(&b"\0"[..]))?
        }
        Defect::ProtocolIncompatible => {
            (manifest.protocol_min_minor, manifest.protocol_max_minor) = (1, 7);
        }
        Defect::DuplicatePluginId => {
            let mut twin = sound.clone();
            twin.exports.truncate(1);
            twin.exports[0].kind = "rehearsal-twin".into();
            add_twin(root, &twin)?;
        }
        Defect::BuiltinCollision => {
            manifest.exports.truncate(1);
            manifest.exports[0].kind = "anthropic".into();
        }
        Defect::DuplicateExportKind => {
            let plugin_id = "rehearsal.twin".into();
            add_twin(
                root,
                &Manifest {
                    plugin_id,
                    ..sound.clone()
                },
            )?;
        }
        Defect::ExecuteBitMissing => set_mode(&program, 0o644)?,
    }
    if manifest != sound {
        fs::write(manifest_path, manifest.to_json())?;
    }
    Ok(root.to_owned())
}

fn rename_with_sidecars(from: &Path, to: &Path) -> io::Result<()> {
    files::carry_sidecars(from, to, |old, new| fs::rename(old, new))?;
    fs::rename(from, to)
}

fn turn_into_symlink(path: &Path) -> io::Result<()> {
    let target = path.with_file_name("symlink-target");
    rename_with_sidecars(path, &target)?;
    symlink(target, path)
}

fn turn_into_directory(path: &Path) -> io::Result<()> {
    fs::remove_file(path)?;
    fs::create_dir(path)
}

/// Unlike a lack of permission, a path that is too long stops the superuser too.
fn move_to_longest_path(root: &Path) -> io::Result<PathBuf> {
    let name = root.file_name().unwrap_or_default();
    let parent_length = PATH_MAX - FIRST_MANIFEST.len() - name.len() - 2;
    let mut parent = root.with_file_name("deep");
    while let Some(lacking @ 1..) = parent_length.checked_sub(parent.as_os_str().len()) {
        parent.push("d".repeat(lacking.min(200)));
    }
    fs::create_dir_all(&parent)?;
    let moved = parent.join(name);
    fs::rename(root, &moved).map(|()| moved)
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Cuts a file short, or pads it with spaces.
fn resize(path: &Path, length: usize) -> io::Result<()> {
    let mut bytes = fs::read(path)?;
    bytes.resize(length, b' ');
    fs::write(path, bytes)
}

fn replace_executable(path: &Path, mut content: impl Read) -> io::Result<()> {
    fs::remove_file(path)?;
    let written = executable::create(path, |file| io::copy(&mut content, file));
    written.map(drop).map_err(io::Error::other)
}

fn add_twin(root: &Path, twin: &Manifest) -> io::Result<()> {
    let path = root.join(TWIN_MANIFEST);
    files::write_private(&path, twin.to_json().as_bytes()).map_err(io::Error::other)
}
