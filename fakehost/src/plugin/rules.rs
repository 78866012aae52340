//! What a Claude Code plugin is held to.

use rehearsal_vendors::claude::{Effect, Part, Problem};

use crate::base::{Rule, rules};

rules! {
    MANIFEST Must "claude.manifest"
        "Claude Code can read the manifest, and each path in it exists."
        "Mend the field. Claude Code leaves a broken plugin out, and still exits with 0.";
    METADATA Should "claude.metadata"
        "The manifest has a kebab-case name, a version, a description and an author, and no unknown field."
        "`claude plugin validate --strict` asks for the same.";
    LAYOUT Must "claude.layout"
        "Hooks, skills, commands, agents and servers are where Claude Code looks for them."
        "Only plugin.json goes in .claude-plugin/. The rest goes beside that folder.";
    DOCUMENTS Must "claude.skills"
        "Each skill has a SKILL.md, and the front matter of each skill, command and agent is YAML."
        "Quote the value. Claude Code drops all the fields of front matter that it cannot parse.";
    DESCRIPTIONS Should "claude.descriptions"
        "Each skill, command and agent has a description, which is all that the model first sees of it."
        "Start the file with a line of ---, a line of `description: …`, and another of ---.";
    HOOKS Must "claude.hooks"
        "Claude Code can read each hook."
        r#"The form is {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "…"}]}]}}."#;
    HOOK_EVENTS Should "claude.hook_events"
        "Each hook is for an event that Claude Code fires."
        "Check the spelling and the capitals. Hooks of an unknown event never run.";
    MATCHERS Must "claude.matchers"
        "Each hook's matcher and `if` can match."
        "A matcher is whole names with | between them, or else a JavaScript regular expression.";
    HOOK_SCRIPTS Must "claude.hook_scripts"
        "What each hook runs exists and can run. Otherwise Claude Code goes on without it."
        r#"Name a script as "${CLAUDE_PLUGIN_ROOT}/…", and give it a #! line and its execute bit."#;
    HOOK_QUOTING Should "claude.hook_quoting"
        "Each hook's command works in a folder whose path has a space."
        "Put the variable in double quotes, or give the hook `args`.";
    SERVERS Must "claude.servers"
        "Claude Code can read the declaration of each MCP server."
        r#"The form is {"mcpServers": {"name": {"command": "…", "args": ["…"]}}}."#;
}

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
