//! A root that lasts as long as a test.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rehearsal_fakeplugin::{FakePlugin, internal};
use rehearsal_support::error::{Context, or_panic, setup};
use rehearsal_support::{Error, Scratch};

use super::damage::Damage;
use super::spec::Spec;
use super::{Host, PLUGINS, PluginDir};
use crate::files;

#[derive(Debug)]
pub(crate) struct Staged {
    first_plugin: Option<PathBuf>,
    /// Dropped before the directory, so that their processes end and their checks run first.
    _fakes: Vec<FakePlugin>,
    dir: Arc<Scratch>,
}

impl Staged {
    pub(crate) fn path(&self) -> &Path {
        self.dir.path()
    }

    #[track_caller]
    pub(crate) fn first_plugin(&self) -> &Path {
        let first = self.first_plugin.as_deref();
        or_panic(first.ok_or_else(|| setup("this root has no plugin")))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Plan<H, D> {
    pub(crate) plugins: Vec<Spec<H>>,
    pub(crate) files: Vec<(PathBuf, Vec<u8>)>,
    pub(crate) defect: Option<D>,
}

impl<H: Host, D: Copy + Display> Plan<H, D> {
    pub(crate) fn stage(&self, damage: fn(D) -> Damage) -> Result<Staged, Error> {
        let dir = Arc::new(Scratch::try_new(&H::PROTOCOL.to_string())?);
        let (plugins, mut fakes, mut ids) = (dir.path().join(PLUGINS), Vec::new(), Vec::new());
        files::make_dir(&plugins)?;
        for plugin in &self.plugins {
            ids.push(plugin.stage(&plugins, &ids, &mut fakes)?);
        }
        for (name, content) in &self.files {
            files::write_private(&super::plugin_dir::clear(dir.path(), name)?, content)?;
        }
        let mut first_plugin = ids.first().map(|id| plugins.join(id));
        if let Some(defect) = self.defect {
            let cannot_break = || crate::defect::cannot_stage(defect);
            let first = first_plugin.ok_or("the root has no plugin to break");
            let plugin_dir = PluginDir {
                dir: first.context(cannot_break)?,
                fakes: &mut fakes,
            };
            let broken = damage(defect).inflict::<H>(dir.path(), &ids[0], plugin_dir);
            first_plugin = Some(broken.context(cannot_break)?);
        }
        if crate::keeps_failures() {
            for fake in &fakes {
                internal::hold(fake, Arc::clone(&dir));
            }
        }
        Ok(Staged {
            first_plugin,
            _fakes: fakes,
            dir,
        })
    }
}
