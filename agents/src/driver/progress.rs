//! The turn so far, as its signs tell it.

use rehearsal_vendors::requests::STEP;
use rehearsal_vendors::scripts;

use super::{LogEvent, ToolUse, Turn};

#[derive(Default)]
pub(super) struct Progress {
    pub(super) has_begun: bool,
    /// The model has answered, so this is no command that the agent handles alone.
    pub(super) has_answer: bool,
    pub(super) has_ended: bool,
    pub(super) turn: Turn,
    /// One for each of the turn's tools.
    calls: Vec<Call>,
    notice: Option<String>,
}

#[derive(Default)]
struct Call {
    id: String,
    has_run: bool,
    /// The reasons of the hooks that want it denied.
    objections: Vec<String>,
}

impl Progress {
    pub(super) fn take_in(&mut self, event: LogEvent) {
        if event == LogEvent::Began {
            (self.has_begun, self.has_ended) = (true, false);
        }
        // Until then, they are late ones of the last turn.
        if !self.has_begun {
            return;
        }
        match event {
            LogEvent::Call { id, .. }
            | LogEvent::Result { id, .. }
            | LogEvent::Objected { id, .. }
            | LogEvent::Denied(id)
                if id.ends_with(STEP) =>
            {
                (self.has_answer, self.has_ended) = (true, false)
            }
            LogEvent::InScript(mut event) => {
                let mut open = self
                    .calls
                    .iter()
                    .zip(&self.turn.tools)
                    .filter(|it| it.1.result.is_none());
                if let (Some((call, _)), LogEvent::Denied(id) | LogEvent::Ran(id)) =
                    (open.next(), &mut *event)
                {
                    id.clone_from(&call.id);
                    self.take_in(*event);
                }
            }
            LogEvent::Text(text) => {
                (self.has_answer, self.has_ended) = (true, false);
                // An error that a reply follows was retried.
                self.turn.error = None;
                self.turn.reply = text;
            }
            LogEvent::Call { id, name, input } => {
                (self.has_answer, self.has_ended) = (true, false);
                let (_, tool) = self.call(id);
                let program = input.as_str().or(input["code"].as_str());
                let inner = program.and_then(scripts::call_in);
                let inner = inner.map(|(name, input)| (name.to_owned(), input));
                (tool.name, tool.input) = inner.unwrap_or((name, input));
            }
            LogEvent::Result { id, text, is_error } => {
                let (call, tool) = self.call(id);
                if !call.objections.is_empty() {
                    let is_given = |reason: &String| text.contains(reason.trim());
                    tool.denied = is_error && call.objections.iter().any(is_given);
                    tool.is_error = is_error;
                }
                let outcome = scripts::outcome(&text).map(|it| it.1.to_owned());
                tool.result = Some(outcome.unwrap_or(text));
                tool.is_error |= is_error;
            }
            LogEvent::Denied(id) => {
                let (call, tool) = self.call(id);
                (tool.denied, tool.is_error) = (!call.has_run, true);
            }
            // A command that was left running can end in a later turn.
            LogEvent::Ran(id) if self.calls.iter().any(|call| call.id == id) => {
                let (call, tool) = self.call(id);
                (call.has_run, tool.denied) = (true, false);
            }
            LogEvent::Objected { id, reason } => {
                let (call, tool) = self.call(id);
                call.objections.push(reason);
                (tool.denied, tool.is_error) = (true, true);
            }
            LogEvent::Notice(text) => self.notice = Some(text),
            LogEvent::Failed => self.turn.error = self.notice.take().or(self.turn.error.take()),
            LogEvent::Error(text) => self.turn.error = Some(text),
            LogEvent::Interrupted => self.turn.interrupted = true,
            LogEvent::Ended => self.has_ended = true,
            _ => {}
        }
    }

    /// Takes in that a hook has asked to block this call. It was denied if it failed without running.
    pub(super) fn blocked(&mut self, id: &str) {
        for (call, tool) in self.calls.iter().zip(&mut self.turn.tools) {
            tool.denied |= call.id == id && tool.is_error && !call.has_run;
        }
    }

    fn call(&mut self, id: String) -> (&mut Call, &mut ToolUse) {
        let known = self.calls.iter().position(|call| call.id == id);
        let index = known.unwrap_or_else(|| {
            self.calls.push_mut(Call::default()).id = id;
            self.turn.tools.push(ToolUse::default());
            self.calls.len() - 1
        });
        (&mut self.calls[index], &mut self.turn.tools[index])
    }
}
