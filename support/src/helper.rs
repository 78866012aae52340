//! The embedded helper program, and starting it in one of its roles.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use nix::libc::{EFBIG, EMFILE, ENFILE};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::SigSet;
use nix::unistd::Pid;

use crate::confinement::Confinement;
use crate::shared::protocol;
use crate::{Error, executable, scratch, sys};

/// The helper: a native executable, and the content of every stand-in.
pub static BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/helper"));

/// The SHA-256 of [`BYTES`], in lowercase hex.
#[cfg(feature = "sha256")]
pub const SHA256: &str = env!("HELPER_SHA256");

/// The file that leads the stand-in at `executable` to its test. A copy needs it too.
pub fn sidecar(executable: &Path) -> PathBuf {
    protocol::sidecar(executable)
}

enum Image {
    Anonymous(File),
    /// Where that is not to be had: a file that all of the user's tests share.
    Cached(PathBuf),
}

fn image() -> io::Result<&'static Image> {
    static IMAGE: OnceLock<Image> = OnceLock::new();
    if let Some(image) = IMAGE.get() {
        return Ok(image);
    }
    let image = match sys::anonymous_executable(BYTES) {
        Ok(file) => Image::Anonymous(file),
        // A shortage would only leave the file behind as well.
        Err(error) if matches!(error.raw_os_error(), Some(EMFILE | ENFILE | EFBIG)) => {
            return Err(error);
        }
        Err(_) => Image::Cached(cache().map_err(io::Error::other)?),
    };
    Ok(IMAGE.get_or_init(|| image))
}

fn cache() -> Result<PathBuf, Error> {
    use crate::error::Context;
    use std::hash::{DefaultHasher, Hasher};
    let mut hasher = DefaultHasher::new();
    hasher.write(BYTES);
    let path = scratch::make_user_dir()?.join(format!("helper-{:016x}", hasher.finish()));
    if !path.exists() {
        let draft = path.with_extension(crate::random_hex(8)?);
        executable::write(&draft, BYTES)?;
        std::fs::rename(&draft, &path).context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(path)
}

/// Starts the helper with an empty environment and default signals. Each of `fds` gets the number
/// beside it; `None` is `/dev/null`.
pub(crate) fn spawn(
    argv: &[&str],
    fds: &[(RawFd, Option<BorrowedFd<'_>>)],
    own_group: bool,
    confinement: Option<&Confinement>,
) -> io::Result<Pid> {
    // Every source is first moved above every target, so that no `dup2` overwrites one.
    let above = fds.iter().map(|(target, _)| target + 1).max().unwrap_or(0);
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let mut moves = Vec::new();
    for &(target, fd) in fds {
        moves.push((sys::copy_above(fd.unwrap_or(null.as_fd()), above)?, target));
    }
    let (path, opened) = match image()? {
        Image::Anonymous(file) => {
            let copy = sys::copy_above(file, above)?;
            (sys::path_of(&copy), Some(copy))
        }
        Image::Cached(path) => (path.clone(), None),
    };
    let argv = argv.iter().map(|&word| CString::new(word));
    let argv = argv.collect::<Result<Vec<_>, _>>()?;

    let start = move || {
        let _opened = opened;
        let mut actions = PosixSpawnFileActions::init()?;
        for (source, target) in &moves {
            actions.add_dup2(source.as_raw_fd(), *target)?;
        }
        let mut attributes = PosixSpawnAttr::init()?;
        let mut flags =
            PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK;
        flags.set(PosixSpawnFlags::POSIX_SPAWN_SETPGROUP, own_group);
        attributes.set_flags(flags)?;
        attributes.set_sigdefault(&SigSet::all())?;
        attributes.set_sigmask(&SigSet::empty())?;
        let no_env: [CString; 0] = [];
        Ok(posix_spawn(&path, &actions, &attributes, &argv, &no_env)?)
    };
    match confinement {
        Some(confinement) => confinement.run(start),
        None => start(),
    }
}
