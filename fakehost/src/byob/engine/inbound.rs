//! What the backend sends.

use std::sync::Arc;

use rehearsal_wire::byob::manifest::EVENTS;
use rehearsal_wire::byob::shapes;
use serde_json::Value;

use super::{Engine, State};
use crate::base::{Frames, HostError};
use crate::byob::Phase;
use crate::byob::rules::{CLEAN_STDOUT, LINE_LIMIT, MESSAGES, REPLY_ID, SUBSCRIPTIONS};

const LINE_CHARS_SHOWN: usize = 200;

fn first_chars(text: &str) -> String {
    text.chars().take(LINE_CHARS_SHOWN).collect()
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

impl Engine {
    /// Reads a process's stdout to its end.
    pub(super) async fn read(self: &Arc<Self>, generation: u64, mut frames: Frames) {
        let mut is_inside_a_long_line = false;
        while let Some(frame) = frames.next().await {
            let line = frame.piece.raw.strip_suffix(b"\n");
            let was_inside = std::mem::replace(&mut is_inside_a_long_line, line.is_none());
            let line = line.unwrap_or(&frame.piece.raw);
            if was_inside || line.trim_ascii().is_empty() && line.len() <= self.options.line_limit {
                continue;
            }
            self.hear(generation, |state| match frame.json {
                _ if line.len() > self.options.line_limit => self.drop_oversize(state, line),
                Ok(message @ Value::Object(_)) => self.take(state, message, line.len()),
                json => self.drop_noise(state, line, json.err()),
            });
        }
    }

    pub(super) fn take_native(self: &Arc<Self>, generation: u64, message: Value) {
        let text = message.to_string();
        self.hear(generation, |state| {
            if text.len() > self.options.line_limit {
                return self.drop_oversize(state, text.as_bytes());
            }
            self.cx.received(&text);
            if message.is_object() {
                return self.take(state, message, text.len());
            }
            let evidence = format!("a message is not an object: {}", first_chars(&text));
            self.cx.violation(&MESSAGES, evidence);
        });
    }

    /// A backend that has crashed is not heard any more, though a thread of it may live on.
    fn hear(&self, generation: u64, take: impl FnOnce(&mut State)) {
        self.change(|state| {
            let is_up = matches!(state.phase, Phase::Running | Phase::Stopped);
            if is_up && state.generation == generation {
                take(state);
            }
        });
    }

    fn drop_oversize(self: &Arc<Self>, state: &mut State, line: &[u8]) {
        let start = String::from_utf8_lossy(&line[..line.len().min(80)]);
        let limit = self.options.line_limit;
        let fault = format!("a message over {limit} bytes was dropped: {start}…");
        self.breach(state, &LINE_LIMIT, &fault);
    }

    fn drop_noise(self: &Arc<Self>, state: &mut State, line: &[u8], why: Option<String>) {
        let line = String::from_utf8_lossy(line);
        let line = line.strip_suffix('\r').unwrap_or(&line);
        let why = match why {
            _ if line.starts_with('\u{feff}') => "it starts with a byte order mark".into(),
            why => why.unwrap_or("it is not an object".into()),
        };
        self.remark("stdout", line);
        let fault = format!(
            "stdout is for protocol messages, and {why}: {}",
            first_chars(line)
        );
        self.breach(state, &CLEAN_STDOUT, &fault);
    }

    fn take(self: &Arc<Self>, state: &mut State, message: Value, size: usize) {
        if message["type"] == "reply" {
            return self.take_reply(state, message);
        }
        if let Err(flaw) = shapes::message(&message, size) {
            self.cx.violation(&MESSAGES, flaw);
        }
        if message["type"] == "view" {
            let declared = self.plugin.manifest.as_ref().map(|it| &*it.views);
            if let Err(flaw) = shapes::addressed_view(&message, declared) {
                self.breach(state, &MESSAGES, &flaw);
            }
        }
        match message["type"].as_str().unwrap_or_default() {
            "log" => self.remark("log", message["text"].as_str().unwrap_or_default()),
            "fault" => self.fault(state, &message.get("text").map(text_of).unwrap_or_default()),
            "subscribe" => self.subscribe(state, &message["events"], true),
            "unsubscribe" => self.subscribe(state, &message["events"], false),
            _ => self.hand_on(state, message, size),
        }
    }

    fn take_reply(self: &Arc<Self>, state: &mut State, mut reply: Value) {
        let Some(id) = reply["id"].as_u64() else {
            let shown = first_chars(&reply.to_string());
            let fault = format!("a reply without a numeric id: {shown}");
            return self.breach(state, &REPLY_ID, &fault);
        };
        if !state.unanswered.remove(&id) {
            let evidence = if (1..state.next_id).contains(&id) {
                format!("a second reply to request {id}")
            } else {
                format!("a reply to request {id}, which was never made")
            };
            return self.cx.violation(&REPLY_ID, evidence);
        }
        let outcome = match &reply["error"] {
            Value::Null => Ok(reply["result"].take()),
            error => Err(self.with_stderr(HostError::from_reply(text_of(error).into()))),
        };
        state.replies.settle(&id, outcome);
    }

    fn subscribe(self: &Arc<Self>, state: &mut State, events: &Value, is_wanted: bool) {
        let listed = events.as_array().into_iter().flatten();
        let names = listed.filter_map(Value::as_str);
        let (known, unknown): (Vec<_>, Vec<_>) = names.partition(|name| EVENTS.contains(name));
        for name in known {
            if is_wanted {
                state.subscribed.insert(name.into())
            } else {
                state.subscribed.remove(name)
            };
        }
        if !unknown.is_empty() {
            let (unknown, known) = (first_chars(&unknown.join(", ")), EVENTS.join(", "));
            let fault = format!("no such engine events: {unknown}; there are {known}");
            self.breach(state, &SUBSCRIPTIONS, &fault);
        }
    }
}
