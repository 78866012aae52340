//! What a project declares for itself: its `.claude` folder, and its `.mcp.json`.

use std::path::Path;

use super::super::hooks::{PROJECT_DIR, known_event};
use super::{READER, SERVERS_FILE, documents, hooks, manifest, matchers, servers};
use crate::base::plugin::{
    Action, Claim, Effect, Folder, Listing, Part, Reader, Syntax, has, members,
};

const FOLDER: &str = ".claude";
const SETTINGS: [&str; 2] = ["settings.json", "settings.local.json"];

pub(crate) static PROJECT: Reader = Reader {
    kind: "a Claude Code project",
    marks: FOLDER,
    claim,
    roots: &[PROJECT_DIR],
    marketplaces: &[],
    read,
    ..READER
};

/// The reader of a bare file of MCP servers, in the form that most agents take.
pub static SERVERS: Reader = Reader {
    kind: "a folder of MCP servers",
    marks: SERVERS_FILE,
    claim: |root| {
        if has(root, SERVERS_FILE) {
            Claim::Borrowed
        } else {
            Claim::None
        }
    },
    read: |folder, listing| {
        folder.plugin.is_project = true;
        let file = listing.map_or(SERVERS_FILE, |it| &it.name);
        servers::of_file(folder, file);
        if folder.plugin.servers.is_empty() && folder.plugin.problems.is_empty() {
            folder.of_file(Part::Servers, Effect::Unread, file, "declares no server");
        }
    },
    ..PROJECT
};

fn claim(root: &Path) -> Claim {
    let mut parts = SETTINGS
        .into_iter()
        .chain(manifest::USUAL_PLACES.map(|it| it.1));
    if root.ends_with(FOLDER) {
        Claim::Own
    } else if parts.any(|it| has(&root.join(FOLDER), it)) {
        Claim::Likely
    } else {
        Claim::None
    }
}

/// The folder is the project, or else its `.claude`.
fn read(folder: &mut Folder<'_>, _: Option<&Listing>) {
    folder.plugin.is_project = true;
    let is_inside = folder.root.ends_with(FOLDER);
    let within = |path: &str| {
        if is_inside {
            path.into()
        } else {
            format!("{FOLDER}/{path}")
        }
    };
    if is_inside {
        folder.plugin.root.pop();
        servers::of_file(folder, &format!("../{SERVERS_FILE}"));
    } else {
        servers::of_file(folder, SERVERS_FILE);
    }
    SETTINGS
        .iter()
        .for_each(|file| settings(folder, &within(file)));
    for (key, path) in manifest::USUAL_PLACES {
        documents::at_path(folder, key, &within(path));
    }
    matchers::check(folder, PROJECT.roots);
    folder.stray_skills(&within("skills"), false);
    let home = format!("; a project's hooks go in {FOLDER}/{}", SETTINGS[0]);
    let servers = format!("; a project's servers go in {SERVERS_FILE}, beside {FOLDER}");
    for (file, why) in [
        ("hooks.json", &home),
        ("hooks/hooks.json", &home),
        ("mcp.json", &servers),
        (SERVERS_FILE, &servers),
    ] {
        if folder.has(&within(file)) {
            folder.stray(Effect::Unread, &within(file), why);
        }
    }
}

fn settings(folder: &mut Folder<'_>, file: &str) {
    let Some(source) = folder.object(Part::Settings, Effect::Unread, file, Syntax::MarkedJson)
    else {
        return;
    };
    let mut notes = folder.notes(Part::Settings, &source);
    for (key, field) in members(&source.top()) {
        if key == "hooks" {
            hooks::of_events(&field, None, &mut notes.of(Part::Hooks));
        } else if key == "mcpServers" {
            notes.add(
                Effect::Dropped,
                &field,
                format!("is ignored here; it goes in {SERVERS_FILE}"),
            );
        } else if let Ok(line) = field.get("command").string() {
            notes.runs(
                &field,
                Action::Shell {
                    shell: "/bin/sh",
                    line,
                },
            );
        } else if known_event(key).is_ok() {
            notes.add(Effect::Dropped, &field, "has to be inside `hooks`");
        }
    }
}
