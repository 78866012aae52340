//! A reply as the bytes to send, with its fault worked in.

use std::sync::Arc;
use std::time::Duration;

use super::intake::Asked;
use crate::api::{Block, Events, Output};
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
        let (format, delivery) = (api.format(), &reply.delivery);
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
        // Without this parameter, Gemini streams one JSON list.
        let is_list = api == Api::Gemini && asked.received.head.query("alt") != Some("sse");
        match (&reply.content, output) {
            (Content::Status(status, message), _) => {
                let usual = || format!("{} (scripted)", reason(*status));
                response.set_error(api, *status, message.clone().unwrap_or_else(usual));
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
            response.spoil(api, fault);
        }
        response
    }

    fn set_body(&mut self, body: Vec<u8>) {
        self.len = Some(body.len());
        self.pieces = vec![body];
    }

    fn set_error(&mut self, api: Api, status: u16, message: String) {
        self.set_body(api.format().error(status, &message).to_string().into());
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

    fn spoil(&mut self, api: Api, fault: Fault) {
        let is_stream = self.len.is_none();
        match fault {
            Fault::CutAfter(events) | Fault::StallAfter(events) => self.shorten(events),
            Fault::EndAfter(events) if is_stream => self.shorten(events),
            Fault::ErrorAfter(events) if is_stream => {
                self.shorten(events);
                let event = api.format().error_event(OVERLOADED, self.pieces.len());
                self.pieces.push(event.into());
            }
            Fault::ErrorAfter(_) => {
                self.set_error(api, api.format().overloaded(), OVERLOADED.into())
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
