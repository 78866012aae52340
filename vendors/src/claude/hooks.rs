//! The hooks that a plugin declares.

use std::time::Duration;

use serde_json::Value;

use super::event::{EventKind, known_event};
use super::problem::{Effect, Notes, items, members};
use rehearsal_wire::manifest::{Field, Read};

/// Where a plugin's hooks are, besides those that its manifest adds.
pub const HOOKS_FILE: &str = "hooks/hooks.json";

/// If a hook of one of these cannot be loaded, nothing of its plugin is.
const GUARDS: [&str; 2] = ["PreToolUse", "PermissionRequest"];

/// One hook, with the matcher of its group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    /// It need not be one that Claude Code fires.
    pub event: String,
    /// Empty if there is none.
    pub matcher: String,
    /// Its `if`: a permission rule, such as `Bash(git *)`.
    pub condition: Option<String>,
    /// What it does.
    pub action: Action,
    /// How long it gets, with the event's default and limit applied.
    pub timeout: Duration,
    /// Whether Claude Code goes on without waiting for it.
    pub is_async: bool,
    /// Whether it has `"onFailure": "block"`.
    pub fails_closed: bool,
    /// The file and field that declare it.
    pub place: String,
}

/// What a hook does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// A line for a shell's `-c`.
    Shell {
        /// `/bin/sh`, unless the hook names another.
        shell: &'static str,
        /// Its `command`.
        line: String,
    },
    /// Its `command` and `args`, with each `${NAME}` still to be replaced.
    Exec(Vec<String>),
    /// One of this `type`, which needs a model, a server or the network.
    Other(String),
}

impl Hook {
    /// One with no matcher and no options.
    pub fn new(event: &str, action: Action) -> Self {
        Self {
            event: event.into(),
            matcher: String::new(),
            condition: None,
            action,
            timeout: EventKind::of(event).timeout(None),
            is_async: false,
            fails_closed: false,
            place: String::new(),
        }
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Shell { line, .. } => f.write_str(line),
            Self::Exec(words) => f.write_str(&words.join(" ")),
            Self::Other(kind) => write!(f, "({kind})"),
        }
    }
}

fn effect_of(is_a_guard: bool) -> Effect {
    if is_a_guard {
        Effect::Fatal
    } else {
        Effect::Dropped
    }
}

/// Reads a whole file of hooks.
pub(super) fn of_file(top: &Field<'_>, notes: &mut Notes<'_>) -> Vec<Hook> {
    let events = top.get("hooks");
    let strays = members(top).into_iter();
    for (event, stray) in strays.filter(|(key, _)| known_event(key).is_ok()) {
        let effect = effect_of(GUARDS.contains(&event));
        notes.add(effect, &stray, "has to be inside `hooks`");
    }
    if !events.is_given() && !top.get("modules").is_given() {
        let cause = r#"is missing; the events go inside it, as in {"hooks": {"Stop": […]}}"#;
        notes.add(Effect::Unread, &events, cause);
    }
    notes.keep(Effect::Unread, events.optional(Field::object));
    of_events(&events, notes)
}

/// Reads an object that has a list of groups for each event.
pub(super) fn of_events(events: &Field<'_>, notes: &mut Notes<'_>) -> Vec<Hook> {
    let mut hooks = Vec::new();
    for (event, groups) in members(events) {
        if event == "hooks" {
            let holds_a_guard = GUARDS.iter().any(|guard| groups.get(guard).is_given());
            let cause = "is one level too deep; the events go right here";
            notes.add(effect_of(holds_a_guard), &groups, cause);
            continue;
        }
        if let Err(cause) = known_event(event) {
            notes.add(Effect::Advice, &groups, cause);
            if items(&groups).is_err() {
                continue;
            }
        }
        let effect = effect_of(GUARDS.contains(&event));
        for field in notes.keep(effect, items(&groups)).unwrap_or_default() {
            let Some((matcher, entries)) = notes.keep(effect, group(&field)) else {
                continue;
            };
            for entry in entries {
                let read = hook(event, &matcher, &entry, notes.place(&entry));
                hooks.extend(notes.keep(effect, read));
            }
        }
    }
    hooks
}

fn group<'j>(field: &Field<'j>) -> Read<(String, Vec<Field<'j>>)> {
    let matcher = field.object()?.get("matcher").optional(Field::string)?;
    Ok((matcher.unwrap_or_default(), items(&field.get("hooks"))?))
}

fn hook(event: &str, matcher: &str, entry: &Field<'_>, place: String) -> Read<Hook> {
    let flag = |key| Ok(entry.get(key).optional(Field::flag)? == Some(true));
    let action = action(&entry.object()?)?;
    let on_failure = entry.get("onFailure");
    let on_failure = on_failure.optional(|it| it.one_of(&["continue", "block"]))?;
    Ok(Hook {
        matcher: matcher.into(),
        condition: entry.get("if").optional(Field::string)?,
        timeout: EventKind::of(event).timeout(entry.get("timeout").optional(seconds)?),
        is_async: flag("async")? || flag("asyncRewake")?,
        fails_closed: on_failure.as_deref() == Some("block"),
        place,
        ..Hook::new(event, action)
    })
}

fn action(entry: &Field<'_>) -> Read<Action> {
    let kinds = ["command", "http", "mcp_tool", "prompt", "agent"];
    let kind = entry.get("type").one_of(&kinds)?;
    let needs: &[&str] = match kind.as_str() {
        "command" => return command(entry),
        "http" => &["url"],
        "mcp_tool" => &["server", "tool"],
        _ => &["prompt"],
    };
    for key in needs {
        entry.get(key).string()?;
    }
    Ok(Action::Other(kind))
}

fn command(entry: &Field<'_>) -> Read<Action> {
    let (line, args) = (entry.get("command").string()?, entry.get("args"));
    let shell = entry.get("shell");
    let shell = match shell.optional(|name| name.one_of(&["bash", "powershell"]))? {
        Some(name) if name == "powershell" => "pwsh",
        _ => "/bin/sh",
    };
    Ok(if args.is_given() {
        Action::Exec([vec![line], args.each(Field::string)?].concat())
    } else {
        Action::Shell { shell, line }
    })
}

fn seconds(field: &Field<'_>) -> Read<Duration> {
    match field.value.and_then(Value::as_f64) {
        Some(seconds) if seconds > 0.0 => {
            Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        }
        _ => field.must_be("a number of seconds above 0"),
    }
}
