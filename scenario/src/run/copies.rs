//! The copies of plugins that lone steps run from, and of the empty repository.
//!
//! A hook may write beside itself. So a case has a copy to itself, and a later case gets that copy only
//! if nothing in it has changed.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rehearsal_staging::agents::copy_folder;
use rehearsal_support::{Error, Scratch, lock};
use rehearsal_vendors::Layout;
use rehearsal_vendors::plugins::{self, Plugin};

/// These are large, so only their own entries are compared.
const PACKAGES: [&str; 2] = ["node_modules", ".venv"];
/// It changes without a case's doing.
const NOT_COMPARED: &str = "__pycache__";

/// Those that are not in use, by their originals.
#[derive(Default)]
pub(super) struct Copies(Mutex<BTreeMap<PathBuf, Vec<Copy>>>);

pub(super) struct Copy {
    pub(super) root: PathBuf,
    original: PathBuf,
    stamp: u64,
    /// By the agent's name.
    read: BTreeMap<&'static str, Arc<Plugin>>,
    _scratch: Scratch,
}

impl Copies {
    pub(super) fn take(&self, original: &Path) -> Result<Copy, Error> {
        if let Some(idle) = lock(&self.0).get_mut(original).and_then(Vec::pop) {
            return Ok(idle);
        }
        let scratch = Scratch::try_new("plugin")?;
        let root = scratch
            .path()
            .join(original.file_name().unwrap_or("plugin".as_ref()));
        copy_folder(original, &root)?;
        Ok(Copy {
            stamp: stamp(&root),
            root,
            original: original.into(),
            read: BTreeMap::new(),
            _scratch: scratch,
        })
    }

    pub(super) fn give_back(&self, copy: Copy) {
        if stamp(&copy.root) == copy.stamp {
            lock(&self.0)
                .entry(copy.original.clone())
                .or_default()
                .push(copy);
        }
    }
}

impl Copy {
    /// What `agent` makes of it.
    pub(super) fn plugin(&mut self, agent: Layout) -> Result<Arc<Plugin>, Error> {
        if !self.read.contains_key(agent.name()) {
            (self.read).insert(agent.name(), plugins::read(agent, &self.root)?.into());
        }
        Ok(self.read[agent.name()].clone())
    }
}

/// It differs once a file below `dir` has been added, changed or removed.
fn stamp(dir: &Path) -> u64 {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let compared = entries.filter(|it| it.file_name() != NOT_COMPARED);
    compared.fold(0, |sum, entry| {
        let mut hasher = DefaultHasher::new();
        entry.file_name().hash(&mut hasher);
        match entry.metadata() {
            Ok(found) if found.is_dir() && !PACKAGES.iter().any(|it| entry.file_name() == *it) => {
                stamp(&entry.path()).hash(&mut hasher)
            }
            found => {
                (found.ok().map(|it| (it.len(), it.ctime(), it.ctime_nsec()))).hash(&mut hasher)
            }
        }
        sum.wrapping_add(hasher.finish())
    })
}
