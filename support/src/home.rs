//! A scratch `HOME` in which the user's programs still run.
//!
//! Version managers and per-user packages are found through `HOME`. Each also has a variable that
//! names its folder, so those are pointed at the real home, and `HOME` itself is not.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::error::Context;
use crate::{Error, Scratch};

/// A whole environment.
pub type Variables = BTreeMap<OsString, OsString>;

/// The variables as text, for placeholders. Bytes that are not UTF-8 are replaced.
pub fn texts(variables: &Variables) -> BTreeMap<String, String> {
    let text = |it: &OsString| it.to_string_lossy().into_owned();
    variables
        .iter()
        .map(|(name, value)| (text(name), text(value)))
        .collect()
}

/// A folder that programs keep files below: the variable that moves it, and its place in a home.
#[derive(Clone, Copy)]
struct Base(&'static str, &'static str);

const HOME: Base = Base("HOME", "");
const CONFIG: Base = Base("XDG_CONFIG_HOME", ".config");
const DATA: Base = Base("XDG_DATA_HOME", ".local/share");
const STATE: Base = Base("XDG_STATE_HOME", ".local/state");
const CACHE: Base = Base("XDG_CACHE_HOME", ".cache");

/// A variable, and where its program looks when it is not set.
type Location = (&'static str, Base, &'static str);

const INSTALLED: &[Location] = &[
    ("ASDF_CONFIG_FILE", HOME, ".asdfrc"),
    ("ASDF_DATA_DIR", HOME, ".asdf"),
    ("ASDF_DIR", HOME, ".asdf"),
    ("CARGO_HOME", HOME, ".cargo"),
    ("COREPACK_HOME", CACHE, "node/corepack"),
    ("FNM_DIR", DATA, "fnm"),
    ("GOENV_ROOT", HOME, ".goenv"),
    ("MISE_CONFIG_DIR", CONFIG, "mise"),
    ("MISE_DATA_DIR", DATA, "mise"),
    // It records which configs the user trusts.
    ("MISE_STATE_DIR", STATE, "mise"),
    ("NODENV_ROOT", HOME, ".nodenv"),
    ("NVM_DIR", HOME, ".nvm"),
    ("PROTO_HOME", HOME, ".proto"),
    ("PYENV_ROOT", HOME, ".pyenv"),
    #[cfg(not(target_os = "macos"))]
    ("PYTHONUSERBASE", HOME, ".local"),
    ("RBENV_ROOT", HOME, ".rbenv"),
    ("RUSTUP_HOME", HOME, ".rustup"),
    ("SDKMAN_DIR", HOME, ".sdkman"),
    ("UV_PYTHON_INSTALL_DIR", DATA, "uv/python"),
    ("VOLTA_HOME", HOME, ".volta"),
];

/// Without these, `npx`, `uvx` and `go run` would download or build at every start. They work
/// only if they can be written.
const CACHES: &[Location] = &[
    ("BUN_INSTALL_CACHE_DIR", HOME, ".bun/install/cache"),
    ("DENO_DIR", CACHE, "deno"),
    ("GOCACHE", CACHE, "go-build"),
    ("GOMODCACHE", HOME, "go/pkg/mod"),
    ("UV_CACHE_DIR", CACHE, "uv"),
    ("npm_config_cache", HOME, ".npm"),
];

/// The managers that read a chosen version from `<MANAGER>_VERSION` or `<MANAGER>_<TOOL>_VERSION`.
const MANAGERS: [&str; 6] = ["ASDF", "GOENV", "MISE", "NODENV", "PYENV", "RBENV"];

/// The default versions of asdf, which has no variable for this file.
const TOOL_VERSIONS: &str = ".tool-versions";

/// On macOS each build of Python has a user base of its own, which one variable cannot name.
const LINKED: &[&str] = if cfg!(target_os = "macos") {
    &["Library/Python", ".local/lib"]
} else {
    &[]
};

/// Makes the empty directory `home` usable, and returns `HOME` with the variables that keep the
/// programs of `outer`, the real environment, working there.
///
/// With `PATH` they are enough for an otherwise empty environment. What they name is only read.
pub fn prepare(home: &Path, outer: &Variables) -> Result<Variables, Error> {
    if let Some(real) = HOME.of(outer) {
        let failed = || format!("cannot prepare the scratch home {}", home.display());
        carry_over(&real, home).context(failed)?;
    }
    Ok(variables(home, outer))
}

/// The variables that lead to the package caches of `outer`, for a program that is not confined.
pub fn caches(outer: &Variables) -> Variables {
    locate(CACHES, outer)
}

/// Where the user of `outer` has programs keep their caches.
pub fn cache_folder(outer: &Variables) -> Option<PathBuf> {
    CACHE.of(outer)
}

/// The variables of [`prepare`], for a home that has been prepared.
pub fn variables(home: &Path, outer: &Variables) -> Variables {
    let mut variables = locate(INSTALLED, outer);
    let versions = outer.iter().filter(|(name, _)| chooses_version(name));
    variables.extend(versions.map(|(name, value)| (name.clone(), value.clone())));
    variables.insert("HOME".into(), home.into());
    variables
}

/// A scratch home for a program that is not confined. It is removed on drop.
#[derive(Debug)]
pub struct Home(Scratch);

impl Home {
    /// Makes one for programs that would otherwise run with `outer`.
    pub fn try_new(outer: &Variables) -> Result<Self, Error> {
        let scratch = Scratch::try_new("home")?;
        prepare(scratch.path(), outer)?;
        Ok(Self(scratch))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Makes it the home of `env`, in which the programs that `env` could run keep working.
    pub fn apply(&self, env: &mut Variables) {
        let added = [caches(env), variables(self.path(), env)];
        for Base(name, _) in [CONFIG, DATA, STATE, CACHE] {
            env.remove(OsStr::new(name));
        }
        env.extend(added.into_iter().flatten());
    }
}

impl Base {
    fn of(self, outer: &Variables) -> Option<PathBuf> {
        let absolute = |name| get(outer, name).filter(|path| path.is_absolute());
        absolute(self.0).or_else(|| Some(absolute("HOME")?.join(self.1)))
    }
}

/// An empty variable counts as unset.
fn get(outer: &Variables, name: &str) -> Option<PathBuf> {
    let value = outer.get(OsStr::new(name))?;
    (!value.is_empty()).then(|| value.into())
}

fn locate(locations: &[Location], outer: &Variables) -> Variables {
    let found = locations.iter().filter_map(|&(name, base, below)| {
        let default = || Some(base.of(outer)?.join(below)).filter(|path| path.exists());
        Some((name.into(), get(outer, name).or_else(default)?.into()))
    });
    found.collect()
}

fn chooses_version(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let is_managers = |(manager, _)| MANAGERS.contains(&manager);
    name == "RUSTUP_TOOLCHAIN"
        || (name.ends_with("_VERSION") && name.split_once('_').is_some_and(is_managers))
}

fn carry_over(real: &Path, home: &Path) -> std::io::Result<()> {
    if let Ok(versions) = fs::read(real.join(TOOL_VERSIONS)) {
        fs::write(home.join(TOOL_VERSIONS), versions)?;
    }
    for folder in LINKED.iter().filter(|folder| real.join(folder).is_dir()) {
        let link = home.join(folder);
        fs::create_dir_all(link.parent().unwrap_or(home))?;
        symlink(real.join(folder), link)?;
    }
    Ok(())
}
