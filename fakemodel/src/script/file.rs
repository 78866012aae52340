//! Script files, in JSON or YAML.

use std::path::Path;

use rehearsal_support::error::Context;
use rehearsal_support::{Error, settings};
use rehearsal_vendors::requests::GENERAL;
use rehearsal_wire::yaml::read::{
    Entry, Read, choice, duration, entries, expected, fields, json, mistake, number, one_or_more,
    record, text,
};
use rehearsal_wire::yaml::{self, Limits, Node, Value as Shape};
use serde_json::{Value, json};

use crate::script::Item;
use crate::script::reply::Repeat;
use crate::{Api, Fault, Reply, Side, Stop, When};

const KEYS: [&str; 22] = [
    "text",
    "thinking",
    "tool",
    "write_file",
    "shell",
    "mcp_tool",
    "skill",
    "subagent",
    "status",
    "message",
    "raw",
    "fault",
    "stop",
    "usage",
    "when",
    "times",
    "retry_after",
    "headers",
    "delay",
    "pace",
    "chunk",
    "replies",
];
const MATCHERS: [&str; 9] = [
    "says",
    "saw",
    "conversation",
    "tool_result",
    "subagent",
    "session",
    "model",
    "api",
    "side",
];
const STOPS: [(&str, Stop); 4] = [
    ("end_turn", Stop::EndTurn),
    ("tool_use", Stop::ToolUse),
    ("max_tokens", Stop::MaxTokens),
    ("refusal", Stop::Refusal),
];
const APIS: [(&str, Api); 4] = [
    ("anthropic", Api::Anthropic),
    ("responses", Api::Responses),
    ("chat", Api::Chat),
    ("gemini", Api::Gemini),
];
const SIDES: [(&str, Side); 8] = [
    ("title", Side::Title),
    ("routing", Side::Routing),
    ("compaction", Side::Compaction),
    ("token_count", Side::TokenCount),
    ("models", Side::Models),
    ("probe", Side::Probe),
    ("hook", Side::Hook),
    ("other", Side::Other),
];
const PLAIN_FAULTS: [(&str, Fault); 4] = [
    ("stall", Fault::Stall),
    ("disconnect", Fault::Disconnect),
    ("malformed", Fault::Malformed),
    ("empty", Fault::Empty),
];
type Counted = fn(usize) -> Fault;
const COUNTED_FAULTS: [(&str, Counted); 4] = [
    ("cut_after", Fault::CutAfter),
    ("end_after", Fault::EndAfter),
    ("error_after", Fault::ErrorAfter),
    ("stall_after", Fault::StallAfter),
];

/// The common replies, then each script of its own and each mark of side requests.
pub(crate) type Scripts = Vec<Item>;

pub(crate) fn load(path: &Path) -> Result<Scripts, Error> {
    let settings = settings::get()?;
    let limits = Limits {
        bytes: settings.file_limit,
        depth: settings.nesting_limit,
    };
    let read = yaml::load(path, limits).and_then(|file| {
        scripts(&file.root).map_err(|it| format!("{}: {}", file.place(it.at), it.problem))
    });
    read.context(|| format!("model: cannot read the script {}", path.display()))
}

pub(crate) fn scripts(root: &Node) -> Read<Scripts> {
    let (mut common, mut others) = (Vec::new(), Vec::new());
    for step in list(root)? {
        if step.get("replies").is_some() {
            let what = "a script of its own";
            if let [Some(matcher), Some(own)] = record(step, what, ["when", "replies"], 2)? {
                let replies = replies(own)?;
                others.push(Item::Replies(Some(when(matcher)?), replies));
            }
        } else if step.get("side").is_some() {
            let what = "a mark of side requests";
            if let [Some(matcher), Some(kind)] = record(step, what, ["when", "side"], 2)? {
                let when = when(matcher)?;
                when.check_as_mark().map_err(|why| mistake(matcher, why))?;
                others.push(Item::Side(when, choice(kind, &SIDES)?));
            }
        } else {
            append(&mut common, step)?;
        }
    }
    others.insert(0, Item::Replies(None, common));
    Ok(others)
}

fn list(node: &Node) -> Read<&[Node]> {
    match &node.value {
        Shape::Sequence(steps) => Ok(steps),
        _ => Err(expected(node, "a list of replies, such as `- text: Hello`")),
    }
}

fn replies(node: &Node) -> Read<Vec<Reply>> {
    let mut replies = Vec::new();
    list(node)?
        .iter()
        .try_for_each(|step| append(&mut replies, step))?;
    Ok(replies)
}

fn append(replies: &mut Vec<Reply>, step: &Node) -> Read<()> {
    let reply = reply(step)?;
    reply
        .check_after(replies.iter().any(Reply::is_endless))
        .map_err(|why| mistake(step, why))?;
    replies.push(reply);
    Ok(())
}

fn reply(step: &Node) -> Read<Reply> {
    let entries = fields(step, "a reply", &KEYS)?;
    let find = |name| entries.iter().find(|entry| entry.name == name);
    let mut pieces = Vec::new();
    for entry in &entries {
        let values = match entry.name {
            "tool" | "write_file" | "mcp_tool" | "skill" | "subagent" => one_or_more(entry.value),
            _ => std::slice::from_ref(entry.value),
        };
        for value in values {
            pieces.extend(piece(entry.name, value)?);
        }
    }
    let status = find("status")
        .map(|entry| number(entry.value))
        .transpose()?;
    let whole = match (status, find("raw"), find("message")) {
        (Some(status), None, Some(message)) => Some(Reply::error(status, text(message.value)?)),
        (_, _, Some(message)) => {
            let problem = "`message` is the text of an error: it needs `status`, and no `raw`";
            return Err(mistake(message.key, problem));
        }
        (_, Some(raw), _) => Some(Reply::raw(status.unwrap_or(200), text(raw.value)?)),
        (status, ..) => status.map(Reply::status),
    };
    if whole.is_some() && !pieces.is_empty() {
        let problem = "`status` and `raw` go with no text or call; an error's text is `message`";
        return Err(mistake(step, problem));
    }
    let spoiled = find("fault").map(|entry| fault(entry.value)).transpose()?;
    let reply = (whole.into_iter().chain(pieces).reduce(Reply::and)).or(spoiled.map(Reply::from));
    let needs = "a reply needs one of text, thinking, tool, write_file, shell, mcp_tool, skill, \
        subagent, status, raw, fault";
    let reply = reply.ok_or_else(|| mistake(step, needs))?;
    reply.check().map_err(|why| mistake(step, why))?;
    entries.iter().try_fold(reply, |reply, entry| {
        let reply = setting(reply, entry)?;
        reply.check().map_err(|why| mistake(entry.key, why))?;
        Ok(reply)
    })
}

fn piece(name: &str, value: &Node) -> Read<Option<Reply>> {
    let input = |input: Option<&Node>| -> Read<Value> {
        input
            .filter(|input| !input.is_null())
            .map_or(Ok(json!({})), json)
    };
    let word = |node: Option<&Node>| node.map_or(Ok(""), text).map(str::to_owned);
    Ok(Some(match name {
        "text" => Reply::text(text(value)?),
        "thinking" => Reply::thinking(text(value)?),
        "shell" => Reply::shell(text(value)?),
        "skill" => Reply::skill(text(value)?),
        "tool" if value.as_str().is_some() => Reply::tool(text(value)?, json!({})),
        "tool" => {
            let [name, given] = record(value, "`tool`", ["name", "input"], 1)?;
            Reply::tool(word(name)?, input(given)?)
        }
        "write_file" => {
            let [path, content] = record(value, "`write_file`", ["path", "content"], 2)?;
            Reply::write_file(word(path)?, word(content)?)
        }
        "mcp_tool" => {
            let [server, tool, given] =
                record(value, "`mcp_tool`", ["server", "tool", "input"], 2)?;
            Reply::mcp_tool(word(server)?, word(tool)?, input(given)?)
        }
        "subagent" => {
            let [task, own, name] = record(value, "`subagent`", ["task", "replies", "name"], 2)?;
            let own = own.map_or(Ok(Vec::new()), replies)?;
            Reply::subagent(name.map_or(Ok(GENERAL), text)?, word(task)?, own)
        }
        _ => return Ok(None),
    }))
}

fn setting(mut reply: Reply, &Entry { name, key, value }: &Entry) -> Read<Reply> {
    Ok(match name {
        "fault" => reply.fault(fault(value)?),
        "stop" => reply.stop(choice(value, &STOPS)?),
        "when" => reply.when(when(value)?),
        "retry_after" => reply.retry_after(duration(value, Some(1.0))?),
        "delay" => reply.delay(duration(value, None)?),
        "pace" => reply.pace(duration(value, None)?),
        "chunk" => reply.chunk(number(value)?),
        "usage" => {
            let counts = record(value, "`usage`", ["input", "output"], 2)?;
            let [input, output] = counts.map(|count| count.map_or(Ok(0), number));
            reply.usage(input?, output?)
        }
        "times" => {
            let named = choice(value, &[("turn", Repeat::Turn), ("always", Repeat::Always)]);
            match (number(value), named) {
                (Ok(n), _) => reply.times(n),
                (_, Ok(repeat)) => {
                    reply.repeat = repeat;
                    reply
                }
                _ => return Err(expected(value, "a whole number, turn or always")),
            }
        }
        "headers" => {
            let mut headers = entries(value, "a mapping of names to values")?.into_iter();
            headers.try_fold(reply, |reply, own| {
                Ok(reply.header(own.name, text(own.value)?))
            })?
        }
        "replies" => return Err(mistake(key, "a script of its own cannot hold another")),
        _ => reply,
    })
}

fn fault(node: &Node) -> Read<Fault> {
    let counted = COUNTED_FAULTS
        .iter()
        .find_map(|(name, fault)| Some((node.get(name)?, fault)));
    match (counted, entries(node, "").map(|entries| entries.len())) {
        (Some((events, fault)), Ok(1)) => Ok(fault(number(events)?)),
        _ => choice(node, &PLAIN_FAULTS).map_err(|_| {
            let plain = PLAIN_FAULTS.iter().map(|(name, _)| (*name).to_owned());
            let counted = COUNTED_FAULTS
                .iter()
                .map(|(name, _)| format!("{{{name}: N}}"));
            let choices = Vec::from_iter(plain.chain(counted)).join(", ");
            expected(node, &format!("one of {choices}"))
        }),
    }
}

fn when(node: &Node) -> Read<When> {
    if let Some(said) = node.as_str() {
        return Ok(When::says(said));
    }
    let matcher = |Entry { name, value, .. }: Entry| {
        Ok(match name {
            "says" => When::says(text(value)?),
            "saw" => When::saw(text(value)?),
            "conversation" => When::conversation(text(value)?),
            "session" => When::session(text(value)?),
            "model" => When::model(text(value)?),
            "api" => When::api(choice(value, &APIS)?),
            "side" => When::side(choice(value, &SIDES)?),
            _ if value.as_bool() != Some(true) => return Err(expected(value, "true")),
            "subagent" => When::subagent(),
            _ => When::tool_result(),
        })
    };
    let mut matchers = fields(node, "`when`", &MATCHERS)?.into_iter().map(matcher);
    matchers.try_fold(When::any(), |all, one| Ok(all.and(one?)))
}
