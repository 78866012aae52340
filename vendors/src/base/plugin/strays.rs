//! Files that look like a part of a plugin, and that its agent does not load.

use super::{Effect, Folder, Part};

impl Folder<'_> {
    /// Finds each file that its author has put at the first path of a pair, and that belongs at the
    /// second. One beside a file in the right place may be meant for something else.
    pub(crate) fn misplaced(&mut self, pairs: &[(&str, &str)]) {
        self.plugin.parts.insert(Part::Layout);
        for (stray, home) in pairs {
            let mut files = self.files_under(stray, "");
            files.retain(|it| it.ends_with(".json") || self.has_front_matter(it));
            // Another agent may use a folder's files, but never says so of the folder.
            if let Some(file) = files.first()
                && !self.has(home)
                && !files.iter().any(|it| self.uses(it))
            {
                self.stray(Effect::Unread, file, &format!("; it belongs in {home}"));
            }
        }
    }

    /// Finds the unused files below `dir` that end in `suffix`. Markdown without front matter may
    /// be only for people to read.
    pub(crate) fn unused(&mut self, effect: Effect, dir: &str, suffix: &str, why: &str) {
        for file in self.files_under(dir, suffix) {
            if !self.uses(&file) && (suffix != ".md" || self.has_front_matter(&file)) {
                self.stray(effect, &file, why);
            }
        }
    }

    /// Takes back that the agent uses a file, which was read only to find that it does not.
    pub(crate) fn leave(&mut self, effect: Effect, file: &str, why: &str) {
        self.plugin.used.remove(&self.shown(file));
        self.stray(effect, file, why);
    }
}
