//! Paths that stay inside a root, and writing the files there.

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rehearsal_support::error::{Context, setup};
use rehearsal_support::{Error, Gate, Slot, executable, helper, settings};
use sha2::{Digest, Sha256};

/// That of the file beside a staged fake, which says what it is to be.
pub(crate) const FAKE_EXTENSION: &str = "rehearsal.json";

/// A path that cannot leave the directory it is joined to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Relative(String);

impl Relative {
    pub(crate) fn new(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = as_text(path.as_ref())?;
        let problem = if path.starts_with('/') || path.split('/').any(|part| part == "..") {
            "must stay inside the root: it may not start with `/` or hold `..`"
        } else if path.split('/').any(|part| matches!(part, "" | ".")) {
            "must name a file, with no segment that is empty or `.`"
        } else {
            return Ok(Self(path.to_owned()));
        };
        Err(setup(format!("the path {path:?} {problem}")))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// The directories on the way to it, outermost first.
    pub(crate) fn parents(&self) -> impl Iterator<Item = &str> {
        self.0.match_indices('/').map(|(end, _)| &self.0[..end])
    }

    /// Its place under a root that holds only what we put there, with its directories made.
    pub(crate) fn prepare(&self, root: &Path) -> Result<PathBuf, Error> {
        for parent in self.parents() {
            make_dir(&root.join(parent))?;
        }
        Ok(root.join(&self.0))
    }
}

/// Makes a private directory. False if that name was taken already.
pub(crate) fn make_dir(path: &Path) -> Result<bool, Error> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        made => made
            .map(|()| true)
            .context(|| format!("cannot make {}", path.display())),
    }
}

/// Makes the new file `path`, mode 0600.
pub(crate) fn write_private(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path);
    let written = file.and_then(|mut file| file.write_all(bytes));
    written.context(|| format!("cannot write {}", path.display()))
}

/// Copies a program to the new file `to`.
pub(crate) fn copy_executable(from: &Path, to: &Path) -> Result<(), Error> {
    let mut source = open(from)?;
    executable::create(to, |copy| io::copy(&mut source, copy)).map(drop)
}

/// As [`copy_executable`], and gives the digest of the bytes that it wrote. In a user's debug build
/// that is many times slower.
pub(crate) fn copy_and_digest(from: &Path, to: &Path) -> Result<String, Error> {
    let source = open(from)?;
    executable::create(to, |copy| digest_through(source, copy))
}

/// The files without which the executable, if it is one of our fakes, would not know what to be.
pub(crate) fn sidecars(executable: &Path) -> [PathBuf; 2] {
    [
        helper::sidecar(executable),
        executable.with_added_extension(FAKE_EXTENSION),
    ]
}

/// Calls `carry` with each sidecar that `from` has, and with its place beside `to`.
pub(crate) fn carry_sidecars(
    from: &Path,
    to: &Path,
    carry: impl Fn(&Path, &Path) -> io::Result<()>,
) -> io::Result<()> {
    let pairs = sidecars(from).into_iter().zip(sidecars(to));
    pairs
        .filter(|(old, _)| old.exists())
        .try_for_each(|(old, new)| carry(&old, &new))
}

/// Gives a copy of a program what it needs if that is one of our fakes.
pub(crate) fn copy_sidecars(from: &Path, to: &Path) -> Result<(), Error> {
    let copied = carry_sidecars(from, to, |old, new| std::fs::copy(old, new).map(drop));
    copied.context(|| format!("cannot copy the file beside {}", from.display()))
}

/// A path as a JSON file can hold it.
pub(crate) fn as_text(path: &Path) -> Result<&str, Error> {
    let not_text = || setup(format!("the path {} is not UTF-8", path.display()));
    path.to_str().ok_or_else(not_text)
}

/// SHA-256, in lowercase hex.
pub(crate) fn digest(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

/// Enough of a digest to tell names apart.
pub(crate) fn short_digest(bytes: &[u8]) -> String {
    digest(bytes)[..16].to_owned()
}

/// Waits until no other process of this user is at this `work` in `dir`. That may be compiling, and
/// takes as long as it takes.
pub(crate) fn take_turn(work: &str, dir: &Path) -> Result<Slot, Error> {
    let place = short_digest(dir.as_os_str().as_encoded_bytes());
    let turn = Gate::try_new(format!("rehearsal-{work}-{place}"), 1)?.acquire();
    turn.within(Duration::MAX).fallible().block()
}

/// The canonical form of as much of an absolute path as exists, and then the rest.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|known| {
        let rest = path.strip_prefix(known).ok()?;
        Some(known.canonicalize().ok()?.join(rest).components().collect())
    });
    resolved.unwrap_or_else(|| path.to_owned())
}

pub(crate) fn digest_of_file(path: &Path) -> Result<String, Error> {
    digest_through(open(path)?, &mut io::sink()).context(|| cannot_read(path))
}

/// Opens a regular file. Opening a FIFO by mistake would block for ever.
pub(crate) fn open(path: &Path) -> Result<File, Error> {
    let opened = path.metadata().and_then(|found| {
        if found.is_file() {
            File::open(path)
        } else {
            Err(io::Error::other("it is not a regular file"))
        }
    });
    opened.context(|| cannot_read(path))
}

/// All of a file of the user's, which has to be within `REHEARSAL_FILE_MIB`.
pub(crate) fn read_limited(path: &Path) -> Result<Vec<u8>, Error> {
    rehearsal_wire::file::read(path, settings::get()?.file_limit).context(|| cannot_read(path))
}

pub(crate) fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

fn digest_through(mut source: File, copy: &mut impl Write) -> io::Result<String> {
    let (mut hasher, mut chunk) = (Sha256::new(), Vec::new());
    while (&mut source).take(1 << 18).read_to_end(&mut chunk)? > 0 {
        hasher.update(&chunk);
        copy.write_all(&chunk)?;
        chunk.clear();
    }
    Ok(hex(&hasher.finalize()))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
