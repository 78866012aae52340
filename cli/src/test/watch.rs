//! Waiting for a file of a plugin, or a scenario file, to change.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use rehearsal_support::Error;
use rehearsal_support::error::Context;

use super::files::walk;

/// An editor saves in several steps, so a change counts once there has been this much quiet.
const QUIET: Duration = Duration::from_millis(100);

enum Message {
    Touched,
    Stop,
}

/// Events only wake it. It goes by content, so that a build which writes the same files again does not
/// start another run.
pub(super) struct Watch {
    watcher: RecommendedWatcher,
    messages: (Sender<Message>, Receiver<Message>),
    /// The run's own reports and streams. A log may be a copy of those.
    outputs: Vec<PathBuf>,
    hasher: RandomState,
    /// The digest of each file below each path, when the last run started.
    known: BTreeMap<PathBuf, BTreeMap<PathBuf, u64>>,
}

impl Watch {
    pub(super) fn new(outputs: Vec<PathBuf>) -> Result<Self, Error> {
        let messages = mpsc::channel();
        let sender = messages.0.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            if !event.is_ok_and(|it| it.kind.is_access()) {
                drop(sender.send(Message::Touched));
            }
        });
        Ok(Self {
            watcher: watcher.context(|| "cannot watch files")?,
            messages,
            outputs,
            hasher: RandomState::new(),
            known: BTreeMap::new(),
        })
    }

    /// Gives what ends [`next_change`](Self::next_change) from another thread.
    pub(super) fn waker(&self) -> impl Fn() + Send + use<> {
        let sender = self.messages.0.clone();
        move || drop(sender.send(Message::Stop))
    }

    /// Watches these too, from now on.
    pub(super) fn take_in(&mut self, paths: &[PathBuf]) -> Result<(), Error> {
        for path in paths.iter().filter_map(|it| it.canonicalize().ok()) {
            if !self.known.contains_key(&path) {
                let digests = self.scan(&path)?;
                self.known.insert(path, digests);
            }
        }
        Ok(())
    }

    /// A file that has been added, changed or removed. `None` if it was woken to stop.
    pub(super) fn next_change(&mut self) -> Option<PathBuf> {
        loop {
            let mut message = self.messages.1.recv().ok();
            while let Some(Message::Touched) = message {
                message = self.messages.1.recv_timeout(QUIET).ok();
            }
            if message.is_some() {
                return None;
            }
            let mut changed = None;
            for (path, old) in std::mem::take(&mut self.known) {
                let new = self.scan(&path).unwrap_or_default();
                let files = BTreeSet::from_iter(old.keys().chain(new.keys()));
                changed = changed.or(files
                    .into_iter()
                    .find(|it| old.get(*it) != new.get(*it))
                    .cloned());
                self.known.insert(path, new);
            }
            if changed.is_some() {
                return changed;
            }
        }
    }

    /// Also watches each folder. One watch of the whole would take in all that git ignores.
    fn scan(&mut self, path: &Path) -> Result<BTreeMap<PathBuf, u64>, Error> {
        let outputs = self.outputs.iter().filter_map(|it| it.metadata().ok());
        let outputs = Vec::from_iter(outputs.map(|it| (it.dev(), it.ino())));
        let mut watch = |dir: &Path| {
            let watched = self.watcher.watch(dir, RecursiveMode::NonRecursive);
            watched.context(|| format!("cannot watch {}", dir.display()))
        };
        // An editor replaces a file, which only its folder tells of.
        path.parent()
            .filter(|_| !path.is_dir())
            .map_or(Ok(()), &mut watch)?;
        let mut digests = BTreeMap::new();
        for entry in walk(path).flatten() {
            if entry.file_type().is_some_and(|it| it.is_dir()) {
                watch(entry.path())?;
            } else if let Ok(found) = entry.path().metadata()
                && found.is_file()
                && !outputs.contains(&(found.dev(), found.ino()))
                && entry.path().extension().is_none_or(|it| it != "log")
            {
                let digest =
                    (self.hasher).hash_one((found.mode(), std::fs::read(entry.path()).ok()));
                digests.insert(entry.into_path(), digest);
            }
        }
        Ok(digests)
    }
}
