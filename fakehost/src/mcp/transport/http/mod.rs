//! Streamable HTTP, in both eras.

#[cfg_attr(not(feature = "http"), path = "no_client.rs")]
mod client;
mod endpoint;
mod events;
mod exchange;
mod link;
mod outbox;
mod stream;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rehearsal_support::lock;
use rehearsal_wire::mcp::http::header_params;
use rehearsal_wire::text::rewrite;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

pub(in crate::mcp) use self::endpoint::TOO_MANY;
pub(crate) use self::endpoint::{Endpoint, Headers};
use self::exchange::Exchange;
pub(in crate::mcp) use self::link::Limits;
use self::link::Link;
use self::outbox::{Job, Open, Post};
use self::stream::Stream;
use super::Arrival;
use crate::base::{HostContext, HostError, HostErrorKind};
use crate::mcp::rules;

const GET: &str = "GET";

#[derive(Debug)]
pub(in crate::mcp) struct Http {
    link: Arc<Link>,
    open: Open,
    jobs: mpsc::UnboundedSender<Job>,
}

/// What came of a request that was made beside the session.
pub(in crate::mcp) struct Answer {
    pub(in crate::mcp) status: u16,
    /// That of the JSON-RPC error which came with a status of failure.
    pub(in crate::mcp) code: Option<i64>,
}

impl Http {
    /// Nothing is dialled before the first message.
    pub(super) fn open(
        cx: &HostContext,
        endpoint: Arc<Endpoint>,
        limits: Limits,
    ) -> (Self, mpsc::Receiver<Arrival>) {
        cx.journal.mask_own_variables();
        (endpoint.secrets().into_iter()).for_each(|it| cx.journal.mask(it));
        cx.note(format!("the server is at {endpoint}"));
        // A stream waits for its messages to be judged, and so cannot fill the memory.
        let ((arrivals, incoming), (jobs, queue)) = (mpsc::channel(1), mpsc::unbounded_channel());
        let link = Arc::new(Link {
            endpoint,
            cx: cx.clone(),
            limits,
            session_id: Default::default(),
            header_params: Default::default(),
            arrivals,
            has_answered_get: Default::default(),
            is_closed: Default::default(),
            lingering: Default::default(),
        });
        let open = Open::default();
        link.spawn(outbox::work(link.clone(), open.clone(), queue));
        (Self { link, open, jobs }, incoming)
    }

    pub(super) fn send(&self, message: &Value, version: &'static str) -> bool {
        let text = message.to_string();
        self.link.cx.sent(&text);
        let post = Post {
            headers: self.link.headers_of_a_post(message, version),
            body: text.into(),
        };
        let job = match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => {
                let exchange = Arc::new(Exchange::new(id.clone(), method, version));
                lock(&self.open).insert(id.to_string(), exchange.clone());
                Job::Request(exchange, post)
            }
            (Some(method), None) => {
                let key = message["params"]["requestId"].to_string();
                if let ("notifications/cancelled", Some(it)) = (method, lock(&self.open).get(&key))
                {
                    it.is_cancelled.store(true, Ordering::Relaxed);
                }
                Job::Notice(method.into(), post)
            }
            (None, _) => Job::Notice(format!("the reply to {}", message["id"]), post),
        };
        self.jobs.send(job).is_ok()
    }

    pub(super) fn write(&self, bytes: &[u8], version: &'static str) {
        self.link.cx.sent(String::from_utf8_lossy(bytes).trim_end());
        let message = serde_json::from_slice(bytes).unwrap_or_default();
        let _ = self.jobs.send(Job::Raw(Post {
            headers: self.link.headers_of_a_post(&message, version),
            body: bytes.into(),
        }));
    }

    /// Closes the connection of a request, and says how far its reply had come.
    pub(in crate::mcp) fn hang_up(&self, id: &Value) -> Option<String> {
        let exchange = lock(&self.open).remove(&id.to_string())?;
        self.link
            .cx
            .note(format!("closed the connection of the request {id}"));
        exchange.hang_up.notify_one();
        Some(lock(&exchange.stage).to_string())
    }

    pub(super) fn masked(&self, mut error: HostError) -> HostError {
        let mask = &mut |text: &str| self.link.cx.journal.masked(text);
        error.message = mask(&error.message);
        if let Some(reply) = &mut error.reply {
            reply.message = mask(&reply.message);
            rewrite(&mut reply.data, mask);
        }
        error
    }

    /// Learns from a modern server's tools which of their arguments go in headers.
    pub(in crate::mcp) fn learn(&self, tools: &[Value]) {
        let mut known = lock(&self.link.header_params);
        known.clear();
        for tool in tools {
            let name = tool["name"].as_str().unwrap_or_default();
            match header_params(&tool["inputSchema"]) {
                Ok(params) => drop(known.insert(name.into(), params)),
                Err(why) => (self.link.cx)
                    .violation(&rules::HTTP_PARAMS, format!("in `{name:.140}`, {why}")),
            }
        }
    }

    /// Opens the stream on which a legacy server sends what belongs to no request. A server may
    /// hold its response back until it has something to say, so the wait for it ends after `patience`.
    pub(in crate::mcp) async fn listen(&self, version: &'static str, patience: Duration) {
        self.flush().await;
        let (link, (mark, has_responded)) = (self.link.clone(), oneshot::channel::<()>());
        self.link.spawn(async move {
            let outcome = stream::get(&link, version, None).await;
            let status = outcome.as_ref().err().and_then(|error| error.status);
            (link.has_answered_get).store(status != Some(TOO_MANY), Ordering::Relaxed);
            let response = match outcome {
                Ok(response) => response,
                Err(_) if matches!(status, Some(405 | TOO_MANY)) => return,
                Err(error) => return link.cx.violation(&rules::HTTP_GET, error.message),
            };
            drop(mark);
            let mut stream = Stream::new(&link, GET, response);
            let error = loop {
                if let Err(error) = stream.drain().await {
                    break error;
                } else if let Err(error) = stream.resume(version).await {
                    break error;
                }
            };
            link.cx
                .note(format!("the stream of GET is lost: {}", error.message));
        });
        self.link.cx.within(GET, patience, has_responded).await;
    }

    /// Ends when every notification so far has had its response, or its time.
    async fn flush(&self) {
        let (mark, is_reached) = oneshot::channel();
        let _ = self.jobs.send(Job::Mark(mark));
        let _ = is_reached.await;
    }

    /// Ends when each stream that has brought its reply has ended, or had its grace.
    pub(in crate::mcp) async fn settle(&self) {
        let _ = self
            .link
            .lingering
            .subscribe()
            .wait_for(|it| *it == 0)
            .await;
    }

    pub(in crate::mcp) fn has_answered_get(&self) -> bool {
        self.link.has_answered_get.load(Ordering::Relaxed)
    }

    pub(in crate::mcp) fn has_a_session(&self) -> bool {
        lock(&self.link.session_id).is_some()
    }

    pub(in crate::mcp) fn is_on_loopback(&self) -> bool {
        self.link.endpoint.is_on_loopback()
    }

    /// The headers that `message` would be sent with.
    pub(in crate::mcp) fn headers(&self, message: &Value, version: &str) -> Headers {
        self.link.headers_of_a_post(message, version)
    }

    /// Posts `message` with exactly these headers. The session never hears of its reply.
    pub(in crate::mcp) async fn try_post(
        &self,
        headers: &Headers,
        message: &Value,
    ) -> Result<Answer, HostError> {
        let (body, limit) = (message.to_string(), self.link.limits.timeout);
        self.fetch("POST", headers, body.as_bytes(), limit).await
    }

    /// Asks the server to end the session, if there is one. Nothing more is read from it.
    pub(in crate::mcp) async fn delete(&self, version: &str) -> Option<Result<Answer, HostError>> {
        self.link.is_closed.send_replace(true);
        let headers = self.link.headers(version);
        lock(&self.link.session_id).take()?;
        Some(
            self.fetch("DELETE", &headers, &[], self.link.limits.grace)
                .await,
        )
    }

    async fn fetch(
        &self,
        method: &str,
        headers: &Headers,
        body: &[u8],
        limit: Duration,
    ) -> Result<Answer, HostError> {
        let late = || HostErrorKind::TimedOut.because(format!("no HTTP response within {limit:?}"));
        let sending = self.link.endpoint.send(method, headers, body);
        let mut response =
            (self.link.cx.within(method, limit, sending).await).ok_or_else(late)??;
        let (status, mut message) = (response.status(), Value::Null);
        if status >= 400 {
            let body = self.link.explanation(&mut response).await;
            message = serde_json::from_slice(&body).unwrap_or_default();
        }
        let code = message["error"]["code"].as_i64();
        Ok(Answer { status, code })
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        self.link.is_closed.send_replace(true);
    }
}
