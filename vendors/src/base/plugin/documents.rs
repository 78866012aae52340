//! Skills, commands, subagents and the like: mostly Markdown files with YAML front matter.

use std::borrow::Cow;
use std::path::Path;

use rehearsal_wire::file;
use rehearsal_wire::yaml::front_matter::{FrontMatter, front_matter};

use super::source::Refusal;
use super::{Effect, Folder, Part, Place, Source, inside};

pub(crate) const SKILL_FILE: &str = "SKILL.md";

/// A text that the agent loads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    /// What it is.
    pub kind: DocumentKind,
    /// What the agent calls it, without the plugin's name before it.
    pub name: String,
    /// Whether the model is on purpose not told of it, as with a skill that only the user may start.
    pub is_hidden: bool,
    /// Its file.
    pub place: Place,
}

/// What a [`Document`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DocumentKind {
    /// The model can ask for it.
    Skill,
    /// The user types it after a slash.
    Command,
    /// The model can hand it a task.
    Subagent,
    /// It is in every request.
    Context,
    /// The user can choose it as the manner of the replies.
    OutputStyle,
}

/// A Markdown file that has been read.
#[derive(Debug)]
pub(crate) struct Markdown {
    /// Its front matter. Without any, it has no fields.
    pub(crate) fields: Source,
    /// Why it has no front matter, as the rest of a sentence about the file.
    pub(crate) absence: Option<String>,
    pub(crate) body: String,
    /// The line that the body starts on.
    pub(crate) body_line: usize,
}

impl Markdown {
    /// The lines of its body that are not examples, each with its number. A block that opens with
    /// `!` is run, and so its lines come as commands in line.
    pub(crate) fn prose(&self) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
        let mut open: Option<(usize, bool)> = None;
        (self.body_line..)
            .zip(self.body.lines())
            .filter_map(move |(number, line)| {
                let rest = line.trim_start().trim_start_matches(['`', '~']);
                let fence = line.trim_start().len() - rest.len();
                match open {
                    None if fence < 3 => return Some((number, line.into())),
                    None => open = Some((fence, rest.trim() == "!")),
                    Some((length, _)) if fence >= length && rest.trim().is_empty() => open = None,
                    Some((_, runs)) => return runs.then(|| (number, format!("!`{line}`").into())),
                }
                None
            })
    }
}

impl Folder<'_> {
    /// Reads a file, unless it is absent, broken or read already. An agent that `forgives` takes a
    /// bare value with punctuation in it, tabs, and a key that comes again.
    pub(crate) fn markdown(&mut self, file: &str, forgives: bool) -> Option<Markdown> {
        let bytes = self.bytes(Part::Documents, Effect::Unread, file)?;
        let read = self.parted(file, &bytes, forgives);
        self.keep(Part::Documents, Effect::Unread, file, read)
    }

    pub(super) fn parted(
        &self,
        file: &str,
        bytes: &[u8],
        forgives: bool,
    ) -> Result<Markdown, Refusal> {
        let read = |FrontMatter { fields, head, body }| {
            let (fields, absence) = match fields {
                Ok(node) => (Source::of_yaml(self.shown(file), &node, &head)?, None),
                Err(absence) => (Source::empty(self.shown(file)), Some(absence)),
            };
            let body_line = head.lines().count() + 1 + usize::from(absence.is_none());
            Ok(Markdown {
                fields,
                absence,
                body,
                body_line,
            })
        };
        front_matter(bytes, self.limits, forgives).and_then(read)
    }

    /// Whether a file starts as one with front matter does.
    pub(crate) fn has_front_matter(&self, file: &str) -> bool {
        let bytes = file::read(&self.root.join(file), self.limits.bytes).unwrap_or_default();
        String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .starts_with("---")
    }

    /// The `SKILL.md` of each folder directly inside `folder`.
    pub(crate) fn skill_files(&self, folder: &str) -> Vec<String> {
        let files = self
            .entries(folder)
            .into_iter()
            .map(|it| format!("{it}/{SKILL_FILE}"));
        files.filter(|file| self.has(file)).collect()
    }

    /// Finds what looks like a skill in `folder`, and has not been read as one. A manifest that
    /// `chooses` its skills may leave some out on purpose.
    pub(crate) fn stray_skills(&mut self, folder: &str, chooses: bool) {
        let effect = if chooses {
            Effect::Advice
        } else {
            Effect::Unread
        };
        let why = format!(": a skill is {folder}/NAME/{SKILL_FILE}");
        self.check_link(folder);
        for entry in self.entries(folder) {
            self.check_link(&entry);
            if self.uses(&entry) || self.uses(&format!("{entry}/{SKILL_FILE}")) {
                continue;
            } else if !self.root.join(&entry).is_dir() {
                if entry.ends_with(".md") && self.has_front_matter(&entry) {
                    self.stray(effect, &entry, &why);
                }
                continue;
            }
            let mut files = self.files_under(&entry, "");
            files.retain(|it| it.to_lowercase().ends_with("/skill.md"));
            if files.is_empty() {
                // It may only hold what other skills share.
                self.of_file(
                    Part::Documents,
                    Effect::Advice,
                    &entry,
                    format!("has no {SKILL_FILE}"),
                );
            }
            for file in files {
                if !file.ends_with(SKILL_FILE) {
                    self.of_file(
                        Part::Documents,
                        Effect::Unread,
                        &file,
                        format!("has to be named {SKILL_FILE}"),
                    );
                } else if !self.uses(&file) {
                    self.stray(effect, &file, &why);
                }
            }
        }
    }

    /// Finds the links of a text to files that are not there.
    pub(crate) fn check_links(&mut self, file: &str, markdown: &Markdown) {
        let Some(dir) = file.strip_suffix(SKILL_FILE) else {
            return;
        };
        for (line, text) in markdown.prose() {
            let place = Place {
                line,
                ..markdown.fields.place("")
            };
            let outside_code = text.split('`').step_by(2);
            for rest in outside_code.flat_map(|it| it.split("](").skip(1)) {
                if !rest
                    .split(')')
                    .next()
                    .is_some_and(|it| it.contains(':') || it.starts_with('/'))
                {
                    self.mentions(&place, dir, rest);
                }
            }
        }
    }

    /// Looks for the file whose path `text` starts with, from `dir`. Prose may only give an example,
    /// so a missing one is advice.
    pub(crate) fn mentions(&mut self, place: &Place, dir: &str, text: &str) {
        let end = text.find(|c: char| !c.is_alphanumeric() && !"/._-".contains(c));
        let (path, rest) = text.split_at(end.unwrap_or(text.len()));
        let path = path.trim_end_matches('.');
        let is_whole =
            Path::new(path).extension().is_some() && !rest.starts_with(['$', '<', '{', '*', '%']);
        let cause = match inside(format!("{dir}{path}").as_ref()) {
            _ if !is_whole => return,
            None if !self.plugin.is_project => "is outside what an install copies",
            Some(file) if !self.root.join(&file).exists() => "does not exist",
            _ => return,
        };
        self.add(
            Part::Documents,
            Effect::Advice,
            place.clone(),
            format!("names {path}, which {cause}"),
        );
    }

    /// Says that the agent loads the file of `source` under this name.
    pub(crate) fn loads(
        &mut self,
        kind: DocumentKind,
        name: &str,
        source: &Source,
    ) -> &mut Document {
        self.plugin.parts.insert(Part::Documents);
        self.plugin.documents.push_mut(Document {
            kind,
            name: name.into(),
            is_hidden: false,
            place: source.place(""),
        })
    }

    /// Advises a description, for an agent that loads a document without one. Says whether it has one.
    pub(crate) fn wants_description(&mut self, markdown: &Markdown) -> bool {
        self.plugin.parts.insert(Part::Descriptions);
        let cause = match &markdown.absence {
            Some(absence) => absence,
            None if markdown.fields.value["description"].is_null() => "has no description",
            None => return true,
        };
        let place = markdown.fields.place("");
        self.add(Part::Descriptions, Effect::Advice, place, cause);
        false
    }
}
