//! The journal of a fake on stdio.

use std::fmt;

use rehearsal_support::journal::one_line;
use serde_json::Value;

use crate::log::{Logged, Own, record};
use crate::{Fault, Message, Protocol, Violation};

record! {
    /// One thing that a [`FakePlugin`](crate::FakePlugin) saw or did. Launches count from 1.
    Record {
        /// A message from the host.
        #[non_exhaustive]
        Received { launch: usize, message: Value },
        /// A message to the host, as it was before any fault of bytes.
        #[non_exhaustive]
        Sent { launch: usize, message: Value },
        /// A fault fired.
        #[non_exhaustive]
        Fault { launch: usize, fault: Fault },
        /// The host broke a rule of the protocol.
        Violation(Violation),
    }
    |f| {
        Self::Received { launch, message } => write!(f, "launch {launch} got  {message}"),
        Self::Sent { launch, message } => write!(f, "launch {launch} sent {message}"),
        Self::Fault { launch, fault } => write!(f, "launch {launch} fires the fault {fault}"),
        Self::Violation(violation) => violation.fmt(f),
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
                launch, ref text, ..
            }) => Record::Received {
                launch,
                message: parse(text),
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
            Self::Received { text, .. } => size_of::<Message>() + text.len(),
            Self::Sent { text, .. } => text.len(),
            Self::Other(record) => serde_json::to_string(record).map_or(0, |json| json.len()),
        }
    }
}
