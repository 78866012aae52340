//! Finding a keeper's descendants where orphans do not become its children, as on macOS.
//!
//! A process is of the family if its parent is, or if a member founded its group or its session.
//! So the one that gets away has left both, and lost its parent before we looked.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::time::Duration;

use crate::sys;

/// No signal tells of the end of a process that is not our child.
pub(crate) const LOOK_EVERY: Duration = Duration::from_millis(50);
const LOOK_EVERY_WHILE_KILLING: Duration = Duration::from_millis(1);

pub(crate) struct Family {
    /// The pids of members, and of those that have ended but still name a group or a session.
    /// Parents come before their children.
    ids: Vec<c_int>,
}

impl Family {
    pub(crate) fn of(child: c_int) -> Self {
        Self { ids: vec![child] }
    }

    pub(crate) fn add(&mut self, pid: c_int) {
        if !self.ids.contains(&pid) {
            self.ids.push(pid);
        }
    }

    /// Looks for members, and gives those that are running.
    pub(crate) fn look(&mut self) -> Vec<c_int> {
        let keeper = std::process::id() as c_int;
        let mut others = sys::processes();
        others.retain(|process| process.pid != keeper && !process.has_ended);
        let (mut in_use, mut running) = (BTreeSet::new(), Vec::new());
        loop {
            let is_ours = |id: &c_int| *id == keeper || self.ids.contains(id);
            let found = others.extract_if(.., |process| process.ids().iter().any(is_ours));
            let found: Vec<_> = found.collect();
            if found.is_empty() {
                break;
            }
            for process in found {
                in_use.extend(process.ids());
                running.push(process.pid);
                self.add(process.pid);
            }
        }
        // A number that names nothing any more may be given to a stranger.
        (self.ids).retain(|&id| in_use.contains(&id) || sys::kill(-id, 0).is_ok());
        running
    }

    /// Kills every member, and waits until they are gone.
    pub(crate) fn kill(&mut self) {
        // A member that is stopped can start no other, and keeps its children in sight.
        let mut stopped = BTreeSet::new();
        loop {
            self.look();
            let new: Vec<_> = (self.ids.iter().filter(|&&id| stopped.insert(id))).collect();
            if new.is_empty() {
                break;
            }
            new.into_iter().for_each(|&id| signal(id, sys::SIGSTOP));
        }
        loop {
            // Children first: if a keeper above kills us halfway, it can still find the rest.
            (self.ids.iter().rev()).for_each(|&id| signal(id, sys::SIGKILL));
            // What runs but cannot be signalled belongs to another user.
            if !self.look().iter().any(|&pid| sys::kill(pid, 0).is_ok()) {
                return;
            }
            std::thread::sleep(LOOK_EVERY_WHILE_KILLING);
        }
    }
}

/// Signals the process and the group of that number, either of which may be gone.
fn signal(id: c_int, signal: c_int) {
    let _ = (sys::kill(-id, signal), sys::kill(id, signal));
}
