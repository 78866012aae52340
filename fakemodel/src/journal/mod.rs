//! The journal's entries, and the records that are read from them.

pub(crate) mod received;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use rehearsal_support::journal::{Entry, ProblemKind};
use rehearsal_vendors::requests::STEP;

use self::received::{Received, masked_target};
use crate::record::excerpt;
use crate::{Answer, Message, Request, Stop, ToolUse};

pub(crate) type Journal = rehearsal_support::journal::Journal<Event>;

#[derive(Debug)]
pub(crate) enum Event {
    Request(Arc<Received>),
    /// What the request of this number gets. A later entry for it replaces an earlier one.
    Answer(usize, Arc<Answer>),
    Note(String),
}

impl Event {
    pub(crate) fn request(&self) -> Option<&Arc<Received>> {
        match self {
            Self::Request(received) => Some(received),
            _ => None,
        }
    }

    pub(crate) fn violations(&self) -> impl Iterator<Item = String> {
        self.request().into_iter().flat_map(|received| {
            let violations = received.violations.iter();
            violations.map(|violation| format!("request {}: {violation}", received.number))
        })
    }
}

impl Entry for Event {
    fn problems(&self) -> Vec<(ProblemKind, String)> {
        let violations = self.violations();
        violations.map(|it| (ProblemKind::VIOLATION, it)).collect()
    }

    fn heap_size(&self) -> usize {
        match self {
            Self::Request(received) => {
                let texts = received.head.size() + received.gist.len();
                size_of::<Received>() + received.body.len() + texts
            }
            Self::Answer(_, answer) => {
                let inputs = answer.tool_calls.iter();
                let inputs: usize = inputs.map(|call| call.input.to_string().len()).sum();
                size_of::<Answer>() + answer.text.len() + answer.thinking.len() + inputs
            }
            Self::Note(text) => text.len(),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request(received) => received.fmt(f),
            Self::Answer(number, answer) => {
                let verb = match (answer.is_sent, answer.fault) {
                    (true, _) => "got",
                    (false, None) => "is getting",
                    (false, Some(_)) => "is not to get all of",
                };
                write!(f, "#{number} {verb} {}", describe(answer))
            }
            Self::Note(text) => f.write_str(text),
        }
    }
}

impl fmt::Display for Received {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = masked_target(&self.head);
        write!(f, "#{} {} {target}", self.number, self.head.method)?;
        if let Some(caller) = self.origin.caller {
            write!(f, " from {caller:?}")?;
        }
        if let Some(subagent) = &self.origin.subagent {
            write!(f, " (subagent {subagent})")?;
        }
        if let Some(side) = self.origin.side {
            write!(f, " (side: {side:?})")?;
        } else if !self.gist.is_empty() {
            write!(f, ": {}", self.gist)?;
        }
        (self.violations.iter()).try_for_each(|it| write!(f, "; violation: {it}"))?;
        (self.warnings.iter()).try_for_each(|it| write!(f, "; warning: {it}"))
    }
}

fn describe(answer: &Answer) -> String {
    let mut pieces = Vec::new();
    if answer.stop.is_none() && answer.status != 0 {
        pieces.push(format!("status {}", answer.status));
    }
    pieces.extend(answer.error.as_deref().map(excerpt));
    if !answer.thinking.is_empty() {
        pieces.push(format!("thinking {}", excerpt(&answer.thinking)));
    }
    if !answer.text.is_empty() || answer.stop.is_some() && answer.tool_calls.is_empty() {
        pieces.push(excerpt(&answer.text));
    }
    let calls = answer.tool_calls.iter();
    pieces.extend(calls.map(|call| format!("a call of {} {}", call.name, call.input)));
    let unusual = (answer.stop).filter(|stop| !matches!(stop, Stop::EndTurn | Stop::ToolUse));
    pieces.extend(unusual.map(|stop| format!("stop {stop:?}")));
    pieces.extend(answer.fault.map(|fault| format!("fault {fault:?}")));
    pieces.join(", ")
}

/// A request and its answer so far. It is cheap to take under the journal's lock.
pub(crate) struct Exchange {
    pub(crate) received: Arc<Received>,
    pub(crate) answer: Option<Arc<Answer>>,
}

impl Exchange {
    pub(crate) fn request(&self) -> Request {
        Request {
            answer: self.answer.as_deref().cloned(),
            ..self.received.request()
        }
    }

    /// The answer, if it is the script's to the agent itself.
    pub(crate) fn own_answer(&self) -> Option<&Answer> {
        self.answer.as_deref().filter(|_| self.received.is_own())
    }
}

/// The requests after the first `mark`.
pub(crate) fn exchanges(events: &[Event], mark: usize) -> Vec<Exchange> {
    let mut exchanges = Vec::new();
    for event in events {
        match event {
            Event::Request(received) if received.number > mark => exchanges.push(Exchange {
                received: received.clone(),
                answer: None,
            }),
            Event::Answer(number, answer) if *number > mark => {
                if let Some(exchange) = exchanges.get_mut(number - mark - 1) {
                    exchange.answer = Some(answer.clone());
                }
            }
            _ => {}
        }
    }
    exchanges
}

pub(crate) fn requests(exchanges: &[Exchange]) -> Vec<Request> {
    exchanges.iter().map(Exchange::request).collect()
}

/// The calls that these requests were given, each with the first result that any of them brought.
pub(crate) fn tool_uses(requests: &[Request]) -> Vec<ToolUse> {
    let mut results = BTreeMap::new();
    let messages = requests.iter().flat_map(|request| &request.messages);
    for result in messages.flat_map(Message::tool_results) {
        results.entry(result.id.as_str()).or_insert(result);
    }
    let answers = requests.iter().filter_map(|asked| asked.answer.as_ref());
    let calls = answers.flat_map(|answer| {
        let calls = answer.tool_calls.iter().filter(|it| !it.id.ends_with(STEP));
        calls.map(|call| (call, answer.is_delivered()))
    });
    // An agent may run a call although the stream broke after it.
    let uses = calls.filter_map(|(call, is_delivered)| {
        let result = results.get(call.id.as_str()).map(|&found| found.clone());
        let call = call.clone();
        (is_delivered || result.is_some()).then_some(ToolUse { call, result })
    });
    uses.collect()
}
