//! The turn so far, as its signs tell it.

use super::{Sign, ToolUse, Turn};

#[derive(Default)]
pub(super) struct Progress {
    pub(super) has_begun: bool,
    /// The model has answered, so this is no command that the agent handles alone.
    pub(super) has_answer: bool,
    pub(super) has_ended: bool,
    pub(super) turn: Turn,
    /// That of each of the turn's tools.
    ids: Vec<String>,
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
                let call = self.call(id);
                (call.name, call.input) = (name, input);
            }
            Sign::Result { id, text, is_error } => {
                let call = self.call(id);
                call.result = Some(text);
                call.is_error |= is_error;
            }
            Sign::Denied(id) => {
                let call = self.call(id);
                (call.denied, call.is_error) = (true, true);
            }
            Sign::Error(text) => self.turn.error = Some(text),
            Sign::Interrupted => self.turn.interrupted = true,
            Sign::Ended => self.has_ended = true,
            _ => {}
        }
    }

    fn call(&mut self, id: String) -> &mut ToolUse {
        match self.ids.iter().position(|known| *known == id) {
            Some(index) => &mut self.turn.tools[index],
            None => {
                self.ids.push(id);
                self.turn.tools.push_mut(ToolUse::default())
            }
        }
    }
}
