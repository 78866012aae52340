//! Extensions, skills, prompts and themes.

use rehearsal_wire::manifest::{Field, Read};

use super::MANIFEST_FILE;
use crate::base::plugin::{
    Action, Dialect, DocumentKind, Effect, Folder, Loaded, Part, SKILL_FILE, Source, Syntax,
    glance, inside, joined, stem, words,
};

/// Those of the extensions that it finds by itself.
pub(super) const SUFFIXES: [&str; 2] = [".ts", ".js"];
pub(super) const INDEXES: [&str; 2] = ["index.ts", "index.js"];

/// What a package can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Extension,
    Skill,
    Prompt,
    Theme,
}

impl Kind {
    pub(super) const ALL: [Self; 4] = [Self::Extension, Self::Skill, Self::Prompt, Self::Theme];

    /// Its field in the manifest, which is its usual folder too.
    pub(super) fn key(self) -> &'static str {
        ["extensions", "skills", "prompts", "themes"][self as usize]
    }

    /// The file at `path`, or those that it finds in that folder.
    pub(super) fn files(self, folder: &Folder<'_>, path: &str) -> Vec<String> {
        match self {
            _ if folder.root.join(path).is_file() => vec![path.into()],
            Self::Extension => entry_points(folder, path).unwrap_or_else(|| {
                let inner = folder
                    .entries(path)
                    .into_iter()
                    .filter_map(|it| entry_points(folder, &it));
                let direct = SUFFIXES.map(|suffix| folder.files_in(path, suffix));
                direct.into_iter().chain(inner).flatten().collect()
            }),
            Self::Skill if folder.has(&joined(path, SKILL_FILE)) => folder.outermost_skills(path),
            Self::Skill => {
                let mut direct = folder.files_in(path, ".md");
                direct.retain(|it| folder.has_front_matter(it));
                [direct, folder.outermost_skills(path)].concat()
            }
            Self::Prompt => folder.files_under(path, ".md"),
            Self::Theme => folder.files_under(path, ".json"),
        }
    }

    pub(super) fn load(self, folder: &mut Folder<'_>, file: &str) {
        match self {
            Self::Extension => extension(folder, file),
            Self::Skill => _ = folder.skill(file, Dialect::STRICT, skill),
            Self::Prompt => {
                if let Some(markdown) = folder.markdown_in(Dialect::STRICT, Effect::Unread, file) {
                    folder
                        .loads(DocumentKind::Command, stem(file), &markdown.fields)
                        .is_hidden = true;
                }
            }
            Self::Theme => _ = folder.object(Part::Documents, Effect::Advice, file, Syntax::Json),
        }
    }
}

/// Those of a folder that is one extension.
fn entry_points(folder: &Folder<'_>, dir: &str) -> Option<Vec<String>> {
    let package = glance(folder.root, &joined(dir, MANIFEST_FILE));
    let named = package["pi"]["extensions"].as_array().into_iter().flatten();
    let named = named.filter_map(|it| inside(joined(dir, it.as_str()?).as_ref()));
    let mut files = Vec::from_iter(named.map(|it| it.to_string_lossy().into_owned()));
    files.retain(|it| folder.root.join(it).is_file());
    if files.is_empty() {
        files.extend(
            INDEXES
                .iter()
                .map(|it| joined(dir, it))
                .find(|it| folder.has(it)),
        );
    }
    Some(files).filter(|it| !it.is_empty())
}

/// One that it cannot load keeps Pi from starting.
fn extension(folder: &mut Folder<'_>, file: &str) {
    let Some(bytes) = folder.bytes(Part::Modules, Effect::Fatal, file) else {
        return;
    };
    let (text, source) = (
        String::from_utf8_lossy(&bytes),
        Source::empty(folder.shown(file)),
    );
    let module = Action::Module(folder.root.join(file));
    let mut notes = folder.notes(Part::Modules, &source);
    if !["default", "exports", "export ="]
        .iter()
        .any(|it| text.contains(it))
    {
        notes.add(
            Effect::Fatal,
            &source.top(),
            "has no default export, but is taken for an extension",
        );
    }
    notes.runs(&source.top(), module);
}

fn skill(top: &Field<'_>, dir: &str) -> Read<Loaded> {
    words(&top.get("description"))?;
    let name = top
        .get("name")
        .nullable(Field::string)?
        .filter(|it| !it.is_empty());
    Ok(Loaded::unless_kept(name.unwrap_or(dir.into()), top))
}
