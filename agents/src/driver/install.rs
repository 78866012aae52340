//! Getting an agent from its maker's package, into the cache.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};
use rehearsal_support::executable::on_path;
use rehearsal_vendors::is_a_version;
use serde_json::Value;

use super::launch_config::make_dirs;
use super::real_agent::ask_version;
use super::{Env, Spec, cache, config};
use crate::agent::Running;

/// It stands for a version in `install`, and nowhere else. So does a day, such as `2026-10-01`.
pub(super) const LATEST: &str = "latest";
pub(super) const LIMIT: Duration = Duration::from_secs(30 * 60);

/// How its maker hands an agent out.
pub(crate) enum Package {
    Npm {
        /// What its users install.
        name: &'static str,
        /// The package that holds the program itself, if that is native. It has `{platform}` and
        /// `{version}` in it. The other would fetch this by a script.
        native: Option<&'static str>,
        /// A pattern for the executable, below `node_modules`.
        executable: &'static str,
    },
    /// By this command, which we do not run.
    Installer(&'static str),
}

impl Spec {
    /// The shell command with which its users install the tested version.
    pub(super) fn install_command(&self) -> String {
        match self.package {
            Package::Npm { name, .. } => {
                format!("npm install -g {name}@{}", self.tested.unwrap_or(LATEST))
            }
            Package::Installer(command) => command.into(),
        }
    }
}

/// Gives the version and its executable. Nothing is fetched if the cache has that version.
pub(super) fn install(
    spec: &Spec,
    wanted: Option<&str>,
    outer: &Env,
) -> Result<(String, PathBuf), Error> {
    let Package::Npm {
        name,
        native,
        executable,
    } = spec.package
    else {
        let command = spec.install_command();
        return Err(setup(format!(
            "it has no package; its installer is `{command}`"
        )));
    };
    let versions = cache::versions_dir(spec, outer)?;
    let version = match wanted.or(spec.tested).unwrap_or(LATEST) {
        LATEST => view(name, LATEST, outer)?.0,
        version if is_a_version(version) => version.to_owned(),
        day => newest_by(name, day, outer)?,
    };
    let dir = versions.join(&version);
    cache::make_once(&dir, |dir| {
        if native.is_none() {
            let (_, engines) = view(name, &version, outer)?;
            need_node(engines["node"].as_str().unwrap_or_default(), outer)?;
        }
        let package = native.map_or(format!("{name}@{version}"), |it| {
            (it.replace("{platform}", &platform())).replace("{version}", &version)
        });
        let flags = "install --ignore-scripts --no-audit --no-fund --no-save --prefix .";
        run(
            "npm",
            &Vec::from_iter(flags.split(' ').chain([&*package])),
            dir,
            outer,
        )?;
        let link = link_executable(spec, dir, executable)?;
        ask_version(&link, spec, outer).map(drop)
    })?;
    Ok((version, cache::executable(spec, &dir)))
}

/// As npm names it.
fn platform() -> String {
    use std::env::consts::{ARCH, OS};
    let arch = ARCH.replace("x86_64", "x64").replace("aarch64", "arm64");
    format!("{}-{arch}", OS.replace("macos", "darwin"))
}

/// With the user's variables, since those may name a registry or a proxy.
fn run(program: &str, args: &[&str], dir: &Path, outer: &Env) -> Result<String, Error> {
    let path = outer.get("PATH").unwrap_or_default();
    let found = on_path(program.as_ref(), path.as_ref(), dir).next();
    let lack = || setup(format!("`{program}` is not on PATH; it comes with Node.js"));
    let output = Running::start(&outer.program(&found.ok_or_else(lack)?, args, dir), "")?;
    let output = output.finish(LIMIT)?;
    if !output.success() {
        return Err(setup(output.to_string()));
    }
    Ok(output.stdout)
}

fn ask_npm(question: &[&str], outer: &Env) -> Result<Value, Error> {
    let args = [&["view", "--json"], question].concat();
    let told = run("npm", &args, &std::env::temp_dir(), outer)?;
    let told: Value = serde_json::from_str(&told).unwrap_or_default();
    Ok(told.get(0).unwrap_or(&told).clone())
}

/// The highest version that had been released by the end of that day, other than a preview.
fn newest_by(name: &str, day: &str, outer: &Env) -> Result<String, Error> {
    let times = ask_npm(&[name, "time"], outer)?;
    let released = times
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(version, time)| {
            let date = time.as_str().and_then(|it| it.get(..day.len()));
            is_a_version(version) && !version.contains('-') && date.is_some_and(|it| it <= day)
        });
    let newest = released.map(|it| it.0).max_by_key(|it| cache::numbers(it));
    newest
        .cloned()
        .ok_or_else(|| setup(format!("{name} had no release by {day}")))
}

/// The version that the registry has under that name, and its `engines`.
fn view(name: &str, version: &str, outer: &Env) -> Result<(String, Value), Error> {
    let package = format!("{name}@{version}");
    let told = ask_npm(&[&package, "name", "version", "engines"], outer)?;
    let found = told["version"].as_str();
    let found = found.filter(|it| is_a_version(it));
    let found = found.ok_or_else(|| setup(format!("npm has no {package}")))?;
    Ok((found.into(), told["engines"].clone()))
}

/// npm would only warn. The agents' ranges are all of the form `>=22.19`.
fn need_node(range: &str, outer: &Env) -> Result<(), Error> {
    let least = range.trim_start_matches(['>', '=', ' ']);
    let found = run("node", &["--version"], &std::env::temp_dir(), outer)?;
    let found = found.trim().trim_start_matches('v');
    if cache::numbers(found) < cache::numbers(least) {
        return Err(setup(format!(
            "it needs Node.js {least} or later, and the one on PATH is {found}"
        )));
    }
    Ok(())
}

/// The link is relative, since the folder is still to be moved.
fn link_executable(spec: &Spec, dir: &Path, pattern: &str) -> Result<PathBuf, Error> {
    let found = config::find(&dir.join("node_modules"), pattern).pop();
    let found = found.ok_or_else(|| setup(format!("its package has no {pattern}")))?;
    let link = cache::executable(spec, dir);
    let failed = || format!("cannot make {}", link.display());
    make_dirs(link.parent().unwrap_or(dir))?;
    fs::set_permissions(&found, Permissions::from_mode(0o755)).context(failed)?;
    let target = Path::new("..").join(found.strip_prefix(dir).unwrap_or(&found));
    symlink(target, &link).context(failed)?;
    Ok(link)
}
