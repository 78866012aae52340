//! A plugin's folder, read as `--plugin-dir` or an install reads it.

mod body;
mod documents;
mod hooks;
mod layout;
mod lsp;
mod manifest;
mod marketplace;
mod matchers;
mod monitors;
mod project;
mod servers;
mod tools;

use rehearsal_wire::manifest::Field;

pub use self::hooks::HOOKS_FILE;
use self::manifest::Component;
pub use self::manifest::MANIFEST_FILE;
pub(crate) use self::project::PROJECT;
pub use self::project::SERVERS;
pub use self::servers::SERVERS_FILE;
use super::hooks::ROOT;
use crate::base::plugin::{Effect, Folder, Listing, Notes, Part, Reader, Source, Syntax, members};

pub(crate) static READER: Reader = Reader {
    id: "claude",
    title: "Claude Code",
    kind: "a Claude Code plugin",
    marks: ".claude-plugin/plugin.json, hooks/hooks.json, skills, commands or agents",
    parts: &[
        Part::Marketplace,
        Part::Manifest,
        Part::Metadata,
        Part::Layout,
        Part::Documents,
        Part::Descriptions,
        Part::Hooks,
        Part::HookEvents,
        Part::Matchers,
        Part::HookScripts,
        Part::HookQuoting,
        Part::Modules,
        Part::Servers,
        Part::LspServers,
        Part::Monitors,
        Part::Settings,
    ],
    hints: &[
        (
            Part::Metadata,
            "`claude plugin validate --strict` asks for the same.",
        ),
        (
            Part::Layout,
            "Only plugin.json and marketplace.json go in .claude-plugin/. The rest goes beside that folder.",
        ),
        (
            Part::Hooks,
            r#"The form is {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "…"}]}]}}."#,
        ),
        (
            Part::Matchers,
            "A matcher is whole names with | between them, or else a JavaScript regular expression.",
        ),
        (
            Part::HookQuoting,
            "Put the variable in double quotes, or give the hook `args`.",
        ),
        (
            Part::Servers,
            r#"The form is {"mcpServers": {"name": {"command": "…", "args": ["…"]}}}."#,
        ),
    ],
    claim: layout::claim,
    roots: &[ROOT],
    launch: servers::launch,
    marketplaces: &[marketplace::FILE],
    read,
    list: marketplace::list,
};

fn read(folder: &mut Folder<'_>, listing: Option<&Listing>) {
    let manifest = folder.object(
        Part::Manifest,
        Effect::Fatal,
        MANIFEST_FILE,
        Syntax::MarkedJson,
    );
    let mut declarations = Vec::from_iter(manifest.iter().map(|it| (it, it.top())));
    if let Some(manifest) = &manifest {
        manifest::read(&manifest.top(), &mut folder.notes(Part::Manifest, manifest));
    }
    if let Some(listing) = listing {
        let (source, entry) = listing.entry();
        marketplace::beside_manifest(
            &entry,
            manifest.as_ref(),
            &mut folder.notes(Part::Marketplace, source),
        );
        declarations.push((source, entry));
    } else if !folder.has(MANIFEST_FILE) {
        let cause = format!("has no {MANIFEST_FILE}, so it is named after its folder");
        folder.of_file(Part::Metadata, Effect::Advice, "", cause);
    }
    let declares = |key| (declarations.iter()).any(|(_, top)| manifest::field(top, key).is_given());

    hooks::of_file(folder, HOOKS_FILE);
    servers::of_file(folder, SERVERS_FILE);
    lsp::of_file(folder, lsp::FILE);
    // Several entries may share out the skills of their marketplace's own folder.
    let shares_skills = listing.is_some_and(|it| it.is_at_the_top) && declares("skills");
    for (key, path) in manifest::USUAL_PLACES {
        let is_replaced = if key == "skills" {
            shares_skills
        } else {
            declares(key)
        };
        if !is_replaced {
            at_path(folder, key, path);
        }
    }
    if !folder.has("skills") && !declares("skills") {
        documents::own_skill(folder);
    }
    for (source, top) in &declarations {
        let mut notes = folder.notes(Part::Manifest, source);
        for (key, component) in manifest::components(top, &mut notes) {
            match component {
                Component::Path(path) => at_path(notes.folder, key, &path),
                Component::Inline(field) => inline(key, &field, &mut notes),
            }
        }
    }

    let file = folder.object(
        Part::Settings,
        Effect::Unread,
        "settings.json",
        Syntax::Json,
    );
    let inline = declarations
        .iter()
        .map(|(source, top)| (*source, top.get("settings")));
    for (source, fields) in file.iter().map(|it| (it, it.top())).chain(inline) {
        settings(folder, source, &fields);
    }
    servers::check_options(folder);
    matchers::check(folder, READER.roots);
    layout::strays(folder, declares("skills"), shares_skills);
}

fn at_path(folder: &mut Folder<'_>, key: &str, path: &str) {
    match key {
        "hooks" => hooks::of_file(folder, path),
        "mcpServers" => servers::of_file(folder, path),
        "lspServers" => lsp::of_file(folder, path),
        "monitors" => monitors::of_file(folder, path),
        "themes" | "workflows" if folder.has(path) => {
            folder.of_file(
                Part::Manifest,
                Effect::Unchecked,
                path,
                format!("holds {key}"),
            );
        }
        _ => documents::at_path(folder, key, path),
    }
}

fn inline(key: &str, field: &Field<'_>, notes: &mut Notes<'_, '_>) {
    match key {
        "hooks" => hooks::of_events(field, None, &mut notes.of(Part::Hooks)),
        "mcpServers" => servers::of_names(field, &mut notes.of(Part::Servers)),
        "lspServers" => lsp::of_names(field, Effect::Fatal, &mut notes.of(Part::LspServers)),
        "monitors" => monitors::of_list(field, Effect::Fatal, &mut notes.of(Part::Monitors)),
        _ => documents::of_names(field, notes),
    }
}

fn settings(folder: &mut Folder<'_>, source: &Source, fields: &Field<'_>) {
    let mut notes = folder.notes(Part::Settings, source);
    for (key, field) in members(fields) {
        let (effect, cause) = match key {
            "$schema" | "agent" | "subagentStatusLine" => continue,
            "hooks" => (
                Effect::Dropped,
                format!("is ignored here; hooks go in {HOOKS_FILE}"),
            ),
            _ => (
                Effect::Advice,
                "is not a setting that a plugin can make".into(),
            ),
        };
        notes.add(effect, &field, cause);
    }
}
