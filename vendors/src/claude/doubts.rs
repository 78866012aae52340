//! Finding the hooks that can never run.

use super::{Hook, Matcher, Plugin, known_event};

const TOOLS: &str = "Agent Bash Edit Glob Grep NotebookEdit Read Skill WebFetch WebSearch Write";

impl Hook {
    /// Why a hook of a known event can never run, if so.
    pub fn never_matches(&self) -> Option<String> {
        let (event, place, text) = (known_event(&self.event).ok()?, &self.place, &self.matcher);
        if self.condition.is_some() && !event.is_about_a_tool() {
            let event = event.name;
            return Some(format!("{place} has an `if`, so it never runs for {event}"));
        }
        let why = event.matched_field.and(Matcher::new(text).err())?;
        Some(format!(
            "{place}: the matcher {text:?} is not a valid pattern: {why}"
        ))
    }

    /// Each way in which its matcher is unlikely to do what its author meant.
    pub fn doubts(&self, plugin: &Plugin) -> Vec<String> {
        let (place, text) = (&self.place, &self.matcher);
        let about = |cause| format!("{place}: the matcher {text:?} {cause}");
        match (known_event(&self.event), Matcher::new(text)) {
            _ if ["", "*", ".*"].contains(&&**text) => Vec::new(),
            (Ok(event), _) if event.matched_field.is_none() => {
                vec![about(format!("is ignored for {}", event.name))]
            }
            (Ok(event), Ok(matcher)) if event.is_about_a_tool() => {
                let of_names = matcher.names().iter().filter_map(|it| doubt(it, &matcher));
                let of_the_whole = misnamed_server(plugin, text).into_iter().chain(rule(text));
                of_names.chain(of_the_whole).map(about).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// Why no tool is likely to have this name.
fn doubt(name: &str, matcher: &Matcher) -> Option<String> {
    let meant = TOOLS.split(' ').find(|it| it.eq_ignore_ascii_case(name));
    let names_no_tool = |rest: &str| rest.split_once("__").is_none_or(|it| it.1.is_empty());
    match meant {
        Some(tool) if !matcher.matches(tool) => Some(format!("misses {tool}, by its capitals")),
        _ if name.contains(' ') => Some(format!("takes {name:?} for one name")),
        _ if name.strip_prefix("mcp__").is_some_and(names_no_tool) => {
            Some(format!("takes {name} for a whole name; end it in __.*"))
        }
        _ => None,
    }
}

fn misnamed_server(plugin: &Plugin, matcher: &str) -> Option<String> {
    plugin.servers.keys().find_map(|server| {
        let full = format!("mcp__plugin_{}_{server}__", plugin.name);
        let is_short = matcher.contains(&format!("mcp__{server}__")) && !matcher.contains(&full);
        is_short.then(|| format!("misses this plugin's own tools, which start with {full}"))
    })
}

fn rule(matcher: &str) -> Option<String> {
    let (tool, rest) = matcher.split_once('(')?;
    let is_a_rule = TOOLS.split(' ').any(|it| it == tool) && rest.contains([' ', '*', '/', ':']);
    is_a_rule.then(|| "is held only to the tool's name; such a rule goes in `if`".into())
}
