//! Portable actions, put in the calling agent's own terms.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::mcp;
use crate::received::excerpt;
use crate::script::reply::Action;
use crate::{Caller, Message, Request, Tool};

/// A call without its id.
pub(crate) struct Call {
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    pub(crate) input: Value,
    pub(crate) unconfirmed: Option<Unconfirmed>,
}

/// A call of a skill or a tool that the agent may not have. Agents shorten their lists of those,
/// or send none, so only the call's result can tell.
#[derive(Debug)]
pub(crate) struct Unconfirmed {
    action: String,
    /// How an agent's own answer starts if it does not have it. The text of a skill comes after
    /// words of the agent's, so it cannot pass for one.
    refusals: Vec<String>,
}

impl Unconfirmed {
    fn of(action: &Action, call: &Call, request: &Request) -> Option<Self> {
        let refusals = match action {
            Action::Skill(_) if call.name.eq_ignore_ascii_case("skill") => {
                let name = call
                    .input
                    .get("skill")
                    .or(call.input.get("name"))?
                    .as_str()?;
                vec![
                    format!("<tool_use_error>Unknown skill: {name}"),
                    format!("Skill \"{name}\" not found"),
                    format!("Error: Skill \"{name}\" not found"),
                ]
            }
            Action::Mcp { .. } if offered(request, &call.name).is_none() => vec![
                format!(
                    "<tool_use_error>Error: No such tool available: {}",
                    call.name
                ),
                format!("Error: Not found: {}.", call.name),
                "unsupported call: ".to_owned(),
            ],
            _ => return None,
        };
        let action = action.to_string();
        Some(Self { action, refusals })
    }

    pub(crate) fn check(&self, result: &str) -> Result<(), String> {
        if self.refusals.iter().any(|it| result.starts_with(it)) {
            let (action, said) = (&self.action, excerpt(result));
            return Err(format!(
                "the agent does not have the {action}; it said {said}"
            ));
        }
        Ok(())
    }
}

impl Call {
    pub(super) fn of(tool: &Tool, input: Value) -> Self {
        let (name, namespace) = (tool.name.clone(), tool.namespace.clone());
        Self {
            name,
            namespace,
            input,
            unconfirmed: None,
        }
    }

    pub(super) fn unlisted(name: String, input: Value) -> Self {
        Self {
            name,
            namespace: None,
            input,
            unconfirmed: None,
        }
    }
}

/// One agent's tool for an action, and the input that it takes.
type Way = (Caller, &'static str, Value);

/// The error lists what was offered. `plugins` has the plugin of each MCP server that has one.
pub(crate) fn translate(
    action: &Action,
    request: &Request,
    plugins: &BTreeMap<String, String>,
) -> Result<Call, String> {
    let call = match action {
        Action::Tool { name, input } => Some(match offered(request, name) {
            Some(tool) => Call::of(tool, input.clone()),
            None => Call::unlisted(name.clone(), input.clone()),
        }),
        Action::WriteFile { path, content } => choose(request, write_file(path, content)),
        Action::Shell(command) => choose(request, shell(command)),
        Action::Skill(name) => choose(request, skill(request, name)?),
        Action::Mcp {
            server,
            tool,
            input,
        } => mcp::call(request, plugins.get(server), server, tool, input),
    };
    let call = call.map(|call| Call {
        unconfirmed: Unconfirmed::of(action, &call, request),
        ..call
    });
    call.ok_or_else(|| {
        let names = Vec::from_iter(request.tools.iter().map(|tool| tool.name.as_str()));
        let who = request
            .caller
            .map_or("the caller".into(), |agent| format!("{agent:?}"));
        let lack = match action {
            Action::Skill(_) => "no tool fits, or no such skill is listed",
            _ => "no tool fits",
        };
        match names.is_empty() {
            true => format!("for {action} {lack}: {who} offered none"),
            false => format!("for {action} {lack}: {who} offered {}", names.join(", ")),
        }
    })
}

pub(super) fn offered<'a>(request: &'a Request, name: &str) -> Option<&'a Tool> {
    request.tools.iter().find(|tool| tool.name == name)
}

/// The caller's own way if its tool is offered, or else any whose input suits the offered schema.
fn choose(request: &Request, ways: Vec<Way>) -> Option<Call> {
    let on_offer = || (ways.iter()).filter_map(|way| Some((way, offered(request, way.1)?)));
    let own = on_offer().find(|((caller, _, input), tool)| {
        request.caller == Some(*caller) && (input.is_object() || tool.schema.is_null())
    });
    let suited = || on_offer().find(|((_, _, input), tool)| suits(input, &tool.schema));
    let ((_, _, input), tool) = own.or_else(suited)?;
    Some(Call::of(tool, input.clone()))
}

/// Some of Codex's models get one tool, which runs JavaScript that calls the others.
fn through_javascript(tool: &str, input: Value) -> Way {
    let program = format!("text(await tools.{tool}({input}));");
    (Caller::Codex, "functions__exec", program.into())
}

fn suits(input: &Value, schema: &Value) -> bool {
    let Some(input) = input.as_object() else {
        return schema.is_null();
    };
    let mut required = schema["required"].as_array().into_iter().flatten();
    let known = schema["properties"]
        .as_object()
        .filter(|known| !known.is_empty());
    required.all(|name| name.as_str().is_some_and(|name| input.contains_key(name)))
        && known.is_none_or(|known| input.keys().all(|name| known.contains_key(name)))
}

fn write_file(path: &str, content: &str) -> Vec<Way> {
    let usual = json!({"file_path": path, "content": content});
    let lines = String::from_iter(
        content
            .split_terminator('\n')
            .map(|line| format!("+{line}\n")),
    );
    let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch");
    // Each line of the content starts with `+`, so none can end the here-document.
    let piped = format!("apply_patch <<'EOF'\n{patch}\nEOF");
    vec![
        (Caller::Claude, "Write", usual.clone()),
        (Caller::Droid, "Create", usual.clone()),
        (Caller::Gemini, "write_file", usual),
        (
            Caller::Pi,
            "write",
            json!({"path": path, "content": content}),
        ),
        (
            Caller::OpenCode,
            "write",
            json!({"filePath": path, "content": content}),
        ),
        (
            Caller::Copilot,
            "create",
            json!({"path": path, "file_text": content}),
        ),
        (Caller::Copilot, "apply_patch", patch.as_str().into()),
        (Caller::Codex, "apply_patch", patch.as_str().into()),
        (Caller::OpenCode, "apply_patch", json!({"patchText": patch})),
        (Caller::Codex, "exec_command", json!({"cmd": piped})),
        through_javascript("apply_patch", patch.into()),
    ]
}

fn shell(command: &str) -> Vec<Way> {
    const PURPOSE: &str = "Run a scripted command";
    let usual = json!({"command": command});
    let droid = json!({
        "command": command,
        "summary": PURPOSE,
        "riskLevel": "low",
        "riskLevelReason": "A test scripted it",
    });
    vec![
        (Caller::Claude, "Bash", usual.clone()),
        (Caller::Gemini, "run_shell_command", usual.clone()),
        (Caller::OpenCode, "bash", usual.clone()),
        (Caller::Pi, "bash", usual),
        (
            Caller::Copilot,
            "bash",
            json!({"command": command, "description": PURPOSE}),
        ),
        (Caller::Codex, "exec_command", json!({"cmd": command})),
        through_javascript("exec_command", json!({"cmd": command})),
        (Caller::Droid, "Execute", droid),
        (
            Caller::Droid,
            "Execute",
            json!({"command": command, "summary": PURPOSE}),
        ),
    ]
}

fn skill(request: &Request, name: &str) -> Result<Vec<Way>, String> {
    let activator = offered(request, "activate_skill");
    let names = activator.and_then(|tool| tool.schema["properties"]["name"]["enum"].as_array());
    if let Some(names) = names.filter(|names| !names.contains(&name.into())) {
        let names = Value::from(names.clone());
        return Err(format!(
            "the agent does not have the skill {name:?}; it has {names}"
        ));
    }
    let context = context(request);
    let listed = listed_name(&context, name).unwrap_or(name);
    let mut ways = vec![
        (Caller::Claude, "Skill", json!({"skill": listed})),
        (Caller::Droid, "Skill", json!({"skill": listed})),
        (Caller::Copilot, "skill", json!({"skill": name})),
        (Caller::OpenCode, "skill", json!({"name": name})),
        (Caller::Gemini, "activate_skill", json!({"name": name})),
    ];
    // These two have no tool for it. They tell the model which file to read, in a list of their
    // own that no prompt or hook writes to.
    let list = |text, tag| section(text, tag).unwrap_or_default();
    if let Some(path) = tagged_location(list(&request.system, "available_skills"), name) {
        ways.push((Caller::Pi, "read", json!({"path": path})));
    }
    let instructions = list(&context, "skills_instructions");
    let listed = listed_name(instructions, name).unwrap_or(name);
    if let Some(path) = listed_file(instructions, listed) {
        let command = format!("cat '{}'", path.replace('\'', r"'\''"));
        ways.extend(
            shell(&command)
                .into_iter()
                .filter(|way| way.0 == Caller::Codex),
        );
    }
    Ok(ways)
}

/// What follows a line with the tag, up to the tag that closes it.
fn section<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>\n"))?;
    rest.split(&format!("</{tag}>")).next()
}

/// All that the agent has told the model, where it may have named skills and deferred tools.
pub(super) fn context(request: &Request) -> String {
    let told = (request.messages.iter()).filter(|message| message.role != crate::Role::Assistant);
    let texts = [request.system.as_str()]
        .into_iter()
        .chain(told.flat_map(Message::texts));
    Vec::from_iter(texts).join("\n")
}

/// `name` as a list of `- plugin:name: what it does` has it.
fn listed_name<'a>(context: &'a str, name: &str) -> Option<&'a str> {
    let names = context.lines().filter_map(|line| {
        let first = line.strip_prefix("- ")?.split_whitespace().next()?;
        Some(first.trim_end_matches(':'))
    });
    let in_plugin = |listed: &&str| listed.rsplit_once(':').is_some_and(|(_, own)| own == name);
    (names.clone().find(|listed| *listed == name)).or_else(|| names.clone().find(in_plugin))
}

fn tagged_location<'a>(context: &'a str, name: &str) -> Option<&'a str> {
    let (_, entry) = context.split_once(&format!("<name>{name}</name>"))?;
    Some(
        entry
            .split_once("<location>")?
            .1
            .split_once("</location>")?
            .0,
    )
}

/// The path in `- name: what it does (file: path)`, which may start with the alias of a root that
/// is listed as ``- `alias` = `path` ``.
fn listed_file(context: &str, name: &str) -> Option<String> {
    let start = format!("- {name}: ");
    let mut entries = context.lines().filter(|line| line.starts_with(&start));
    let path = entries.find_map(|line| line.rsplit_once("(file: ")?.1.strip_suffix(')'))?;
    let expanded = path.split_once('/').and_then(|(alias, rest)| {
        let (_, root) = context.split_once(&format!("- `{alias}` = `"))?;
        Some(format!("{}/{rest}", root.split_once('`')?.0))
    });
    Some(expanded.unwrap_or_else(|| path.to_owned()))
}
