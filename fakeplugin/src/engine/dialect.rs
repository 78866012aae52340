//! What a protocol has to say for itself. Adding one is a module that implements this, and a line
//! in `plugin/options.rs`.

use std::collections::HashSet;

use rehearsal_wire::framing::Framing;
use rehearsal_wire::jsonrpc::{self, CallError};
use serde_json::Value;

use super::Tool;
use crate::{Message, ViolationKind};

pub(crate) type Outcome = Result<Value, CallError>;

/// The host's mistakes in one message.
pub(crate) type Flaws = Vec<(ViolationKind, String)>;

pub(crate) enum Inbound {
    /// Its launch and number are still to be filled in.
    Call(Message, Intent),
    /// To a request of ours.
    Response(Value, Outcome),
}

/// What a call is for, beyond being answered.
#[derive(Debug, PartialEq)]
pub(crate) enum Intent {
    Ordinary,
    /// The protocol's own error comes before any scripted answer.
    Refuse(CallError),
    Cancel(Value),
    Shutdown,
    /// A call made again, with the answer to our request of this id.
    Resume(Value, Outcome),
}

/// How a request of ours reaches the host.
pub(crate) enum Asking {
    Send(Value),
    /// As this result of the call, which the host then makes again.
    InReply(Value),
}

/// One launch's side of the conversation.
pub(crate) trait Dialect: Send {
    fn framing(&self) -> Framing;

    /// The longest message that a host takes.
    fn limit(&self) -> Option<usize>;

    /// Reads a message of `len` bytes. `None` if it is not one.
    fn read(&mut self, value: Value, len: usize, flaws: &mut Flaws) -> Option<Inbound>;

    /// The answer of a fake with no script, and the notifications to send first. `None` is no reply.
    fn answer(
        &mut self,
        message: &Message,
        tools: &[Tool],
        first: &mut Vec<(&'static str, Value)>,
    ) -> Option<Outcome>;

    /// The arguments of a tool's call.
    fn arguments<'m>(&self, message: &'m Message) -> &'m Value;

    /// A notification that no host minds.
    fn chatter(&self, number: usize) -> (&'static str, Value);

    fn reply(&self, _to: &Message, id: Value, outcome: Outcome) -> Value {
        jsonrpc::response(id, outcome)
    }

    /// The message that carries a notification, which is `about` a call or not. `None` if the host
    /// has not asked for it.
    fn notification(&self, _about: Option<&Message>, method: &str, params: Value) -> Option<Value> {
        Some(jsonrpc::call(None, method, params))
    }

    /// Whether a notification goes only to the open calls that have subscribed to it.
    fn needs_subscription(&self, _method: &str, _params: &Value) -> bool {
        false
    }

    /// The message that carries such a notification to `call`, if that has subscribed.
    fn for_subscriber(&self, _call: &Message, _method: &str, _params: &Value) -> Option<Value> {
        None
    }

    /// Whether the host has been given the tools as they are described.
    fn has_listed_tools(&self) -> bool {
        false
    }

    fn request(
        &self,
        _about: Option<&Message>,
        id: Value,
        method: &str,
        params: Value,
    ) -> Result<Asking, String> {
        Ok(Asking::Send(jsonrpc::call(Some(id), method, params)))
    }

    /// What a tool's own outcome is as the call's.
    fn tool_outcome(&self, outcome: Outcome) -> Outcome {
        outcome
    }

    /// The id of the call that a plugin's message replies to.
    fn replies_to<'v>(&self, message: &'v Value) -> Option<&'v Value> {
        message
            .get("id")
            .filter(|_| message.get("method").is_none())
    }

    fn takes_batches(&self) -> bool {
        false
    }

    /// The notification that the list of tools has changed.
    fn tools_changed(&self) -> Option<&'static str> {
        None
    }

    /// Makes a handshake's result claim a version that does not exist. False if it claims none.
    fn spoil_version(&self, _result: &mut Value) -> bool {
        false
    }
}

/// Reads JSON-RPC, and has `call` fill in what the protocol knows about a call.
pub(crate) fn read_jsonrpc(
    value: Value,
    flaws: &mut Flaws,
    call: impl FnOnce(&mut Message, &mut Flaws) -> Intent,
) -> Option<Inbound> {
    let mut broken = Vec::new();
    let message = jsonrpc::read(value, &mut broken);
    flaws.extend(
        broken
            .into_iter()
            .map(|rule| (ViolationKind::Malformed, rule)),
    );
    Some(match message? {
        jsonrpc::Message::Response { id, outcome } => Inbound::Response(id, outcome),
        jsonrpc::Message::Call { id, method, params } => {
            let mut message = Message {
                id,
                method,
                params,
                ..Message::default()
            };
            let intent = call(&mut message, flaws);
            Inbound::Call(message, intent)
        }
    })
}

pub(crate) const CURSOR: &str = "from-";

/// The cursor of the page that starts at this item.
pub(crate) fn cursor(start: usize) -> String {
    format!("{CURSOR}{start}")
}

/// The text of a member that names something. A call that lacks it names "".
pub(crate) fn name_in(params: &Value, key: &str) -> String {
    params[key].as_str().unwrap_or_default().to_owned()
}

/// The ids that a launch has seen, where the protocol allows each only once.
#[derive(Debug, Default)]
pub(crate) struct UsedIds(HashSet<String>);

impl UsedIds {
    /// Says whether it was free.
    fn take(&mut self, id: &Value) -> bool {
        self.0.insert(id.to_string())
    }

    pub(crate) fn note(&mut self, message: &Message, flaws: &mut Flaws) {
        if let Some(id) = message.id.as_ref().filter(|id| !self.take(id)) {
            flaws.push((
                ViolationKind::ReusedId,
                format!("the id {id} was used before"),
            ));
        }
    }
}

/// Whether the opening message has come, where it is the only step of the handshake.
#[derive(Debug, Default)]
pub(crate) struct Opening(bool);

impl Opening {
    pub(crate) fn note(&mut self, opener: &str, message: &mut Message, flaws: &mut Flaws) {
        message.is_handshake = message.method == opener;
        message.is_too_early = !self.0 && !message.is_handshake;
        if message.is_handshake && std::mem::replace(&mut self.0, true) {
            flaws.push((
                ViolationKind::Other,
                format!("`{opener}` came a second time"),
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn an_id_is_free_once_in_whatever_order_ids_come() {
        let ids = [
            json!(0),
            json!(5),
            json!(3),
            json!("5"),
            json!(-1),
            json!(6),
        ];
        let mut used = super::UsedIds::default();
        assert!(ids.iter().all(|id| used.take(id)));
        assert!(ids.iter().all(|id| !used.take(id)));
    }
}
