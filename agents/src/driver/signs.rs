//! Following an agent's log, as it grows.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{Log, Site, config};

/// One fact from a log. The observers that run inside an agent write these as they are.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sign {
    /// The conversation's id.
    Session(String),
    /// The conversation's directory. A log that names another is someone else's.
    Dir(PathBuf),
    /// This log is a subagent's.
    Foreign,
    /// It has taken a prompt.
    Began,
    Text(String),
    /// It may be repeated.
    Call {
        id: String,
        name: String,
        input: Value,
    },
    Result {
        id: String,
        text: String,
        is_error: bool,
    },
    Denied(String),
    Error(String),
    Interrupted,
    Ended,
    /// A hook that is code inside the agent has run.
    Hook {
        event: String,
        file: String,
        input: Value,
        output: String,
        thrown: String,
        is_failure: bool,
        ms: f64,
    },
    /// Something did not load.
    Broken(String),
}

/// A string as it is, or the texts of a list of parts.
pub(crate) fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(parts) => {
            let texts = parts.iter().filter_map(|part| part["text"].as_str());
            texts.collect::<Vec<_>>().join("\n")
        }
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub(super) struct Follower {
    log: &'static Log,
    base: PathBuf,
    dir: PathBuf,
    /// How far each file has been read. `None` is not ours.
    files: BTreeMap<PathBuf, Option<u64>>,
    /// A conversation that goes on in a new file repeats its lines there.
    seen: (RandomState, HashSet<u64>),
}

impl Follower {
    /// What is there already belongs to other conversations.
    pub(super) fn new(site: &Site) -> Self {
        let mut follower = Self {
            log: &site.spec.log,
            base: site.logs.clone().unwrap_or_else(|| site.config.clone()),
            dir: site.dir.clone(),
            files: BTreeMap::new(),
            seen: Default::default(),
        };
        follower.files = follower
            .find()
            .into_iter()
            .map(|path| (path, None))
            .collect();
        follower
    }

    fn find(&self) -> Vec<PathBuf> {
        let found = self
            .log
            .files
            .map(|pattern| config::find(&self.base, pattern));
        found.unwrap_or_default()
    }

    /// The signs that have been written since the last call.
    pub(super) fn read(&mut self) -> Vec<Sign> {
        let mut signs = Vec::new();
        for path in self.find() {
            let Some(start) = *self.files.entry(path.clone()).or_insert(Some(0)) else {
                continue;
            };
            let lines = whole_lines(&path, start);
            let mut end = Some(start + lines.len() as u64);
            for line in lines
                .split(|&byte| byte == b'\n')
                .filter(|line| !line.is_empty())
            {
                let (hasher, seen) = &mut self.seen;
                let value: Value = serde_json::from_slice(line).unwrap_or_default();
                let is_named = value.get("id").or(value.get("turnId")).is_some();
                if is_named && !seen.insert(hasher.hash_one(line)) {
                    continue;
                }
                let new = (self.log.read)(&value);
                let is_foreign = |sign: &Sign| match sign {
                    Sign::Dir(dir) => *dir != self.dir,
                    sign => *sign == Sign::Foreign,
                };
                if new.iter().any(is_foreign) {
                    end = None;
                    break;
                }
                signs.extend(new);
            }
            self.files.insert(path, end);
        }
        signs
    }
}

fn whole_lines(path: &Path, start: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    // One that cannot be read now is tried again.
    let _ = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(start))?;
        file.read_to_end(&mut bytes)
    });
    let last = bytes.iter().rposition(|&byte| byte == b'\n');
    bytes.truncate(last.map_or(0, |last| last + 1));
    bytes
}
