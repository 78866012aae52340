//! Following a conversation that an agent keeps in a database, by having it print that.

use std::collections::HashSet;

use rehearsal_support::Error;

use super::{LaunchConfig, LogEvent};

#[derive(Default)]
pub(super) struct Exports {
    /// From before the last export.
    stamp: String,
    seen: HashSet<String>,
}

impl Exports {
    /// The signs that are new since the last call. It starts a process only after a change.
    pub(super) fn read(&mut self, launch: &LaunchConfig) -> Result<Vec<LogEvent>, Error> {
        let Some(database) = &launch.spec.database else {
            return Ok(Vec::new());
        };
        let before = std::mem::replace(&mut self.stamp, (database.stamp)(launch));
        if before == self.stamp {
            return Ok(Vec::new());
        }
        let mut entries = (database.export)(launch)?;
        entries.retain(|it| self.seen.insert(it["id"].to_string()));
        Ok(entries.iter().flat_map(launch.spec.log.read).collect())
    }
}
