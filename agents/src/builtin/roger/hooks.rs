//! RogerRoger's hooks, as the protocol sees them. It fires them whether or not they are installed.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rehearsal_support::Error;
use rehearsal_support::error::Context;
use serde_json::{Value, json};

use super::KIND;
use super::transcript::text;
use crate::builtin::{files, now};

/// Each with the number of its event.
pub(super) const HOOKS: [(&str, u8); 4] = [
    ("session-start", 1),
    ("session-end", 5),
    ("stop", 3),
    ("user-prompt-submit", 2),
];
/// In the repository.
pub(super) const OWN_DIR: &str = ".roger-roger";

/// `input` is the agent's own payload, or the protocol's `HookInput`.
pub(super) fn event(hook: &str, input: &Value) -> Option<Value> {
    let (_, number) = HOOKS.iter().find(|(name, _)| *name == hook)?;
    let mut event = json!({
        "type": number,
        "session_id": text(&input["session_id"]).unwrap_or_default(),
        "timestamp": text(&input["timestamp"]).map_or_else(now, str::to_owned),
    });
    for (key, sources) in [
        ("session_ref", ["session_ref", "transcript_path"]),
        ("prompt", ["user_prompt", "prompt"]),
    ] {
        if let Some(value) = sources.iter().find_map(|source| text(&input[source])) {
            event[key] = value.into();
        }
    }
    Some(event)
}

/// The files that say that the hooks are installed in one repository.
pub(super) struct Markers(PathBuf);

impl Markers {
    pub(super) fn of(repository: &Path) -> Self {
        Self(repository.join(OWN_DIR).join("hooks"))
    }

    fn all(&self) -> impl Iterator<Item = (&str, PathBuf)> {
        (HOOKS.into_iter()).map(|(hook, _)| (hook, self.0.join(format!("{hook}.json"))))
    }

    pub(super) fn are_there(&self) -> bool {
        self.all().all(|(_, path)| path.exists())
    }

    /// Gives the number that it wrote.
    pub(super) fn install(&self, force: bool) -> Result<usize, Error> {
        let wanted = self.all().filter(|(_, path)| force || !path.exists());
        let write = |(hook, path): (&str, PathBuf)| {
            let marker = json!({"hook": hook, "agent": KIND.name()});
            files::create(&path, marker.to_string()).map(|()| 1)
        };
        wanted.map(write).sum()
    }

    pub(super) fn remove(&self) -> Result<(), Error> {
        match std::fs::remove_dir_all(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.context(|| format!("cannot remove {}", self.0.display())),
        }
    }
}
