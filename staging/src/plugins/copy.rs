//! Copying a plugin's folder of the user's, which is only ever read.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use rehearsal_support::error::{Context, setup};
use rehearsal_support::{Error, executable};

use crate::files::{self, cannot_read};

/// Both paths are canonical.
pub(crate) struct Copy<'p> {
    pub(crate) from: &'p Path,
    pub(crate) to: &'p Path,
}

impl Copy<'_> {
    /// Copies all but `.git`, and what cargo keeps only in order to build.
    pub(crate) fn everything(&self) -> Result<(), Error> {
        if self.to.starts_with(self.from) {
            return Err(setup("it holds the scratch directory that it is copied to"));
        }
        let mut links = Vec::new();
        self.directory(Path::new(""), &mut links)?;
        // Links come last, when it is plain which of them lead to something that was left out.
        let mut pointed_at = Vec::new();
        for link in links {
            pointed_at.extend(self.link(&link)?);
        }
        pointed_at.iter().try_for_each(|name| self.restore(name))
    }

    /// Makes a path that the manifest names work from the copy too. Gives what the manifest has to
    /// say instead, if that differs.
    pub(super) fn follow(&self, named: &str) -> Result<Option<PathBuf>, Error> {
        let original = self.from.join(named);
        let Some(real) = original
            .canonicalize()
            .ok()
            .filter(|_| !named.starts_with('/'))
        else {
            return Ok(None);
        };
        let Some(name) = without_dots(Path::new(named)) else {
            return Ok(Some(real));
        };
        if !self.to.join(&name).exists() {
            self.restore(real.strip_prefix(self.from).unwrap_or(&name))?;
        }
        Ok(None)
    }

    fn directory(&self, name: &Path, links: &mut Vec<PathBuf>) -> Result<(), Error> {
        let dir = self.from.join(name);
        for entry in fs::read_dir(&dir).context(|| cannot_read(&dir))? {
            let entry = entry.context(|| cannot_read(&dir))?;
            let kind = entry.file_type().context(|| cannot_read(&entry.path()))?;
            let name = name.join(entry.file_name());
            let (original, copy) = (entry.path(), self.to.join(&name));
            if is_left_out(&dir, &entry.file_name()) {
                continue;
            } else if kind.is_dir() || (kind.is_symlink() && self.is_shared_target(&name)) {
                files::make_dir(&copy)?;
                self.directory(&name, links)?;
            } else if kind.is_symlink() {
                links.push(name);
            } else {
                file(files::open(&original)?, &copy)?;
            }
        }
        Ok(())
    }

    /// Some hosts refuse a command that is outside its plugin, so this link is copied as a directory.
    fn is_shared_target(&self, name: &Path) -> bool {
        let path = self.from.join(name);
        let is_cargos = || name == "target" || path.with_file_name("Cargo.toml").exists();
        let is_apart = |real: PathBuf| {
            real.is_dir() && !real.starts_with(self.from) && !self.from.starts_with(real)
        };
        name.ends_with("target") && is_cargos() && path.canonicalize().is_ok_and(is_apart)
    }

    /// A link stays a link, since hosts treat those differently. One that leads into the folder
    /// leads into the copy, and then the name that it leads to is given.
    fn link(&self, name: &Path) -> Result<Option<PathBuf>, Error> {
        let original = self.from.join(name);
        let text = fs::read_link(&original).context(|| cannot_read(&original))?;
        let real = files::resolve(&original.with_file_name("").join(text));
        let inner = real.strip_prefix(self.from).ok().map(Path::to_owned);
        let target = inner.as_ref().map_or(real, |inner| {
            let climb = name.iter().skip(1).map(|_| "..");
            let way = climb.collect::<PathBuf>().join(inner);
            Some(way).filter(|way| way != "").unwrap_or(".".into())
        });
        let copy = self.to.join(name);
        symlink(target, &copy).context(|| format!("cannot write {}", copy.display()))?;
        Ok(inner)
    }

    /// Brings one thing that was left out: a file, or a directory without its contents.
    fn restore(&self, name: &Path) -> Result<(), Error> {
        let (original, copy) = (self.from.join(name), self.to.join(name));
        if copy.symlink_metadata().is_ok() || !original.exists() {
            return Ok(());
        }
        let copy = super::plugin_dir::clear(self.to, name)?;
        if original.is_dir() {
            return files::make_dir(&copy).map(drop);
        }
        file(files::open(&original)?, &copy)
    }
}

/// Cargo's own files are gigabytes, and no plugin runs them. It marks the directories that hold them.
fn is_left_out(dir: &Path, name: &OsStr) -> bool {
    let is_profile = || dir.join(".cargo-lock").exists();
    let is_target = || dir.ends_with("target") && dir.join("CACHEDIR.TAG").exists();
    match name.as_encoded_bytes() {
        b".git" => true,
        b".fingerprint" | b"build" | b"deps" | b"incremental" => is_profile(),
        b"doc" | b"package" | b"rehearsal" | b"tmp" => is_target(),
        name => name.ends_with(b".rlib") && is_profile(),
    }
}

/// The owner can write to the copy, whatever the original's mode.
fn file(mut source: File, to: &Path) -> Result<(), Error> {
    let cannot_write = || format!("cannot write {}", to.display());
    let found = source.metadata().context(cannot_write)?;
    let mode = Permissions::from_mode(found.permissions().mode() & 0o777 | 0o600);
    if mode.mode() & 0o111 != 0 {
        executable::create(to, |copy| io::copy(&mut source, copy))?;
        return fs::set_permissions(to, mode).context(cannot_write);
    }
    let copied = File::create_new(to).and_then(|mut copy| {
        io::copy(&mut source, &mut copy)?;
        copy.set_permissions(mode)
    });
    copied.context(cannot_write)
}

/// `None` if the relative `path` climbs above where it starts.
fn without_dots(path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => plain.pop().then_some(())?,
            Component::Normal(name) => plain.push(name),
            _ => {}
        }
    }
    Some(plain)
}
