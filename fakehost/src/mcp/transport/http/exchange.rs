//! One request's POST, and all that comes back for it.

use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rehearsal_support::journal::count;
use rehearsal_support::lock;
use rehearsal_wire::jsonrpc::{self, INVALID_PARAMS, Message};
use rehearsal_wire::mcp::MODERN;
use rehearsal_wire::mcp::http::{EVENT_STREAM, JSON, SESSION_HEADER, status_of};
use serde_json::Value;
use tokio::sync::Notify;

use super::client::Response;
use super::endpoint::{Headers, TOO_MANY};
use super::link::{Link, media_type};
use super::stream::Stream;
use crate::base::{HostError, HostErrorKind};
use crate::mcp::rules;
use crate::mcp::transport::Arrival;

/// No more streams are kept open to see whether they end, since each holds a connection.
const LINGERING: usize = 32;

#[derive(Debug)]
pub(super) struct Exchange {
    pub(super) id: Value,
    method: String,
    version: &'static str,
    pub(super) stage: Mutex<Stage>,
    /// Whether the server has been told to send no reply.
    pub(super) is_cancelled: AtomicBool,
    pub(super) hang_up: Notify,
}

/// How far a reply has come.
#[derive(Clone, Copy, Debug)]
pub(super) enum Stage {
    Queued,
    Sent,
    Body,
    /// After so many messages.
    Stream(usize),
    Resuming,
    Answered,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Queued => "it was not sent, since a notification before it got no response",
            Self::Sent => "no HTTP response has begun",
            Self::Body => "the body of the response has not ended",
            Self::Stream(n) => {
                return write!(f, "its stream is still open, after {}", count(n, "message"));
            }
            Self::Resuming => "its stream was closed, and is still to be resumed",
            Self::Answered => "the reply has only just come",
        })
    }
}

impl Exchange {
    pub(super) fn new(id: Value, method: &str, version: &'static str) -> Self {
        Self {
            id,
            method: method.into(),
            version,
            stage: Mutex::new(Stage::Queued),
            is_cancelled: AtomicBool::default(),
            hang_up: Notify::new(),
        }
    }

    pub(super) async fn run(&self, link: &Link, headers: &Headers, body: &[u8]) {
        let outcome = tokio::select! {
            biased;
            () = self.hang_up.notified() => return,
            outcome = self.post(link, headers, body) => outcome,
        };
        let Err(error) = outcome else { return };
        let has_ended = error.kind == HostErrorKind::Http
            && error.status == Some(404)
            && headers.has(SESSION_HEADER);
        link.cx
            .note(format!("`{}`: {}", self.method, error.message));
        link.hand_on(if has_ended {
            Arrival::End(error.during("the server has ended the session"))
        } else if link.cx.journal.failure().is_some() {
            Arrival::End(error)
        } else {
            Arrival::Loss(self.id.to_string(), error)
        })
        .await;
    }

    async fn post(&self, link: &Link, headers: &Headers, body: &[u8]) -> Result<(), HostError> {
        self.reach(Stage::Sent);
        let mut response = link.endpoint.send("POST", headers, body).await?;
        self.reach(Stage::Body);
        let (status, kind) = (response.status(), media_type(&response));
        if !(200..300).contains(&status) {
            return self.take_refusal(link, response).await;
        } else if self.method == "initialize" {
            keep_session(link, &response);
        }
        let why = match &*kind {
            _ if status == 202 && self.is_cancelled() => return Ok(()),
            _ if matches!(status, 202 | 204) => format!("it got {status}, as a notification does"),
            EVENT_STREAM => return self.follow(link, response).await,
            JSON => match link.parse(&link.body(&self.method, &mut response).await?)? {
                Ok(message) => {
                    let (is_answered, is_a_reply) = (self.is_in(&message), is_a_reply(&message));
                    self.hand_on(link, message, Some(status)).await;
                    if is_answered {
                        return Ok(());
                    }
                    return Err(self.unanswered(
                        link,
                        is_a_reply,
                        "the body holds one message".into(),
                    ));
                }
                Err(why) => format!("the body {why}"),
            },
            "" => "the response has no content type".into(),
            other => format!("the content type is {other:.80?}"),
        };
        Err(link.broken(&rules::HTTP_RESPONSE, &self.method, why))
    }

    async fn take_refusal(&self, link: &Link, mut response: Response) -> Result<(), HostError> {
        let (status, body) = (response.status(), link.explanation(&mut response).await);
        let refused = link.refused(&response, &body);
        let message: Value = serde_json::from_slice(&body).unwrap_or_default();
        if message["jsonrpc"] != "2.0" || message.get("error").is_none() {
            return Err(refused);
        }
        link.cx.received(&String::from_utf8_lossy(&body));
        // These are about the connection, whatever the body says.
        let is_of_http = matches!(status, 401 | 403 | TOO_MANY);
        if self.is_in(&message) && !is_of_http {
            self.hand_on(link, message, Some(status)).await;
            return Ok(());
        }
        // A server that refuses a request before it has read it cannot know its id.
        match jsonrpc::read(message, &mut Vec::new()) {
            Some(Message::Response {
                outcome: Err(reply),
                ..
            }) if status == 400 => Err(HostError::from_reply(reply).with_status(Some(status))),
            _ => Err(refused),
        }
    }

    async fn follow(&self, link: &Link, response: Response) -> Result<(), HostError> {
        let (status, mut saw_a_reply) = (response.status(), false);
        let mut stream = Stream::new(link, &self.method, response);
        loop {
            self.reach(Stage::Stream(stream.messages));
            match stream.next().await? {
                Some(message) if self.is_in(&message) => {
                    // By a later message, the status had to be chosen without knowing the outcome.
                    let status = (stream.messages == 1).then_some(status);
                    self.finish(link, stream, message, status).await;
                    return Ok(());
                }
                Some(message) => {
                    saw_a_reply |= is_a_reply(&message);
                    link.hand_on(Arrival::Message(message, None)).await;
                }
                None if self.is_cancelled() => return Ok(()),
                None if stream.can_resume() && self.version != MODERN && !saw_a_reply => {
                    self.reach(Stage::Resuming);
                    if let Err(error) = stream.resume(self.version).await {
                        let why = format!(
                            "{}, and GET did not resume it: {}",
                            stream.ending(),
                            error.message
                        );
                        return Err(link.broken(&rules::HTTP_RESPONSE, &self.method, why));
                    }
                }
                // Either side may end a subscription so.
                None if self.method == "subscriptions/listen" && stream.messages > 0 => {
                    return Err(HostErrorKind::Http.because(stream.ending()));
                }
                None => return Err(self.unanswered(link, saw_a_reply, stream.ending())),
            }
        }
    }

    /// Hands on the reply, and what follows it until the stream ends, as it should at once.
    async fn finish(&self, link: &Link, mut stream: Stream<'_>, reply: Value, status: Option<u16>) {
        let _lingering = Lingering::count(link);
        self.hand_on(link, reply, status).await;
        if *link.lingering.borrow() > LINGERING {
            return;
        }
        let (rule, grace) = (&rules::HTTP_STREAM_ENDS, link.limits.grace);
        let has_ended = link
            .cx
            .within(rule.id, grace, stream.drain())
            .await
            .is_some();
        // A test's verdict must not depend on whether it happens to outlast the grace.
        if !has_ended && link.cx.is_in_a_check() {
            let evidence = format!(
                "the stream of `{}` was still open {grace:?} after its reply",
                self.method
            );
            link.cx.violation(rule, evidence);
        }
    }

    async fn hand_on(&self, link: &Link, message: Value, status: Option<u16>) {
        self.reach(Stage::Answered);
        // Which faults of params go with a status is known only to the probe that made them.
        if let Some(code) = message["error"]["code"]
            .as_i64()
            .filter(|it| *it != INVALID_PARAMS)
            && let Some((wanted, status)) = status_of(code).zip(status)
            && self.version == MODERN
            && wanted != status
        {
            let evidence = format!(
                "`{}` got {code} with HTTP {status}, not {wanted}",
                self.method
            );
            link.cx.violation(&rules::HTTP_STATUS, evidence);
        }
        link.hand_on(Arrival::Message(message, status)).await;
    }

    /// A reply with another id is a violation by itself.
    fn unanswered(&self, link: &Link, saw_a_reply: bool, ending: String) -> HostError {
        if saw_a_reply {
            let error =
                HostErrorKind::Protocol.because("the response holds a reply with another id");
            return error.recorded_as(&rules::REPLY_ID);
        }
        link.broken(
            &rules::HTTP_RESPONSE,
            &self.method,
            format!("{ending}, and no reply"),
        )
    }

    /// Whether `message` is the reply, or a batch with it.
    fn is_in(&self, message: &Value) -> bool {
        let is_it = |it: &Value| is_a_reply(it) && it["id"] == self.id;
        is_it(message)
            || message
                .as_array()
                .is_some_and(|batch| batch.iter().any(is_it))
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    fn reach(&self, stage: Stage) {
        *lock(&self.stage) = stage;
    }
}

fn is_a_reply(message: &Value) -> bool {
    message.get("method").is_none() && message.get("result").or(message.get("error")).is_some()
}

fn keep_session(link: &Link, response: &Response) {
    let id = response.header(SESSION_HEADER);
    let is_visible = |id: &String| !id.is_empty() && id.bytes().all(|it| it.is_ascii_graphic());
    if !id.iter().all(is_visible) {
        let evidence = "the session's id is empty, or has more than visible ASCII in it";
        link.cx.violation(&rules::HTTP_SESSION, evidence);
    }
    *lock(&link.session_id) = id;
}

/// Counts a stream among the lingering ones for as long as it lives.
struct Lingering<'a>(&'a Link);

impl<'a> Lingering<'a> {
    fn count(link: &'a Link) -> Self {
        link.lingering.send_modify(|it| *it += 1);
        Self(link)
    }
}

impl Drop for Lingering<'_> {
    fn drop(&mut self) {
        self.0.lingering.send_modify(|it| *it -= 1);
    }
}
