//! Whether a folder is a plugin, and what in it is out of place.

use std::path::Path;

use rehearsal_wire::file::entries;

use super::{HOOKS_FILE, MANIFEST_FILE, SERVERS_FILE, lsp, marketplace};
use crate::base::plugin::{Claim, Effect, Folder, Part, SKILL_FILE, has};

/// Where authors put a part by mistake, and where it belongs.
const STRAYS: [(&str, &str); 13] = [
    ("plugin.json", MANIFEST_FILE),
    ("marketplace.json", marketplace::FILE),
    ("hooks.json", HOOKS_FILE),
    ("mcp.json", SERVERS_FILE),
    ("lsp.json", lsp::FILE),
    ("monitors.json", "monitors/monitors.json"),
    (".claude-plugin/hooks.json", HOOKS_FILE),
    (".claude-plugin/hooks/hooks.json", HOOKS_FILE),
    (".claude-plugin/.mcp.json", SERVERS_FILE),
    (".claude-plugin/.lsp.json", lsp::FILE),
    (".claude-plugin/skills", "skills"),
    (".claude-plugin/commands", "commands"),
    (".claude-plugin/agents", "agents"),
];

pub(super) fn claim(root: &Path) -> Claim {
    let holds =
        |folder, is_one: fn(&Path) -> bool| entries(&root.join(folder)).iter().any(|it| is_one(it));
    let is_markdown = |it: &Path| it.extension().is_some_and(|it| it == "md");
    if has(root, MANIFEST_FILE) {
        Claim::Own
    } else if has(root, HOOKS_FILE)
        || has(root, lsp::FILE)
        || holds("skills", |it| has(it, SKILL_FILE))
        || holds("commands", is_markdown)
        || holds("agents", is_markdown)
    {
        Claim::Likely
    } else if has(root, SERVERS_FILE) || has(root, SKILL_FILE) {
        Claim::Borrowed
    } else {
        Claim::None
    }
}

/// Finds what its author has put where Claude Code does not look. A manifest that `chooses_skills`
/// may leave others out on purpose, and so does an entry that `shares_skills` with others.
pub(super) fn strays(folder: &mut Folder<'_>, chooses_skills: bool, shares_skills: bool) {
    folder.plugin.parts.insert(Part::Layout);
    for (stray, home) in STRAYS {
        let is_provided = match home {
            HOOKS_FILE => !folder.plugin.hooks.is_empty(),
            SERVERS_FILE => !folder.plugin.servers.is_empty(),
            _ => false,
        };
        let is_used = (folder.files_under(stray, "").iter()).any(|it| folder.uses(it));
        // At the top, a second one may well be another tool's.
        let is_doubled = is_provided || folder.has(home);
        if folder.has(stray) && !is_used && (!is_doubled || stray.starts_with(".claude-plugin")) {
            // A repository may keep a catalogue of its own under that name.
            let effect = if is_doubled || home == marketplace::FILE {
                Effect::Advice
            } else {
                Effect::Unread
            };
            folder.stray(effect, stray, &format!("; move it to {home}"));
        }
    }
    if !shares_skills {
        folder.stray_skills("skills", chooses_skills);
    }
    for kind in ["skill", "command", "agent"] {
        for file in folder.files_under(kind, ".md") {
            if !folder.uses(&file) && folder.has_front_matter(&file) {
                folder.stray(
                    Effect::Advice,
                    &file,
                    &format!("; the folder is called {kind}s"),
                );
            }
        }
    }
    for kind in ["commands", "agents"] {
        folder.check_link(kind);
        let unused = |folder: &Folder<'_>, suffix| {
            let files = folder.files_under(kind, suffix).into_iter();
            Vec::from_iter(files.filter(|it| !folder.uses(it)))
        };
        for file in unused(folder, ".toml") {
            folder.stray(
                Effect::Unread,
                &file,
                &format!(": Claude Code takes {kind} in Markdown"),
            );
        }
        for file in unused(folder, ".md")
            .iter()
            .filter(|_| !folder.uses(kind))
            .cloned()
            .collect::<Vec<_>>()
        {
            if folder.has_front_matter(&file) {
                folder.stray(
                    Effect::Advice,
                    &file,
                    &format!(": the manifest's `{kind}` leaves it out"),
                );
            }
        }
    }
    for file in folder.entries("hooks") {
        let holds_hooks = || {
            rehearsal_wire::file::read(&folder.root.join(&file), 1 << 20)
                .is_ok_and(|it| String::from_utf8_lossy(&it).contains(r#""hooks""#))
        };
        if file.ends_with(".json") && !folder.uses(&file) && holds_hooks() {
            folder.stray(
                Effect::Advice,
                &file,
                ": no manifest names it under `hooks`",
            );
        }
    }
}
