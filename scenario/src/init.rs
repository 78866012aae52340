//! A first scenario file, with a case for each kind of part that a plugin has.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rehearsal_support::Error;
use rehearsal_support::error::{Context, setup};
use rehearsal_vendors::hooks::Session;
use rehearsal_vendors::plugins::{self, Action, DocumentKind, Hook, Part, Plugin};
use rehearsal_vendors::{Event, Layout, requests, rules};
use serde_json::{Map, Value, json};

use crate::expect::HOOKS;
use crate::matrix::Subject;
use crate::run::listed_tools;
use crate::schema::scenario_schema;

const FILE: &str = "tests/plugin.rehearsal.yaml";
const SCHEMA: &str = "rehearsal.schema.json";
const DONE: &str = "          - text: Done.\n";

/// A name and the lines of its steps.
type Draft = (String, String);
type Drafter = fn(Layout, &Plugin) -> Option<Draft>;

/// Writes the file for the plugin in `dir`, and a schema beside it if there is none. Gives what it wrote.
pub fn init(dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let root = dir
        .canonicalize()
        .context(|| format!("cannot read {}", dir.display()))?;
    let subject = Subject::at(&root)?;
    subject.can_load().map_err(setup)?;
    let file = subject.shown.join(FILE);
    let file = file.strip_prefix(".").unwrap_or(&file);
    let cannot_write = |path: &Path| format!("cannot write {}", path.display());
    if file.symlink_metadata().is_ok() {
        return Err(setup(format!(
            "{} is there already, and was left as it is",
            file.display()
        )));
    }
    let text = text(&subject)?;
    let create = |path: &Path, text: &str| File::create_new(path)?.write_all(text.as_bytes());
    let made = fs::create_dir_all(file.parent().unwrap_or(dir));
    made.and_then(|()| create(file, &text))
        .context(|| cannot_write(file))?;
    let schema = file.with_file_name(SCHEMA);
    match create(&schema, &scenario_schema()) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(vec![file.into()]),
        written => written
            .context(|| cannot_write(&schema))
            .map(|()| vec![file.into(), schema.clone()]),
    }
}

fn text(subject: &Subject) -> Result<String, Error> {
    let read = |agent: &Layout| Ok((*agent, plugins::read(*agent, &subject.root)?));
    let plugins = subject
        .agents
        .iter()
        .map(read)
        .collect::<Result<Vec<_>, Error>>()?;
    // The agents that get the same steps share a case.
    let mut cases = Vec::<(Draft, Vec<&str>)>::new();
    for draft in [hook, skill, command, subagent, context, tool] as [Drafter; 6] {
        for (agent, plugin) in &plugins {
            let Some((mut name, steps)) = draft(*agent, plugin) else {
                continue;
            };
            if let Some(case) = cases.iter_mut().find(|it| it.0.1 == steps) {
                case.1.push(agent.name());
                continue;
            } else if cases.iter().any(|it| it.0.0 == name) {
                name += &format!(" in {agent}");
            }
            cases.push(((name, steps), vec![agent.name()]));
        }
    }
    let mut text = format!(
        "# yaml-language-server: $schema={SCHEMA}\n\
        # `rehearsal test` runs these cases. Make each expect what your plugin is for.\n\
        plugin: ..\n"
    );
    for (number, ((name, steps), agents)) in cases.iter().enumerate() {
        text += if number == 0 { "cases:\n" } else { "\n" };
        text += &format!("  - name: {}\n", quoted(name));
        let others = plugins
            .iter()
            .map(|it| it.0.name())
            .filter(|it| !agents.contains(it));
        let others = Vec::from_iter(others.map(|it| format!("{it}: not for this agent")));
        let is_lone = ["      - hook", "      - call"]
            .iter()
            .any(|it| steps.starts_with(it));
        // An agent that a file names has to be installed, if the case starts it.
        match (others.is_empty(), is_lone) {
            (true, _) => {}
            (_, true) => text += &format!("    agents: [{}]\n", agents.join(", ")),
            _ => text += &format!("    skip: {{{}}}\n", others.join(", ")),
        }
        text += &format!("    steps:\n{steps}");
    }
    Ok(text)
}

/// As a YAML scalar in which nothing is a placeholder.
fn quoted(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphabetic() || " -_/".contains(c);
    let is_a_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.trim() == text
        && !text.eq_ignore_ascii_case("null");
    if is_a_word && text.chars().all(is_plain) {
        return text.into();
    }
    json!(text.replace("${{", "${{ '${{' }}")).to_string()
}

/// One that the model is told of. A user can type any command.
fn document(plugin: &Plugin, kind: DocumentKind) -> Option<&plugins::Document> {
    let is_usable = |it: &&plugins::Document| !it.is_hidden || kind == DocumentKind::Command;
    plugin
        .documents
        .iter()
        .filter(is_usable)
        .find(|it| it.kind == kind)
}

/// A turn in which the model takes `action`, which has to work.
fn use_of(prompt: &str, action: &str, value: &str) -> String {
    format!(
        "      - prompt: {prompt}\n        model:\n          - {action}: {value}\n{DONE}        \
        expect:\n          tools: {{contains: {{action: {action}, is_error: false}}}}\n"
    )
}

fn hook(agent: Layout, plugin: &Plugin) -> Option<Draft> {
    let has_modules = plugin.programs.iter().any(|it| it.part == Part::Modules);
    if has_modules {
        return Some((
            "a turn works with the hooks".into(),
            use_of("Say hello", "shell", "echo hello"),
        ));
    }
    let step = plugin
        .hooks
        .iter()
        .find_map(|it| lone_step(agent, plugin, it))?;
    let expect = "        expect:\n          hooks: {count: {not: 0}} # or `decision`, `reason` and `context`\n";
    Some(("a hook runs".into(), step + expect))
}

/// A step that fires `hook`, and no hook that only the agent can run.
fn lone_step(agent: Layout, plugin: &Plugin, hook: &Hook) -> Option<String> {
    let own = rules(agent).hooks?;
    let kind = own.event(&hook.event).ok()?;
    let call = |(name, input): (&str, Value)| {
        Map::from_iter([
            ("tool_name".into(), name.into()),
            ("tool_input".into(), input),
        ])
    };
    let word = hook
        .matcher
        .split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
        .find(|it| !it.is_empty());
    let mut ways = Vec::new();
    if own.has_tool(kind.name) {
        ways.push((
            "tool: {shell: echo hello}".into(),
            call(own.shell("echo hello")),
        ));
        ways.push((
            "tool: {write_file: {path: hello.txt, content: hello}}".into(),
            call(own.write_file("hello.txt", "hello")),
        ));
        ways.extend(word.map(|it| {
            (
                format!("tool: {{name: {}}}", quoted(it)),
                call((it, json!({}))),
            )
        }));
    } else {
        ways.push((String::new(), Map::new()));
        let given = kind.matched_field.zip(word);
        ways.extend(given.map(|(key, it)| {
            (
                format!("with: {{{key}: {}}}", quoted(it)),
                Map::from_iter([(key.into(), it.into())]),
            )
        }));
    }
    let (line, _) = ways.into_iter().find(|(_, fields)| {
        let payload = own.payload(kind.name, &Session::default(), fields);
        let runs = |it: &&Hook| {
            own.own_name(&it.event) == kind.name
                && own.applies(it, &payload, &Session::default()).is_ok()
        };
        let is_lone = |it: &Hook| it.owner.is_none() && !matches!(it.action, Action::Other(_));
        runs(&hook) && plugin.hooks.iter().filter(runs).all(is_lone)
    })?;
    let portable = Event::ALL
        .iter()
        .position(|it| rules(agent).event_name(*it) == Some(kind.name));
    let more = if line.is_empty() {
        line
    } else {
        format!("        {line}\n")
    };
    Some(format!(
        "      - hook: {}\n{more}",
        portable.map_or(kind.name, |it| HOOKS[it])
    ))
}

fn skill(_: Layout, plugin: &Plugin) -> Option<Draft> {
    let name = &document(plugin, DocumentKind::Skill)?.name;
    Some((
        format!("the skill {name} can be used"),
        use_of("Use your skill", "skill", &quoted(name)),
    ))
}

fn command(_: Layout, plugin: &Plugin) -> Option<Draft> {
    let name = &document(plugin, DocumentKind::Command)?.name;
    let steps = format!(
        "      - command: {}\n        model:\n{DONE}        expect:\n          reply: Done. # or `model_saw`, with words of its text\n",
        quoted(name)
    );
    Some((format!("the command {name} runs"), steps))
}

fn subagent(agent: Layout, plugin: &Plugin) -> Option<Draft> {
    let found = document(plugin, DocumentKind::Subagent);
    let name = &found
        .filter(|it| requests::can_delegate(agent, &it.name))?
        .name;
    let task = format!(
        "{{name: {}, task: Look around, replies: [{{text: All is well.}}]}}",
        quoted(name)
    );
    Some((
        format!("the subagent {name} takes a task"),
        use_of("Ask for help", "subagent", &task),
    ))
}

fn sent(wanted: &str) -> String {
    format!("      - prompt: Say hello\n        expect:\n          model_saw: {wanted}\n")
}

fn context(_: Layout, plugin: &Plugin) -> Option<Draft> {
    let file = &document(plugin, DocumentKind::Context)?.place.file;
    let text = fs::read_to_string(plugin.root.join(file)).ok()?;
    // A line with `@` may be replaced by the file that it names.
    let line = text
        .lines()
        .map(str::trim)
        .find(|it| !it.is_empty() && !it.contains(['@', '\u{feff}']))?;
    Some((format!("the model reads {file}"), sent(&quoted(line))))
}

/// Only a tool that says that it changes nothing is called unasked.
fn tool(agent: Layout, plugin: &Plugin) -> Option<Draft> {
    let mut servers = plugin.servers.keys();
    let (server, tools) =
        servers.find_map(|it| Some((it, listed_tools(agent, plugin, it).ok()?)))?;
    let is_safe = |it: &&rehearsal_fakehost::mcp::Tool| {
        it.json["annotations"]["readOnlyHint"] == true
            && it.input_schema["required"]
                .as_array()
                .is_none_or(Vec::is_empty)
    };
    let call = |name: &str| format!("- call: {}", quoted(&format!("{server}/{name}")));
    Some(match tools.iter().find(is_safe) {
        Some(tool) => {
            let expect =
                "        expect:\n          error: {exists: false} # or `text` and `structured`\n";
            (
                format!("the tool {} answers", tool.name),
                format!("      {}\n{expect}", call(&tool.name)),
            )
        }
        None => {
            let name = &tools.first()?.name;
            let more = format!("      # {}\n      #   with: {{}}\n", call(name));
            // Each agent joins the two names in its own way.
            let words =
                [server, name].map(|it| it.replace(|c: char| !c.is_ascii_alphanumeric(), "."));
            let pattern = format!("{{matches: {}}}", json!(words.join("[-_]+")));
            (
                format!("the model is offered the tool {name}"),
                sent(&pattern) + &more,
            )
        }
    })
}
