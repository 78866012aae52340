//! The portable actions for a caller that is not known, going by its tools' names and schemas.

use serde_json::{Map, Value, json};

use super::requests::{ModelRequest, OfferedTool, PURPOSE};

/// What a tool for one action looks like.
struct Likeness {
    /// Completes "a tool that".
    does: &'static str,
    /// Its name has one of these words, and no others but these and the `nouns`.
    verbs: &'static str,
    nouns: &'static str,
    /// What each of the action's values is, with the names of the arguments that take it.
    values: &'static [(&'static str, &'static str)],
}

const WRITE_FILE: Likeness = Likeness {
    does: "writes a file",
    verbs: "write create save editor",
    nouns: "file new to text fs tool",
    values: &[
        (
            "path",
            "path filepath file filename targetfile absolutepath",
        ),
        (
            "content",
            "content contents text filetext newtext filecontent",
        ),
    ],
};

const SHELL: Likeness = Likeness {
    does: "runs a command",
    verbs: "bash shell sh terminal command commands cmd exec execute",
    nouns: "run in tool",
    values: &[("command", "command commands cmd commandline script")],
};

const SKILL: Likeness = Likeness {
    does: "loads a skill",
    verbs: "skill skills",
    nouns: "load use activate read get invoke tool",
    values: &[("skill's name", "skill name skillname")],
};

/// Arguments that only say what a call is for.
const REMARKS: &str = "description explanation summary reason";

/// An action with its values.
#[derive(Clone, Copy, Debug)]
pub enum Wanted<'a> {
    /// A path and a content.
    WriteFile(&'a str, &'a str),
    /// A command.
    Shell(&'a str),
    /// A skill's name.
    Skill(&'a str),
}

impl Wanted<'_> {
    /// The one tool on offer that is named for it and can take its values, with the input. The error
    /// says what is wrong with each that came close.
    pub(crate) fn guess<'r>(self, request: &ModelRequest<'r>) -> Result<(&'r str, Value), String> {
        let (likeness, values) = match self {
            Self::WriteFile(path, content) => (WRITE_FILE, vec![path, content]),
            Self::Shell(command) => (SHELL, vec![command]),
            Self::Skill(name) => (SKILL, vec![name]),
        };
        let (mut fitting, mut causes) = (Vec::new(), Vec::new());
        for tool in request.tools.iter().filter(|it| likeness.is_named(it.name)) {
            match likeness.input(tool, &values) {
                Ok(input) => fitting.push((tool.name, input)),
                Err(why) => causes.push(format!("{} {why}", tool.name)),
            }
        }
        // One that has a prefix may be an MCP server's.
        if fitting.iter().any(|it| !it.0.contains("__")) {
            fitting.retain(|it| !it.0.contains("__"));
        }
        match fitting.len() {
            1 => Ok(fitting.remove(0)),
            0 if causes.is_empty() => {
                Err(format!("none is named as a tool that {}", likeness.does))
            }
            0 => Err(causes.join("; ")),
            _ => {
                let names = Vec::from_iter(fitting.iter().map(|it| it.0));
                Err(format!("{} fit equally well", names.join(" and ")))
            }
        }
    }
}

impl Likeness {
    fn is_named(&self, name: &str) -> bool {
        let words = words(name.rsplit("__").next().unwrap_or(name));
        words.iter().any(|it| has(self.verbs, it))
            && (words.iter()).all(|it| has(self.verbs, it) || has(self.nouns, it))
    }

    /// The error completes a sentence about the tool.
    fn input(&self, tool: &OfferedTool<'_>, values: &[&str]) -> Result<Value, String> {
        let arguments = Vec::from_iter(tool.schema["properties"].as_object().into_iter().flatten());
        let mut input = Map::new();
        for ((what, names), value) in self.values.iter().zip(values) {
            let named = |name| arguments.iter().find(|it| words(it.0).concat() == name);
            let Some((key, schema)) = names.split(' ').find_map(named) else {
                let keys = Value::from_iter(arguments.iter().map(|it| it.0.as_str()));
                return Err(format!(
                    "has no argument that is named for the {what}, only {keys}"
                ));
            };
            let value = match (kind(schema).as_deref(), key.as_str()) {
                (Some("string") | None, _) => json!(value),
                (Some("array"), "commands") => json!([value]),
                (Some("array"), "command" | "cmd") => json!(["sh", "-c", value]),
                (Some(kind), _) => return Err(format!("takes `{key}` as {kind}, and not as text")),
            };
            input.insert((*key).clone(), value);
        }
        let required = tool.schema["required"].as_array().into_iter().flatten();
        for key in required.filter_map(Value::as_str) {
            if has(REMARKS, key) {
                input.insert(key.into(), PURPOSE.into());
            } else if !input.contains_key(key) {
                return Err(format!(
                    "requires `{key}`, for which the action has no value"
                ));
            }
        }
        Ok(input.into())
    }
}

/// The one tool on offer whose name ends in the words of `server` and `tool`, however it joins them.
pub(crate) fn mcp_tool(request: &ModelRequest<'_>, server: &str, tool: &str) -> Option<String> {
    let wanted = [words(server), words(tool)].concat();
    let mut found = (request.tools.iter()).filter(|it| words(it.name).ends_with(&wanted));
    let first = found.next()?;
    found.next().is_none().then(|| first.name.into())
}

/// Gemini's schemas have it in capitals.
fn kind(schema: &Value) -> Option<String> {
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    kind.map(str::to_lowercase)
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

/// In lower case, parted at punctuation and before each capital that follows a small letter.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for c in name.chars() {
        if c.is_uppercase() && last.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        last = c;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
