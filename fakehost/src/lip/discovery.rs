//! Finding the manifests of a root, and verifying their executables.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};
use rehearsal_wire::lip::manifest::{FILE_SUFFIX, MAX_BYTES, Manifest, Platform};
use sha2::{Digest, Sha256};

use crate::base::hex;

/// The real host's word for a failure, and the cause that it leaves out.
pub(super) type Rejection = (&'static str, String);

fn because(reason: &'static str) -> impl Fn(io::Error) -> Rejection {
    move |error| (reason, error.to_string())
}

/// The paths in `root` that are named like manifests. The error is why the real host would pass
/// over the root in silence.
pub(super) fn manifests(root: &Path) -> io::Result<Vec<PathBuf>> {
    if fs::symlink_metadata(root)?.is_symlink() {
        return Err(io::Error::other("it is a symlink"));
    }
    let mut paths = Vec::new();
    for entry in fs::read_dir(root)? {
        let path = entry?.path();
        if path.to_string_lossy().ends_with(FILE_SUFFIX) {
            paths.push(path);
        }
    }
    Ok(paths)
}

/// Without blocking, which opening a FIFO would.
pub(super) fn open(path: &Path) -> io::Result<File> {
    let flags = O_NOFOLLOW | O_NONBLOCK;
    File::options().read(true).custom_flags(flags).open(path)
}

pub(super) fn read_manifest(path: &Path) -> Result<Manifest, Rejection> {
    let metadata = fs::symlink_metadata(path).map_err(because("lstat_failed"))?;
    if metadata.is_symlink() {
        return Err(("symlink_rejected", "it is a symlink".into()));
    } else if !metadata.is_file() {
        return Err(("not_regular_file", "it is not a regular file".into()));
    } else if metadata.len() > MAX_BYTES as u64 {
        let cause = format!("it has {} bytes of {MAX_BYTES}", metadata.len());
        return Err(("manifest_too_large", cause));
    }
    let (file, mut bytes) = (open(path).map_err(because("open_failed"))?, Vec::new());
    let read = file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(because("read_failed"))?;
    Manifest::parse(&bytes).map_err(|error| ("parse_failed", error.to_string()))
}

/// The status that goes with a reason of [`read_manifest`].
pub(super) fn status(reason: &str) -> &'static str {
    match reason {
        "ok" => "discovered",
        "manifest_too_large" | "read_failed" | "parse_failed" => "invalid",
        _ => "skipped",
    }
}

/// Gives the open file, since that is what gets executed.
pub(super) fn verify(root: &Path, manifest: &Manifest) -> Result<File, Rejection> {
    let (here, name) = (Platform::current(), &manifest.executable);
    if !manifest.platforms.contains(&here) {
        let cause = format!("platforms lacks {}/{}", here.os, here.arch);
        return Err(("unsupported_platform", cause));
    }
    let path = root.join(name);
    let unreadable = |error: io::Error| {
        let link = path.is_symlink().then(|| format!("{name} is a symlink"));
        ("open_failed", link.unwrap_or(format!("{name}: {error}")))
    };
    let mut file = open(&path).map_err(unreadable)?;
    if !file.metadata().map_err(unreadable)?.is_file() {
        return Err(("not_regular_file", format!("{name} is not a regular file")));
    }
    // The manifest's own rules have refused every other name of a script.
    let lowercase = name.to_lowercase();
    let not_native = |why| Err(("not_native_executable", format!("{name} is {why}")));
    if lowercase.ends_with(".vbs") || lowercase.ends_with(".wsf") {
        return not_native("named as a script");
    } else if cfg!(target_os = "linux") && !is_elf(&mut file) {
        return not_native("not an ELF file");
    }
    let (found, listed) = (digest(&mut file).map_err(unreadable)?, &manifest.sha256);
    if found != *listed {
        let cause = format!("{name} has the sha256 {found}, but the manifest says {listed}");
        return Err(("digest_mismatch", cause));
    }
    Ok(file)
}

pub(super) fn is_elf(file: &mut File) -> bool {
    let mut magic = [0; 4];
    let read = file.read_exact(&mut magic).and_then(|()| file.rewind());
    read.is_ok() && magic == *b"\x7fELF"
}

fn digest(file: &mut File) -> io::Result<String> {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 64 << 10]);
    while let length @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..length]);
    }
    file.rewind()?;
    Ok(hex(&hash.finalize()))
}
