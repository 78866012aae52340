//! The events of a stream or a command, gathered until its reply.

use std::collections::HashSet;

use rehearsal_wire::synaps::events::Event;
use serde::Serialize;
use serde_json::Value;

use super::settings::Settings;
use super::{CommandEvent, Completion, StreamEvent};
use crate::base::excerpt;

/// Past its budget, a command may still end its tasks with this much.
const RESERVE_BYTES: usize = 16 << 10;

/// All of a provider's stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Streamed {
    /// In order.
    pub events: Vec<StreamEvent>,
    /// The reply that ended it.
    pub completion: Completion,
}

impl Streamed {
    /// Its text events, joined: what the user sees.
    pub fn text(&self) -> String {
        let texts = self.events.iter().filter_map(|event| match event {
            StreamEvent::Text { text } => Some(&**text),
            _ => None,
        });
        texts.collect()
    }
}

/// All that a command gave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Invoked {
    /// Those that Synaps keeps, in order.
    pub events: Vec<CommandEvent>,
    /// The reply that ended it.
    pub result: Value,
}

/// What has been heard during one call.
#[derive(Debug, Default)]
pub(super) struct CallEvents {
    pub(super) id: u64,
    pub(super) method: String,
    request_id: Value,
    pub(super) stream: Vec<StreamEvent>,
    pub(super) command: Vec<CommandEvent>,
    bytes: usize,
    reserve_bytes: usize,
    started_tasks: HashSet<String>,
    ended_tasks: HashSet<String>,
    is_done: bool,
}

impl CallEvents {
    pub(super) fn new(id: u64, method: &str, params: &Value) -> Self {
        Self {
            id,
            method: method.into(),
            request_id: params["request_id"].clone(),
            ..Self::default()
        }
    }

    /// The error says why Synaps would lose the event, or a part of it.
    pub(super) fn hear(&mut self, event: Event, settings: &Settings) -> Result<(), String> {
        match (event, &*self.method) {
            (Event::Widget, _) => {}
            (Event::Stream(event), "provider.stream") => self.stream.push(event),
            (Event::Command(Some(id), _), "command.invoke") if self.request_id != id => {
                let (id, open) = (excerpt(id), &self.request_id);
                return Err(format!("its `request_id` is {id:?}, not {open}"));
            }
            (Event::Command(_, event), "command.invoke") => self.keep(event, settings)?,
            (Event::Stream(_), _) => return Err("no provider.stream is open".into()),
            (Event::Command(..), _) => return Err("no command.invoke is open".into()),
        }
        Ok(())
    }

    fn keep(&mut self, mut event: CommandEvent, settings: &Settings) -> Result<(), String> {
        let most_events = settings.limits.command_events;
        let most_bytes = settings.limits.command_bytes;
        let (size, room) = (size_of_text(&event), most_bytes - self.bytes);
        let has_place = self.command.len() < most_events;
        let over = || format!("the command is past {most_events} events or {most_bytes} bytes");
        let mut outcome = Ok(());
        match &mut event {
            CommandEvent::Done if self.is_done => return Err("the command is done already".into()),
            CommandEvent::TaskDone { id, .. } if self.ended_tasks.contains(id) => {
                return Err("the task is done already".into());
            }
            CommandEvent::Done => {}
            _ if has_place && size <= room => self.bytes += size,
            CommandEvent::TaskDone { id, .. }
                if self.started_tasks.contains(id)
                    && self.reserve_bytes + size <= RESERVE_BYTES =>
            {
                self.reserve_bytes += size;
            }
            CommandEvent::Text { content }
            | CommandEvent::System { content }
            | CommandEvent::Error { content }
                if has_place && room > 0 =>
            {
                content.truncate(content.floor_char_boundary(room));
                self.bytes += content.len();
                outcome = Err(over());
            }
            _ => return Err(over()),
        }
        match &event {
            CommandEvent::Done => self.is_done = true,
            CommandEvent::TaskStart { id, .. } => _ = self.started_tasks.insert(id.clone()),
            CommandEvent::TaskDone { id, .. } => _ = self.ended_tasks.insert(id.clone()),
            _ => {}
        }
        self.command.push(event);
        outcome
    }
}

fn size_of_text(event: &CommandEvent) -> usize {
    use CommandEvent::*;
    match event {
        Text { content } | System { content } | Error { content } => content.len(),
        Table { headers, rows } => (rows.iter().flatten().chain(headers).map(String::len)).sum(),
        TaskStart { id, label, .. } => id.len() + label.len(),
        TaskLog { id, line } => id.len() + line.len(),
        TaskUpdate { id, message, .. } | TaskDone { id, error: message } => {
            id.len() + message.as_ref().map_or(0, String::len)
        }
        _ => 0,
    }
}
