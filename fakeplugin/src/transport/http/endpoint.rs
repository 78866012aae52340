//! The life of a request: it is read, held to the transport's rules, and given to its launch.

use std::sync::Arc;
use std::time::Duration;

use rehearsal_support::{lock, runtime};
use rehearsal_wire::http::{CALLER_LEFT, Connection, Head, Refusal};
use rehearsal_wire::jsonrpc::{self, CallError};
use rehearsal_wire::mcp::http::{
    EVENT_STREAM, JSON, LAST_EVENT_HEADER, SESSION_HEADER, VERSION_HEADER,
};
use rehearsal_wire::mcp::{HEADER_MISMATCH, LEGACY, MODERN};
use serde_json::Value;

use super::launch::Launch;
use super::response::{Purpose, Response};
use super::writer::Writer;
use super::{PATH, Shared, headers};
use crate::ViolationKind::{self, Framing, Malformed, Transport};
use crate::catalogue::Moment;
use crate::engine::Record;
use crate::engine::dialect::Flaws;
use crate::engine::intake::{Arrival, parse, with_input};
use crate::engine::transport::Outlet;
use crate::mcp::{claims_modern, has_modern_meta};
use crate::{Era, Violation};

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
/// A host's timer may be this much ahead of our clock.
const TIMER_SLACK: Duration = Duration::from_millis(10);

/// A request that reaches no launch.
struct Refused {
    status: u16,
    code: i64,
    why: String,
    /// The kind of rule that it breaks. With none, a host is free to try it.
    breaks: Option<ViolationKind>,
}

impl Refused {
    fn new(status: u16, why: impl Into<String>) -> Self {
        Self {
            status,
            code: INVALID_REQUEST,
            why: why.into(),
            breaks: None,
        }
    }

    fn breaking(self, kind: ViolationKind) -> Self {
        Self {
            breaks: Some(kind),
            ..self
        }
    }
}

pub(super) async fn serve(mut connection: Connection, shared: Arc<Shared>) {
    loop {
        let (head, body) = tokio::select! {
            biased;
            () = shared.service_ended() => return shared.port_settled().await,
            request = read(&mut connection, shared.body_limit) => match request {
                Some(request) => request,
                None => return,
            },
        };
        let is_last = body.is_err() || head.is_http_1_0 || head.header_is("connection", "close");
        let mut writer = Writer::new(&mut connection, &shared, &head, is_last);
        let request = Request {
            shared: &shared,
            head: &head,
        };
        let sent = match body.and_then(|body| request.route(body)) {
            Ok(Some(response)) => response.send(&mut writer).await,
            Ok(None) => writer.status(200).await,
            Err(refused) => {
                let (status, body) = (refused.status, request.refuse(refused));
                writer.json(status, &body).await
            }
        };
        if sent.is_none() {
            shared.port_settled().await;
            return connection.linger().await;
        }
    }
}

/// `None` once the host has left.
async fn read(
    connection: &mut Connection,
    limit: usize,
) -> Option<(Head, Result<Vec<u8>, Refused>)> {
    let refused = |Refusal { status, why }| Refused::new(status, why).breaking(Framing);
    let head = match connection.head().await? {
        Ok(head) => head,
        Err(refusal) => return Some((Head::default(), Err(refused(refusal)))),
    };
    let body = match connection.body(&head, limit).await {
        Err(refusal) if refusal.why == CALLER_LEFT => return None,
        Err(Refusal {
            status: status @ 413,
            ..
        }) => {
            let why = format!(
                "the body is over the limit of {limit} bytes; REHEARSAL_REQUEST_MIB raises it"
            );
            Err(Refusal { status, why })
        }
        body => body,
    };
    Some((head, body.map_err(refused)))
}

struct Request<'a> {
    shared: &'a Shared,
    head: &'a Head,
}

impl Request<'_> {
    /// `None` if there is no more to say than that it was done.
    fn route(&self, body: Vec<u8>) -> Result<Option<Response>, Refused> {
        self.admit()?;
        let has_session =
            self.shared.era != Era::Modern && self.head.header(SESSION_HEADER).is_some();
        match &*self.head.method {
            "POST" => self.post(body).map(Some),
            "GET" if has_session => self.get().map(Some),
            "DELETE" if has_session => {
                let launch = self.session()?;
                self.record(200);
                launch.session.end();
                Ok(None)
            }
            _ => Err(Refused::new(405, "outside a session, only POST is allowed")),
        }
    }

    fn admit(&self) -> Result<(), Refused> {
        let token = self.shared.token.as_deref();
        let mut query = self.head.target.split(['?', '&']).skip(1);
        Err(if self.shared.script.is_full() {
            Refused::new(503, "the fake's journal is full")
        } else if headers::has_foreign_origin(self.head) {
            Refused::new(403, "the `Origin` is not on loopback")
        } else if self.head.path() != PATH {
            Refused::new(404, format!("the endpoint is {PATH}"))
        } else if query.any(|pair| pair.split_once('=').is_some_and(|it| Some(it.1) == token)) {
            Refused::new(400, "the token may not be in the URL").breaking(Transport)
        } else if token.is_some_and(|token| !headers::bears(self.head, token)) {
            Refused::new(401, "`Authorization` is missing or wrong")
        } else {
            return Ok(());
        })
    }

    fn require(&self, status: u16, header: &str, media_type: &str) -> Result<(), Refused> {
        if headers::lists(self.head, header, media_type) {
            return Ok(());
        }
        let why = format!(
            "the header `{header}` of a {} has to list {media_type}",
            self.head.method
        );
        Err(Refused::new(status, why).breaking(Transport))
    }

    /// The legacy session that it names.
    fn session(&self) -> Result<Arc<Launch>, Refused> {
        let broken = |status, why| Refused::new(status, why).breaking(Transport);
        let id = (self.head.header(SESSION_HEADER))
            .ok_or_else(|| broken(400, format!("the header `{SESSION_HEADER}` is missing")))?;
        let launch = lock(&self.shared.sessions).get(id).cloned();
        let launch =
            launch.ok_or_else(|| broken(404, format!("no session was given the id {id:?}")))?;
        if launch.session.is_over() {
            return Err(Refused::new(404, "the session has ended"));
        }
        // Gemini CLI sends none, and the specification lets a server take that.
        match self.head.header(VERSION_HEADER) {
            Some(version) if !LEGACY.contains(&version) => {
                let why = format!(
                    "the header `{VERSION_HEADER}` is {version:?}, which is no revision with sessions"
                );
                let is_provoked = lock(&launch.session.provoked).has_spoiled_handshake;
                Err(Refused {
                    breaks: (!is_provoked).then_some(Transport),
                    ..Refused::new(400, why)
                })
            }
            _ => Ok(launch),
        }
    }

    fn get(&self) -> Result<Response, Refused> {
        self.require(406, "accept", EVENT_STREAM)?;
        let launch = self.session()?;
        let session = launch.session.clone();
        self.record(200);
        let last_event = self.head.header(LAST_EVENT_HEADER);
        let Some(rest) = last_event.and_then(|id| lock(&launch.interrupted).remove(id)) else {
            let (outlet, queue) = Outlet::new();
            runtime::start(async move { session.reach(Moment::Get, &outlet).await });
            return Ok(Response::new(launch, Purpose::Listen, queue));
        };
        if rest.at.elapsed() + TIMER_SLACK < rest.retry {
            let why = format!(
                "a stream was resumed before its `retry` of {:?} was over",
                rest.retry
            );
            session.record_flaws(vec![(Transport, why)], None);
        }
        Ok(Response::resumed(launch, rest))
    }

    fn post(&self, body: Vec<u8>) -> Result<Response, Refused> {
        self.require(406, "accept", JSON)?;
        self.require(406, "accept", EVENT_STREAM)?;
        self.require(415, "content-type", JSON)?;
        let malformed = |why: &str| Refused::new(400, with_input(why, &body)).breaking(Malformed);
        let (text, value) = parse(&body).map_err(|why| Refused {
            code: PARSE_ERROR,
            ..malformed(&why)
        })?;
        let messages = value
            .as_array()
            .map_or(std::slice::from_ref(&value), |all| all);
        let is_message =
            |it: &Value| it["method"].is_string() || it.get("result").or(it.get("error")).is_some();
        if messages.is_empty() || !messages.iter().all(is_message) {
            return Err(malformed("it is no request, notification or response"));
        }
        let launch = self.launch_for(&value)?;
        let session = launch.session.clone();
        if value.is_array() && !session.dialect().takes_batches() {
            return Err(malformed("this revision has no batches"));
        }
        let (mut flaws, mut refusal) = (Flaws::new(), None);
        let purpose = if !messages.iter().any(is_request) {
            Purpose::Accept
        } else if session.transport.is_stateless() {
            refusal = self.mismatch(&launch, &value, &mut flaws);
            Purpose::Modern {
                has_meta: has_modern_meta(&value["params"]),
            }
        } else if value["method"] == "initialize" {
            Purpose::Initialize
        } else {
            Purpose::Legacy
        };
        let (outlet, queue) = Outlet::new();
        let headers = headers::recorded(self.head, self.shared.token.as_deref());
        let text = text.to_owned();
        runtime::start(async move {
            let arrival = Arrival {
                raw: text.as_bytes(),
                outlet: &outlet,
                headers,
                refusal,
            };
            session.take(&text, value, flaws, &arrival).await;
        });
        Ok(Response::new(launch, purpose, queue))
    }

    fn launch_for(&self, message: &Value) -> Result<Arc<Launch>, Refused> {
        let method = message["method"].as_str().unwrap_or_default();
        let session = self.head.header(SESSION_HEADER);
        let opens_session = method == "initialize" && !claims_modern(method, &message["params"]);
        let has_modern_header = self.head.header(VERSION_HEADER) == Some(MODERN);
        // The modern revision asks for no headers on a notification.
        let is_modern_notification = || {
            let is_of_both_eras = !matches!(method, "" | "notifications/initialized");
            is_of_both_eras && !is_request(message) && lock(&self.shared.stateless).is_some()
        };
        let is_modern = claims_modern(method, &message["params"])
            || (session.is_none()
                && !opens_session
                && (has_modern_header || is_modern_notification()));
        match (self.shared.era, is_modern) {
            (Era::Modern, _) | (Era::Both, true) if method.is_empty() => {
                let why = "a modern host may send no response and no batch";
                Err(Refused::new(400, why).breaking(Transport))
            }
            (Era::Modern, _) | (Era::Both, true) => Ok(self.shared.stateless_launch()),
            // The probe of a host of both eras, which now falls back.
            (_, true) => Err(Refused::new(
                400,
                "there is no session; send `initialize` first",
            )),
            _ if opens_session && session.is_none() => Ok(self.shared.open_session()),
            _ if opens_session => {
                let why = format!(
                    "`initialize` opens a new session, so it may not have `{SESSION_HEADER}`"
                );
                Err(Refused::new(400, why).breaking(Transport))
            }
            _ => self.session(),
        }
    }

    /// The error for a modern request whose headers differ from its body.
    fn mismatch(&self, launch: &Launch, request: &Value, flaws: &mut Flaws) -> Option<CallError> {
        let (method, params) = (request["method"].as_str()?, &request["params"]);
        if !has_modern_meta(params) {
            return None;
        }
        let of_arguments = || {
            let tools = lock(&self.shared.script.tools);
            let tool = tools
                .iter()
                .find(|tool| method == "tools/call" && params["name"] == tool.name)?;
            headers::argument_mismatch(self.head, &tool.schema, &params["arguments"])
        };
        let (why, is_hosts_fault) = match headers::standard_mismatch(self.head, method, params) {
            Some(why) => (why, true),
            // A host that has not seen the schema is to list the tools now, and try again.
            None => (of_arguments()?, launch.session.dialect().has_listed_tools()),
        };
        flaws.extend(is_hosts_fault.then(|| (Transport, why.clone())));
        Some(CallError::new(HEADER_MISMATCH, why))
    }

    /// Records a refusal, and gives the body that explains it.
    fn refuse(&self, refused: Refused) -> String {
        let why = headers::without_token(&refused.why, self.shared.token.as_deref());
        let session = self.head.header(SESSION_HEADER);
        let launch =
            session.and_then(|id| Some(lock(&self.shared.sessions).get(id)?.session.launch));
        let detail = why.clone();
        self.shared.script.record(match refused.breaks {
            Some(kind) => Record::Violation(Violation {
                launch: launch.unwrap_or(0),
                kind,
                detail,
            }),
            None => Record::Note {
                text: format!("refuses a request: {detail}"),
            },
        });
        self.record(refused.status);
        let mut error = jsonrpc::response(Value::Null, Err(CallError::new(refused.code, why)));
        error.as_object_mut().map(|error| error.remove("id"));
        error.to_string()
    }

    fn record(&self, status: u16) {
        let token = self.shared.token.as_deref();
        self.shared.script.record(Record::Http {
            method: self.head.method.clone(),
            target: headers::without_token(&self.head.target, token),
            headers: headers::recorded(self.head, token),
            status,
        });
    }
}

fn is_request(message: &Value) -> bool {
    message["method"].is_string() && !message["id"].is_null()
}
