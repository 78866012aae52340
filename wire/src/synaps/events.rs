//! A plugin's notifications.

use serde::Serialize;
use serde_json::Value;

use super::{any, list, not_empty, read_object, strings, whole_number};
use crate::manifest::{Field, Read};

const POSITIONS: [&str; 9] = [
    "top_left",
    "top_center",
    "top_right",
    "middle_left",
    "center",
    "middle_right",
    "bottom_left",
    "bottom_center",
    "bottom_right",
];

/// A part of a provider's stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[doc(alias = "ProviderStreamEvent")]
#[expect(missing_docs, reason = "the variants explain their fields")]
pub enum StreamEvent {
    /// More of the answer.
    Text { text: String },
    /// More of the reasoning.
    Thinking { text: String },
    /// A whole request for a tool.
    ToolUse {
        id: String,
        name: String,
        input: Value,
    },
    /// Counts of tokens, in the plugin's own shape.
    Usage { usage: Value },
    /// A fault, which does not end the stream.
    Error { message: String },
    /// The plugin's mark of the end.
    Done,
}

/// A command's output, or news of a task that it runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
#[doc(
    alias = "InvokeCommandEvent",
    alias = "CommandOutputEvent",
    alias = "TaskEvent"
)]
#[expect(missing_docs, reason = "the variants explain their fields")]
pub enum CommandEvent {
    /// Output.
    Text { content: String },
    /// A remark.
    System { content: String },
    /// A fault, which does not end the command.
    Error { content: String },
    /// A table.
    Table {
        headers: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    /// The plugin's mark of the end.
    Done,
    /// A task starts. Its kind is `download`, `rebuild` or `generic`.
    TaskStart {
        id: String,
        label: String,
        kind: String,
    },
    /// A task's progress.
    TaskUpdate {
        id: String,
        current: Option<u64>,
        total: Option<u64>,
        message: Option<String>,
    },
    /// A line of a task's log.
    TaskLog { id: String, line: String },
    /// A task ends, and has failed if there is an error.
    TaskDone { id: String, error: Option<String> },
}

/// What a notification means to the host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// It is heard during `provider.stream`.
    Stream(StreamEvent),
    /// It is heard during `command.invoke`: that of this request id, or with none any.
    Command(Option<String>, CommandEvent),
    /// It is heard at any time.
    Widget,
}

/// Reads a notification.
pub fn read(method: &str, params: &Value) -> Result<Event, String> {
    let read: fn(&str, &Field<'_>) -> Read<Event> = match method {
        "provider.stream.event" => |_, top| stream(&inner(top)?).map(Event::Stream),
        "command.output" => |_, top| {
            let id = not_empty(&top.get("request_id"))?;
            Ok(Event::Command(Some(id), output(&inner(top)?)?))
        },
        "task.start" | "task.update" | "task.log" | "task.done" => {
            |method, top| Ok(Event::Command(None, task(method, top)?))
        }
        "widget.upsert" => |_, top| widget(top).map(|()| Event::Widget),
        "widget.dismiss" => |_, top| not_empty(&top.get("id")).map(|_| Event::Widget),
        _ => return Err("Synaps listens for no notification of that name".into()),
    };
    read_object(params, |top| read(method, top))
}

/// An event is flat, or under `event`.
fn inner<'j>(top: &Field<'j>) -> Read<Field<'j>> {
    let nested = top.get("event");
    if nested.is_given() { &nested } else { top }.object()
}

fn stream(event: &Field<'_>) -> Read<StreamEvent> {
    let text = || {
        let is_text = !event.get("delta").is_given() && event.get("text").is_given();
        event.get(if is_text { "text" } else { "delta" }).string()
    };
    let types = ["text", "thinking", "tool_use", "usage", "error", "done"];
    Ok(match &*event.get("type").one_of(&types)? {
        "text" => StreamEvent::Text { text: text()? },
        "thinking" => StreamEvent::Thinking { text: text()? },
        "tool_use" => StreamEvent::ToolUse {
            id: not_empty(&event.get("id"))?,
            name: not_empty(&event.get("name"))?,
            input: (event.get("input").optional(Field::schema)?)
                .unwrap_or_else(|| Value::Object(Default::default())),
        },
        "usage" => {
            let mut usage = any(event);
            usage.as_object_mut().map(|usage| usage.remove("type"));
            StreamEvent::Usage { usage }
        }
        "error" => {
            not_empty(&event.get("message")).map(|message| StreamEvent::Error { message })?
        }
        _ => StreamEvent::Done,
    })
}

fn output(event: &Field<'_>) -> Read<CommandEvent> {
    let content = event.get("content");
    let kinds = ["text", "system", "error", "table", "done"];
    match &*event.get("kind").one_of(&kinds)? {
        "text" => (content.string()).map(|content| CommandEvent::Text { content }),
        "system" => (content.string()).map(|content| CommandEvent::System { content }),
        "error" => not_empty(&content).map(|content| CommandEvent::Error { content }),
        "table" => Ok(CommandEvent::Table {
            headers: list(&event.get("headers"), |cell| cell.string())?,
            rows: list(&event.get("rows"), |row| row.each(Field::string))?,
        }),
        _ => Ok(CommandEvent::Done),
    }
}

fn task(method: &str, top: &Field<'_>) -> Read<CommandEvent> {
    let id = not_empty(&top.get("id"))?;
    Ok(match method {
        "task.start" => {
            let (kind, kinds) = (top.get("kind"), ["download", "rebuild", "generic", "other"]);
            let kind = kind
                .string()
                .ok()
                .map(|_| kind.one_of(&kinds))
                .transpose()?;
            CommandEvent::TaskStart {
                id,
                label: top.get("label").string()?,
                kind: (kind.filter(|kind| kind != "other")).unwrap_or_else(|| "generic".into()),
            }
        }
        "task.update" => CommandEvent::TaskUpdate {
            id,
            current: whole_number(&top.get("current")).ok(),
            total: whole_number(&top.get("total")).ok(),
            message: top.get("message").string().ok(),
        },
        "task.log" => (top.get("line").string()).map(|line| CommandEvent::TaskLog { id, line })?,
        _ => CommandEvent::TaskDone {
            id,
            error: (top.get("error").nullable(Field::string)?).filter(|text| !text.is_empty()),
        },
    })
}

fn widget(top: &Field<'_>) -> Read<()> {
    not_empty(&top.get("id"))?;
    list(&top.get("lines"), |line| line.string())?;
    top.get("position").nullable(|it| it.one_of(&POSITIONS))?;
    top.get("title").nullable(Field::string)?;
    top.get("ttl_secs").nullable(whole_number)?;
    let spans = |row: &Field<'_>| row.each(|span| strings(span, &["text"], &[]));
    (top.get("styled_lines").nullable(|rows| rows.each(spans))).map(drop)
}
