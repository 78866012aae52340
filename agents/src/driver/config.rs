//! Finding and writing config files.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rehearsal_support::Error;
use rehearsal_support::error::Context;
use rehearsal_vendors::config::Config;
use serde_json::{Value, json};

/// What is there below `base`, in order. In `pattern`, `*` is any text within a name.
pub(crate) fn find(base: &Path, pattern: &str) -> Vec<PathBuf> {
    let base = glob::Pattern::escape(&base.to_string_lossy());
    let found = glob::glob(&format!("{base}/{pattern}")).expect("a spec's patterns are valid");
    found.flatten().filter(|path| path.exists()).collect()
}

/// The object that the file holds, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<Value>, Error> {
    Ok(Config::read(path)?.map(|config| config.value))
}

pub(crate) fn write(path: &Path, config: impl Into<Config>) -> Result<(), Error> {
    replace(path, config.into().text(path, None)?.as_bytes())
}

/// Writes a private file whole or not at all. A link that was there is replaced, not followed.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let draft = path.with_added_extension(rehearsal_support::random_hex(8)?);
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut options = File::options();
        let mut file = options
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?;
        file.write_all(bytes)?;
        fs::rename(&draft, path)
    };
    let written = write().inspect_err(|_| drop(fs::remove_file(&draft)));
    written.context(|| format!("cannot write {}", path.display()))
}

/// Adds to the file what it lacks of `defaults`. One that cannot be read is left alone.
pub(crate) fn add_defaults(path: &Path, defaults: &Config) -> Result<(), Error> {
    let old = Config::read(path)?;
    let mut new = old.clone().unwrap_or_else(|| json!({}).into());
    fill(&mut new.value, &defaults.value);
    if old.is_some_and(|old| old.value == new.value) {
        return Ok(());
    }
    replace(path, new.text(path, Some(defaults))?.as_bytes())
}

/// Adds to `target` what it lacks of `defaults`: keys, and items of lists.
pub(crate) fn fill(target: &mut Value, defaults: &Value) {
    match (target, defaults) {
        (Value::Object(members), Value::Object(defaults)) => {
            for (key, default) in defaults {
                fill(
                    members.entry(key).or_insert_with(|| default.clone()),
                    default,
                );
            }
        }
        (Value::Array(items), Value::Array(defaults)) => {
            let names_same_model =
                |a: &Value, b: &Value| a.get("model").is_some() && a["model"] == b["model"];
            for default in defaults {
                if !items
                    .iter()
                    .any(|item| item == default || names_same_model(item, default))
                {
                    items.push(default.clone());
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::value;

    /// Whether all that `old` says is still there.
    fn keeps(new: &Value, old: &Value) -> bool {
        match (new, old) {
            (Value::Object(new), Value::Object(old)) => {
                old.iter().all(|(key, old)| keeps(&new[key], old))
            }
            (Value::Array(new), Value::Array(old)) => new.starts_with(old),
            _ => new == old,
        }
    }

    #[test]
    fn defaults_never_change_what_the_user_wrote_and_are_added_once() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let [users, defaults] = [(); 2].map(|()| value(&mut rng, &["a", "model"], 3));
            let mut once = users.clone();
            fill(&mut once, &defaults);
            let mut twice = once.clone();
            fill(&mut twice, &defaults);
            assert!(
                keeps(&once, &users) && twice == once,
                "{users} with {defaults}"
            );
            let mut keys = defaults
                .as_object()
                .into_iter()
                .flat_map(|members| members.keys());
            assert!(
                !users.is_object() || keys.all(|key| once.get(key).is_some()),
                "{users} with {defaults}"
            );
        }
    }
}
