//! The tools that a skill, a command or a subagent names.

use rehearsal_wire::manifest::Field;

use crate::base::plugin::{Effect, Notes, Plugin, one_or_more};
use crate::base::spelling::meant;

pub(super) const TOOLS: &str = "Agent AskUserQuestion Bash Edit Glob Grep NotebookEdit Read Skill \
    TodoWrite ToolSearch WebFetch WebSearch Write";

/// Each rule of a field such as `allowed-tools`. Commas and spaces part them, outside brackets.
pub(super) fn rules(field: &Field<'_>) -> Vec<String> {
    let text = Vec::from_iter(one_or_more(field).iter().flat_map(Field::string)).join(",");
    let mut depth = 0;
    let rules = text.split(|c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth <= 0 && ", []\"'".contains(c)
    });
    rules.filter(|it| !it.is_empty()).map(Into::into).collect()
}

/// Tools come and go, so only a name that is nearly a known one is doubted.
pub(super) fn check_names(field: &Field<'_>, notes: &mut Notes<'_, '_>) {
    for rule in rules(field) {
        let name = rule.split('(').next().unwrap_or_default();
        if let Some(real) = meant(name, TOOLS.split_whitespace()) {
            let problem = notes.add(
                Effect::Advice,
                field,
                format!("has {name}, which is no tool; {real} is"),
            );
            problem.unless_used = Some(problem.place.key());
        } else if let Some(cause) = misnamed_server(&notes.folder.plugin, name) {
            notes.add(Effect::Advice, field, format!("has {name}, which {cause}"));
        }
    }
}

/// A plugin's tools have its name in theirs, unlike those of the same server in a user's settings.
pub(super) fn misnamed_server(plugin: &Plugin, text: &str) -> Option<String> {
    plugin
        .servers
        .keys()
        .filter(|_| !plugin.is_project)
        .find_map(|server| {
            let full = format!("mcp__plugin_{}_{server}__", plugin.name);
            let is_short = text.contains(&format!("mcp__{server}__")) && !text.contains(&full);
            is_short.then(|| format!("misses this plugin's own tools, which start with {full}"))
        })
}
