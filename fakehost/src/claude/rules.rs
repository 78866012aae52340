//! What a Claude Code plugin is held to.

use rehearsal_wire::claude::{Effect, Part, Problem};

use crate::Rule;

pub(super) const MANIFEST: Rule = Rule::must(
    "claude.manifest",
    "Claude Code can read the manifest, and each path in it exists.",
    "Mend the field. Claude Code leaves a broken plugin out, and still exits with 0.",
);
pub(super) const METADATA: Rule = Rule::should(
    "claude.metadata",
    "The manifest has a kebab-case name, a version, a description and an author, and no unknown field.",
    "`claude plugin validate --strict` asks for the same.",
);
pub(super) const LAYOUT: Rule = Rule::must(
    "claude.layout",
    "Hooks, skills, commands, agents and servers are where Claude Code looks for them.",
    "Only plugin.json goes in .claude-plugin/. The rest goes beside that folder.",
);
pub(super) const DOCUMENTS: Rule = Rule::must(
    "claude.skills",
    "Each skill has a SKILL.md, and the front matter of each skill, command and agent is YAML.",
    "Quote the value. Claude Code drops all the fields of front matter that it cannot parse.",
);
pub(super) const DESCRIPTIONS: Rule = Rule::should(
    "claude.descriptions",
    "Each skill, command and agent has a description, which is all that the model first sees of it.",
    "Start the file with a line of ---, a line of `description: …`, and another of ---.",
);
pub(super) const HOOKS: Rule = Rule::must(
    "claude.hooks",
    "Claude Code can read each hook.",
    r#"The form is {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "…"}]}]}}."#,
);
pub(super) const HOOK_EVENTS: Rule = Rule::should(
    "claude.hook_events",
    "Each hook is for an event that Claude Code fires.",
    "Check the spelling and the capitals. Hooks of an unknown event never run.",
);
pub(super) const MATCHERS: Rule = Rule::must(
    "claude.matchers",
    "Each hook's matcher and `if` can match.",
    "A matcher is whole names with | between them, or else a JavaScript regular expression.",
);
pub(super) const HOOK_SCRIPTS: Rule = Rule::must(
    "claude.hook_scripts",
    "What each hook runs exists and can run. Otherwise Claude Code goes on without it.",
    r#"Name a script as "${CLAUDE_PLUGIN_ROOT}/…", and give it a #! line and its execute bit."#,
);
pub(super) const HOOK_QUOTING: Rule = Rule::should(
    "claude.hook_quoting",
    "Each hook's command works in a folder whose path has a space.",
    "Put the variable in double quotes, or give the hook `args`.",
);
pub(super) const SERVERS: Rule = Rule::must(
    "claude.servers",
    "Claude Code can read the declaration of each MCP server.",
    r#"The form is {"mcpServers": {"name": {"command": "…", "args": ["…"]}}}."#,
);

pub(super) const ALL: &[&Rule] = &[
    &MANIFEST,
    &METADATA,
    &LAYOUT,
    &DOCUMENTS,
    &DESCRIPTIONS,
    &HOOKS,
    &HOOK_EVENTS,
    &MATCHERS,
    &HOOK_SCRIPTS,
    &HOOK_QUOTING,
    &SERVERS,
];

/// The rule that a problem breaks.
pub(crate) fn of(problem: &Problem) -> &'static Rule {
    match (problem.part, problem.effect) {
        (Part::Manifest, Effect::Advice) => &METADATA,
        (Part::Manifest, _) => &MANIFEST,
        (Part::Hooks, Effect::Advice) => &HOOK_EVENTS,
        (Part::Hooks, _) => &HOOKS,
        (Part::Servers, _) => &SERVERS,
    }
}
