//! A plugin's folder, read as `--plugin-dir` reads it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::hooks::{self, HOOKS_FILE, Hook};
use super::manifest::{self, MANIFEST_FILE, Source};
use super::problem::{Effect, Notes, Part, Problem};
use super::servers::{self, SERVERS_FILE, Server, Servers};
use rehearsal_wire::manifest::{Field, ManifestError, decode};

/// All that a plugin declares and that could be read, with all that is wrong with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plugin {
    /// From the manifest, or else the folder's.
    pub name: String,
    /// Those of `hooks/hooks.json`, and then those that the manifest adds.
    pub hooks: Vec<Hook>,
    /// Those of `.mcp.json`, and those that the manifest adds.
    pub servers: BTreeMap<String, Server>,
    /// The options of its `userConfig`, with the defaults, which reach its servers and not its hooks.
    pub options: BTreeMap<String, Option<String>>,
    /// The other paths that the manifest names, within the folder, each with its key: `skills`,
    /// `commands`, `agents` and so on.
    pub components: Vec<(&'static str, PathBuf)>,
    /// Every one, not only the first.
    pub problems: Vec<Problem>,
}

impl Plugin {
    /// Reads the folder at `root`. A file of more than `limit` bytes is a problem.
    pub fn read(root: &Path, limit: usize) -> Self {
        let mut reader = Reader {
            root,
            limit,
            seen: BTreeSet::new(),
            plugin: Self::default(),
        };
        let folder = root.file_name().unwrap_or_default();
        reader.plugin.name = folder.to_string_lossy().into();
        let manifest = reader.json(Part::Manifest, MANIFEST_FILE);
        reader.hooks_file(HOOKS_FILE);
        reader.servers_file(SERVERS_FILE);
        if let Some(top) = manifest.as_ref().and_then(top) {
            reader.manifest(&top);
        }
        reader.plugin
    }

    /// The problems for which Claude Code loads none of it.
    pub fn fatal(&self) -> impl Iterator<Item = &Problem> {
        (self.problems.iter()).filter(|problem| problem.effect == Effect::Fatal)
    }
}

struct Reader<'a> {
    root: &'a Path,
    limit: usize,
    /// A manifest may name a file that is read anyway.
    seen: BTreeSet<PathBuf>,
    plugin: Plugin,
}

impl Reader<'_> {
    fn notes<'a>(&'a mut self, part: Part, file: &'a str) -> Notes<'a> {
        let all = &mut self.plugin.problems;
        Notes { all, part, file }
    }

    /// The object in a file, unless it is absent, broken or read already.
    fn json(&mut self, part: Part, file: &str) -> Option<Value> {
        let path = self.root.join(file);
        if path.symlink_metadata().is_err() || !self.seen.insert(path.clone()) {
            return None;
        }
        let bytes = rehearsal_wire::file::read(&path, self.limit).map_err(|cause| ManifestError {
            file: "",
            field: String::new(),
            cause: format!("cannot be read: {cause}"),
        });
        let json = bytes.and_then(|bytes| {
            // Claude Code forgives a byte order mark in this file alone.
            let unmarked = bytes.strip_prefix("\u{feff}".as_bytes());
            let unmarked = unmarked.filter(|_| part == Part::Manifest);
            let json = decode("", unmarked.unwrap_or(&bytes))?;
            Field::top("", &json)?;
            Ok(json)
        });
        let effect = match part {
            Part::Manifest => Effect::Fatal,
            Part::Hooks | Part::Servers => Effect::Unread,
        };
        self.notes(part, file).keep(effect, json)
    }

    fn manifest(&mut self, top: &Field<'_>) {
        let root = self.root;
        let mut notes = self.notes(Part::Manifest, MANIFEST_FILE);
        let name = manifest::name(top, &mut notes);
        for (key, source) in manifest::components(top, root, &mut notes) {
            match (key, source) {
                ("hooks", Source::Path(file)) => self.hooks_file(&file),
                ("hooks", Source::Inline(events)) => {
                    let mut notes = self.notes(Part::Hooks, MANIFEST_FILE);
                    let hooks = hooks::of_events(&events, &mut notes);
                    self.plugin.hooks.extend(hooks);
                }
                ("mcpServers", Source::Path(file)) => self.servers_file(&file),
                ("mcpServers", Source::Inline(names)) => {
                    self.add_servers(MANIFEST_FILE, servers::of_names(&names));
                }
                (_, Source::Path(path)) => self.plugin.components.push((key, path.into())),
                (_, Source::Inline(_)) => {}
            }
        }
        self.plugin.options = manifest::options(top);
        if let Some(name) = name {
            self.plugin.name = name;
        }
    }

    fn hooks_file(&mut self, file: &str) {
        if let Some(top) = self.json(Part::Hooks, file).as_ref().and_then(top) {
            let hooks = hooks::of_file(&top, &mut self.notes(Part::Hooks, file));
            self.plugin.hooks.extend(hooks);
        }
    }

    fn servers_file(&mut self, file: &str) {
        if let Some(top) = self.json(Part::Servers, file).as_ref().and_then(top) {
            let mut notes = self.notes(Part::Servers, file);
            let servers = notes.keep(Effect::Unread, servers::of_file(&top));
            self.add_servers(file, servers.unwrap_or_default());
        }
    }

    fn add_servers(&mut self, file: &str, servers: Servers) {
        for (name, server) in servers {
            let mut notes = self.notes(Part::Servers, file);
            if let Some(server) = notes.keep(Effect::Dropped, server) {
                self.plugin.servers.insert(name, server);
            }
        }
    }
}

fn top(json: &Value) -> Option<Field<'_>> {
    Field::top("", json).ok()
}
