//! Reading a plugin's files, and noting what is wrong with them.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rehearsal_wire::file;
use rehearsal_wire::yaml::Limits;

use super::source::Refusal;
use super::{Effect, Notes, Part, Place, Plugin, Problem, Source, Syntax};

/// A link to nothing is there too, and an error to read.
pub(crate) fn has(root: &Path, file: &str) -> bool {
    root.join(file).symlink_metadata().is_ok()
}

/// Whether `dir` directly holds a file whose name has one of these endings.
pub(crate) fn holds(root: &Path, dir: &str, suffixes: &[&str]) -> bool {
    let fits = |it: &PathBuf| (suffixes.iter()).any(|end| it.to_string_lossy().ends_with(end));
    file::entries(&root.join(dir)).iter().any(fits)
}

/// A path within `dir`, which is empty for the plugin's own folder.
pub(crate) fn joined(dir: &str, path: &str) -> String {
    Path::new(dir).join(path).to_string_lossy().into()
}

/// A plugin's folder while it is read. Paths are within it.
#[derive(Debug)]
pub(crate) struct Folder<'a> {
    pub(crate) root: &'a Path,
    /// What places are shown from.
    base: &'a Path,
    pub(crate) limits: Limits,
    pub(crate) plugin: Plugin,
}

impl<'a> Folder<'a> {
    pub(super) fn new(root: &'a Path, base: &'a Path, limits: Limits) -> Self {
        let plugin = Plugin {
            name: (root.file_name().unwrap_or_default().to_string_lossy()).into(),
            root: root.into(),
            ..Plugin::default()
        };
        Self {
            root,
            base,
            limits,
            plugin,
        }
    }

    pub(crate) fn has(&self, file: &str) -> bool {
        has(self.root, file)
    }

    /// The path as a [`Place`] has it.
    pub(crate) fn shown(&self, file: &str) -> String {
        let path = self.root.join(file);
        let steps = path.strip_prefix(self.base).unwrap_or(&path).components();
        let path = PathBuf::from_iter(steps.filter(|it| *it != Component::CurDir));
        Some(path.to_string_lossy().into_owned())
            .filter(|it| !it.is_empty())
            .unwrap_or(".".into())
    }

    /// Whether the agent has used this file so far.
    pub(crate) fn uses(&self, file: &str) -> bool {
        self.plugin.used.contains(&self.shown(file))
    }

    /// The first of these files that is there.
    pub(crate) fn first<'f>(&self, files: &[&'f str]) -> Option<&'f str> {
        files.iter().copied().find(|it| self.has(it))
    }

    /// The files directly in `folder` whose names end in `suffix`.
    pub(crate) fn files_in(&self, folder: &str, suffix: &str) -> Vec<String> {
        let mut files = self.entries(folder);
        files.retain(|it| it.ends_with(suffix) && !self.root.join(it).is_dir());
        files
    }

    /// What a folder holds but hidden names, in order.
    pub(crate) fn entries(&self, folder: &str) -> Vec<String> {
        let within = |path: PathBuf| {
            let name = Path::new(folder).join(path.file_name()?);
            Some(name.to_string_lossy().into_owned())
        };
        let entries = file::entries(&self.root.join(folder));
        entries.into_iter().filter_map(within).collect()
    }

    /// The files at or below `path` whose names end in `suffix`.
    pub(crate) fn files_under(&self, path: &str, suffix: &str) -> Vec<String> {
        let (mut found, mut left) = (Vec::new(), vec![path.to_owned()]);
        // Links may lead round in a circle.
        let mut seen = BTreeSet::new();
        while let Some(path) = left.pop() {
            match self.root.join(&path).metadata() {
                Ok(it) if it.is_dir() && seen.insert((it.dev(), it.ino())) => {
                    left.extend(self.entries(&path).into_iter().rev())
                }
                Ok(it) if it.is_dir() => {}
                _ => found.extend((path.ends_with(suffix) && self.has(&path)).then_some(path)),
            }
        }
        found
    }

    /// The bytes of a file, unless it is absent, unreadable or read already.
    pub(crate) fn bytes(&mut self, part: Part, effect: Effect, file: &str) -> Option<Vec<u8>> {
        if !self.has(file) || !self.plugin.used.insert(self.shown(file)) {
            return None;
        }
        self.plugin.parts.insert(part);
        let bytes = file::read(&self.root.join(file), self.limits.bytes);
        let bytes = bytes.map_err(|cause| (1, format!("cannot be read: {cause}")));
        self.keep(part, effect, file, bytes)
    }

    /// The values in a file, unless it is absent, broken or read already. `effect` is that of a
    /// broken one.
    pub(crate) fn values(
        &mut self,
        part: Part,
        effect: Effect,
        file: &str,
        syntax: Syntax,
    ) -> Option<Source> {
        let bytes = self.bytes(part, effect, file)?;
        let source = Source::parse(self.shown(file), &bytes, syntax);
        let source = self.keep(part, effect, file, source)?;
        for (path, holds_more) in &source.lines.repeats {
            let effect = if *holds_more {
                Effect::Dropped
            } else {
                Effect::Advice
            };
            self.add(
                part,
                effect,
                source.place(path),
                "is given twice, and the first is lost",
            );
        }
        Some(source)
    }

    /// Like [`values`](Self::values), for a file that has to hold an object.
    pub(crate) fn object(
        &mut self,
        part: Part,
        effect: Effect,
        file: &str,
        syntax: Syntax,
    ) -> Option<Source> {
        let source = self.values(part, effect, file, syntax)?;
        (self.notes(part, &source)).keep(effect, source.top().object())?;
        Some(source)
    }

    pub(super) fn keep<T>(
        &mut self,
        part: Part,
        effect: Effect,
        file: &str,
        read: Result<T, Refusal>,
    ) -> Option<T> {
        let note = |(line, cause)| self.of_file(part, effect, file, cause).place.line = line;
        read.map_err(note).ok()
    }

    /// Notes a problem. `cause` is the rest of a sentence about the place.
    pub(crate) fn add(
        &mut self,
        part: Part,
        effect: Effect,
        place: Place,
        cause: impl Into<String>,
    ) -> &mut Problem {
        self.plugin
            .problems
            .push_mut(Problem::new(part, effect, &place, cause.into()))
    }

    /// Notes a problem of a file as a whole.
    pub(crate) fn of_file(
        &mut self,
        part: Part,
        effect: Effect,
        file: &str,
        cause: impl Into<String>,
    ) -> &mut Problem {
        let place = Source::empty(self.shown(file)).place("");
        self.add(part, effect, place, cause)
    }

    /// Notes a file that looks like a part, and that this agent never loads. It is no fault if
    /// another does. `why` follows "is not read".
    pub(crate) fn stray(&mut self, effect: Effect, file: &str, why: &str) {
        let problem = self.of_file(Part::Layout, effect, file, format!("is not read{why}"));
        problem.unless_used = Some(problem.place.key());
    }

    /// Finds fault with a link at `path` that an install could not follow.
    pub(crate) fn check_link(&mut self, path: &str) {
        let link = self.root.join(path);
        let is_within = |target: &Path| {
            [self.base, self.root]
                .iter()
                .flat_map(|it| it.canonicalize())
                .any(|it| target.starts_with(it))
        };
        let (effect, cause) = match link.is_symlink().then(|| link.canonicalize()) {
            Some(Err(_)) => (Effect::Unread, "is a link that leads nowhere"),
            Some(Ok(target)) if !self.plugin.is_project && !is_within(&target) => {
                (Effect::Advice, "is a link out of what an install copies")
            }
            _ => return,
        };
        self.of_file(Part::Documents, effect, path, cause);
    }

    /// For the problems of one part in one file.
    pub(crate) fn notes<'n>(&'n mut self, part: Part, source: &'n Source) -> Notes<'n, 'a> {
        let folder = self;
        Notes {
            folder,
            part,
            source,
        }
    }
}
