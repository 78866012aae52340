//! Finding, reading and changing config files, which are JSON, JSON with comments, or TOML.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rehearsal_support::error::Context;
use rehearsal_support::{Error, settings};
use rehearsal_wire::claude::read_file;
use serde_json::Value;

use super::key_order::in_order_of;
use super::view::compiled;

const BOM: &str = "\u{feff}";

/// What is there below `base`, in order. In each segment of `pattern`, one `*` is any text.
pub(crate) fn find(base: &Path, pattern: &str) -> Vec<PathBuf> {
    let step = |dir: PathBuf, segment: &str| -> Vec<PathBuf> {
        let Some((start, end)) = segment.split_once('*') else {
            return vec![dir.join(segment)];
        };
        let fits = |name: &str| {
            name.strip_prefix(start)
                .is_some_and(|rest| rest.ends_with(end))
        };
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let fitting = entries.filter(|entry| fits(&entry.file_name().to_string_lossy()));
        fitting.map(|entry| entry.path()).collect()
    };
    let mut found = pattern
        .split('/')
        .fold(vec![base.to_owned()], |dirs, segment| {
            dirs.into_iter()
                .flat_map(|dir| step(dir, segment))
                .collect()
        });
    found.retain(|path| path.exists());
    found.sort();
    found
}

fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "toml")
}

/// The object that the file holds, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<Value>, Error> {
    text_of(path)?.map(|text| parse(path, &text)).transpose()
}

fn text_of(path: &Path) -> Result<Option<String>, Error> {
    let named = || path.display().to_string();
    match read_file(path, settings::get()?.file_limit) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => String::from_utf8(read.context(named)?)
            .map(Some)
            .context(named),
    }
}

/// The file's name tells its syntax.
fn parse(path: &Path, text: &str) -> Result<Value, Error> {
    let named = || path.display().to_string();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // Claude Code takes no comments in its settings, and passes over such a file.
    let is_claudes = path.parent().is_some_and(|dir| dir.ends_with(".claude"));
    let allows_comments = (name == "settings.json" && !is_claudes) || name == "config.json";
    let value: Value = if is_toml(path) {
        toml::from_str(text).context(named)?
    } else if name.starts_with("opencode.") || allows_comments {
        let has_loose_commas = name.starts_with("opencode.");
        let text = without_comments(text.trim_start_matches(BOM), has_loose_commas);
        serde_json::from_str(if text.trim().is_empty() { "{}" } else { &text }).context(named)?
    } else if is_claudes && text.trim().is_empty() {
        serde_json::json!({})
    } else {
        serde_json::from_str(text.trim_start_matches(BOM)).context(named)?
    };
    match value.is_object() {
        true => Ok(value),
        false => Err("it does not hold an object").context(named),
    }
}

/// Comments become spaces, so that an error's line and column stay true.
fn without_comments(text: &str, has_loose_commas: bool) -> String {
    // Each finds strings too, so as to pass over what they hold.
    const COMMENTS: &str = r#""(?:[^"\\]|\\.)*"|//.*|(?s:/\*.*?\*/)"#;
    const LOOSE_COMMAS: &str = r#""(?:[^"\\]|\\.)*"|,\s*[\]}]"#;
    let blank = |text: &str, pattern| {
        let regex = compiled(pattern);
        let blanked = regex.replace_all(text, |found: &regex::Captures<'_>| match &found[0] {
            kept if kept.starts_with('"') => kept.to_owned(),
            comma if comma.starts_with(',') => comma.replacen(',', " ", 1),
            comment => comment.replace(|c| c != '\n', " "),
        });
        blanked.into_owned()
    };
    if text.is_empty() || serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() {
        return text.to_owned();
    }
    let text = blank(text, COMMENTS);
    match has_loose_commas {
        true => blank(&text, LOOSE_COMMAS),
        false => text,
    }
}

pub(crate) fn write(path: &Path, value: &Value) -> Result<(), Error> {
    let old = text_of(path).ok().flatten().unwrap_or_default();
    write_like(path, value, &old, "")
}

/// Keys come as in the file's `old` text, and those that it lacks as in the JSON text `source`.
fn write_like(path: &Path, value: &Value, old: &str, source: &str) -> Result<(), Error> {
    // Some agents choke on a byte order mark, and a test has to see that.
    let mark = if old.starts_with(BOM) { BOM } else { "" };
    let text = match is_toml(path) {
        true => toml::to_string(value).context(|| format!("cannot write {}", path.display()))?,
        false => {
            let plain = |text: &str| without_comments(text.trim_start_matches(BOM), true);
            in_order_of(&[&plain(old), &plain(source)], value) + "\n"
        }
    };
    replace(path, format!("{mark}{text}").as_bytes())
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

/// Lets `change` edit the file's object, which is empty if there is no file. It is written only if
/// that changed it. A file that cannot be read is left alone.
fn edit(path: &Path, source: &str, change: impl FnOnce(&mut Value)) -> Result<(), Error> {
    let text = text_of(path)?;
    let old = text.as_ref().map(|text| parse(path, text)).transpose()?;
    let mut new = old.clone().unwrap_or_else(|| serde_json::json!({}));
    change(&mut new);
    match old.as_ref() == Some(&new) {
        true => Ok(()),
        false => write_like(path, &new, &text.unwrap_or_default(), source),
    }
}

/// Values for a config file that does not say otherwise.
pub(crate) struct Defaults {
    values: Value,
    /// The text that they were read from, if any.
    source: String,
}

impl Defaults {
    /// Those of another config file, if it exists.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>, Error> {
        let Some(source) = text_of(path)? else {
            return Ok(None);
        };
        let values = parse(path, &source)?;
        Ok(Some(Self { values, source }))
    }

    pub(super) fn add_to(&self, path: &Path) -> Result<(), Error> {
        edit(path, &self.source, |old| fill(old, &self.values))
    }
}

impl From<Value> for Defaults {
    fn from(values: Value) -> Self {
        let source = String::new();
        Self { values, source }
    }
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
    use crate::samples::{pick, text, value};

    const WORDS: &[&str] = &["a", "model", "http://é/*", "*/", "\\", "\"//", ",]"];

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
            let [users, defaults] = [(); 2].map(|()| value(&mut rng, &WORDS[..2], 3));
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

    #[test]
    fn an_edited_file_keeps_the_order_of_its_keys() {
        let dir = rehearsal_support::Scratch::new("config");
        let file = dir.path().join("opencode.jsonc");
        let rules = r#""permission":{"git status":"allow","git *":"deny"},"agent":[{"z":1,"a":2}]"#;
        fs::write(&file, format!("{BOM}// mine\r\n{{{rules},}}")).unwrap();
        edit(&file, "", |config| config["added"] = true.into()).unwrap();
        let bare = |text: &str| text.replace(char::is_whitespace, "");
        assert_eq!(
            bare(&fs::read_to_string(&file).unwrap()),
            bare(&format!(r#"{BOM}{{{rules},"added":true}}"#))
        );
    }

    #[test]
    fn comments_and_last_commas_change_no_value_and_no_line_number() {
        let mut rng = fastrand::Rng::with_seed(2);
        let comments = ["", " // \"é */", " /* // \" */", "/*\n,]*/", "\r"];
        for _ in 0..200 {
            let wanted = value(&mut rng, WORDS, 3);
            let line = |line: &str| {
                let comma = line.starts_with(' ') && !line.ends_with([',', '[', '{']);
                format!(
                    "{line}{}{}\n",
                    if comma { "," } else { "" },
                    pick(&mut rng, &comments)
                )
            };
            let written: String = format!("{wanted:#}").lines().map(line).collect();
            let plain = without_comments(&written, true);
            assert_eq!(serde_json::from_str(&plain).ok(), Some(wanted), "{written}");
            assert_eq!(plain.lines().count(), written.lines().count(), "{written}");

            let noise = text(&mut rng, &["\"", "\\", "/", "*", ",", "]", "é", "\n"], 12);
            assert_eq!(
                without_comments(&noise, true).chars().count(),
                noise.chars().count(),
                "{noise}"
            );
        }
    }
}
