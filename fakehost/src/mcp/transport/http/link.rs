//! What all exchanges with one server share: its session, and the way back to ours.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rehearsal_support::{lock, runtime};
use rehearsal_wire::mcp::http::{
    self, EVENT_STREAM, HeaderParam, JSON, METHOD_HEADER, NAME_HEADER, SESSION_HEADER,
    VERSION_HEADER,
};
use rehearsal_wire::mcp::{MODERN, VERSION};
use serde_json::Value;
use tokio::sync::{mpsc, watch};

use super::client::Response;
use super::endpoint::{Endpoint, Headers, refusal};
use crate::base::{HostContext, HostError, HostErrorKind, Rule, quoted_excerpt};
use crate::mcp::rules;
use crate::mcp::transport::Arrival;

/// The most that is read of a body which only explains a status.
const EXPLANATION: usize = 64 << 10;

#[derive(Clone, Copy, Debug)]
pub(in crate::mcp) struct Limits {
    /// The bytes of one message.
    pub(in crate::mcp) message: usize,
    /// For a response that no caller waits for.
    pub(in crate::mcp) timeout: Duration,
    /// For the end of a stream or a session.
    pub(in crate::mcp) grace: Duration,
}

#[derive(Debug)]
pub(super) struct Link {
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) cx: HostContext,
    pub(super) limits: Limits,
    pub(super) session_id: Mutex<Option<String>>,
    /// The arguments that go in headers, by the name of their tool.
    pub(super) header_params: Mutex<HashMap<String, Vec<HeaderParam>>>,
    pub(super) arrivals: mpsc::Sender<Arrival>,
    /// Whether the GET of a legacy session has had a response that could be judged.
    pub(super) has_answered_get: AtomicBool,
    pub(super) is_closed: watch::Sender<bool>,
    /// How many streams have brought their reply, and not yet ended.
    pub(super) lingering: watch::Sender<usize>,
}

impl Link {
    /// Starts a task that ends with the link.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut is_closed = self.is_closed.subscribe();
        runtime::spawn(async move {
            tokio::select! {
                biased;
                _ = is_closed.wait_for(|it| *it) => {}
                () = task => {}
            }
        });
    }

    /// Those of any request in a session of this revision.
    pub(super) fn headers(&self, version: &str) -> Headers {
        let mut headers = Headers::default();
        headers.set(VERSION_HEADER, version);
        if let Some(id) = &*lock(&self.session_id) {
            headers.set(SESSION_HEADER, id);
        }
        headers
    }

    pub(super) fn headers_of_a_post(&self, message: &Value, version: &str) -> Headers {
        let mut headers = self.headers(version);
        headers.set("content-type", JSON);
        headers.set("accept", format!("{JSON}, {EVENT_STREAM}"));
        let (method, params) = (message["method"].as_str(), &message["params"]);
        let own_version = params["_meta"][VERSION].as_str();
        match method {
            Some("initialize") => headers.remove(VERSION_HEADER),
            Some(method) if version == MODERN || own_version.is_some() => {
                headers.set(VERSION_HEADER, http::encode(own_version.unwrap_or(version)));
                headers.set(METHOD_HEADER, http::encode(method));
                self.mirror(method, params, &mut headers);
            }
            _ => {}
        }
        headers
    }

    fn mirror(&self, method: &str, params: &Value, headers: &mut Headers) {
        let Some(name) = http::name_of(method, params) else {
            return;
        };
        headers.set(NAME_HEADER, http::encode(name));
        let known = lock(&self.header_params);
        for param in known
            .get(name)
            .filter(|_| method == "tools/call")
            .into_iter()
            .flatten()
        {
            if let Some(text) = param.text(&params["arguments"]) {
                headers.set(&param.header, http::encode(&text));
            }
        }
    }

    pub(super) async fn hand_on(&self, arrival: Arrival) {
        // It fails only once the session has ended.
        let _ = self.arrivals.send(arrival).await;
    }

    /// Records the violation, and gives the error of the request that it ends.
    pub(super) fn broken(&self, rule: &'static Rule, about: &str, why: String) -> HostError {
        self.cx.violation(rule, format!("{about}: {why}"));
        HostErrorKind::Protocol.because(why).recorded_as(rule)
    }

    /// The whole body, which is one message.
    pub(super) async fn body(
        &self,
        about: &str,
        response: &mut Response,
    ) -> Result<Vec<u8>, HostError> {
        let (mut body, limit) = (Vec::new(), self.limits.message);
        let promised = response
            .header("content-length")
            .and_then(|it| it.parse().ok());
        while body.len().max(promised.unwrap_or(0)) <= limit {
            match response.read().await {
                Ok(Some(bytes)) => body.extend_from_slice(&bytes),
                Ok(None) => return Ok(body),
                Err(why) => {
                    let why = format!("the body broke off after {} bytes: {why}", body.len());
                    return Err(self.broken(&rules::HTTP_RESPONSE, about, why));
                }
            }
        }
        let why = format!("the body is over {limit} bytes");
        Err(self.broken(&rules::HTTP_RESPONSE, about, why))
    }

    /// The start of a body, as far as it comes without delay.
    pub(super) async fn explanation(&self, response: &mut Response) -> Vec<u8> {
        let mut body = Vec::new();
        let reading = async {
            while body.len() < EXPLANATION
                && let Ok(Some(bytes)) = response.read().await
            {
                body.extend_from_slice(&bytes);
            }
        };
        self.cx.within("a body", self.limits.grace, reading).await;
        body
    }

    /// The error for a response whose status is no success, and that holds no reply.
    pub(super) fn refused(&self, response: &Response, body: &[u8]) -> HostError {
        let body = match body.trim_ascii() {
            [] => "it has no body".into(),
            body => quoted_excerpt(body),
        };
        let why = match (response.status(), response.header("www-authenticate")) {
            (401, Some(how)) => format!("it wants credentials, by {how:.200}: {body}"),
            (401, None) => format!("it wants credentials: {body}"),
            _ => body,
        };
        refusal(response.status(), why)
    }

    /// Records and parses a message. The inner error says why it is none.
    pub(super) fn parse(&self, bytes: &[u8]) -> Result<Result<Value, String>, HostError> {
        let full =
            || HostErrorKind::Protocol.because(self.cx.journal.failure().unwrap_or_default());
        if !self.cx.has_room_to_parse(bytes) {
            return Err(full());
        }
        let json = serde_json::from_slice(bytes);
        let had_room = match json {
            Ok(_) => self.cx.received(&String::from_utf8_lossy(bytes)),
            Err(_) => self.cx.received(&quoted_excerpt(bytes)),
        };
        let json = json.map_err(|_| format!("is not JSON in UTF-8: {}", quoted_excerpt(bytes)));
        had_room.then_some(json).ok_or_else(full)
    }
}

/// The content type, without its parameters.
pub(super) fn media_type(response: &Response) -> String {
    let whole = response.header("content-type").unwrap_or_default();
    let bare = whole.split(';').next().unwrap_or_default();
    bare.trim().to_ascii_lowercase()
}
