//! The server's notifications, as the journal has them.

use rehearsal_support::Wait;
use serde_json::Value;

use crate::base::{HostContext, JournalEntry, Record};

/// Picks notifications out of the journal.
#[derive(Clone)]
pub(super) struct NotificationFilter {
    method: String,
    token: Option<Value>,
}

impl NotificationFilter {
    pub(super) fn new(method: &str, token: Option<Value>) -> Self {
        let method = method.into();
        Self { method, token }
    }

    pub(super) fn params(&self, event: &JournalEntry) -> Option<Value> {
        let Record::Received { mut message } = event.record() else {
            return None;
        };
        let token = &message["params"]["progressToken"];
        let is_it = message["method"] == self.method
            && message["id"].is_null()
            && self.token.as_ref().is_none_or(|ours| ours == token);
        is_it.then(|| message["params"].take())
    }

    fn all(&self, events: &[JournalEntry]) -> Vec<Value> {
        events.iter().filter_map(|it| self.params(it)).collect()
    }

    pub(super) fn so_far(&self, cx: &HostContext) -> Vec<Value> {
        cx.journal.read(|events| self.all(events))
    }

    pub(super) fn wait(self, cx: &HostContext, n: usize) -> Wait<Vec<Value>> {
        let (noun, counter) = (format!("`{}` notification", self.method), self.clone());
        let counts = move |event: &JournalEntry| counter.params(event).is_some();
        (cx.journal).wait_count(n, &noun, counts, |_| None, move |events| self.all(events))
    }
}
