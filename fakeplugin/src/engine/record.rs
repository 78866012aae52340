//! The journal of a fake whose messages are JSON.

use std::collections::BTreeMap;
use std::fmt;

use rehearsal_support::journal::one_line;
use serde_json::Value;

use crate::log::{Logged, Own, record};
use crate::{Fault, Message, Protocol, Violation};

record! {
    /// One thing that a [`FakePlugin`](crate::FakePlugin) saw or did. Launches count from 1.
    Record {
        /// A message from the host. Over HTTP a call has [headers](Message::headers).
        #[non_exhaustive]
        Received {
            launch: usize,
            message: Value,
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            headers: BTreeMap<String, String>,
        },
        /// A message to the host, as it was before any fault of bytes.
        #[non_exhaustive]
        Sent { launch: usize, message: Value },
        /// A fault fired.
        #[non_exhaustive]
        Fault { launch: usize, fault: Fault },
        /// The host broke a rule of the protocol.
        Violation(Violation),
        /// A request over HTTP that brought no message: a GET, a DELETE, or one that was refused.
        /// `status` is the fake's own answer, which a fault may replace. Secrets are masked.
        #[non_exhaustive]
        Http { method: String, target: String, headers: BTreeMap<String, String>, status: u16 },
    }
    |f| {
        Self::Received { launch, message, .. } => write!(f, "launch {launch} got  {message}"),
        Self::Sent { launch, message } => write!(f, "launch {launch} sent {message}"),
        Self::Fault { launch, fault } => write!(f, "launch {launch} fires the fault {fault}"),
        Self::Violation(violation) => violation.fmt(f),
        Self::Http { method, target, status, .. } => write!(f, "{method} {target} gets {status}"),
    }
}

/// Messages are kept as text, which takes a tenth of the memory of a tree.
#[derive(Debug)]
pub(crate) enum Event {
    /// `head` is the call that it is, without its `params`.
    Received {
        launch: usize,
        text: Box<str>,
        head: Option<Box<Message>>,
    },
    Sent {
        launch: usize,
        text: Box<str>,
    },
    Other(Box<Record>),
}

impl Event {
    pub(crate) fn received(launch: usize, text: &str, call: Option<&Message>) -> Self {
        let head = call.map(|call| {
            Box::new(Message {
                id: call.id.clone(),
                method: call.method.clone(),
                params: Value::Null,
                tool: call.tool.clone(),
                hook: call.hook.clone(),
                headers: call.headers.clone(),
                ..*call
            })
        });
        Self::Received {
            launch,
            text: text.into(),
            head,
        }
    }

    pub(crate) fn other(&self) -> Option<&Record> {
        match self {
            Self::Other(record) => Some(record),
            _ => None,
        }
    }

    pub(crate) fn head(&self) -> Option<&Message> {
        match self {
            Self::Received { head, .. } => head.as_deref(),
            _ => None,
        }
    }

    pub(crate) fn message(&self, protocol: Protocol) -> Option<Message> {
        let Self::Received {
            text,
            head: Some(head),
            ..
        } = self
        else {
            return None;
        };
        let whole = parse(text);
        let is_own_params = protocol == Protocol::Byob && whole["type"] != "request";
        let params = if is_own_params {
            whole
        } else {
            whole["params"].clone()
        };
        Some(Message {
            params,
            ..Message::clone(head)
        })
    }

    pub(crate) fn fault(&self) -> Option<Fault> {
        match self.other()? {
            Record::Fault { fault, .. } => Some(fault.clone()),
            _ => None,
        }
    }
}

impl Logged<Event> {
    pub(crate) fn record(&self) -> Record {
        match *self {
            Self::Process(ref event) => Record::of_process(event),
            Self::Own(Event::Received {
                launch,
                ref text,
                ref head,
            }) => Record::Received {
                launch,
                message: parse(text),
                headers: head
                    .as_ref()
                    .map(|call| call.headers.clone())
                    .unwrap_or_default(),
            },
            Self::Own(Event::Sent { launch, ref text }) => Record::Sent {
                launch,
                message: parse(text),
            },
            Self::Own(Event::Other(ref record)) => Record::clone(record),
        }
    }
}

/// What is nested too deep to read back stays text.
fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

impl From<Event> for Logged<Event> {
    fn from(event: Event) -> Self {
        Self::Own(event)
    }
}

impl From<Record> for Logged<Event> {
    fn from(record: Record) -> Self {
        Self::Own(Event::Other(Box::new(record)))
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Received { launch, text, .. } => {
                write!(f, "launch {launch} got  {}", one_line(text))
            }
            Self::Sent { launch, text } => write!(f, "launch {launch} sent {text}"),
            Self::Other(record) => record.fmt(f),
        }
    }
}

impl Own for Event {
    fn violation(&self) -> Option<&Violation> {
        match self.other()? {
            Record::Violation(violation) => Some(violation),
            _ => None,
        }
    }

    fn heap_size(&self) -> usize {
        match self {
            Self::Received { text, head, .. } => {
                let headers = head.iter().flat_map(|call| &call.headers);
                let size = |(name, value): (&String, &String)| {
                    2 * size_of::<String>() + name.len() + value.len()
                };
                size_of::<Message>() + text.len() + headers.map(size).sum::<usize>()
            }
            Self::Sent { text, .. } => text.len(),
            Self::Other(record) => serde_json::to_string(record).map_or(0, |json| json.len()),
        }
    }
}
