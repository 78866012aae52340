//! Making up what a hook reads on stdin.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::HookRules;

/// Agents have these names for a tool's name, and for its input.
const NAME_KEYS: [&str; 2] = ["tool_name", "toolName"];
const INPUT_KEYS: [&str; 3] = ["tool_input", "toolArgs", "toolInput"];

/// A made-up session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Session {
    /// A UUID.
    pub id: String,
    /// Its file of JSON lines.
    pub transcript: PathBuf,
    /// The project's directory.
    pub cwd: PathBuf,
    /// The user's home.
    pub home: PathBuf,
    /// The agent's own folder.
    pub config: PathBuf,
    /// The folder for the plugin's data.
    pub data: PathBuf,
    /// The plugin's folder, unless the hook is a bare command.
    pub root: Option<PathBuf>,
}

/// One of an agent's own tools, as its hooks see it.
#[derive(Debug)]
pub(crate) struct Tool {
    pub(crate) name: &'static str,
    /// The fields of text without which the call fails.
    pub(crate) needs: &'static [&'static str],
}

impl Tool {
    pub(crate) const fn new(name: &'static str, needs: &'static [&'static str]) -> Self {
        Self { name, needs }
    }
}

/// An event whose payload is to be made.
pub(crate) struct Firing<'a> {
    /// The agent's own name for it, if it is known.
    pub(crate) event: &'a str,
    pub(crate) session: &'a Session,
    pub(crate) cwd: &'a Path,
    /// What the test gives, which goes over what is made up.
    pub(crate) given: &'a Map<String, Value>,
    /// The tool and its input, for an event that has one.
    pub(crate) tool: &'a str,
    pub(crate) input: Value,
}

impl Firing<'_> {
    /// The fields that most agents have taken over from Claude Code.
    pub(crate) fn usual(&self) -> Value {
        json!({
            "session_id": self.session.id,
            "transcript_path": self.session.transcript.to_string_lossy(),
            "cwd": self.cwd.to_string_lossy(),
            "hook_event_name": self.event,
        })
    }

    pub(crate) fn call(&self) -> Value {
        json!({"tool_name": self.tool, "tool_input": self.input})
    }
}

/// The members of an object. Anything else has none.
pub(crate) fn fields(value: &Value) -> Map<String, Value> {
    value.as_object().cloned().unwrap_or_default()
}

/// One object with the members of all these. A later one wins.
pub(crate) fn merged(objects: impl IntoIterator<Item = Value>) -> Value {
    objects.into_iter().flat_map(|it| fields(&it)).collect()
}

pub(super) fn tool_name(payload: &Map<String, Value>) -> Option<(&String, &Value)> {
    NAME_KEYS.iter().find_map(|key| payload.get_key_value(*key))
}

pub(super) fn tool_input(payload: &Map<String, Value>) -> Option<&Value> {
    INPUT_KEYS.iter().find_map(|key| payload.get(*key))
}

impl HookRules {
    /// The payload of `event`: the `given` fields, and every other that the agent sends with it.
    pub fn payload(&self, event: &str, session: &Session, given: &Map<String, Value>) -> Value {
        let given = self.in_own_form(event, given.clone());
        let name = tool_name(&given).and_then(|it| it.1.as_str());
        let input = tool_input(&given);
        let tool = name.unwrap_or_else(|| self.tool_of(input.unwrap_or(&Value::Null)));
        let cwd = given.get("cwd").and_then(Value::as_str);
        let mut payload = fields(&(self.fields)(&Firing {
            event: self.own_name(event),
            session,
            cwd: cwd.map_or(&session.cwd, Path::new),
            given: &given,
            tool,
            input: input.cloned().unwrap_or_else(|| self.sample_input(tool)),
        }));
        // The agent may have put the tool's input in a form of its own.
        let has_input = tool_input(&payload).is_some();
        let rest = given.clone().into_iter();
        payload.extend(rest.filter(|(key, _)| !has_input || !INPUT_KEYS.contains(&&**key)));
        Value::Object((self.retell)(payload, event))
    }

    /// The same payload, as a hook that is declared for the name `event` reads it.
    pub fn payload_for(&self, event: &str, payload: &Value) -> Value {
        Value::Object((self.retell)(fields(payload), event))
    }

    pub(super) fn in_own_form(&self, event: &str, of: Map<String, Value>) -> Map<String, Value> {
        (self.retell)(of, self.own_name(event))
    }

    /// Whether the payload of `event` names a tool.
    pub fn has_tool(&self, event: &str) -> bool {
        tool_name(&fields(&self.payload(
            event,
            &Session::default(),
            &Map::new(),
        )))
        .is_some()
    }

    /// The name and the input of the tool that runs this command.
    pub fn shell(&self, command: &str) -> (&'static str, Value) {
        (self.tools[0].name, (self.shell_input)(command))
    }

    /// The name and the input of the tool that writes this file.
    pub fn write_file(&self, path: &str, content: &str) -> (&'static str, Value) {
        (self.tools[1].name, (self.write_input)(path, content))
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// The tool that an input fits best.
    fn tool_of(&self, input: &Value) -> &'static str {
        let fit = |tool: &&Tool| {
            let has = tool.needs.iter().filter(|key| input.get(key).is_some());
            let has = has.count();
            (std::cmp::Reverse(has), tool.needs.len() - has)
        };
        self.tools.iter().min_by_key(fit).map_or("", |it| it.name)
    }

    fn sample_input(&self, tool: &str) -> Value {
        let own = [
            self.shell("echo hello"),
            self.write_file("out.txt", "hello\n"),
        ];
        if let Some((_, input)) = own.into_iter().find(|it| it.0 == tool) {
            return input;
        }
        let sample = |key: &'static str| match key {
            _ if key.ends_with("path") => (key, "out.txt"),
            _ if key.starts_with("new") => (key, "b"),
            _ => (key, "a"),
        };
        let needs = self.tool(tool).map_or(&[][..], |it| it.needs);
        needs.iter().copied().map(sample).collect()
    }
}
