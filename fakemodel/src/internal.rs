//! For the agents' driver and the command line. Not promised to users.

use std::any::Any;
use std::fmt::Display;

use rehearsal_support::{Wait, lock};

use crate::journal::{self, Event, Exchange};
use crate::model::without_side;
use crate::{FakeModel, Request, ToolUse};

/// A place in the record: what comes later is "since" it.
pub fn mark(model: &FakeModel) -> usize {
    model.journal().read(|events| {
        let last = events.iter().rev().find_map(Event::request);
        last.map_or(0, |received| received.number)
    })
}

/// The requests since `mark`, without side requests.
pub fn requests_since(model: &FakeModel, mark: usize) -> Vec<Request> {
    without_side(model.exchanges(mark))
}

/// The calls that `requests` were given, with the results that they brought.
pub fn tool_uses(requests: &[Request]) -> Vec<ToolUse> {
    journal::tool_uses(requests)
}

/// How far the agent's own conversation has come since a mark. Subagents and side requests do not
/// count.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// How many requests have come.
    pub requests: usize,
    /// Whether the last has had all of its answer, good or bad.
    pub is_answered: bool,
    /// Whether that was a whole reply without a tool call.
    pub is_turn_over: bool,
    /// Whether it was an error status, or spoiled by a fault.
    pub is_faulty: bool,
    /// The text of the last whole reply.
    pub last_reply: Option<String>,
}

fn progress_of(events: &[Event], mark: usize) -> Progress {
    let mut own = journal::exchanges(events, mark);
    own.retain(|Exchange { received, .. }| {
        received.is_main() && received.origin.subagent.is_none()
    });
    let last = own.last().and_then(Exchange::own_answer);
    let mut answers = own.iter().filter_map(Exchange::own_answer);
    Progress {
        requests: own.len(),
        is_answered: last.is_some_and(|answer| answer.is_sent),
        is_turn_over: last.is_some_and(|answer| answer.ends_turn()),
        is_faulty: last.is_some_and(|answer| answer.stop.is_none() || answer.fault.is_some()),
        last_reply: (answers.rfind(|answer| answer.is_delivered())).map(|last| last.text.clone()),
    }
}

/// The progress since `mark`. It parses nothing, so it is cheap.
pub fn progress(model: &FakeModel, mark: usize) -> Progress {
    model.journal().read(|events| progress_of(events, mark))
}

/// Waits until `is_enough` holds for the progress since `mark`; it runs on the runtime's thread.
/// `wanted` completes "wanted …". It fails at once when the model does.
pub fn wait_progress(
    model: &FakeModel,
    mark: usize,
    wanted: &str,
    is_enough: impl Fn(&Progress) -> bool + Send + 'static,
) -> Wait<Progress> {
    model.journal().wait(wanted, move |events, _| {
        Ok(Some(progress_of(events, mark)).filter(&is_enough))
    })
}

/// Ends when anything has been recorded since this call, or the model has failed or closed. It has
/// no deadline, and does not keep the model alive.
pub fn changed(model: &FakeModel) -> impl Future<Output = ()> + Send + use<> {
    let seen = model.journal().read(<[Event]>::len);
    let more = move |events: &[Event], _| Ok((events.len() > seen).then_some(()));
    let more = model.journal().wait("a change", more);
    let more = more.within(std::time::Duration::MAX).fallible();
    async { drop(more.await) }
}

/// Why the model has failed the test, if it has. It is recorded before the caller gets its error.
pub fn failure(model: &FakeModel) -> Option<String> {
    let journal = model.journal();
    journal.failure().map(|why| journal.masked(&why))
}

/// Gives [`failure`] as soon as there is one, or `None` once the model is closed. It has no
/// deadline, and does not keep the model alive.
pub fn failed(model: &FakeModel) -> impl Future<Output = Option<String>> + Send + use<> {
    let journal = model.journal().clone();
    let never = journal.wait::<()>("no failure", |_, _| Ok(None));
    let never = never.within(std::time::Duration::MAX).fallible();
    async move {
        drop(never.await);
        journal.failure().map(|why| journal.masked(&why))
    }
}

/// `model: <headline>`, then the requests and the exhibits.
pub fn report(model: &FakeModel, headline: impl Display) -> String {
    model.journal().report(headline)
}

/// Gives the last requests and answers as masked lines, for another fake's exhibit. It shows none
/// of the model's own exhibits, and does not keep the model alive.
pub fn lines(model: &FakeModel) -> impl Fn() -> String + Send + Sync + use<> {
    const SHOWN: usize = 20;
    const LINE_BYTES: usize = 300;
    let journal = model.journal().clone();
    move || {
        let last = journal.read(|events| {
            let last = &events[events.len().saturating_sub(SHOWN)..];
            Vec::from_iter(last.iter().map(Event::to_string))
        });
        let cut = |line: &String| {
            let line = journal.masked(line);
            let end = line.floor_char_boundary(LINE_BYTES);
            let more = if end < line.len() { "…" } else { "" };
            format!("{}{more}", &line[..end])
        };
        match last.is_empty() {
            true => "Nothing arrived.".into(),
            false => Vec::from_iter(last.iter().map(cut)).join("\n"),
        }
    }
}

/// Adds a text, such as a screen, to each of the model's failures. It must not own the model.
pub fn exhibit(model: &FakeModel, text: impl Fn() -> String + Send + 'static) {
    model.journal().exhibit(text);
}

/// Keeps `evidence` until the model has judged the test. It must not own the model.
pub fn hold_evidence(model: &FakeModel, evidence: impl Any + Send) {
    model.journal().hold(evidence);
}

/// `text` without the keys that were sent, or anything shaped like one.
pub fn masked(model: &FakeModel, text: &str) -> String {
    model.journal().masked(text)
}

/// Says that the MCP server `server` comes from `plugin`. Claude Code has that in the names of its
/// tools, and may send its first request before it knows any of them.
pub fn name_plugin_server(model: &FakeModel, plugin: &str, server: &str) {
    lock(&model.shared().plugin_servers).insert(server.to_owned(), plugin.to_owned());
}
