//! An MCP server of both eras: the legacy one with its handshake, and the modern one, in which each
//! request states its version.

mod content;
mod params;

use rehearsal_wire::framing::Framing;
use rehearsal_wire::jsonrpc::{self, INVALID_PARAMS, no_such_method};
use rehearsal_wire::mcp::{
    ACKNOWLEDGED, CAPABILITIES, Era, LEGACY, MODERN, SERVER_INFO, SUBSCRIBABLE, SUBSCRIPTION,
    TOOLS_CHANGED, UNSUPPORTED_VERSION, VERSION, WITH_BATCHES,
};
use serde_json::{Value, json};

use crate::engine::Tool;
use crate::engine::dialect::{
    Asking, Dialect, Flaws, Inbound, Intent, Outcome, UsedIds, name_in, read_jsonrpc,
};
use crate::{CallError, Message, ViolationKind};

/// The key of our one request in an `input_required` result.
const INPUT: &str = "input";
/// The start of our `requestState`, which tells it from that of a scripted answer or a real plugin.
const STATE: &str = "fake-request-";

/// The settings that only an MCP fake has.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) era: Era,
    pub(crate) page_size: Option<usize>,
    /// Each a URI or a name, and a text.
    pub(crate) resources: Vec<(String, String)>,
    pub(crate) prompts: Vec<(String, String)>,
}

#[derive(Default)]
pub(crate) struct Server {
    options: Options,
    /// What `initialize` agreed on.
    version: Option<&'static str>,
    is_initialized: bool,
    initialize_id: Option<Value>,
    /// Whether the host's last request was modern.
    is_modern: bool,
    ids: UsedIds,
    has_listed_tools: bool,
}

impl Server {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            is_modern: options.era == Era::Modern,
            options,
            ..Self::default()
        }
    }

    fn is_modern(&self, message: &Message) -> bool {
        match self.options.era {
            Era::Both => claims_modern(&message.method, &message.params),
            era => era == Era::Modern,
        }
    }

    fn read_notification(&mut self, message: &Message, flaws: &mut Flaws) -> Intent {
        match &*message.method {
            "notifications/initialized" if self.version.is_none() => {
                flaws.push((
                    ViolationKind::TooEarly,
                    "`notifications/initialized` came before `initialize`".into(),
                ));
            }
            "notifications/initialized" => self.is_initialized = true,
            "notifications/cancelled" => {
                let id = &message.params["requestId"];
                if !self.is_modern && self.initialize_id.as_ref() == Some(id) {
                    flaws.push((
                        ViolationKind::Other,
                        "`initialize` may not be cancelled".into(),
                    ));
                }
                return Intent::Cancel(id.clone());
            }
            _ => {}
        }
        Intent::Ordinary
    }

    fn read_request(&mut self, message: &mut Message, flaws: &mut Flaws) -> Intent {
        message.is_handshake = matches!(&*message.method, "initialize" | "server/discover");
        message.tool = (message.method == "tools/call").then(|| name_in(&message.params, "name"));
        self.is_modern = self.is_modern(message);
        if self.is_modern {
            Self::read_modern(message, flaws)
        } else {
            self.read_legacy(message, flaws)
        }
    }

    fn read_legacy(&mut self, message: &mut Message, flaws: &mut Flaws) -> Intent {
        // A client of both eras probes before any session begins, so that id is still free.
        if message.method == "server/discover" {
            message.is_handshake = false;
            return Intent::Refuse(no_such_method(&message.method));
        }
        self.ids.note(message, flaws);
        message.is_too_early =
            !self.is_initialized && !message.is_handshake && message.method != "ping";
        if message.is_handshake {
            let asked = &message.params["protocolVersion"];
            if !asked.is_string()
                || !message.params["capabilities"].is_object()
                || !message.params["clientInfo"].is_object()
            {
                flaws.push((
                    ViolationKind::Malformed,
                    "`initialize` needs `protocolVersion`, `capabilities` and `clientInfo`".into(),
                ));
            }
            let agreed = LEGACY
                .into_iter()
                .find(|version| asked == version)
                .unwrap_or(LEGACY[0]);
            if self.version.replace(agreed).is_some() {
                flaws.push((
                    ViolationKind::Other,
                    "`initialize` came a second time".into(),
                ));
            }
            self.initialize_id.clone_from(&message.id);
        }
        Intent::Ordinary
    }

    fn read_modern(message: &Message, flaws: &mut Flaws) -> Intent {
        let (params, meta) = (&message.params, &message.params["_meta"]);
        let is_legacy = message.method == "initialize" && !claims_modern(&message.method, params);
        let asked = if is_legacy {
            &params["protocolVersion"]
        } else {
            &meta[VERSION]
        };
        if is_legacy || (asked.is_string() && asked != MODERN) {
            let error = CallError::new(UNSUPPORTED_VERSION, "unsupported protocol version");
            return Intent::Refuse(error.data(json!({"supported": [MODERN], "requested": asked})));
        }
        if !has_modern_meta(params) {
            let rule = format!(
                "`{}` needs `{VERSION}` and `{CAPABILITIES}` in `_meta`",
                message.method
            );
            return refuse(rule, flaws);
        }
        let state = params["requestState"].as_str();
        let Some(id) = state.and_then(|state| state.strip_prefix(STATE)) else {
            return Intent::Ordinary;
        };
        match serde_json::from_str(id) {
            Ok(id) => {
                let answer = params["inputResponses"].get(INPUT).cloned();
                Intent::Resume(id, answer.ok_or("the host gave no answer".into()))
            }
            Err(_) => refuse("`requestState` was changed".into(), flaws),
        }
    }
}

/// Whether a call is one of the modern era, by its own account.
pub(crate) fn claims_modern(method: &str, params: &Value) -> bool {
    let is_legacy_handshake = method == "initialize" && params.get("protocolVersion").is_some();
    method == "server/discover" || (params["_meta"].get(VERSION).is_some() && !is_legacy_handshake)
}

/// Whether `_meta` has all that a modern request needs there.
pub(crate) fn has_modern_meta(params: &Value) -> bool {
    params["_meta"][VERSION].is_string() && params["_meta"][CAPABILITIES].is_object()
}

fn refuse(rule: String, flaws: &mut Flaws) -> Intent {
    flaws.push((ViolationKind::Malformed, rule.clone()));
    Intent::Refuse(CallError::new(INVALID_PARAMS, rule))
}

impl Dialect for Server {
    fn framing(&self) -> Framing {
        Framing::Lines
    }

    fn limit(&self) -> Option<usize> {
        None
    }

    fn read(&mut self, value: Value, _: usize, flaws: &mut Flaws) -> Option<Inbound> {
        read_jsonrpc(value, flaws, |message, flaws| {
            let intent = if message.id.is_none() {
                self.read_notification(message, flaws)
            } else {
                self.read_request(message, flaws)
            };
            match params::mistake(&message.method, &message.params, self.is_modern) {
                Some(rule) if !matches!(intent, Intent::Refuse(_)) => refuse(rule, flaws),
                _ => intent,
            }
        })
    }

    fn answer(
        &mut self,
        message: &Message,
        tools: &[Tool],
        first: &mut Vec<(&'static str, Value)>,
    ) -> Option<Outcome> {
        let id = message.id.as_ref()?;
        self.has_listed_tools |= message.method == "tools/list";
        let capabilities = json!({
            "tools": {"listChanged": true},
            "resources": {"listChanged": true, "subscribe": true},
            "prompts": {"listChanged": true},
            "logging": {},
        });
        Some(match (&*message.method, self.is_modern(message)) {
            ("initialize", false) => Ok(
                json!({"protocolVersion": self.version, "capabilities": capabilities, "serverInfo": server_info()}),
            ),
            (
                "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe",
                false,
            ) => Ok(json!({})),
            ("server/discover", true) => {
                Ok(json!({"supportedVersions": [MODERN], "capabilities": capabilities}))
            }
            ("subscriptions/listen", true) => {
                let asked = |(_, key): &(&str, &'static str)| {
                    Some((*key, message.params["notifications"].get(key)?.clone()))
                };
                let filter = Value::from_iter(SUBSCRIBABLE.iter().filter_map(asked));
                first.push((
                    ACKNOWLEDGED,
                    json!({"_meta": {SUBSCRIPTION: id}, "notifications": filter}),
                ));
                return None;
            }
            (_, is_modern) => content::answer(&self.options, message, tools, is_modern)
                .unwrap_or_else(|| Err(no_such_method(&message.method))),
        })
    }

    fn arguments<'m>(&self, message: &'m Message) -> &'m Value {
        &message.params["arguments"]
    }

    fn chatter(&self, number: usize) -> (&'static str, Value) {
        (
            "notifications/message",
            json!({"level": "info", "data": format!("notification {number}")}),
        )
    }

    fn reply(&self, to: &Message, id: Value, mut outcome: Outcome) -> Value {
        if let Some(result) = outcome
            .as_mut()
            .ok()
            .and_then(Value::as_object_mut)
            .filter(|_| self.is_modern(to))
        {
            let is_complete = result.entry("resultType").or_insert("complete".into()) == "complete";
            result
                .entry("_meta")
                .or_insert_with(|| json!({SERVER_INFO: server_info()}));
            if is_complete
                && (to.is_handshake
                    || to.method.ends_with("/list")
                    || to.method == "resources/read")
            {
                result.entry("ttlMs").or_insert(0.into());
                result.entry("cacheScope").or_insert("private".into());
            }
        }
        jsonrpc::response(id, outcome)
    }

    fn notification(
        &self,
        about: Option<&Message>,
        method: &str,
        mut params: Value,
    ) -> Option<Value> {
        if let (Some(call), Some(params), "notifications/progress") =
            (about, params.as_object_mut(), method)
        {
            let token = call.params["_meta"].get("progressToken")?;
            params
                .entry("progressToken")
                .or_insert_with(|| token.clone());
        }
        Some(jsonrpc::call(None, method, params))
    }

    fn needs_subscription(&self, method: &str, params: &Value) -> bool {
        let is_subscribable = SUBSCRIBABLE.iter().any(|(known, _)| *known == method);
        is_subscribable && self.is_modern && (params.is_object() || params.is_null())
    }

    fn for_subscriber(&self, call: &Message, method: &str, params: &Value) -> Option<Value> {
        let (_, key) = SUBSCRIBABLE.iter().find(|(known, _)| *known == method)?;
        let filter = &call.params["notifications"][key];
        let wants_it =
            filter == true || (filter.as_array()).is_some_and(|uris| uris.contains(&params["uri"]));
        (call.method == "subscriptions/listen" && wants_it).then(|| {
            let mut params = params.clone();
            params["_meta"] = json!({SUBSCRIPTION: call.id});
            jsonrpc::call(None, method, params)
        })
    }

    fn has_listed_tools(&self) -> bool {
        self.has_listed_tools
    }

    fn request(
        &self,
        about: Option<&Message>,
        id: Value,
        method: &str,
        params: Value,
    ) -> Result<Asking, String> {
        if !about.map_or(self.is_modern, |call| self.is_modern(call)) {
            return Ok(Asking::Send(jsonrpc::call(Some(id), method, params)));
        }
        about
            .and_then(|call| call.id.as_ref())
            .ok_or("a modern MCP server can ask only while it answers a call")?;
        let mut request = json!({"method": method});
        if !params.is_null() {
            request["params"] = params;
        }
        Ok(Asking::InReply(
            json!({"resultType": "input_required", "inputRequests": {INPUT: request}, "requestState": format!("{STATE}{id}")}),
        ))
    }

    fn tool_outcome(&self, outcome: Outcome) -> Outcome {
        content::tool_result(outcome)
    }

    fn takes_batches(&self) -> bool {
        self.version == Some(WITH_BATCHES)
    }

    fn tools_changed(&self) -> Option<&'static str> {
        (self.is_modern || self.is_initialized).then_some(TOOLS_CHANGED)
    }

    fn spoil_version(&self, result: &mut Value) -> bool {
        let unknown = [
            ("protocolVersion", json!("1900-01-01")),
            ("supportedVersions", json!(["1900-01-01"])),
        ];
        unknown.into_iter().any(|(key, version)| {
            result
                .get_mut(key)
                .map(|claimed| *claimed = version)
                .is_some()
        })
    }
}

fn server_info() -> Value {
    json!({"name": "fake", "version": "0.0.0"})
}
