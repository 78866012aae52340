//! A reply as the bytes to send, with its fault worked in.

use std::sync::Arc;
use std::time::Duration;

use rehearsal_wire::apis::{Breach, rules};
use serde_json::{Value, json};

use super::intake::Asked;
use crate::api::{Block, Events, Output, format};
use crate::script::hold::HoldPoint;
use crate::script::reply::Content;
use crate::{Answer, Api, Fault, Reply};

const JSON: &str = "application/json";
const EVENT_STREAM: &str = "text/event-stream";
const OVERLOADED: &str = "Overloaded";

pub(super) struct Response {
    pub(super) answer: Answer,
    /// Whether there is a status line at all.
    pub(super) has_head: bool,
    pub(super) content_type: &'static str,
    pub(super) headers: Vec<(String, String)>,
    /// The `content-length`. A stream has none.
    pub(super) len: Option<usize>,
    pub(super) pieces: Vec<Vec<u8>>,
    /// How many pieces can be sent without ending the reply.
    pub(super) before_end: usize,
    pub(super) ending: Ending,
    pub(super) delay: Option<Duration>,
    pub(super) pace: Option<Duration>,
    pub(super) hold_points: Vec<Arc<HoldPoint>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Whole,
    Cut,
    Stall,
}

impl Response {
    /// `output` is what the reply's pieces came to, if it has any.
    pub(super) fn of(api: Api, asked: &Asked, reply: &Reply, output: Option<Output>) -> Self {
        let (format, delivery) = (format(api), &reply.delivery);
        let mut response = Self {
            answer: output.as_ref().map(answer).unwrap_or_default(),
            has_head: true,
            content_type: JSON,
            headers: delivery.headers.clone(),
            len: None,
            pieces: Vec::new(),
            before_end: 0,
            ending: Ending::Whole,
            delay: delivery.delay,
            pace: delivery.pace,
            hold_points: Vec::new(),
        };
        let mut pause = delivery.retry_after;
        // Without this parameter, Gemini streams one JSON list.
        let is_list = api == Api::Gemini && asked.received.head.query("alt") != Some("sse");
        match (&reply.content, output) {
            (Content::Status(status, message), _) => {
                let usual = || format!("{} (scripted)", reason(*status));
                let message = message.clone().unwrap_or_else(usual);
                response.set_error(api, asked, (*status, message), |error| {
                    if let Some(pause) = pause.take_if(|_| api == Api::Gemini) {
                        let kind = "type.googleapis.com/google.rpc.RetryInfo";
                        let delay = format!("{}s", pause.as_secs_f64());
                        error["details"] = json!([{"@type": kind, "retryDelay": delay}]);
                    }
                });
            }
            (Content::Raw(status, body), _) => {
                response.answer.status = *status;
                response.set_body(body.clone());
                if asked.input.stream && *status == 200 && !is_list {
                    response.content_type = EVENT_STREAM;
                }
            }
            (_, Some(output)) if asked.input.stream && is_list => {
                response.set_body(format!("[{}]", format.whole(&output)).into());
            }
            (_, Some(output)) if asked.input.stream => {
                let Events { all, before_end } = format.stream(&output);
                response.content_type = EVENT_STREAM;
                response.pieces = all.into_iter().map(String::into_bytes).collect();
                response.before_end = before_end;
            }
            (_, Some(output)) => response.set_body(format.whole(&output).to_string().into()),
            (_, None) => {}
        }
        if let Some(fault) = delivery.fault {
            response.spoil(api, asked, fault);
        }
        if let Some(millis) = pause.map(|it| it.as_millis()) {
            response.add_header("retry-after", millis.div_ceil(1000).to_string());
            response.add_header("retry-after-ms", millis.to_string());
        }
        if let Some(name) = format.request_id_header() {
            response.add_header(name, request_id(asked));
        }
        response
    }

    /// What the vendor answers to a request that breaks one of its rules.
    pub(super) fn refusal(api: Api, asked: &Asked, breach: &Breach) -> Self {
        let is_too_large = breach.rule == rules::anthropic::BODY_SIZE;
        let status = if is_too_large { 413 } else { 400 };
        let mut response = Self::of(api, asked, &Reply::status(status), None);
        response.set_error(api, asked, (status, breach.message.clone()), |error| {
            if let Some((param, code)) = &breach.details {
                (error["param"], error["code"]) = (json!(param), json!(code));
            }
        });
        response
    }

    /// Unless the script has given one of that name.
    fn add_header(&mut self, name: &str, value: String) {
        if self.headers.iter().all(|(own, _)| own != name) {
            self.headers.push((name.into(), value));
        }
    }

    fn set_body(&mut self, body: Vec<u8>) {
        self.len = Some(body.len());
        self.pieces = vec![body];
    }

    /// `amend` gets the body's `error`.
    fn set_error(
        &mut self,
        api: Api,
        asked: &Asked,
        (status, message): (u16, String),
        amend: impl FnOnce(&mut Value),
    ) {
        let mut body = format(api).error(status, &message);
        amend(&mut body["error"]);
        if api == Api::Anthropic {
            body["request_id"] = request_id(asked).into();
        }
        self.set_body(body.to_string().into());
        self.answer = Answer {
            status,
            error: Some(message),
            ..Answer::default()
        };
    }

    /// Keeps the first `events`, or half of a body that has none.
    fn shorten(&mut self, events: usize) {
        match (self.len, self.pieces.first_mut()) {
            (Some(len), Some(body)) => body.truncate(len / 2),
            _ => self.pieces.truncate(events.min(self.before_end)),
        }
    }

    fn spoil(&mut self, api: Api, asked: &Asked, fault: Fault) {
        let is_stream = self.len.is_none();
        match fault {
            Fault::CutAfter(events) | Fault::StallAfter(events) => self.shorten(events),
            Fault::EndAfter(events) if is_stream => self.shorten(events),
            Fault::ErrorAfter(events) if is_stream => {
                self.shorten(events);
                let event = format(api).error_event(OVERLOADED, self.pieces.len());
                self.pieces.push(event.into());
            }
            Fault::ErrorAfter(_) => {
                let error = (format(api).overloaded(), OVERLOADED.into());
                self.set_error(api, asked, error, |_| {});
            }
            Fault::Malformed if is_stream => {
                self.pieces.truncate(1);
                for event in &mut self.pieces {
                    let text = String::from_utf8_lossy(event);
                    let start = text.find('{').unwrap_or_default();
                    let half = &text[..text.floor_char_boundary(start.midpoint(text.len()))];
                    *event = format!("{half}\n\n").into();
                }
            }
            Fault::EndAfter(_) | Fault::Malformed => {
                self.shorten(0);
                self.len = self.len.map(|len| len / 2);
            }
            Fault::Empty | Fault::Stall | Fault::Disconnect => {
                self.pieces.clear();
                self.len = self.len.map(|_| 0);
                self.has_head = fault == Fault::Empty;
            }
        }
        self.ending = match fault {
            Fault::CutAfter(_) | Fault::Disconnect => Ending::Cut,
            Fault::StallAfter(_) | Fault::Stall => Ending::Stall,
            _ => Ending::Whole,
        };
        self.before_end = self.before_end.min(self.pieces.len());
        self.answer.fault = Some(fault);
        if !self.has_head {
            self.answer.status = 0;
        }
    }

    /// Whether its bytes hold all of its answer. Of the faults, only an error status does.
    pub(super) fn is_whole(&self) -> bool {
        let is_error_status = matches!(self.answer.fault, Some(Fault::ErrorAfter(_)));
        self.answer.fault.is_none() || is_error_status && self.len.is_some()
    }
}

fn request_id(asked: &Asked) -> String {
    format!("req_{}", asked.received.number)
}

fn answer(output: &Output) -> Answer {
    let mut answer = Answer {
        status: 200,
        stop: Some(output.stop),
        ..Answer::default()
    };
    for block in &output.blocks {
        match block {
            Block::Text(text) => answer.text += text,
            Block::Thinking(text) => answer.thinking += text,
            Block::Call { call, .. } => answer.tool_calls.push(call.clone()),
        }
    }
    answer
}

pub(super) fn reason(status: u16) -> &'static str {
    match status {
        200 => "OK",
        400 => "Bad Request",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "Not Found",
        408 => "Request Timeout",
        413 => "Content Too Large",
        429 => "Too Many Requests",
        500 => "Internal Server Error",
        502 => "Bad Gateway",
        503 => "Service Unavailable",
        504 => "Gateway Timeout",
        529 => OVERLOADED,
        ..400 => "Status",
        _ => "Error",
    }
}
