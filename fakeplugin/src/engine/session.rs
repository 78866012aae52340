//! One launch: its state, and all that it can say.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fmt, io};

use rehearsal_support::lock;
use serde_json::Value;
use tokio::sync::{oneshot, watch};

use super::dialect::{Asking, Dialect, Outcome};
use super::exchange::Exchange;
use super::provoked::Provoked;
use super::real::Real;
use super::record::{Event, Record};
use super::script::Script;
use super::transport::{Outlet, Output, Transport};

/// Why a request of ours has no response.
type Unanswered = String;

pub(crate) struct Session {
    pub(crate) script: Arc<Script>,
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) launch: usize,
    dialect: Mutex<Box<dyn Dialect>>,
    /// For all that is part of no call.
    pub(crate) outlet: Outlet,
    pub(crate) real: Option<Real>,
    pub(crate) calls_read: AtomicUsize,
    /// The host's calls that are not yet answered, by their keys.
    pub(super) open: Mutex<HashMap<String, Arc<Exchange>>>,
    /// Our requests that the host has yet to answer, by id. `None` once it cannot.
    asked: Mutex<Option<HashMap<String, Asked>>>,
    requests_made: AtomicUsize,
    /// Held while the faults that follow a reply are committed, so that no later call overtakes them.
    pub(crate) after_reply: tokio::sync::Mutex<()>,
    /// Changes with each reply that is sent.
    pub(crate) replied: watch::Sender<()>,
    /// Set when it begins to exit. Each call under way holds a receiver.
    pub(crate) is_leaving: watch::Sender<bool>,
    pub(crate) ignores_eof: AtomicBool,
    pub(crate) ignores_shutdown: AtomicBool,
    pub(crate) provoked: Mutex<Provoked>,
    pub(crate) has_input_ended: AtomicBool,
}

pub(super) struct Asked {
    pub(super) response: oneshot::Sender<Outcome>,
    /// The call that was answered with the request, and that the response makes again.
    pub(super) resumes: Option<Arc<Exchange>>,
}

impl Session {
    pub(crate) fn new(
        script: Arc<Script>,
        dialect: Box<dyn Dialect>,
        transport: Arc<dyn Transport>,
        outlet: Outlet,
        real: Option<Real>,
    ) -> Arc<Self> {
        Arc::new(Self {
            launch: script.launches.fetch_add(1, Ordering::SeqCst) + 1,
            real,
            dialect: Mutex::new(dialect),
            script,
            transport,
            outlet,
            calls_read: 0.into(),
            open: Mutex::default(),
            asked: Mutex::new(Some(HashMap::new())),
            requests_made: 0.into(),
            after_reply: ().into(),
            replied: watch::Sender::new(()),
            is_leaving: watch::Sender::new(false),
            ignores_eof: false.into(),
            ignores_shutdown: false.into(),
            provoked: Mutex::default(),
            has_input_ended: false.into(),
        })
    }

    pub(crate) fn dialect(&self) -> MutexGuard<'_, Box<dyn Dialect>> {
        lock(&self.dialect)
    }

    pub(crate) fn is_over(&self) -> bool {
        // A test can hear that the process is gone before this session's task does.
        *self.is_leaving.borrow() || self.transport.has_ended()
    }

    pub(crate) fn note(&self, text: fmt::Arguments<'_>) {
        let text = format!("launch {} {text}", self.launch);
        self.script.record(Record::Note { text });
    }

    pub(crate) fn excuse(&self, result: io::Result<()>) {
        crate::process::excuse(&self.script.journal, result);
    }

    /// Records a message that is about to go out, and gives its text.
    pub(crate) fn record_sent(&self, message: &Value) -> String {
        let (launch, text) = (self.launch, message.to_string());
        self.script.record(Event::Sent {
            launch,
            text: text.as_str().into(),
        });
        text
    }

    pub(crate) fn send(&self, outlet: &Outlet, message: &Value) {
        outlet.put(Output::Message(self.record_sent(message)));
    }

    /// The way out for what is `about` a call, or about none.
    fn outlet_for(&self, about: Option<&Exchange>) -> Outlet {
        about.map_or_else(|| self.outlet.clone(), Exchange::outlet)
    }

    pub(crate) fn notify(&self, about: Option<&Exchange>, method: &str, params: Value) {
        let mut messages = Vec::new();
        if self.dialect().needs_subscription(method, &params) {
            let mut open = Vec::from_iter(lock(&self.open).values().cloned());
            open.sort_by_key(|exchange| exchange.latest().number);
            messages.extend(open.iter().filter_map(|exchange| {
                let message = (self.dialect()).for_subscriber(&exchange.latest(), method, &params);
                Some((exchange.outlet(), message?))
            }));
        } else {
            let call = about.map(Exchange::latest);
            let message = self.dialect().notification(call.as_deref(), method, params);
            messages.extend(message.map(|message| (self.outlet_for(about), message)));
        }
        if messages.is_empty() {
            self.note(format_args!(
                "drops `{method}`, which the host has not asked for"
            ));
        }
        (messages.iter()).for_each(|(outlet, message)| self.send(outlet, message));
    }

    /// Sends a request at once. The future gives the response.
    pub(crate) fn request(
        &self,
        about: Option<&Arc<Exchange>>,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<Outcome, Unanswered>> + Send + use<> {
        let number = self.requests_made.fetch_add(1, Ordering::SeqCst) + 1;
        // A real plugin behind us numbers requests of its own.
        let id = if self.real.is_some() {
            format!("wrap-{number}").into()
        } else {
            Value::from(number)
        };
        let (response, answered) = oneshot::channel();
        let message = about.map(|exchange| exchange.latest());
        let asking = self
            .dialect()
            .request(message.as_deref(), id.clone(), method, params);
        let sent = asking.map(|asking| {
            let resumes = about.filter(|_| matches!(asking, Asking::InReply(_)));
            let asked = Asked {
                response,
                resumes: resumes.cloned(),
            };
            let is_heard = lock(&self.asked)
                .as_mut()
                .map(|open| open.insert(id.to_string(), asked))
                .is_some();
            match (asking, resumes) {
                (Asking::Send(request), _) if is_heard => {
                    self.send(&self.outlet_for(about.map(Arc::as_ref)), &request)
                }
                (Asking::InReply(result), Some(exchange)) if is_heard => {
                    exchange.reply_for_now(self, result)
                }
                _ => {}
            }
        });
        async move {
            sent?;
            answered
                .await
                .map_err(|_| "the launch has ended".to_owned())
        }
    }

    /// Gives up on all that waits for the host or the test.
    pub(crate) fn begin_leaving(&self) {
        self.is_leaving.send_replace(true);
        lock(&self.asked).take();
    }

    /// Gives up on the calls under way too, so that no closure stays blocked.
    pub(crate) fn end(&self) {
        self.begin_leaving();
        lock(&self.open).clear();
        self.real.iter().for_each(Real::forget_calls);
    }

    /// Cancels each call whose outlet the host has closed, where that is how a host cancels.
    pub(crate) fn cancel_abandoned(&self) {
        if self.transport.is_stateless() {
            let mut open = lock(&self.open);
            for (_, exchange) in open.extract_if(|_, exchange| exchange.outlet().is_closed()) {
                exchange.is_cancelled.send_replace(true);
            }
        }
    }

    /// Exits with 0 once the calls under way are answered.
    pub(crate) async fn leave(&self) {
        self.begin_leaving();
        self.is_leaving.closed().await;
        self.outlet.flushed().await;
        self.transport.exit(0);
    }

    pub(super) fn take_asked(&self, id: &Value) -> Option<Asked> {
        lock(&self.asked).as_mut()?.remove(&id.to_string())
    }
}
