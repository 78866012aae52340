//! The fields that a step gives, and which expectations can apply to each.

use regex::Regex;
use rehearsal_wire::yaml::read::{
    Entry, Read, choice, entries, expected, json, mistake, number, text, unknown_key,
};
use rehearsal_wire::yaml::{Node, Value};

use self::Shape::{Any, Flag, List, Message, Number, Record, Sent, Text, Word};

/// What a field holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    Text,
    /// Text that does not exist if it is empty.
    Message,
    /// All that the model was sent. Plain text has to be in it, and so has each item of a list.
    Sent,
    Word(&'static [&'static str]),
    Number,
    Flag,
    List(&'static Shape),
    Record(Fields),
    /// The plugin's own JSON. A key that it has is a field, even if a matcher has that name.
    Any,
}

pub(crate) type Fields = &'static [(&'static str, Shape)];

/// The portable names of the events, in the order of `Event::ALL`.
pub(crate) const HOOKS: [&str; 6] = [
    "session_start",
    "prompt",
    "before_tool",
    "after_tool",
    "stop",
    "session_end",
];
const DECISION: Shape = Word(&["proceed", "allow", "ask", "defer", "block"]);
const ACTION: Shape = Word(&[
    "shell",
    "write_file",
    "mcp_tool",
    "skill",
    "subagent",
    "tool",
]);

const TOOL: Shape = Record(&[
    ("action", ACTION),
    ("name", Text),
    ("input", Any),
    ("result", Text),
    ("is_error", Flag),
    ("denied", Flag),
]);
const HOOK: Shape = Record(&[
    ("hook", Word(&HOOKS)),
    ("event", Text),
    ("command", Text),
    ("input", Any),
    ("stdout", Text),
    ("stderr", Text),
    ("exit_code", Number),
    ("duration_ms", Number),
    ("failure", Message),
]);
const LONE_HOOK: Shape = Record(&[
    ("command", Text),
    ("status", Any),
    ("exit_code", Number),
    ("stdout", Text),
    ("stderr", Text),
    ("verdict", Any),
]);
const REQUEST: Shape = Record(&[
    ("number", Number),
    ("api", Text),
    ("caller", Text),
    ("side", Flag),
    ("side_kind", Text),
    ("session", Text),
    ("subagent", Text),
    ("method", Text),
    ("path", Text),
    ("headers", Any),
    ("body", Any),
    ("model", Text),
    ("stream", Flag),
    ("system", Text),
    ("messages", List(&Any)),
    ("tools", List(&Any)),
    ("violations", List(&Text)),
    ("answer", Any),
]);

pub(crate) const AFTER_TURN: Fields = &[
    ("reply", Message),
    ("error", Message),
    ("model_saw", Sent),
    ("tools", List(&TOOL)),
    ("hooks", List(&HOOK)),
    ("requests", List(&REQUEST)),
];
pub(crate) const AFTER_EXIT: Fields = &[("hooks", List(&HOOK))];
pub(crate) const AFTER_HOOK: Fields = &[
    ("decision", DECISION),
    ("reason", Message),
    ("context", Message),
    ("updated_input", Any),
    ("hooks", List(&LONE_HOOK)),
];
pub(crate) const AFTER_CALL: Fields = &[("text", Message), ("structured", Any), ("error", Message)];
pub(crate) const AFTER_RUN: Fields =
    &[("status", Number), ("stdout", Message), ("stderr", Message)];

impl Shape {
    pub(super) fn matchers(self) -> &'static [&'static str] {
        match self {
            Text | Message => &["equals", "contains", "matches", "not", "exists"],
            Sent => &["contains", "matches", "not", "exists"],
            Word(_) => &["equals", "matches", "not", "exists"],
            Number | Flag | Record(_) => &["equals", "not", "exists"],
            List(_) => &["equals", "contains", "not", "count"],
            Any => &["equals", "contains", "matches", "not", "count", "exists"],
        }
    }

    pub(super) fn field(self, name: &str) -> Option<Self> {
        match self {
            Record(fields) => Some(fields.iter().find(|it| it.0 == name)?.1),
            _ => None,
        }
    }

    pub(super) fn item(self) -> Self {
        match self {
            List(item) => *item,
            other => other,
        }
    }

    /// Refuses an expectation that cannot apply to the field `name`, or that could not fail.
    pub(super) fn check(self, node: &Node, name: &str) -> Read<()> {
        match (&node.value, self) {
            (Value::Mapping(pairs), Any) if pairs.is_empty() => Ok(()),
            (Value::Mapping(_), _) => (some_entries(node, "something to expect")?.iter())
                .try_for_each(|entry| self.check_entry(entry, name)),
            (Value::Sequence(items), List(_) | Any) => {
                items.iter().try_for_each(|it| self.item().check(it, name))
            }
            (Value::Sequence(items), Sent) if !items.is_empty() => {
                items.iter().try_for_each(|it| self.check(it, name))
            }
            (_, Sent) => some_text(node).map(drop),
            (_, Message) if name == "error" && json(node)?.is_boolean() => Err(mistake(
                node,
                "`error` is text; write `{exists: true}` or `{exists: false}`",
            )),
            _ => self.check_value(node),
        }
    }

    fn check_value(self, node: &Node) -> Read<()> {
        match self {
            Any => json(node).map(drop),
            List(_) => Err(expected(
                node,
                "a list, or a matcher such as `contains` or `count`",
            )),
            Record(_) => Err(expected(node, "a mapping of fields")),
            _ if node.is_null() && !node.span.is_empty() => Ok(()),
            Text | Message | Sent => text(node).map(drop),
            Word(words) => choice(node, &Vec::from_iter(words.iter().map(|it| (*it, ())))),
            Number => number::<i64>(node).map(drop),
            Flag => flag(node).map(drop),
        }
    }

    fn check_entry(self, entry: &Entry<'_>, name: &str) -> Read<()> {
        let (key, value) = (entry.name, entry.value);
        if let Some(field) = self.field(key) {
            return field.check(value, key);
        }
        match (key, self) {
            ("matches", Any) if value.as_str().is_some() => pattern(value).map(drop),
            (_, Any) => self.check(value, key),
            _ if !self.matchers().contains(&key) => {
                let fields = if let Record(fields) = self {
                    fields
                } else {
                    &[]
                };
                let keys = fields
                    .iter()
                    .map(|it| it.0)
                    .chain(self.matchers().iter().copied());
                Err(unknown_key(
                    entry,
                    &format!("`{name}`"),
                    &Vec::from_iter(keys),
                ))
            }
            ("equals", List(_) | Record(_)) => self.check(value, name),
            ("equals", _) => self.check_value(value),
            ("contains", List(item)) => item.check(value, name),
            ("contains", _) => some_text(value).map(drop),
            ("matches", _) => pattern(value).map(drop),
            ("not", Sent) if matches!(value.value, Value::Sequence(_)) => Err(mistake(
                value,
                "this would hold if any one were missing; write `[{not: a}, {not: b}]`",
            )),
            ("not", _) => self.check(value, name),
            ("count", _) => Number.check(value, key),
            _ => flag(value).map(drop),
        }
    }
}

/// The entries of a mapping that has to have some.
pub(super) fn some_entries<'a>(node: &'a Node, what: &str) -> Read<Vec<Entry<'a>>> {
    let entries = entries(node, what)?;
    if entries.is_empty() {
        return Err(mistake(node, "an empty mapping expects nothing"));
    }
    Ok(entries)
}

fn some_text(node: &Node) -> Read<&str> {
    match text(node)? {
        "" => Err(mistake(node, "every text contains the empty one")),
        text => Ok(text),
    }
}

pub(super) fn pattern(node: &Node) -> Read<Regex> {
    Regex::new(some_text(node)?).map_err(|why| mistake(node, why.to_string()))
}

/// `true` or `false`, quoted or not.
pub(crate) fn flag(node: &Node) -> Read<bool> {
    let quoted = || node.as_str()?.parse().ok();
    (node.as_bool().or_else(quoted)).ok_or_else(|| expected(node, "true or false"))
}
