//! Each agent's lone-hook runner, held to the agent itself. Nothing here says what is right: the
//! same plugin runs in both, and they have to agree.

mod answers;
mod choice;
mod conditions;
mod endings;

use std::fmt::Debug;

use rehearsal::agents::{Agent, AgentSession, RealAgent};
use rehearsal::fakehost::hooks::Host;
use rehearsal::fakemodel::FakeModel;
use rehearsal::staging::agents::{Event, Layout, Plugin, Staged};
use rehearsal_vendors::{HookShape, rules};
use serde_json::{Map, Value, json};

use crate::pinned::{Mode, offline};

/// An agent, with one spelling of its events.
#[derive(Clone, Copy)]
struct Dialect {
    agent: RealAgent,
    layout: Layout,
    /// Whose names the events have.
    names: Layout,
}

/// A test for each dialect, in a module of its name.
macro_rules! dialects {
    ($test:ident: $($module:ident $agent:ident $names:ident $(#[$mark:meta])?,)*) => {$(
        mod $module {
            #[test]
            $(#[$mark])?
            fn $test() {
                let names = rehearsal::staging::agents::Layout::$names;
                super::$test(super::Dialect::new(rehearsal::agents::$agent(), names));
            }
        }
    )*};
    ($test:ident) => {
        dialects! { $test:
            claude claude Claude,
            codex codex Codex,
            copilot copilot Copilot,
            copilot_by_claudes_names copilot Claude,
            droid droid Droid,
            gemini gemini Gemini,
            goose goose Goose,
            kimi kimi Kimi #[ignore = "the full table; run it with --run-ignored all"],
            qwen qwen Qwen #[ignore = "the full table; run it with --run-ignored all"],
        }
    };
}
use dialects;

impl Dialect {
    fn new(agent: RealAgent, names: Layout) -> Self {
        let layout = agent.binary().parse().unwrap();
        Self {
            agent,
            layout,
            names,
        }
    }

    fn event(self, event: Event) -> &'static str {
        rules(self.names).event_name(event).unwrap()
    }

    /// Some agents fire these only in a terminal.
    fn fires(self, event: Event) -> bool {
        !matches!(
            (self.layout, event),
            (Layout::Droid, Event::Prompt) | (Layout::Kimi | Layout::Qwen, Event::SessionEnd)
        )
    }

    fn root(self) -> &'static str {
        match self.layout {
            Layout::Gemini => "${extensionPath}",
            Layout::Goose => "${PLUGIN_ROOT}",
            Layout::Kimi => "${KIMI_PLUGIN_ROOT}",
            _ => "${CLAUDE_PLUGIN_ROOT}",
        }
    }
}

/// A plugin that is being written.
struct Hooks {
    dialect: Dialect,
    plugin: Plugin,
    events: Map<String, Value>,
}

impl Hooks {
    fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            plugin: Plugin::new("lone"),
            events: Map::new(),
        }
    }

    fn file(&mut self, path: &str, text: impl Into<String>) {
        self.plugin = self.plugin.clone().file(path, text.into());
    }

    /// `group` has the fields of a group, and `hook` those of its one hook.
    fn add(&mut self, event: Event, mut group: Value, mut hook: Value) {
        hook["type"] = "command".into();
        group["hooks"] = json!([hook]);
        let groups = self.events.entry(self.dialect.event(event));
        let groups = groups.or_insert(json!([])).as_array_mut().unwrap();
        groups.push(group);
    }

    /// A hook that runs this shell code, from a file of this name.
    fn script(&mut self, event: Event, name: &str, code: impl Into<String>) {
        self.file(name, code);
        let command = format!("sh \"{}/{name}\"", self.dialect.root());
        self.add(event, json!({}), json!({"command": command}));
    }

    fn stage(&self) -> Staged {
        let own = rules(self.dialect.layout);
        let file = match own.hook_shape {
            HookShape::Flat => json!({"version": 1, "hooks": self.events}),
            HookShape::Listed => {
                json!({"name": "lone", "hooks": crate::pinned::listed(&self.events.clone().into())})
            }
            _ => json!({"hooks": self.events}),
        };
        let plugin = self.plugin.clone();
        (plugin.file(own.hooks_file.unwrap(), file.to_string())).stage(self.dialect.layout)
    }
}

/// The runner has to tell the agent from the plugin.
fn alone(plugin: &Staged) -> Host {
    let builder = Host::builder().allow_failed_hooks().allow_no_hooks();
    builder.load(plugin).block().unwrap()
}

fn in_session(dialect: Dialect, plugin: &Staged, model: &FakeModel) -> AgentSession {
    model.allow_unreached();
    let builder = offline(dialect.agent, Mode::Headless, model).plugin(plugin);
    builder.allow_failed_hooks().allow_load_failures().start()
}

/// Shell code that prints this.
fn prints(json: Value) -> String {
    format!("echo '{json}'")
}

fn specific(event: &str, mut fields: Value) -> Value {
    fields["hookEventName"] = event.into();
    json!({"hookSpecificOutput": fields})
}

/// Collects the cases on which the two disagree, so that one launch shows them all.
#[derive(Default)]
struct Disagreements(Vec<String>);

impl Disagreements {
    fn compare<T: Debug + PartialEq>(&mut self, case: impl Debug, real: T, alone: T) {
        if real != alone {
            (self.0).push(format!("{case:?}\n  real:  {real:?}\n  alone: {alone:?}"));
        }
    }

    #[track_caller]
    fn assert_none(self) {
        assert!(self.0.is_empty(), "{}", self.0.join("\n"));
    }
}
