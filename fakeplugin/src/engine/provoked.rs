//! Which of a host's violations the script itself has caused. Those are none.

use crate::{Fault, ViolationKind};

/// What one launch has done to its host.
#[derive(Default)]
pub(crate) struct Provoked {
    /// It wrote something that a host may answer, and that is no request on record.
    pub(crate) has_written_oddly: bool,
    /// A fault, a hold or an answer was aimed at the handshake, so a host may cancel that or try it again.
    pub(crate) has_spoiled_handshake: bool,
    /// It left its input unread, so a host may have given up inside a message.
    has_stalled: bool,
    /// It turned a request away or dropped its response, so a host may send that again.
    has_lost_a_request: bool,
}

impl Provoked {
    pub(crate) fn note(&mut self, fault: &Fault) {
        use Fault::*;
        match fault {
            Delay(_) | PauseReading(_) | StderrFlood { .. } => self.has_stalled = true,
            Noise(_) | Send(_) | EndlessLine | ReplyToNotification => self.has_written_oddly = true,
            Status(_) | Redirect(_) | Disconnect | EndStream => self.has_lost_a_request = true,
            fault => self.has_written_oddly |= super::shape::changes_reply(fault),
        }
    }

    /// `is_cut_off` says that the input ended inside the message.
    pub(crate) fn explains(&self, kind: ViolationKind, is_cut_off: bool) -> bool {
        match kind {
            ViolationKind::UnknownId => self.has_written_oddly,
            ViolationKind::Other => self.has_spoiled_handshake,
            ViolationKind::Framing | ViolationKind::Malformed => is_cut_off && self.has_stalled,
            ViolationKind::ReusedId => self.has_lost_a_request,
            ViolationKind::TooEarly | ViolationKind::Transport => false,
        }
    }
}
