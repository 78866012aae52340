//! Requests and events on their way to the backend.

use std::sync::Arc;
use std::time::Duration;

use rehearsal_support::lock;
use serde_json::{Value, json};

use super::{Engine, State};
use crate::base::{HostError, HostErrorKind};
use crate::byob::rules::ANSWERS;

/// The most that waits for a start.
const QUEUE_BYTES: usize = 16 << 20;
/// A running backend's queue also has room for `init` and `shutdown`.
const SPARE_SLOTS: usize = 2;

fn request_id(message: &Value) -> Option<u64> {
    (message["id"].as_u64()).filter(|_| message["type"] == "request")
}

impl Engine {
    pub(in crate::byob) fn send(self: &Arc<Self>, message: Value) -> Result<(), HostError> {
        // A test may write a request by hand, and its reply is then due like any other.
        let id = request_id(&message);
        self.change(|state| {
            self.deliver(state, message)?;
            state.unanswered.extend(id);
            Ok(())
        })
    }

    /// The request is on its way when this returns.
    pub(in crate::byob) fn request(
        self: &Arc<Self>,
        method: &str,
        params: Value,
        limit: Duration,
    ) -> impl Future<Output = Result<Value, HostError>> + Send + use<> {
        let opened = self.change(|state| {
            let id = state.next_id;
            let ticket = state.replies.open(id)?;
            let mut request = json!({"type": "request", "id": id, "method": method});
            request["params"] = params;
            self.deliver(state, request)?;
            state.next_id += 1;
            state.unanswered.insert(id);
            Ok::<_, HostError>((id, ticket))
        });
        let (engine, method) = (self.clone(), method.to_owned());
        async move {
            let (id, mut ticket) = opened?;
            if let Some(reply) = engine.cx.within(&method, limit, ticket.reply()).await {
                return reply;
            }
            let message = format!("the backend didn't answer within {limit:?}");
            let error = engine.with_stderr(HostErrorKind::TimedOut.because(message));
            engine.change(|state| engine.give_up(state, id, error));
            ticket.reply().await
        }
    }

    pub(in crate::byob) fn cancel(self: &Arc<Self>) {
        self.change(|state| {
            for id in state.unanswered.clone() {
                let stopped = HostErrorKind::Cancelled.because("Stopped by the user");
                self.give_up(state, id, stopped);
            }
        });
    }

    /// Writes bytes that are no message to a running process.
    pub(in crate::byob) fn write(&self, bytes: &[u8]) {
        let state = lock(&self.state);
        if let Some(process) = state.link.as_ref().and_then(|link| link.process()) {
            process.write(bytes);
        }
    }

    fn give_up(self: &Arc<Self>, state: &mut State, id: u64, why: HostError) {
        if state.replies.settle(&id, Err(why)) {
            // It is advice, which a backend that does not read can do without.
            let _ = self.deliver(state, json!({"type": "cancel", "id": id}));
        }
    }

    fn deliver(self: &Arc<Self>, state: &mut State, message: Value) -> Result<(), HostError> {
        let text = message.to_string();
        let (size, limit) = (text.len(), self.options.line_limit);
        if size > limit && state.replies.closed().is_none() {
            let cause = format!("a message of {size} bytes is over {limit} bytes, and is not sent");
            return Err(HostErrorKind::Refused.because(cause));
        }
        self.rouse(state)?;
        let Some(link) = &mut state.link else {
            self.enqueue(state, message, text);
            return Ok(());
        };
        if link.backlog() < self.options.queue_limit.saturating_add(SPARE_SLOTS) {
            link.send(&self.cx, message, &text);
            return Ok(());
        }
        let cause = "the backend isn't reading its input, so a message was dropped";
        self.breach(state, &ANSWERS, cause);
        Err(self.with_stderr(HostErrorKind::Refused.because(cause)))
    }

    fn enqueue(&self, state: &mut State, message: Value, text: String) {
        let size = text.len();
        state.queue.push_back((message, text));
        let mut bytes: usize = state.queue.iter().map(|(_, text)| text.len()).sum();
        while (state.queue.len() > self.options.queue_limit || bytes > QUEUE_BYTES.max(size))
            && let Some((oldest, text)) = state.queue.pop_front()
        {
            bytes -= text.len();
            let cause = "the backend is slow to start, so the oldest message was dropped";
            self.cx.note(cause);
            // byob would leave its caller to time out.
            if let Some(id) = request_id(&oldest) {
                let refusal = HostErrorKind::Refused.because(cause);
                state.replies.settle(&id, Err(refusal));
            }
        }
    }
}
