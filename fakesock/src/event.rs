//! The inbox's journal, and the records that are read from it.

use std::fmt;

use rehearsal_support::journal::{Entry, quote};

use crate::record::{Connection, Dropped, End, Verdict};

#[derive(Debug, PartialEq)]
pub(crate) enum Event {
    /// The test changed how the inbox behaves.
    Switched(String),
    /// On the connection of this index.
    On(usize, Seen),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Seen {
    Accepted,
    Auth { token: Option<String>, right: bool },
    Frame(String),
    Blank,
    Control(String),
    Dropped(Box<Dropped>),
    Partial(String),
    Held,
    Done(End),
}

impl Seen {
    pub(crate) fn dropped(verdict: Verdict, why: impl Into<String>, line: &[u8]) -> Self {
        Self::Dropped(Box::new(Dropped {
            verdict,
            why: why.into(),
            line: String::from_utf8_lossy(line).into_owned(),
            bytes: str::from_utf8(line).is_err().then(|| line.to_vec()),
        }))
    }

    /// `None` unless this is a line.
    fn verdict(&self) -> Option<Verdict> {
        match self {
            Self::Auth { .. } => Some(Verdict::Auth),
            Self::Frame(_) => Some(Verdict::Delivered),
            Self::Blank => Some(Verdict::Blank),
            Self::Control(_) => Some(Verdict::Control),
            Self::Dropped(dropped) => Some(dropped.verdict),
            Self::Accepted | Self::Partial(_) | Self::Held | Self::Done(_) => None,
        }
    }
}

impl Event {
    pub(crate) fn seen(&self) -> Option<&Seen> {
        match self {
            Self::On(_, seen) => Some(seen),
            Self::Switched(_) => None,
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (index, seen) = match self {
            Self::Switched(change) => return f.write_str(change),
            Self::On(index, seen) => (index, seen),
        };
        write!(f, "connection {index}: ")?;
        match seen {
            Seen::Accepted => f.write_str("accepted"),
            Seen::Auth { token: None, .. } => f.write_str("auth, with no token"),
            Seen::Auth { right: true, .. } => f.write_str("auth, with the right token"),
            Seen::Auth { .. } => f.write_str("auth, with a wrong token"),
            Seen::Frame(content) => write!(f, "frame {content:?}"),
            Seen::Blank => f.write_str("blank line"),
            Seen::Control(line) => write!(f, "control line {line:?}"),
            Seen::Dropped(dropped) => {
                let kind = if dropped.verdict.is_invalid() {
                    "invalid"
                } else {
                    "dropped"
                };
                let line = dropped.bytes.as_deref().unwrap_or(dropped.line.as_bytes());
                write!(f, "{kind} line {}: {}", quote(line), dropped.why)
            }
            Seen::Partial(text) => write!(f, "unfinished line {text:?}"),
            Seen::Held => f.write_str("held, and not read any more"),
            Seen::Done(end) => end.fmt(f),
        }
    }
}

impl Entry for Event {
    fn heap_size(&self) -> usize {
        match self.seen() {
            Some(Seen::Frame(text) | Seen::Control(text) | Seen::Partial(text)) => text.len(),
            Some(Seen::Auth { token, .. }) => token.as_ref().map_or(0, String::len),
            Some(Seen::Dropped(dropped)) => {
                let bytes = dropped.bytes.as_ref().map_or(0, Vec::len);
                size_of::<Dropped>() + dropped.why.len() + dropped.line.len() + bytes
            }
            _ => 0,
        }
    }
}

pub(crate) fn frames(events: &[Event]) -> Vec<String> {
    let frame = |event: &Event| match event.seen()? {
        Seen::Frame(content) => Some(content.clone()),
        _ => None,
    };
    events.iter().filter_map(frame).collect()
}

pub(crate) fn connections(events: &[Event]) -> Vec<Connection> {
    let mut connections: Vec<Connection> = Vec::new();
    for event in events {
        let Event::On(index, seen) = event else {
            continue;
        };
        if *seen == Seen::Accepted {
            connections.push(Connection::default());
        }
        let connection = &mut connections[*index];
        connection.verdicts.extend(seen.verdict());
        connection.lines = connection.verdicts.len();
        match seen {
            Seen::Auth { token, .. } => connection.auth.extend(token.clone()),
            Seen::Frame(content) => connection.frames.push(content.clone()),
            Seen::Dropped(dropped) => {
                if dropped.verdict.is_invalid() {
                    connection.invalid.push(dropped.line.clone());
                }
                connection.dropped.push(Dropped::clone(dropped));
            }
            Seen::Partial(text) => connection.partial = Some(text.clone()),
            Seen::Held => connection.held = true,
            Seen::Done(end) => (connection.done, connection.end) = (true, Some(*end)),
            Seen::Accepted | Seen::Blank | Seen::Control(_) => {}
        }
    }
    connections
}
