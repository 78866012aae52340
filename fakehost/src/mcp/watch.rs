//! The rules that are judged by watching what a server sends.

use std::collections::HashMap;

use rehearsal_wire::jsonrpc::CallError;
use rehearsal_wire::mcp::{self, ACKNOWLEDGED, LEGACY, MODERN, SUBSCRIBABLE};
use serde_json::Value;

use super::{rules, shape};
use crate::base::{HostContext, Rule, excerpt};

pub(super) const LISTEN: &str = "subscriptions/listen";

/// What a server may ask for, and the capability that lets it.
pub(super) const ASKABLE: [(&str, &str); 3] = [
    ("roots/list", "roots"),
    ("sampling/createMessage", "sampling"),
    ("elicitation/create", "elicitation"),
];

/// Those that hold in both eras, and then in each alone.
pub(super) const WATCHED: [&[&Rule]; 3] = [
    &[
        &rules::MESSAGE,
        &rules::ERROR_SHAPE,
        &rules::RESULT_SCHEMA,
        &rules::PARAMS_SCHEMA,
        &rules::CAPABILITIES,
    ],
    &[&rules::EARLY_REQUEST],
    &[
        &rules::RESULT_TYPE,
        &rules::CACHING,
        &rules::NO_REQUESTS,
        &rules::LOG_LEVEL,
        &rules::ERROR_CODES,
    ],
];

/// What the server has been told so far.
#[derive(Debug)]
pub(super) struct Watch {
    cx: HostContext,
    capabilities: Value,
    /// The newest legacy one until the server says otherwise, since a probe proves nothing.
    pub(super) version: &'static str,
    is_initialized: bool,
    /// Whether it was sent bytes that an error without an id may be about.
    was_sent_junk: bool,
    /// Those of these bytes that no line break has followed yet.
    unended_line: Vec<u8>,
    /// By the JSON text of their ids. A cancelled request stays, since its reply may cross.
    unanswered: HashMap<String, Asked>,
}

#[derive(Debug)]
struct Asked {
    method: String,
    progress_token: Option<Value>,
    progress: Option<f64>,
    wants_logs: bool,
    filter: Value,
    is_acknowledged: bool,
}

/// Which request a reply is for.
pub(super) enum Addressee {
    Request(String),
    /// This one, but for the type of the id.
    Retyped(String),
    Nobody,
}

impl Watch {
    pub(super) fn new(cx: HostContext, capabilities: Value) -> Self {
        Self {
            cx,
            capabilities,
            version: LEGACY[0],
            is_initialized: false,
            was_sent_junk: false,
            unended_line: Vec::new(),
            unanswered: HashMap::new(),
        }
    }

    fn is_modern(&self) -> bool {
        self.version == MODERN
    }

    pub(super) fn is_unanswered(&self, key: &str) -> bool {
        self.unanswered.contains_key(key)
    }

    pub(super) fn sent_request(&mut self, key: String, method: &str, params: &Value) {
        let asked = Asked {
            method: method.into(),
            progress_token: params["_meta"].get("progressToken").cloned(),
            progress: None,
            wants_logs: params["_meta"].get(mcp::LOG_LEVEL).is_some(),
            filter: params["notifications"].clone(),
            is_acknowledged: false,
        };
        self.unanswered.insert(key, asked);
    }

    /// A test may write a request by hand, and its reply is then due like any other.
    pub(super) fn sent_bytes(&mut self, bytes: &[u8]) {
        self.was_sent_junk = true;
        self.unended_line.extend(bytes);
        while let Some(end) = self.unended_line.iter().position(|byte| *byte == b'\n') {
            let line = Vec::from_iter(self.unended_line.drain(..=end));
            let messages = match serde_json::from_slice(&line).unwrap_or_default() {
                Value::Array(batch) => batch,
                message => vec![message],
            };
            for message in messages.iter().filter(|it| !it["id"].is_null()) {
                let method = message["method"].as_str().unwrap_or_default();
                self.sent_request(message["id"].to_string(), method, &message["params"]);
            }
        }
    }

    pub(super) fn sent_notification(&mut self, method: &str) {
        self.is_initialized |= method == "notifications/initialized";
    }

    pub(super) fn reply(&mut self, id: &Value, outcome: &Result<Value, CallError>) -> Addressee {
        let key = id.to_string();
        if let Some(asked) = self.unanswered.remove(&key) {
            match outcome {
                Ok(result) => self.result(&asked.method, result),
                Err(error) => self.error(&asked.method, error),
            }
            return Addressee::Request(key);
        }
        let retyped = id
            .as_str()
            .map_or_else(|| format!("\"{key}\""), str::to_owned);
        if let Some(Asked { method, .. }) = self.unanswered.remove(&retyped) {
            let evidence = format!("`{method}` with the id {retyped} was answered as {key}");
            self.cx.violation(&rules::REPLY_ID, evidence);
            return Addressee::Retyped(retyped);
        }
        match outcome {
            _ if !id.is_null() => {
                let evidence = format!("a reply has the id {key}: never used, or already answered");
                self.cx.violation(&rules::REPLY_ID, evidence);
            }
            Err(_) if self.was_sent_junk => {}
            _ => {
                let body = outcome.as_ref().map_or_else(ToString::to_string, excerpt);
                let evidence = format!("a reply has no id, as one to a notification has: {body}");
                self.cx.violation(&rules::NOTIFICATIONS, evidence);
            }
        }
        Addressee::Nobody
    }

    fn result(&mut self, method: &str, result: &Value) {
        let agreed = LEGACY.iter().find(|it| result["protocolVersion"] == **it);
        match (method, agreed) {
            ("initialize", Some(agreed)) => self.version = agreed,
            ("server/discover", _) if offers_modern(&result["supportedVersions"]) => {
                self.version = MODERN;
            }
            _ => {}
        }
        if let Some(flaw) = shape::of_result(method, result, self.version) {
            let rule = match method {
                "ping" => &rules::PING,
                _ if flaw.is_tolerated => &rules::RESULT_SCHEMA_ADVISED,
                _ => &rules::RESULT_SCHEMA,
            };
            self.cx.violation(rule, flaw.text);
        }
        if !self.is_modern() {
            return;
        }
        let kind = &result["resultType"];
        let can_ask = matches!(method, "tools/call" | "resources/read" | "prompts/get");
        // An extension may bring other kinds, but only for a client that has declared it.
        let is_extended = kind.is_string() && self.capabilities.get("extensions").is_some();
        if !(kind == "complete" || can_ask && kind == "input_required" || is_extended) {
            let kind = result.get("resultType").map_or("none".into(), excerpt);
            let evidence = format!("the result of `{method}` has {kind}");
            self.cx.violation(&rules::RESULT_TYPE, evidence);
        }
        if result["resultType"] == "input_required" {
            let requests = result["inputRequests"].as_object().into_iter().flatten();
            return requests.for_each(|(_, it)| self.asked(it["method"].as_str().unwrap_or("")));
        }
        let (ttl, scope) = (&result["ttlMs"], &result["cacheScope"]);
        let is_cacheable =
            method.ends_with("/list") || matches!(method, "server/discover" | "resources/read");
        let is_a_time = shape::is_safe_integer(ttl) && ttl.as_f64() >= Some(0.0);
        let is_sound = is_a_time && (scope == "public" || scope == "private");
        if is_cacheable && !is_sound {
            let evidence = format!("`{method}` gave the ttlMs {ttl} and the cacheScope {scope}");
            self.cx.violation(&rules::CACHING, evidence);
        }
    }

    fn error(&self, method: &str, error: &CallError) {
        if let Some(flaw) = shape::of_error(method, error, self.version) {
            self.cx.violation(&rules::ERROR_SHAPE, flaw.text);
        }
        if self.is_modern() && matches!(error.code, Some(-32002 | -32042 | -32099..=-32023)) {
            let evidence = format!("`{method}` got the error {error}");
            self.cx.violation(&rules::ERROR_CODES, evidence);
        }
    }

    /// Judges the params of a request or a notification. Any other message has none.
    pub(super) fn params(&self, message: &Value) {
        match shape::of_call(message, self.version) {
            Some(flaw) if flaw.is_tolerated => {
                self.cx.violation(&rules::PARAMS_SCHEMA_ADVISED, flaw.text)
            }
            Some(flaw) => self.cx.violation(&rules::PARAMS_SCHEMA, flaw.text),
            None => {}
        }
    }

    pub(super) fn request(&self, method: &str) {
        if self.is_modern() {
            let evidence = format!("it sent the request `{method}`");
            return self.cx.violation(&rules::NO_REQUESTS, evidence);
        }
        if !self.is_initialized && method != "ping" {
            let evidence = format!("it asked for `{method}` during the handshake");
            self.cx.violation(&rules::EARLY_REQUEST, evidence);
        }
        self.asked(method);
    }

    fn asked(&self, method: &str) {
        let needed = ASKABLE.iter().find(|(known, _)| *known == method);
        if let Some((_, needed)) = needed.filter(|(_, it)| self.capabilities.get(it).is_none()) {
            let rule = if self.version < "2025-06-18" {
                &rules::CAPABILITIES_ADVISED
            } else {
                &rules::CAPABILITIES
            };
            let evidence = format!("it asked for `{method}`, and the client has no `{needed}`");
            self.cx.violation(rule, evidence);
        }
    }

    pub(super) fn notification(&mut self, method: &str, params: &Value) {
        let (rule, outcome): (&'static Rule, _) = match method {
            "notifications/progress" => (&rules::PROGRESS, self.progress(params)),
            _ if !self.is_modern() => return,
            "notifications/message" if !self.unanswered.values().any(|it| it.wants_logs) => {
                let evidence = format!("nobody asked for {}", excerpt(params));
                (&rules::LOG_LEVEL, Err(evidence))
            }
            _ => (&rules::SUBSCRIPTION, self.subscribed(method, params)),
        };
        if let Err(evidence) = outcome {
            self.cx.violation(rule, evidence);
        }
    }

    fn progress(&mut self, params: &Value) -> Result<(), String> {
        let token = &params["progressToken"];
        let asked = (self.unanswered.values_mut())
            .find(|asked| asked.progress_token.as_ref() == Some(token))
            .ok_or_else(|| format!("no open request has the token {token}"))?;
        // The schema's rule has that fault.
        let Some(now) = params["progress"].as_f64() else {
            return Ok(());
        };
        match asked.progress.replace(now) {
            Some(before) if now <= before => Err(format!("it went from {before} to {now}")),
            _ => Ok(()),
        }
    }

    fn subscribed(&mut self, method: &str, params: &Value) -> Result<(), String> {
        let key = SUBSCRIBABLE.iter().find(|(known, _)| *known == method);
        if key.is_none() && method != ACKNOWLEDGED {
            return Ok(());
        }
        let id = &params["_meta"][mcp::SUBSCRIPTION];
        let asked = (self.unanswered.get_mut(&id.to_string()))
            .filter(|asked| asked.method == LISTEN)
            .ok_or_else(|| format!("`{method}` has the subscription id {id}, which is not open"))?;
        let Some((_, key)) = key else {
            asked.is_acknowledged = true;
            return Ok(());
        };
        // An update may be for a part of the resource that was named, so URIs are not compared.
        let wanted = &asked.filter[key];
        if !asked.is_acknowledged {
            Err(format!("`{method}` came before the acknowledgment"))
        } else if wanted != true && wanted.as_array().is_none_or(Vec::is_empty) {
            Err(format!("`{method}` was not asked for"))
        } else {
            Ok(())
        }
    }
}

pub(super) fn offers_modern(versions: &Value) -> bool {
    (versions.as_array()).is_some_and(|versions| versions.iter().any(|it| it == MODERN))
}
