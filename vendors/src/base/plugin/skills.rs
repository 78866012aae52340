//! Finding and reading skills, and other texts that have to have front matter.

use rehearsal_wire::manifest::{Field, Read};

use super::{Dialect, DocumentKind, Effect, Folder, Markdown, Part, SKILL_FILE, Source, joined};

/// Deeper than any tree of skills, and the end of a loop of links.
const DEPTH: usize = 6;

/// What an agent makes of a text that it loads.
#[derive(Debug)]
pub(crate) struct Loaded {
    pub(crate) name: String,
    pub(crate) is_hidden: bool,
}

/// Is given a text's front matter, and the name that its place gives it.
pub(crate) type Judge = fn(&Field<'_>, &str) -> Read<Loaded>;

impl Loaded {
    /// One that the model is told of.
    pub(crate) fn listed(name: impl Into<String>) -> Self {
        let (name, is_hidden) = (name.into(), false);
        Self { name, is_hidden }
    }

    /// One that the model is told of, unless its front matter keeps it for the user.
    pub(crate) fn unless_kept(name: impl Into<String>, top: &Field<'_>) -> Self {
        let is_hidden = top.get("disable-model-invocation").flag() == Ok(true);
        let name = name.into();
        Self { name, is_hidden }
    }
}

/// A file's name, without its folders and its last extension.
pub(crate) fn stem(file: &str) -> &str {
    let leaf = file.rsplit('/').next().unwrap_or(file);
    leaf.rsplit_once('.').map_or(leaf, |it| it.0)
}

impl Folder<'_> {
    /// The skill that `dir` is, or else those below it. What is inside a skill is not another.
    pub(crate) fn outermost_skills(&self, dir: &str) -> Vec<String> {
        let (mut found, mut left) = (Vec::new(), vec![(dir.to_owned(), DEPTH)]);
        while let Some((dir, depth)) = left.pop() {
            if self.has(&joined(&dir, SKILL_FILE)) {
                found.push(joined(&dir, SKILL_FILE));
            } else if depth > 0 && !dir.ends_with("node_modules") {
                left.extend((self.entries(&dir).into_iter().rev()).map(|it| (it, depth - 1)));
            }
        }
        found
    }

    /// Every skill at or below `dir`, those inside others too.
    pub(crate) fn every_skill(&self, dir: &str) -> Vec<String> {
        self.files_under(dir, &format!("/{SKILL_FILE}"))
    }

    /// Reads a skill, which is named after its folder unless `judge` says otherwise.
    pub(crate) fn skill(&mut self, file: &str, dialect: Dialect, judge: Judge) -> Option<Markdown> {
        let own = self.root.file_name().unwrap_or_default().to_string_lossy();
        let name = file.rsplit('/').nth(1).unwrap_or(&own);
        let markdown = self.document(DocumentKind::Skill, file, name, dialect, judge)?;
        self.check_links(file, &markdown);
        Some(markdown)
    }

    /// Reads a text that is left out unless it has front matter which `judge` accepts.
    pub(crate) fn document(
        &mut self,
        kind: DocumentKind,
        file: &str,
        name: &str,
        dialect: Dialect,
        judge: Judge,
    ) -> Option<Markdown> {
        // The agent leaves it out too, but nothing that was meant for it is lost.
        if stem(file).eq_ignore_ascii_case("readme") && !self.has_front_matter(file) {
            return None;
        }
        let markdown = self.markdown_in(dialect, Effect::Unread, file)?;
        if let Some(absence) = &markdown.absence {
            self.of_file(Part::Documents, Effect::Unread, file, absence);
            return None;
        }
        self.judged(kind, &markdown, name, judge)?;
        Some(markdown)
    }

    /// Loads a text that has been read, if `judge` accepts it.
    pub(crate) fn judged(
        &mut self,
        kind: DocumentKind,
        markdown: &Markdown,
        name: &str,
        judge: Judge,
    ) -> Option<()> {
        let source = &markdown.fields;
        let loaded = judge(&source.top(), name);
        let Loaded { name, is_hidden } =
            (self.notes(Part::Documents, source)).keep(Effect::Unread, loaded)?;
        let mut others = self.plugin.documents.iter();
        if let Some(other) = others.find(|it| it.kind == kind && it.name == name) {
            let cause = format!(
                "is that of {} too, so one hides the other",
                other.place.file
            );
            self.add(Part::Documents, Effect::Advice, source.place("name"), cause);
        }
        self.loads(kind, &name, source).is_hidden = is_hidden;
        Some(())
    }

    /// Takes back the text that was loaded last, which is that of `file`.
    pub(crate) fn refuse_last(&mut self, file: &str, cause: &str) {
        self.plugin.documents.pop();
        self.of_file(Part::Documents, Effect::Unread, file, cause);
    }

    /// Loads a text that the model is not told of, and whose content cannot keep it from loading.
    pub(crate) fn unlisted(&mut self, kind: DocumentKind, file: &str, name: &str) {
        if self.bytes(Part::Documents, Effect::Unread, file).is_some() {
            let source = Source::empty(self.shown(file));
            self.loads(kind, name, &source).is_hidden = true;
        }
    }
}
