//! One process of a plugin: the requests to it, and the reading of what it sends.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rehearsal_support::journal::quote;
use rehearsal_support::{Ending, lock, runtime};
use rehearsal_wire::framing::Framing;
use rehearsal_wire::jsonrpc::{self, CallError};
use rehearsal_wire::synaps::events;
use rehearsal_wire::synaps::reader::{Reader, Step};
use serde_json::{Value, json};

use super::call_events::CallEvents;
use super::shared::Shared;
use super::{requests, rules};
use crate::base::{
    HostError, HostErrorKind, Output, Process, Replies, Rule, Ticket, Wiring, excerpt,
};

/// A result, and the events that came before it.
#[derive(Debug)]
pub(super) struct Reply {
    pub(super) result: Value,
    pub(super) events: CallEvents,
}

#[derive(Debug)]
pub(super) struct Link {
    pub(super) process: Process,
    pub(super) is_initialized: AtomicBool,
    /// Its handshake failed, or it is being shut down.
    pub(super) is_rejected: AtomicBool,
    pub(super) was_told_to_stop: AtomicBool,
    shared: Arc<Shared>,
    replies: Replies<u64, Reply>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    call_events: CallEvents,
    /// Open, or given up.
    unanswered: HashSet<u64>,
    has_answered: bool,
    unfinished: Option<String>,
    is_closed: bool,
}

impl Link {
    pub(super) async fn start(shared: &Arc<Shared>) -> Result<Arc<Self>, HostError> {
        let started = Process::spawn(&shared.cx, &shared.plan.program, Wiring::default());
        let (process, output) = started.await?;
        let link = Arc::new(Self {
            process,
            is_initialized: false.into(),
            is_rejected: false.into(),
            was_told_to_stop: false.into(),
            shared: shared.clone(),
            replies: Replies::new(),
            state: Mutex::default(),
        });
        runtime::spawn(link.clone().read(output));
        Ok(link)
    }

    pub(super) async fn request(&self, method: &str, params: &Value) -> Result<Reply, HostError> {
        self.request_as(self.shared.next_id(), method, params).await
    }

    pub(super) async fn request_as(
        &self,
        id: u64,
        method: &str,
        params: &Value,
    ) -> Result<Reply, HostError> {
        let (message, mut ticket) = self.open(id, method, params)?;
        // The reader reports a process that has ended, with all that it wrote.
        if !self.process.send(Framing::ContentLength, &message)
            && let Some(error) = self.process.deaf().await
        {
            self.report_end(error);
        }
        ticket.reply().await
    }

    /// Gives a request to write, and the ticket for its reply.
    pub(super) fn open(
        &self,
        id: u64,
        method: &str,
        params: &Value,
    ) -> Result<(Value, Ticket<u64, Reply>), HostError> {
        let ticket = self.replies.open(id)?;
        self.was_told_to_stop.fetch_or(method == "shutdown", SeqCst);
        let mut state = lock(&self.state);
        state.call_events = CallEvents::new(id, method, params);
        state.unanswered.insert(id);
        let message = json!({"jsonrpc": "2.0", "method": method, "params": params, "id": id});
        Ok((message, ticket))
    }

    /// Why it takes no more requests, if so.
    pub(super) fn loss(&self) -> Option<HostError> {
        self.replies.closed()
    }

    /// Ends the subscriptions and fails every request. The first reason stays.
    pub(super) fn close(&self, why: HostError) {
        let mut state = lock(&self.state);
        if !std::mem::replace(&mut state.is_closed, true) {
            self.shared.subscribers.end();
            self.replies.close(self.process.blame(why));
        }
    }

    /// Closes it and kills the process now. The future ends when that is gone.
    pub(super) fn kill(&self, why: HostError) -> impl Future<Output = Ending> + Send + use<> {
        self.close(why);
        self.process.kill()
    }

    /// `problem`, and how far the output has got if that is in the middle of a frame.
    pub(super) fn with_progress(&self, problem: String) -> String {
        match &lock(&self.state).unfinished {
            Some(progress) => format!("{problem}; {progress}"),
            None => problem,
        }
    }

    async fn read(self: Arc<Self>, mut output: Output) {
        let limits = self.shared.settings().limits;
        let mut reader = Reader::new(limits.header_bytes, limits.frame_bytes);
        while self.shared.cx.journal.failure().is_none()
            && let Some(bytes) = output.read().await
        {
            reader.feed(bytes);
            while let Some(step) = reader.step() {
                if lock(&self.state).is_closed {
                    return;
                } else if let Err((rule, problem)) = self.take(step) {
                    self.shared.violation(rule, &problem);
                    return self.close(HostErrorKind::Protocol.because(problem));
                }
            }
            lock(&self.state).unfinished = reader.unfinished();
        }
        self.report_end(self.process.lost().await);
    }

    fn report_end(&self, mut error: HostError) {
        let state = lock(&self.state);
        // One that has never answered has not started, which its handshake reports.
        let is_at_fault = state.has_answered && !state.is_closed;
        let (unfinished, method) = (state.unfinished.clone(), state.call_events.method.clone());
        drop(state);
        if is_at_fault && let Some(progress) = unfinished {
            let evidence = format!("the output ended inside a frame: {progress}");
            self.shared.violation(&rules::FRAMING, evidence);
        }
        error.message = self.with_progress(error.message);
        let is_unasked = !self.was_told_to_stop.load(SeqCst) && error.kind == HostErrorKind::Exited;
        if is_at_fault && is_unasked {
            let when = match &*method {
                "" => "between calls".into(),
                method => format!("during {}", excerpt(method)),
            };
            let evidence = self.process.blame(error.clone()).during(when).brief();
            self.shared.violation(&rules::STAYS_UP, evidence);
        }
        self.close(error);
    }

    /// The error is one after which Synaps reads no more.
    fn take(&self, step: Step) -> Result<(), (&'static Rule, String)> {
        let shared = &self.shared;
        match step {
            Step::Broken(problem) => return Err((&rules::FRAMING, problem)),
            Step::TooLarge(size) => {
                let limit = shared.settings().limits.frame_bytes;
                let problem = format!("a frame has {size} bytes, and the limit is {limit}");
                return Err((&rules::FRAME_SIZE, problem));
            }
            Step::Stray(line) => {
                let line = quote(line.as_bytes());
                shared.cx.received(&line);
                let evidence = format!("it wrote {} outside any frame", excerpt(line));
                shared.violation(&rules::CLEAN_STDOUT, evidence);
            }
            Step::Body(body) => {
                let text = String::from_utf8_lossy(&body);
                shared.cx.received(&text);
                if !shared.cx.has_room_to_parse(&body) {
                    let overflow = shared.cx.journal.failure().unwrap_or_default();
                    return Err((&rules::FRAME_SIZE, overflow));
                }
                let message = serde_json::from_slice(&body).map_err(|cause| {
                    let (size, start) = (body.len(), quote(&body[..body.len().min(120)]));
                    let problem = format!("a frame of {size} bytes is not JSON ({cause}): {start}");
                    (&rules::FRAMING, problem)
                })?;
                self.route(message, &text);
            }
        }
        Ok(())
    }

    fn route(&self, message: Value, text: &str) {
        let (id, params) = (&message["id"], &message["params"]);
        let flaw = |rule, problem: &str| {
            (self.shared).violation(rule, format!("{problem}: {}", excerpt(text)));
        };
        if message.is_object() && message["jsonrpc"] != "2.0" {
            flaw(&rules::JSONRPC, "`jsonrpc` is not \"2.0\"");
        }
        let is_reply = |key| message.get(key).is_some();
        match message["method"].as_str() {
            Some(method) if id.is_null() => self.hear(method, params, text),
            Some(method) if id.is_string() || id.is_number() => {
                let outcome = requests::serve(&self.shared, method, params);
                let response = jsonrpc::response(id.clone(), outcome);
                self.process.send(Framing::ContentLength, &response);
            }
            Some(_) => flaw(&rules::MESSAGE, "a request's id is no string or number"),
            None if !id.is_null() || is_reply("result") || is_reply("error") => {
                self.settle(message, flaw);
            }
            None if message.is_array() => flaw(&rules::MESSAGE, "Synaps reads no batches"),
            None => flaw(&rules::MESSAGE, "it is no request, notification or reply"),
        }
    }

    fn hear(&self, method: &str, params: &Value, text: &str) {
        let settings = self.shared.settings();
        let heard = events::read(method, params)
            .and_then(|event| lock(&self.state).call_events.hear(event, settings));
        if let Err(why) = heard {
            let evidence = format!("{} is lost: {why}", excerpt(method));
            self.shared.violation(&rules::NOTIFICATIONS, evidence);
        }
        self.shared.subscribers.tell(text);
    }

    fn settle(&self, mut message: Value, flaw: impl Fn(&'static Rule, &str)) {
        let Some(id) = message["id"].as_u64() else {
            return flaw(&rules::REPLY_ID, "a reply's id is not an integer");
        };
        let mut state = lock(&self.state);
        if !state.unanswered.remove(&id) {
            drop(state);
            return if (1..=self.shared.last_id.load(SeqCst)).contains(&id) {
                flaw(&rules::REPLY_ID, "a request was answered twice")
            } else {
                flaw(&rules::REPLY_ID, "no request had a reply's id")
            };
        }
        state.has_answered = true;
        let events = (state.call_events.id == id).then(|| std::mem::take(&mut state.call_events));
        drop(state);

        let result = message.get_mut("result").map(Value::take);
        let outcome = match message.get("error") {
            Some(error) => {
                let (code, text) = (error["code"].as_i64(), error["message"].as_str());
                if result.is_some_and(|it| !it.is_null()) || error.is_null() {
                    flaw(&rules::MESSAGE, "`error` fails a call that has succeeded");
                } else if code.is_none() || text.is_none() {
                    flaw(&rules::JSONRPC, "an error lacks its `code` or `message`");
                }
                let mut reply = CallError::from(text.unwrap_or("unknown extension error"));
                (reply.code, reply.data) = (code, error["data"].clone());
                Err(self.process.blame(HostError::from_reply(reply)))
            }
            None => {
                if result.is_none() {
                    flaw(&rules::JSONRPC, "a reply has no `result` and no `error`");
                }
                let (result, events) = (result.unwrap_or_default(), events.unwrap_or_default());
                Ok(Reply { result, events })
            }
        };
        if !self.replies.settle(&id, outcome) {
            (self.shared.cx).note(format!("the reply to {id} is too late"));
        }
    }
}
