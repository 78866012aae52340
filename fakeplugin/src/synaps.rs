//! A Synaps extension, protocol version 1.

use rehearsal_wire::framing::Framing;
use rehearsal_wire::jsonrpc::{INVALID_PARAMS, no_such_method};
use serde_json::{Value, json};

use crate::engine::Tool;
use crate::engine::dialect::{
    Dialect, Flaws, Inbound, Intent, Opening, Outcome, UsedIds, name_in, read_jsonrpc,
};
use crate::{CallError, Message, ViolationKind};

const LIMIT: usize = 4 << 20;
const REPLY: &str = "fake reply";

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    /// Each with its models.
    pub(crate) providers: Vec<(String, Vec<String>)>,
    pub(crate) commands: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Extension {
    options: Options,
    opening: Opening,
    ids: UsedIds,
}

impl Extension {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            options,
            ..Self::default()
        }
    }

    fn capabilities(&self, tools: &[Tool]) -> Value {
        let tool = |tool: &Tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema});
        let model = |id| json!({"id": id, "capabilities": {"streaming": true, "tool_use": true}});
        let provider = |(id, models): &(String, Vec<String>)| {
            let (description, models) = (
                format!("The fake provider {id}"),
                Value::from_iter(models.iter().cloned().map(model)),
            );
            json!({"id": id, "display_name": id, "description": description, "models": models})
        };
        json!({
            "tools": Value::from_iter(tools.iter().map(tool)),
            "providers": Value::from_iter(self.options.providers.iter().map(provider)),
        })
    }
}

impl Dialect for Extension {
    fn framing(&self) -> Framing {
        Framing::ContentLength
    }

    fn limit(&self) -> Option<usize> {
        Some(LIMIT)
    }

    fn read(&mut self, value: Value, _: usize, flaws: &mut Flaws) -> Option<Inbound> {
        read_jsonrpc(value, flaws, |message, flaws| {
            self.opening.note("initialize", message, flaws);
            self.ids.note(message, flaws);
            if message.id.is_none() {
                flaws.push((
                    ViolationKind::Malformed,
                    format!(
                        "`{}` has no id, but a host sends only requests",
                        message.method
                    ),
                ));
            }
            match &*message.method {
                "tool.call" => message.tool = Some(name_in(&message.params, "name")),
                "hook.handle" => message.hook = Some(name_in(&message.params, "kind")),
                "shutdown" => return Intent::Shutdown,
                _ => {}
            }
            Intent::Ordinary
        })
    }

    fn answer(
        &mut self,
        message: &Message,
        tools: &[Tool],
        first: &mut Vec<(&'static str, Value)>,
    ) -> Option<Outcome> {
        let params = &message.params;
        let completion =
            || json!({"content": [{"type": "text", "text": REPLY}], "stop_reason": "end_turn"});
        let render =
            || json!({"render": {"rows": [{"label": "fake", "data": "fake"}], "cursor": 0}});
        Some(Ok(match &*message.method {
            "initialize" => {
                json!({"protocol_version": 1, "capabilities": self.capabilities(tools)})
            }
            "hook.handle" => json!({"action": "continue"}),
            "provider.complete" => completion(),
            "provider.stream" => {
                let events = [
                    json!({"type": "text", "delta": REPLY}),
                    json!({"type": "done"}),
                ];
                first.extend(events.map(|event| ("provider.stream.event", event)));
                completion()
            }
            "command.invoke" => {
                let args = params["args"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str);
                let text = args.fold(name_in(params, "command"), |text, arg| text + " " + arg);
                let events = [
                    json!({"kind": "text", "content": text}),
                    json!({"kind": "done"}),
                ];
                first.extend(events.map(|event| ("command.output", json!({"event": event}))));
                json!({"ok": true})
            }
            "info.get" => json!({"build": {"backend": "fake"}}),
            "sidecar.spawn_args" => json!({"args": []}),
            "settings.editor.open" | "settings.editor.key" => render(),
            "settings.editor.commit" => json!({"ok": true, "value": params["value"]}),
            "shutdown" => Value::Null,
            "tool.call" => {
                return Some(Err(CallError::new(
                    INVALID_PARAMS,
                    format!("unknown tool: {}", name_in(params, "name")),
                )));
            }
            other => return Some(Err(no_such_method(other))),
        }))
    }

    fn arguments<'m>(&self, message: &'m Message) -> &'m Value {
        &message.params["input"]
    }

    fn chatter(&self, number: usize) -> (&'static str, Value) {
        (
            "widget.upsert",
            json!({"id": "flood", "lines": [format!("notification {number}")]}),
        )
    }

    fn notification(
        &self,
        about: Option<&Message>,
        method: &str,
        mut params: Value,
    ) -> Option<Value> {
        if let (Some(call), Some(params), "command.output") =
            (about, params.as_object_mut(), method)
        {
            params
                .entry("request_id")
                .or_insert_with(|| call.params["request_id"].clone());
        }
        Some(rehearsal_wire::jsonrpc::call(None, method, params))
    }

    fn spoil_version(&self, result: &mut Value) -> bool {
        result
            .get_mut("protocol_version")
            .map(|version| *version = 999.into())
            .is_some()
    }
}
