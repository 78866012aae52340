//! The turn so far, as its signs tell it.

use super::{Sign, ToolUse, Turn};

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
    pub(super) fn take_in(&mut self, sign: Sign) {
        if sign == Sign::Began {
            (self.has_begun, self.has_ended) = (true, false);
        }
        // Until then, they are late ones of the last turn.
        if !self.has_begun {
            return;
        }
        match sign {
            Sign::Text(text) => {
                (self.has_answer, self.has_ended) = (true, false);
                // An error that a reply follows was retried.
                self.turn.error = None;
                self.turn.reply = text;
            }
            Sign::Call { id, name, input } => {
                (self.has_answer, self.has_ended) = (true, false);
                let (_, tool) = self.call(id);
                (tool.name, tool.input) = (name, input);
            }
            Sign::Result { id, text, is_error } => {
                let (call, tool) = self.call(id);
                if !call.objections.is_empty() {
                    let is_given = |reason: &String| text.contains(reason.trim());
                    tool.denied = is_error && call.objections.iter().any(is_given);
                    tool.is_error = is_error;
                }
                tool.result = Some(text);
                tool.is_error |= is_error;
            }
            Sign::Denied(id) => {
                let (call, tool) = self.call(id);
                (tool.denied, tool.is_error) = (!call.has_run, true);
            }
            // A command that was left running can end in a later turn.
            Sign::Ran(id) if self.calls.iter().any(|call| call.id == id) => {
                let (call, tool) = self.call(id);
                (call.has_run, tool.denied) = (true, false);
            }
            Sign::Objected { id, reason } => {
                let (call, tool) = self.call(id);
                call.objections.push(reason);
                (tool.denied, tool.is_error) = (true, true);
            }
            Sign::Notice(text) => self.notice = Some(text),
            Sign::Failed => self.turn.error = self.notice.take().or(self.turn.error.take()),
            Sign::Error(text) => self.turn.error = Some(text),
            Sign::Interrupted => self.turn.interrupted = true,
            Sign::Ended => self.has_ended = true,
            _ => {}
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
