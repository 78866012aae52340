//! How one agent runs hooks that are commands.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use serde_json::{Map, Value};

use super::{
    EventKind, Firing, HookOutput, HookStatus, Places, Refusal, Run, Session, Subject, Tool,
    Verdict, fields, kind, trimmed,
};
use crate::base::plugin::{Action, Hook};
use crate::base::requests::McpTool;

pub(crate) type Variables = Vec<(String, OsString)>;
/// Gives the value of one of a hook's variables.
pub(crate) type ValueOf<'a> = &'a dyn Fn(&str) -> Option<String>;
type Fields = Map<String, Value>;

/// One agent's rules for hooks.
#[derive(Debug)]
pub struct HookRules {
    /// Whose they are.
    pub title: &'static str,
    pub(crate) events: &'static [EventKind],
    /// How long a hook of this event gets if it does not say.
    pub timeout: fn(&str) -> Duration,

    /// The first runs a command, and the second writes a file.
    pub(crate) tools: &'static [Tool],
    pub(crate) shell_input: fn(&str) -> Value,
    pub(crate) write_input: fn(&str, &str) -> Value,
    pub(crate) mcp_name: fn(&McpTool) -> String,
    /// The line of its transcript for what the user, or else the model, has said.
    pub transcript_line: fn(&Session, bool, &str) -> Value,
    /// The field that has the last reply at the end of a turn, if it sends one.
    pub reply_field: Option<&'static str>,
    /// Its own folder, within a home.
    pub config_dir: &'static str,
    /// What it sends with an event.
    pub(crate) fields: fn(&Firing<'_>) -> Value,
    /// Puts a payload in the form that goes with this name of its event.
    pub(crate) retell: fn(Fields, &str) -> Fields,
    /// What follows the payload on stdin.
    pub after_payload: &'static str,

    /// Whether a hook's matcher fits. The error says why it is no pattern.
    pub(crate) matches: fn(&Hook, &Subject<'_>) -> Result<bool, String>,
    /// Whether a hook's condition holds.
    pub(crate) holds: fn(&str, &Subject<'_>) -> bool,
    /// Whether it runs only one of these two.
    pub is_repeat: fn(&Hook, &Hook) -> bool,
    /// Whether it always runs an event's hooks one after another.
    pub is_sequential: bool,
    /// For hooks in sequence: mends the payload after one's verdict, and says whether the next runs.
    pub(crate) relay: fn(&str, &mut Value, &Verdict) -> bool,

    /// What the names of its own variables start with.
    pub(crate) prefixes: &'static [&'static str],
    /// What it sets for a hook that reads this payload.
    pub variables: fn(&Session, &Value) -> Variables,
    /// The variable that holds this option of a plugin.
    pub option_variable: fn(&str) -> String,
    /// What runs for a plugin's hook, once it has filled in its placeholders. Or why nothing does.
    pub fill: fn(&Action, &Session, ValueOf<'_>) -> Result<Action, String>,

    /// The text that it takes for a hook's answer.
    pub(crate) answer: fn(HookOutput<'_>) -> String,
    /// Takes in a hook that has exited. The error is what the agent counts as the hook's failure.
    pub(crate) hear: fn(&Run<'_>, &mut Verdict) -> Result<(), String>,
    /// Whether the failure of a hook that ended so becomes a block.
    pub(crate) fails_closed: fn(&Hook, EventKind, &HookStatus) -> bool,
    pub(crate) places: Places,
    /// Takes back what it drops of one hook's verdict because of another's.
    pub(crate) overrule: fn(&str, &mut [(HookOutput<'_>, &mut Verdict)]),
}

impl HookRules {
    /// What most agents do. Each has its own events, tools, payloads and reading of an answer.
    pub(crate) const USUAL: Self = Self {
        title: "",
        events: &[],
        timeout: |_| Duration::from_secs(60),
        tools: &[],
        shell_input: |command| serde_json::json!({"command": command}),
        write_input: |path, content| serde_json::json!({"file_path": path, "content": content}),
        mcp_name: |it| format!("mcp__{}__{}", it.server, it.tool),
        transcript_line: |_, _, _| Value::Null,
        reply_field: None,
        config_dir: "",
        fields: |firing| firing.usual(),
        retell: |fields, _| fields,
        after_payload: "",
        matches: |hook, subject| match &*hook.matcher {
            "" | "*" => Ok(true),
            pattern => super::finds(pattern, subject.value),
        },
        holds: |_, _| true,
        is_repeat: |_, _| false,
        is_sequential: false,
        relay: |_, _, _| true,
        prefixes: &[],
        variables: |_, _| Vec::new(),
        option_variable: |key| key.into(),
        fill: |action, _, _| Ok(action.clone()),
        answer: |output| trimmed(output.stdout).into(),
        hear: |run, _| run.exited_well(),
        fails_closed: |_, _, _| false,
        places: Places::USUAL,
        overrule: |_, _| {},
    };

    pub(crate) fn event_names(&self) -> impl Iterator<Item = &'static str> + Clone {
        self.events.iter().flat_map(|kind| kind.names())
    }

    /// The event of that name. The error completes a sentence about the name.
    pub fn event(&self, name: &str) -> Result<EventKind, String> {
        let is_it = |kind: &&EventKind| kind.names().any(|it| it == name);
        let known = self.events.iter().find(is_it).copied();
        known.ok_or_else(|| match self.meant_event(name) {
            Some(real) => format!("is not an event; {real} is"),
            None => format!("is not an event that {} is known to fire", self.title),
        })
    }

    /// An event that is not known is taken for one that has no matcher and can be blocked.
    pub(crate) fn kind(&self, name: &str) -> EventKind {
        self.event(name).unwrap_or(kind("", "", Refusal::Blocks))
    }

    /// The agent's own name for an event that may have two.
    pub fn own_name<'a>(&self, name: &'a str) -> &'a str {
        self.event(name).map_or(name, |kind| kind.name)
    }

    /// Whether a hook inherits this variable of the test.
    pub fn passes(&self, name: &str) -> bool {
        passes(name) && !self.prefixes.iter().any(|it| name.starts_with(it))
    }

    /// Whether `hook` runs for this payload of its event. The error says why not.
    pub fn applies(&self, hook: &Hook, payload: &Value, session: &Session) -> Result<(), String> {
        let (kind, matcher) = (self.kind(&hook.event), &hook.matcher);
        let payload = &Value::Object(self.in_own_form(&hook.event, fields(payload)));
        let value = kind.matched_field.and_then(|field| payload[field].as_str());
        let subject = Subject {
            kind,
            value: value.unwrap_or_default(),
            payload,
            session,
        };
        if let Some(value) = value {
            let is_invalid = |why| format!("its matcher {matcher:?} is not a valid pattern: {why}");
            if !(self.matches)(hook, &subject).map_err(is_invalid)? {
                return Err(format!("its matcher {matcher:?} does not match {value:?}"));
            }
        }
        match &hook.condition {
            Some(rule) if !(self.holds)(rule, &subject) => {
                Err(format!("its condition, {rule}, does not hold"))
            }
            _ => Ok(()),
        }
    }

    /// The payload for the next hook in a sequence, unless this `verdict` ends the sequence.
    pub fn after(&self, event: &str, payload: &Value, verdict: &Verdict) -> Option<Value> {
        let mut own = Value::Object(self.in_own_form(event, fields(payload)));
        (self.relay)(self.own_name(event), &mut own, verdict).then_some(own)
    }
}

/// The test may itself run under Claude Code, whose credential and inbox are not for a plugin, and
/// whose variables most agents set too.
pub(crate) fn passes(name: &str) -> bool {
    !name.starts_with("CLAUDE") && !name.starts_with("ANTHROPIC") && name != "AI_AGENT"
}

/// Each of `names` with this value, if there is one.
pub(crate) fn variables(names: &[&str], value: Option<impl AsRef<OsStr>>) -> Variables {
    let of = |name: &&str| Some(((*name).to_owned(), value.as_ref()?.as_ref().to_owned()));
    names.iter().filter_map(of).collect()
}
