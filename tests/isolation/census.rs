//! Counting what a process has.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use rehearsal::eventually;

pub(crate) fn entries(dir: impl AsRef<Path>) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    fs::read_dir(dir).unwrap().flat_map(name).collect()
}

/// The fields after the name: the state, the parent, and so on.
fn stat(pid: &str) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(stat.rsplit_once(") ")?.1.to_owned())
}

/// A zombie counts as gone: only its parent can remove it.
pub(crate) fn is_running(pid: &str) -> bool {
    stat(pid).is_some_and(|stat| !stat.starts_with(['Z', 'X']))
}

/// This process's descendants, zombies included.
pub(crate) fn descendants() -> Vec<String> {
    let with_parent = |pid: String| {
        pid.parse::<u32>().ok()?;
        let parent = stat(&pid)?.split(' ').nth(1)?.to_owned();
        Some((pid, parent))
    };
    let parents: HashMap<_, _> = entries("/proc")
        .into_iter()
        .filter_map(with_parent)
        .collect();
    let us = std::process::id().to_string();
    let is_ours = |pid: &&String| {
        std::iter::successors(parents.get(*pid), |pid| parents.get(*pid)).any(|pid| *pid == us)
    };
    parents.keys().filter(is_ours).cloned().collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Census {
    fds: usize,
    threads: usize,
    processes: usize,
}

impl Census {
    pub(crate) fn take() -> Self {
        Self {
            fds: entries("/proc/self/fd").len(),
            threads: entries("/proc/self/task").len(),
            processes: descendants().len(),
        }
    }

    /// Starts what stays for the life of a process: the runtime, the sweeper and the helper's image.
    pub(crate) fn at_rest() -> Self {
        drop(rehearsal::fakesock::Inbox::start());
        Self::take()
    }

    /// Threads end, and the runtime closes what it watched, just after a drop.
    #[track_caller]
    pub(crate) fn assert_regained(self) {
        let with_asker = Self {
            threads: self.threads + 1,
            ..self
        };
        let wait = eventually("the census from before", move || Self::take() == with_asker);
        assert!(
            wait.fallible().block().is_ok(),
            "{self:?} became {:?}",
            Self::take()
        );
    }
}
