//! One connection to a server: its messages, one at a time.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use rehearsal_support::{lock, runtime};
use rehearsal_wire::jsonrpc::{self, Message};
use rehearsal_wire::mcp::{MODERN, WITH_BATCHES};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::builder::Options;
use super::transport::http::Limits;
use super::transport::{Address, Arrival, Incoming, Transport};
use super::watch::{Addressee, Watch};
use super::{rules, shape};
use crate::base::{HostContext, HostError, HostErrorKind, Replies, Ticket, excerpt};

#[derive(Debug)]
pub(super) struct Session {
    pub(super) transport: Transport,
    pub(super) cx: HostContext,
    pub(super) options: Options,
    pub(super) watch: Mutex<Watch>,
    pub(super) replies: Replies<String, Value>,
    next_id: AtomicU64,
    /// Its sender goes when the last of the output has been judged.
    reading: watch::Receiver<()>,
}

/// A request that has been written.
#[derive(Debug)]
pub(super) struct Sent {
    pub(super) id: Value,
    method: String,
    is_written: bool,
    pub(super) ticket: Ticket<String, Value>,
}

impl Session {
    pub(super) async fn launch(
        cx: &HostContext,
        address: Address<'_>,
        options: &Options,
    ) -> Result<Arc<Self>, HostError> {
        let limits = Limits {
            message: options.line_limit,
            timeout: options.timeout,
            grace: options.grace,
        };
        let (transport, incoming) = Transport::open(cx, address, limits).await?;
        let (done, reading) = watch::channel(());
        let session = Arc::new(Self {
            transport,
            cx: cx.clone(),
            options: options.clone(),
            watch: Mutex::new(Watch::new(cx.clone(), options.capabilities.clone())),
            replies: Replies::new(),
            next_id: options.first_id.into(),
            reading,
        });
        runtime::spawn(read(Arc::downgrade(&session), incoming, done));
        Ok(session)
    }

    pub(super) fn version(&self) -> &'static str {
        lock(&self.watch).version
    }

    pub(super) fn is_modern(&self) -> bool {
        self.version() == MODERN
    }

    pub(super) fn new_id(&self) -> Value {
        self.next_id.fetch_add(1, Ordering::Relaxed).into()
    }

    /// Writes a request exactly as it is given.
    pub(super) fn send(&self, id: Value, method: &str, params: Value) -> Result<Sent, HostError> {
        let key = id.to_string();
        let ticket = (self.replies.open(key.clone())).map_err(|error| error.during(method))?;
        lock(&self.watch).sent_request(key, method, &params);
        let request = jsonrpc::call(Some(id.clone()), method, params);
        let is_written = self.transport.send(&request, self.version());
        let method = method.into();
        Ok(Sent {
            id,
            method,
            is_written,
            ticket,
        })
    }

    pub(super) fn notify(&self, method: &str, params: Value) {
        lock(&self.watch).sent_notification(method);
        // The npm SDK takes a bare notification after discovery for the start of a legacy session.
        let params = self.in_era(params);
        self.transport
            .send(&jsonrpc::call(None, method, params), self.version());
    }

    pub(super) fn write(&self, bytes: &[u8]) {
        lock(&self.watch).sent_bytes(bytes);
        // Over HTTP they are a whole body, with no need of a line break.
        if self.transport.http().is_some() {
            lock(&self.watch).sent_bytes(b"\n");
        }
        self.transport.write(bytes, self.version());
    }

    /// Lets go of the server at once.
    pub(super) async fn abort(&self) {
        self.transport.abort(self.version()).await;
    }

    /// Fails the request, and tells the server, unless it is over.
    pub(super) fn cancel(&self, id: &Value, why: HostError) {
        let notice = json!({"requestId": id, "reason": why.message});
        if !self.replies.settle(&id.to_string(), Err(why)) {
            return;
        }
        match self.transport.http() {
            Some(http) if self.is_modern() => drop(http.hang_up(id)),
            _ => self.notify("notifications/cancelled", notice),
        }
    }

    pub(super) async fn reply(&self, mut sent: Sent) -> Result<Value, HostError> {
        if !sent.is_written
            && let Some(error) = Box::pin(self.transport.refusal()).await
        {
            self.replies.settle(&sent.id.to_string(), Err(error));
        }
        let limit = self.options.timeout;
        let reply = self.cx.within(&sent.method, limit, sent.ticket.reply());
        let outcome = (reply.await).unwrap_or_else(|| Err(self.give_up(&sent, limit)));
        outcome.map_err(|error| self.transport.blame(error).during(&sent.method))
    }

    fn give_up(&self, sent: &Sent, limit: Duration) -> HostError {
        let mut error = HostErrorKind::TimedOut.because(format!("no reply within {limit:?}"));
        let progress = self.transport.give_up(&sent.id);
        if !matches!(&*sent.method, "initialize" | "server/discover") {
            self.cancel(&sent.id, error.clone());
        }
        if let Some(progress) = progress {
            error.message += &format!("; {progress}");
        }
        if let Some(last) = self.cx.last_violation() {
            error.message += &format!("; its last violation was {}: {}", last.id, last.detail);
        }
        error
    }

    /// Ends when the last of the output has been judged.
    pub(super) fn drained(&self) -> impl Future<Output = ()> + use<> {
        let mut reading = self.reading.clone();
        async move { while reading.changed().await.is_ok() {} }
    }

    fn take(self: &Arc<Self>, value: Value, status: Option<u16>) {
        if let Some(error) = value
            .get("error")
            .filter(|_| value.get("jsonrpc").is_some())
            && !(error["code"].is_i64()
                && shape::is_safe_integer(&error["code"])
                && error["message"].is_string())
        {
            let evidence = format!("the error is {}", excerpt(error));
            self.cx.violation(&rules::ERROR_SHAPE, evidence);
        }
        // A sound reply is by far the most common message, and needs no excerpt.
        let is_plain = value["jsonrpc"] == "2.0" && value.get("result").is_some();
        let shown = if is_plain {
            format!("the reply to {}", value["id"])
        } else {
            excerpt(&value)
        };
        if value.get("method").is_some() {
            lock(&self.watch).params(&value);
        }
        let (stray, mut flaws) = (stray_member(&value), Vec::new());
        let message = jsonrpc::read(value, &mut flaws);
        flaws.extend(stray.filter(|_| message.is_some()));
        if !flaws.is_empty() {
            let evidence = format!("{}: {shown}", flaws.join(", and "));
            self.cx.violation(&rules::MESSAGE, evidence);
        }
        match message {
            Some(Message::Response { id, outcome }) => {
                let addressee = lock(&self.watch).reply(&id, &outcome);
                let (key, outcome) = match addressee {
                    Addressee::Request(key) => {
                        let failed = |reply| HostError::from_reply(reply).with_status(status);
                        (key, outcome.map_err(failed))
                    }
                    Addressee::Retyped(key) => {
                        let why = format!("the id {key} was answered as {id}");
                        let error = HostErrorKind::Protocol.because(why);
                        (key, Err(error.recorded_as(&rules::REPLY_ID)))
                    }
                    Addressee::Nobody => return,
                };
                self.replies.settle(&key, outcome);
            }
            Some(Message::Call { id, method, params }) => {
                let Some(id) = id else {
                    return lock(&self.watch).notification(&method, &params);
                };
                lock(&self.watch).request(&method);
                let (answer, session) = (self.answer(&method, params), Arc::downgrade(self));
                runtime::spawn(async move {
                    let response = jsonrpc::response(id, answer.await);
                    if let Some(session) = session.upgrade() {
                        session.transport.send(&response, session.version());
                    }
                });
            }
            None => {}
        }
    }
}

fn stray_member(message: &Value) -> Option<String> {
    let own = match message.get("method") {
        Some(_) => ["jsonrpc", "id", "method", "params"],
        None => ["jsonrpc", "id", "result", "error"],
    };
    let stray = (message.as_object()?.keys()).find(|key| !own.contains(&key.as_str()))?;
    Some(format!("it has the member {stray:.80?}"))
}

/// Holds the session only while it has a message, so that dropping the session ends the transport.
async fn read(session: Weak<Session>, mut incoming: Incoming, _done: watch::Sender<()>) {
    while let Some(next) = incoming.next().await
        && let Some(session) = session.upgrade()
    {
        match next {
            Arrival::Message(Value::Array(batch), status) if session.version() == WITH_BATCHES => {
                batch
                    .into_iter()
                    .for_each(|value| session.take(value, status));
            }
            Arrival::Message(value, status) => session.take(value, status),
            Arrival::Loss(key, error) => drop(session.replies.settle(&key, Err(error))),
            Arrival::End(error) => return session.replies.close(error),
        }
    }
}
