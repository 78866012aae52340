//! Finding the hooks that can never run.

use super::super::hooks::{Matcher, ROOT, known_event, refusal};
use super::tools::{TOOLS, misnamed_server};
use crate::base::plugin::{Effect, Folder, Hook, Part, Plugin};

const STARTS: [&str; 5] = ["startup", "resume", "clear", "compact", "fork"];

/// `roots` stand for the folder that has these hooks.
pub(super) fn check(folder: &mut Folder<'_>, roots: &[&str]) {
    folder.check_hook_roots(roots);
    for hook in folder.plugin.hooks.clone() {
        folder.plugin.parts.insert(Part::Matchers);
        let sure = never_matches(&hook).map(|cause| (Part::Matchers, Effect::Dropped, cause));
        let likely = doubts(&hook, &folder.plugin).into_iter();
        let likely = likely.map(|cause| (Part::Matchers, Effect::Advice, cause));
        let refusal = refusal(&hook.action)
            .or(unset_variable(&hook))
            .map(|cause| {
                (
                    Part::HookScripts,
                    Effect::Dropped,
                    format!("never runs: {cause}"),
                )
            });
        for (part, effect, cause) in sure.into_iter().chain(likely).chain(refusal) {
            folder.add(part, effect, hook.place.clone(), cause);
        }
    }
}

/// Such as `CLAUDE_PLUGIN_DIR`, which people write for the root.
fn unset_variable(hook: &Hook) -> Option<String> {
    let line = hook.action.to_string().replace("${", "$");
    let mut rests = line.split("$CLAUDE_PLUGIN_").skip(1);
    let name = rests.find_map(|it| {
        it.trim_start_matches(|c: char| c.is_ascii_uppercase())
            .starts_with(['/', '}'])
            .then(|| it.split(['/', '}']).next())
            .flatten()
            .filter(|it| !["ROOT", "DATA"].contains(it))
    })?;
    Some(format!(
        "CLAUDE_PLUGIN_{name} is never set; use ${{{ROOT}}}"
    ))
}

fn never_matches(hook: &Hook) -> Option<String> {
    let (event, text) = (known_event(&hook.event).ok()?, &hook.matcher);
    if hook.condition.is_some() && !event.is_about_a_tool() {
        return Some(format!("has an `if`, so it never runs for {}", event.name));
    }
    let why = event.matched_field.and(Matcher::new(text).err())?;
    Some(format!(
        "has the matcher {text:?}, which is not a valid pattern: {why}"
    ))
}

/// Each way in which its matcher is unlikely to do what its author meant.
fn doubts(hook: &Hook, plugin: &Plugin) -> Vec<String> {
    let text = &hook.matcher;
    let about = |cause| format!("has the matcher {text:?}, which {cause}");
    match (known_event(&hook.event), Matcher::new(text)) {
        _ if ["", "*", ".*"].contains(&&**text) => Vec::new(),
        (Ok(event), _) if event.matched_field.is_none() => {
            vec![about(format!("is ignored for {}", event.name))]
        }
        (Ok(event), Ok(matcher)) if event.is_about_a_tool() => {
            let of_names = matcher.names().iter().filter_map(|it| doubt(it, &matcher));
            let of_the_whole = misnamed_server(plugin, text).into_iter().chain(rule(text));
            of_names.chain(of_the_whole).map(about).collect()
        }
        (Ok(event), Ok(matcher)) if event.name == "SessionStart" => {
            let unknown = matcher
                .names()
                .iter()
                .filter(|it| !STARTS.contains(&it.as_str()));
            unknown
                .map(|it| {
                    about(format!(
                        "has {it}, but a session starts by {}",
                        STARTS.join(", ")
                    ))
                })
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Why no tool is likely to have this name.
fn doubt(name: &str, matcher: &Matcher) -> Option<String> {
    let meant = TOOLS
        .split_whitespace()
        .find(|it| it.eq_ignore_ascii_case(name));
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

fn rule(matcher: &str) -> Option<String> {
    let (tool, rest) = matcher.split_once('(')?;
    let is_a_rule =
        TOOLS.split_whitespace().any(|it| it == tool) && rest.contains([' ', '*', '/', ':']);
    is_a_rule.then(|| "is held only to the tool's name; such a rule goes in `if`".into())
}
