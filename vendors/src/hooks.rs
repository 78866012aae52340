//! Whose rules a hook is run by, when it runs alone.

use std::path::Path;

use rehearsal_support::Error;
use rehearsal_support::error::setup;
use serde_json::{Map, Value};

use crate::base::Event;
pub use crate::base::hooks::{
    Decision, EventKind, HookOutput, HookRules, HookStatus, Session, Verdict, is_a_pattern,
};
use crate::list::{CALLERS, Layout, rules, vendor};
use crate::plugins::readers_of;
use crate::requests::in_terms_of;

/// The agent of this name. Without one, it is the agent that the plugin in `root` is for, and Claude
/// Code if that is among several or nothing says.
pub fn choose(
    name: Option<&str>,
    root: Option<&Path>,
) -> Result<(Layout, &'static HookRules), Error> {
    let layout = match (name, root) {
        (Some(name), _) => name.parse().map_err(|_| {
            let names = names(all().map(|it| it.0));
            setup(format!(
                "{name:?} is no agent whose hooks can run alone; expected one of {names}"
            ))
        })?,
        (None, Some(root)) => own_agent(root)?,
        (None, None) => Layout::Claude,
    };
    let hooks = rules(layout).hooks.ok_or_else(|| {
        let title = vendor(layout).title;
        setup(format!(
            "hooks for {title} are code that it loads into itself, so they cannot run alone; \
            test them in a session, as `rehearsal agent {layout}` does"
        ))
    })?;
    Ok((layout, hooks))
}

fn own_agent(root: &Path) -> Result<Layout, Error> {
    let readers = readers_of(root);
    let is_its = |layout: &Layout| readers.iter().any(|it| it.id == layout.name());
    let own = Vec::from_iter(all().map(|it| it.0).filter(is_its));
    match own[..] {
        [] => Ok((Layout::ALL.iter().copied().find(is_its)).unwrap_or(Layout::Claude)),
        [only] => Ok(only),
        _ if own.contains(&Layout::Claude) => Ok(Layout::Claude),
        _ => Err(setup(format!(
            "{} is a plugin for several agents ({}); choose one with `agent` or `--agent`",
            root.display(),
            names(own)
        ))),
    }
}

/// Refuses an event, a tool or a field that is nearly right, or that only another agent has by that
/// name. A hook that passed for it would say nothing about a real session.
pub fn check_names(layout: Layout, event: &str, given: &Map<String, Value>) -> Result<(), Error> {
    let Some(own) = rules(layout).hooks else {
        return Ok(());
    };
    own.check_spelling(event, given).map_err(setup)?;
    let instead = |name: &str, real| {
        let title = own.title;
        Err(setup(format!(
            "{name} is another agent's name; {title} calls it {real}"
        )))
    };
    let tool = own.named_tool(event, given).unwrap_or_default();
    for (other, theirs) in all() {
        let is_it = |it: &Event| rules(other).event_name(*it) == Some(event);
        if own.event(event).is_err()
            && let Some(moment) = Event::ALL.into_iter().find(is_it)
            && let Some(real) = rules(layout).event_name(moment)
        {
            return instead(event, real);
        }
        let mut twins = theirs.tools.iter().zip(&own.tools[..2]);
        if own.tool(&tool).is_none()
            && let Some((_, real)) = twins.find(|(it, _)| it.name == tool)
        {
            return instead(&tool, real.name);
        }
    }
    Ok(())
}

/// The name that this agent's hooks get for a tool of a plugin's MCP server.
pub fn mcp_tool_name(layout: Layout, plugin: &str, server_and_tool: (&str, &str)) -> String {
    let tool = in_terms_of(CALLERS[layout as usize].1, Some(plugin), server_and_tool);
    (rules(layout).hooks.unwrap_or(&HookRules::USUAL).mcp_name)(&tool)
}

fn all() -> impl Iterator<Item = (Layout, &'static HookRules)> {
    (Layout::ALL.iter()).filter_map(|it| Some((*it, rules(*it).hooks?)))
}

fn names(layouts: impl IntoIterator<Item = Layout>) -> String {
    Vec::from_iter(layouts.into_iter().map(Layout::name)).join(", ")
}
