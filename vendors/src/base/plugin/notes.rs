//! What a reader learns from the fields of one file.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rehearsal_wire::manifest::{Field, Read};

use super::{
    Action, Effect, Folder, Hook, Listing, Part, Place, Problem, Program, Server, Source,
    Transport, members,
};
use crate::base::spelling::meant;

/// Collects the declarations and problems of one part, in one file.
pub(crate) struct Notes<'n, 'a> {
    pub(crate) folder: &'n mut Folder<'a>,
    pub(crate) part: Part,
    pub(crate) source: &'n Source,
}

impl<'a> Notes<'_, 'a> {
    /// The same file, for another part.
    pub(crate) fn of(&mut self, part: Part) -> Notes<'_, 'a> {
        self.folder.notes(part, self.source)
    }

    /// The value, or else a note of why there is none.
    pub(crate) fn keep<T>(&mut self, effect: Effect, read: Read<T>) -> Option<T> {
        self.folder.plugin.parts.insert(self.part);
        let Self { part, source, .. } = *self;
        read.map_err(|it| _ = (self.folder).add(part, effect, source.place(&it.field), it.cause))
            .ok()
    }

    /// Notes a problem. `cause` is the rest of a sentence about the field.
    pub(crate) fn add(
        &mut self,
        effect: Effect,
        field: &Field<'_>,
        cause: impl Into<String>,
    ) -> &mut Problem {
        (self.folder).add(self.part, effect, self.place(field), cause)
    }

    pub(crate) fn place(&self, field: &Field<'_>) -> Place {
        self.source.place(field.path())
    }

    /// The `path` that `field` names, without its `.` and `..`, if it exists inside the folder.
    pub(crate) fn file(&mut self, field: &Field<'_>, path: &str) -> Option<String> {
        let cause = match inside(path.as_ref()) {
            None => format!("names {path}, which is outside what an install copies"),
            Some(it) if self.folder.root.join(&it).exists() => {
                return Some(it.to_string_lossy().into());
            }
            Some(it) => format!("names {}, which does not exist", it.display()),
        };
        self.add(Effect::Dropped, field, cause);
        None
    }

    /// Says that the agent runs or loads this for `field`.
    pub(crate) fn runs(&mut self, field: &Field<'_>, action: Action) {
        let (part, place) = (self.part, self.place(field));
        self.folder.plugin.parts.insert(part);
        self.folder.plugin.programs.push(Program {
            part,
            action,
            place,
        });
    }

    /// Says that `field` declares this hook.
    pub(crate) fn hook(&mut self, field: &Field<'_>, hook: Hook) {
        let place = self.place(field);
        self.folder.plugin.parts.insert(Part::Hooks);
        self.folder.plugin.used.insert(place.key());
        self.folder.plugin.hooks.push(Hook { place, ..hook });
    }

    /// Says that `field` declares this MCP server.
    pub(crate) fn serves(&mut self, field: &Field<'_>, name: &str, transport: Transport) {
        let place = self.place(field);
        self.folder.plugin.parts.insert(Part::Servers);
        (self.folder.plugin.servers).insert(name.into(), Server { transport, place });
    }

    /// Reads an object of MCP servers. `transport` gives none for one that is switched off. If the
    /// `effect` of a broken one is more than its own loss, the others go with it.
    pub(crate) fn servers(
        &mut self,
        names: &Field<'_>,
        effect: Effect,
        transport: impl Fn(&str, &Field<'_>) -> Read<Option<Transport>>,
    ) {
        let mut notes = self.of(Part::Servers);
        let (mut sound, mut are_all_sound) = (Vec::new(), true);
        notes.keep(effect, names.optional(Field::object));
        for (name, field) in members(names).into_iter().filter(|it| it.0 != "$schema") {
            let mut read = field.object().and_then(|it| transport(name, &it));
            if let (Err(error), Effect::Unread) = (&mut read, effect) {
                error.cause += " (so no server of this file loads)";
            }
            are_all_sound &= read.is_ok();
            sound.extend(
                notes
                    .keep(effect, read)
                    .flatten()
                    .map(|it| (name, field, it)),
            );
        }
        if are_all_sound || effect == Effect::Dropped {
            (sound.into_iter()).for_each(|(name, field, it)| notes.serves(&field, name, it));
        }
    }

    /// Says that the agent loads the code in this file, which exists, for `field`.
    pub(crate) fn module(&mut self, field: &Field<'_>, file: &str) {
        if self.folder.plugin.used.insert(self.folder.shown(file)) {
            let module = Action::Module(self.folder.root.join(file));
            self.of(Part::Modules).runs(field, module);
        }
    }

    /// Says whether the agent fires the event whose hooks are in `field`. That it does not is no
    /// fault where another agent fires it from the same file.
    pub(crate) fn event<'e>(
        &mut self,
        field: &Field<'_>,
        name: &str,
        known: impl Iterator<Item = &'e str> + Clone,
    ) -> bool {
        let key = self.place(field).key();
        self.folder.plugin.parts.insert(Part::HookEvents);
        if known.clone().any(|it| it == name) {
            self.folder.plugin.used.insert(key);
            return true;
        }
        let (effect, cause) = match meant(name, known) {
            Some(real) => (Effect::Dropped, format!("is not an event; {real} is")),
            // It may be newer than this crate.
            None => (
                Effect::Advice,
                "is not an event that is known to fire".into(),
            ),
        };
        self.of(Part::HookEvents)
            .add(effect, field, cause)
            .unless_used = Some(key);
        false
    }

    /// The plugin of a marketplace's entry, whose `field` says that it is in the folder `path`.
    pub(crate) fn listing(
        &mut self,
        field: &Field<'_>,
        name: &str,
        path: &str,
        entry: (Arc<Source>, usize),
    ) -> Option<Listing> {
        let path = self.file(field, path)?;
        let root = PathBuf::from_iter(self.folder.root.join(&path).components());
        if !root.is_dir() {
            self.add(
                Effect::Dropped,
                field,
                format!("names {path}, which is not a folder"),
            );
            return None;
        }
        Some(Listing {
            name: name.into(),
            root,
            is_at_the_top: path.is_empty(),
            entry,
        })
    }

    /// Says that a marketplace's `entry` is a plugin from elsewhere.
    pub(crate) fn remote(&mut self, entry: &Field<'_>, name: &str) {
        self.add(
            Effect::Unchecked,
            entry,
            format!("is {name}, whose source is remote"),
        );
    }
}

/// Without its `.` and `..`, unless it leaves the folder that it starts from.
pub fn inside(path: &Path) -> Option<PathBuf> {
    let mut inside = PathBuf::new();
    for step in path.components() {
        match step {
            Component::Normal(name) => inside.push(name),
            Component::CurDir => {}
            Component::ParentDir if inside.pop() => {}
            _ => return None,
        }
    }
    Some(inside)
}
