//! A byob backend, wire version 1. It rests on that host's source: the host itself was never run.

use rehearsal_wire::framing::Framing;
use serde_json::{Value, json};

use crate::engine::Tool;
use crate::engine::dialect::{
    Asking, Dialect, Flaws, Inbound, Intent, Opening, Outcome, UsedIds, name_in,
};
use crate::{Message, ViolationKind};

const LIMIT: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Backend {
    opening: Opening,
    ids: UsedIds,
}

impl Dialect for Backend {
    fn framing(&self) -> Framing {
        Framing::Lines
    }

    fn limit(&self) -> Option<usize> {
        Some(LIMIT)
    }

    fn read(&mut self, mut value: Value, len: usize, flaws: &mut Flaws) -> Option<Inbound> {
        if len > LIMIT {
            flaws.push((
                ViolationKind::Framing,
                format!("a line of {len} bytes is over the limit of {LIMIT}"),
            ));
        }
        let Some(kind) = value["type"].as_str().map(str::to_owned) else {
            flaws.push((
                ViolationKind::Malformed,
                "it is not an object with a `type`".into(),
            ));
            return None;
        };
        if matches!(&*kind, "request" | "cancel") && !value["id"].is_u64() {
            flaws.push((
                ViolationKind::Malformed,
                format!("the id of a `{kind}` is not an unsigned integer"),
            ));
        }
        let intent = match &*kind {
            "cancel" => Intent::Cancel(value["id"].clone()),
            "shutdown" => Intent::Shutdown,
            _ => Intent::Ordinary,
        };
        let (id, method, params) = match &*kind {
            "request" => (
                Some(value["id"].take()),
                name_in(&value, "method"),
                value["params"].take(),
            ),
            "event" => (None, name_in(&value, "event"), value),
            _ => (None, kind, value),
        };
        let name_if =
            |wanted, key| (id.is_some() && method == wanted).then(|| name_in(&params, key));
        let (tool, hook) = (name_if("tool", "name"), name_if("hook", "event"));
        let mut message = Message {
            id,
            method,
            params,
            tool,
            hook,
            ..Message::default()
        };
        self.opening.note("init", &mut message, flaws);
        self.ids.note(&message, flaws);
        Some(Inbound::Call(message, intent))
    }

    fn answer(
        &mut self,
        message: &Message,
        _: &[Tool],
        _: &mut Vec<(&'static str, Value)>,
    ) -> Option<Outcome> {
        Some(match &*message.method {
            "view" => Ok(json!({"view": {"type": "text", "text": "fake view"}})),
            "web" => Ok(message.params["msg"].clone()),
            "hook" => Ok(json!({"action": "continue"})),
            "deliver" => Ok(json!({"ref": format!("fake-{}", message.number)})),
            "pair_start" => Ok(
                json!({"link": "https://example.invalid/pair", "name": "fake", "instructions": "Send the code."}),
            ),
            "unpair" => Ok(Value::Null),
            "tool" => Err(format!("unknown tool: {}", name_in(&message.params, "name")).into()),
            other => Err(format!("unknown method: {other}").into()),
        })
    }

    fn arguments<'m>(&self, message: &'m Message) -> &'m Value {
        &message.params["args"]
    }

    fn chatter(&self, number: usize) -> (&'static str, Value) {
        ("log", json!({"text": format!("notification {number}")}))
    }

    fn reply(&self, _: &Message, id: Value, outcome: Outcome) -> Value {
        let mut reply = json!({"type": "reply", "id": id});
        match outcome {
            Ok(result) => reply["result"] = result,
            Err(error) => reply["error"] = error.message.into(),
        }
        reply
    }

    /// Its fields stand beside `type`. Anything but an object is taken for a `msg`.
    fn notification(&self, _: Option<&Message>, kind: &str, fields: Value) -> Option<Value> {
        let mut message = match fields {
            Value::Object(_) | Value::Null => fields,
            other => json!({"msg": other}),
        };
        message["type"] = kind.into();
        Some(message)
    }

    fn request(&self, _: Option<&Message>, _: Value, _: &str, _: Value) -> Result<Asking, String> {
        Err("in byob only the host makes requests".into())
    }

    fn replies_to<'v>(&self, message: &'v Value) -> Option<&'v Value> {
        message.get("id").filter(|_| message["type"] == "reply")
    }
}
