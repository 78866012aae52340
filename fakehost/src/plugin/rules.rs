//! What an agent's plugin is held to: a rule for each part that it can have.

use std::sync::LazyLock;

use rehearsal_vendors::plugins::{Part, READERS, Reader};

use crate::base::{Rule, Severity};

/// Readers of one agent share their rules.
static RULES: LazyLock<Vec<(&str, Part, Rule)>> = LazyLock::new(|| {
    let mut rules = Vec::<(&str, Part, Rule)>::new();
    for reader in READERS {
        for &part in reader.parts {
            if !rules.iter().any(|it| (it.0, it.1) == (reader.id, part)) {
                rules.push((reader.id, part, rule(reader, part)));
            }
        }
    }
    rules
});

pub(crate) fn all() -> Vec<&'static Rule> {
    let of_parts = RULES.iter().map(|(.., rule)| rule);
    of_parts.chain(super::tools::ALL.iter().copied()).collect()
}

/// A reader may find fault only with the parts that it lists.
pub(crate) fn of(reader: &Reader, part: Part) -> &'static Rule {
    let found = RULES.iter().find(|it| (it.0, it.1) == (reader.id, part));
    &found
        .unwrap_or_else(|| panic!("{} does not list {part:?}", reader.kind))
        .2
}

fn rule(reader: &Reader, part: Part) -> Rule {
    let (name, text, hint) = words(part);
    let own = reader.hints.iter().find(|it| it.0 == part);
    let is_advice = [Part::Metadata, Part::Descriptions, Part::HookQuoting].contains(&part);
    Rule {
        id: format!("{}.{name}", reader.id).leak(),
        severity: if is_advice {
            Severity::Should
        } else {
            Severity::Must
        },
        text: text.replace("AGENT", reader.title).leak(),
        hint: own.map_or(hint, |it| it.1),
    }
}

/// The end of its id, the rule, and the usual hint.
fn words(part: Part) -> (&'static str, &'static str, &'static str) {
    match part {
        Part::Marketplace => (
            "marketplace",
            "AGENT can read the marketplace, and install each plugin that it lists.",
            "Mend the entry. A local source is a path from the marketplace's own folder.",
        ),
        Part::Manifest => (
            "manifest",
            "AGENT can read the manifest, and each path in it exists.",
            "Mend the field. An agent leaves a broken plugin out, often without a word.",
        ),
        Part::Metadata => (
            "metadata",
            "The manifest describes the plugin as AGENT advises, and has no unknown field.",
            "The plugin loads without this, but its users will miss it.",
        ),
        Part::Layout => (
            "layout",
            "Each part is where AGENT looks for it.",
            "Move the file, name it in the manifest, or delete it.",
        ),
        Part::Documents => (
            "skills",
            "AGENT can load each skill, command, subagent and other text, and what it names exists.",
            "In front matter, quote a value that has punctuation in it.",
        ),
        Part::Descriptions => (
            "descriptions",
            "Each skill, command and subagent has a description, which is all that the model first sees of it.",
            "Start the file with a line of ---, a line of `description: …`, and another of ---.",
        ),
        Part::Hooks => (
            "hooks",
            "AGENT can read each hook.",
            "Mend the field. An agent goes on without a hook that it cannot read.",
        ),
        Part::HookEvents => (
            "hook_events",
            "Each hook is for an event that AGENT fires.",
            "Check the spelling and the capitals. Hooks of an unknown event never run.",
        ),
        Part::Matchers => (
            "matchers",
            "Each hook's matcher can match.",
            "Each agent has its own names for tools, and its own dialect of patterns.",
        ),
        Part::HookScripts => (
            "hook_scripts",
            "What each hook runs exists, parses and can run. Otherwise AGENT goes on without it.",
            "Name a script from the plugin's folder, and give it a #! line and its execute bit.",
        ),
        Part::HookQuoting => (
            "hook_quoting",
            "Each hook's command works in a folder whose path has a space.",
            "Put the variable in double quotes.",
        ),
        Part::Modules => (
            "modules",
            "Each module that AGENT is to load exists and parses, and so does what it imports from the plugin.",
            "Mend the module or its path. If it is built, build it before the check.",
        ),
        Part::Servers => (
            "servers",
            "AGENT can read the declaration of each MCP server.",
            "Mend the field. An agent goes on without a server that it cannot read.",
        ),
        Part::LspServers => (
            "lsp_servers",
            "AGENT can read the declaration of each language server, and its files exist.",
            "Each needs a command, and the extensions of the files that it is for.",
        ),
        Part::Monitors => (
            "monitors",
            "AGENT can read each monitor, and what it runs exists and parses.",
            "Each needs a name of its own, a command and a description.",
        ),
        Part::Settings => (
            "settings",
            "AGENT can read the settings and acts on them, and what they run exists.",
            "Mend the field, or move it to where it is read.",
        ),
    }
}
