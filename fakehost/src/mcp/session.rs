//! One process of a server: its messages, one at a time.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use rehearsal_support::child::Program;
use rehearsal_support::journal::count;
use rehearsal_support::{lock, runtime};
use rehearsal_wire::framing::Framing;
use rehearsal_wire::jsonrpc::{self, Message};
use rehearsal_wire::mcp::{Era, MODERN, WITH_BATCHES};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::builder::Options;
use super::rules;
use super::watch::{Addressee, Watch};
use crate::excerpt::excerpt;
use crate::log::Log;
use crate::process::{Frame, Frames, Process, Wiring};
use crate::replies::{Replies, Ticket};
use crate::{HostError, HostErrorKind};

const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug)]
pub(super) struct Session {
    pub(super) process: Process,
    pub(super) log: Log,
    pub(super) options: Options,
    pub(super) watch: Mutex<Watch>,
    pub(super) replies: Replies<String, Value>,
    next_id: AtomicU64,
    unframed: Arc<AtomicUsize>,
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
        log: &Log,
        program: &Program,
        options: &Options,
    ) -> Result<Arc<Self>, HostError> {
        let (process, output) = Process::spawn(log, program, Wiring::default()).await?;
        // The limit is on the message, and the decoder counts its LF too.
        let cap = options.line_limit.saturating_add(1);
        let frames = Frames::new(output, Framing::Lines, cap, log);
        let (done, reading) = watch::channel(());
        let session = Arc::new(Self {
            process,
            log: log.clone(),
            options: options.clone(),
            watch: Mutex::new(Watch::new(log.clone(), options.capabilities.clone())),
            replies: Replies::new(),
            next_id: options.first_id.into(),
            unframed: frames.unframed(),
            reading,
        });
        runtime::spawn(read(Arc::downgrade(&session), frames, done));
        Ok(session)
    }

    pub(super) fn version(&self) -> &'static str {
        lock(&self.watch).version
    }

    pub(super) fn is_modern(&self) -> bool {
        self.version() == MODERN
    }

    pub(super) fn era(&self) -> Era {
        if self.is_modern() {
            Era::Modern
        } else {
            Era::Legacy
        }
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
        let is_written = self.process.send(Framing::Lines, &request);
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
        (self.process).send(Framing::Lines, &jsonrpc::call(None, method, params));
    }

    pub(super) fn write(&self, bytes: &[u8]) {
        lock(&self.watch).sent_bytes(bytes);
        self.process.write(bytes);
    }

    /// Fails the request, and tells the server, unless it is over.
    pub(super) fn cancel(&self, id: &Value, why: HostError) {
        let notice = json!({"requestId": id, "reason": why.message});
        if self.replies.settle(&id.to_string(), Err(why)) {
            self.notify("notifications/cancelled", notice);
        }
    }

    pub(super) async fn reply(&self, mut sent: Sent) -> Result<Value, HostError> {
        if !sent.is_written
            && let Some(error) = Box::pin(self.process.deaf()).await
        {
            self.replies.settle(&sent.id.to_string(), Err(error));
        }
        let limit = self.options.timeout;
        let outcome = (self
            .log
            .within(&sent.method, limit, sent.ticket.reply())
            .await)
            .unwrap_or_else(|| Err(self.give_up(&sent, limit)));
        outcome.map_err(|error| self.process.blame(error).during(&sent.method))
    }

    fn give_up(&self, sent: &Sent, limit: Duration) -> HostError {
        let mut error = HostErrorKind::TimedOut.because(format!("no reply within {limit:?}"));
        if !matches!(&*sent.method, "initialize" | "server/discover") {
            self.cancel(&sent.id, error.clone());
        }
        if let bytes @ 1.. = self.unframed.load(Ordering::Relaxed) {
            error.message += &format!(
                "; no line break has followed its last {}",
                count(bytes, "byte")
            );
        }
        if let Some(last) = self.log.last_violation() {
            error.message += &format!("; its last violation was {}: {}", last.id, last.detail);
        }
        error
    }

    /// Ends when the last of the output has been judged.
    pub(super) fn drained(&self) -> impl Future<Output = ()> + use<> {
        let mut reading = self.reading.clone();
        async move { while reading.changed().await.is_ok() {} }
    }

    /// An error means that nothing more can be understood.
    fn take(self: &Arc<Self>, mut frame: Frame) -> Result<(), HostError> {
        let framing = |evidence| self.log.violation(&rules::FRAMING, evidence);
        let Some(body) = frame.piece.body() else {
            let evidence = format!("a line is over {} bytes", self.options.line_limit);
            framing(evidence.clone());
            return Err(HostErrorKind::Protocol.because(evidence));
        };
        if body.trim_ascii().is_empty() {
            framing("it wrote a blank line".into());
            return Ok(());
        }
        if let Some(rest) = body.strip_prefix(BOM) {
            framing("a line starts with a byte order mark".into());
            frame.json = serde_json::from_slice(rest).map_err(|_| "it is not JSON".into());
        }
        if frame.piece.raw.ends_with(b"\r\n") {
            framing("a line ends in CRLF".into());
        } else if frame.piece.flaw.is_some() && frame.json.is_ok() {
            framing("the last line has no LF".into());
        }
        match frame.json {
            Ok(Value::Array(batch)) if self.version() == WITH_BATCHES => {
                batch.into_iter().for_each(|value| self.take_message(value));
            }
            Ok(value) => self.take_message(value),
            Err(ref why) => {
                let evidence = format!("{why}: {}", frame.excerpt());
                self.log.violation(&rules::CLEAN_STDOUT, evidence);
            }
        }
        Ok(())
    }

    fn take_message(self: &Arc<Self>, value: Value) {
        if let Some(error) = value
            .get("error")
            .filter(|_| value.get("jsonrpc").is_some())
            && !(error["code"].is_i64() && error["message"].is_string())
        {
            let evidence = format!("the error is {}", excerpt(error));
            self.log.violation(&rules::ERROR_SHAPE, evidence);
        }
        // A sound reply is by far the most common message, and needs no excerpt.
        let is_plain = value["jsonrpc"] == "2.0" && value.get("result").is_some();
        let shown = match is_plain {
            true => format!("the reply to {}", value["id"]),
            false => excerpt(&value),
        };
        let mut flaws = Vec::new();
        let message = jsonrpc::read(value, &mut flaws);
        if !flaws.is_empty() {
            let evidence = format!("{}: {shown}", flaws.join(", and "));
            self.log.violation(&rules::MESSAGE, evidence);
        }
        match message {
            Some(Message::Response { id, outcome }) => {
                let addressee = lock(&self.watch).reply(&id, &outcome);
                let (key, outcome) = match addressee {
                    Addressee::Request(key) => (key, outcome.map_err(HostError::from_reply)),
                    Addressee::Retyped(key) => {
                        let why = format!("the id {key} was answered as {id}");
                        let error = HostErrorKind::Protocol.because(why);
                        (key, Err(error.recorded_as(&rules::REPLY_ID)))
                    }
                    Addressee::Nobody => return,
                };
                self.replies.settle(&key, outcome);
            }
            Some(Message::Call {
                id: None,
                method,
                params,
            }) => {
                lock(&self.watch).notification(&method, &params);
            }
            Some(Message::Call {
                id: Some(id),
                method,
                params,
            }) => {
                lock(&self.watch).request(&method);
                let (answer, session) = (self.answer(&method, params), Arc::downgrade(self));
                runtime::spawn(async move {
                    let response = jsonrpc::response(id, answer.await);
                    if let Some(session) = session.upgrade() {
                        session.process.send(Framing::Lines, &response);
                    }
                });
            }
            None => {}
        }
    }
}

/// Holds the session only while it has a frame, so that dropping the session ends the process.
async fn read(session: Weak<Session>, mut frames: Frames, _done: watch::Sender<()>) {
    while let Some(frame) = frames.next().await {
        let Some(session) = session.upgrade() else {
            return;
        };
        if let Err(error) = session.take(frame) {
            session.replies.close(error);
            session.process.kill().await;
            return;
        }
    }
    if let Some(session) = session.upgrade() {
        session.replies.close(session.process.lost().await);
    }
}
