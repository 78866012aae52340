//! For the agents' driver, scenarios and the command line. Not promised to users.

use std::any::Any;
use std::sync::Arc;

use rehearsal_support::journal::cut;
use rehearsal_support::{Error, lock};
use rehearsal_vendors::requests::ModelRequest;
use rehearsal_wire::yaml::Node;
use rehearsal_wire::yaml::read::Read;

use crate::api::Input;
use crate::journal::Event;
use crate::journal::received::Received;
use crate::model::without_side;
use crate::script::{Item, file};
use crate::{FakeModel, Reply, Request};

/// A place in the record: what comes later is "since" it.
pub fn mark(model: &FakeModel) -> usize {
    marker(model)()
}

/// Gives [`mark`] at each call. It does not keep the model alive.
pub fn marker(model: &FakeModel) -> impl Fn() -> usize + Send + Sync + use<> {
    let journal = model.journal().clone();
    move || {
        journal.read(|events| {
            let last = events.iter().rev().find_map(Event::request);
            last.map_or(0, |received| received.number)
        })
    }
}

/// The requests since `mark`, without side requests.
pub fn requests_since(model: &FakeModel, mark: usize) -> Vec<Request> {
    without_side(model.exchanges(mark))
}

/// The requests since `mark`, with side requests.
pub fn all_since(model: &FakeModel, mark: usize) -> Vec<Request> {
    crate::journal::requests(&model.exchanges(mark))
}

/// Every request, each built only when it is reached, since together they can be huge.
pub fn each_request(model: &FakeModel) -> impl Iterator<Item = Request> + use<> {
    (model.exchanges(0).into_iter()).map(|exchange| exchange.request())
}

/// A request, ready for an agent's rules to look at.
#[derive(Debug)]
pub struct Parsed(Arc<Received>, Input);

impl Parsed {
    /// The form that those take.
    pub fn for_rules(&self) -> ModelRequest<'_> {
        self.1.for_rules(&self.0.head)
    }
}

/// The request of this number.
pub fn parsed(model: &FakeModel, number: usize) -> Option<Parsed> {
    let received = model
        .exchanges(number.checked_sub(1)?)
        .into_iter()
        .next()?
        .received;
    let input = (received.route).read(
        &received.head,
        &serde_json::from_slice(&received.body).ok()?,
    );
    Some(Parsed(received, input))
}

/// Whether the agent itself has asked for a reply since `mark`. Subagents and side requests do not
/// count. It parses nothing, so it is cheap.
pub fn was_asked(model: &FakeModel, mark: usize) -> bool {
    (model.exchanges(mark).iter()).any(|exchange| exchange.received.is_own())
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
        if last.is_empty() {
            return "Nothing arrived.".into();
        }
        let shown = |line: &String| cut(&journal.masked(line), LINE_BYTES);
        Vec::from_iter(last.iter().map(shown)).join("\n")
    }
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

/// What would fail the test on drop, without the journal. It is not reported again.
pub fn take_verdict(model: &FakeModel) -> Option<String> {
    model.journal().take_verdict()
}

/// Each text in which [`Request::saw`] looks.
pub fn texts(request: &Request) -> Vec<String> {
    let mut texts = Vec::new();
    request.any_text(&mut |text| {
        texts.push(text.to_owned());
        false
    });
    texts
}

/// The script's key for the call of this id, and the name of what it uses.
pub fn action(model: &FakeModel, id: &str) -> Option<(&'static str, String)> {
    lock(&model.shared().decided).actions.get(id).cloned()
}

/// The replies for one turn.
#[derive(Clone, Debug)]
pub struct Script(file::Scripts);

impl Script {
    /// From the form of a script file.
    pub fn read(node: &Node) -> Read<Self> {
        file::scripts(node).map(Self)
    }

    /// Replies that need not be given. An action that no tool fits becomes text.
    pub fn optional(replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut replies = Vec::from_iter(replies);
        replies.iter_mut().for_each(|it| it.is_optional = true);
        Self(vec![Item::Replies(None, replies)])
    }

    /// Takes the place of all that `model` has left.
    pub fn give_to(self, model: &FakeModel) -> Result<(), Error> {
        let mut script = lock(&model.shared().script);
        script.clear();
        (self.0.into_iter()).try_for_each(|item| script.add_item(model.journal(), item))
    }
}
