//! Requests as each era wants them, and the answers to the server's own.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use rehearsal_support::lock;
use rehearsal_wire::jsonrpc::{CallError, INTERNAL_ERROR, METHOD_NOT_FOUND};
use rehearsal_wire::mcp::{
    ACKNOWLEDGED, CAPABILITIES, CLIENT_INFO, HEADER_MISMATCH, MODERN, SUBSCRIBABLE, SUBSCRIPTION,
    VERSION,
};
use serde_json::{Map, Value, json};

use super::notification_filter::NotificationFilter;
use super::rules;
use super::session::{Sent, Session};
use super::watch::LISTEN;
use crate::base::{HostError, HostErrorKind, Unfit, schema, tree_size};

/// How often a modern server may answer one call with `input_required`.
pub(super) const ROUNDS: u32 = 16;

/// Lets another thread cancel a call, whose id changes with each round.
#[derive(Debug, Default)]
pub(super) struct Cancelling(Mutex<Stage>);

#[derive(Debug, Default)]
struct Stage {
    id: Value,
    is_cancelled: bool,
}

impl Cancelling {
    pub(super) fn cancel(&self, session: &Session) {
        let mut stage = lock(&self.0);
        stage.is_cancelled = true;
        session.cancel(&stage.id, cancelled());
    }

    fn send(&self, session: &Session, method: &str, params: Value) -> Result<Sent, HostError> {
        let mut stage = lock(&self.0);
        if stage.is_cancelled {
            return Err(cancelled().during(method));
        }
        stage.id = session.new_id();
        session.send(stage.id.clone(), method, params)
    }
}

pub(super) fn cancelled() -> HostError {
    HostErrorKind::Cancelled.because("the test cancelled it")
}

pub(super) fn client_info() -> Value {
    json!({"name": "rehearsal", "version": env!("CARGO_PKG_VERSION")})
}

/// Sets a member of `_meta`, unless `params` has it or has no room for it.
pub(super) fn default_meta(params: &mut Value, key: &str, value: Value) {
    if params.is_null() {
        *params = json!({});
    }
    let meta = (params.as_object_mut()).map(|it| it.entry("_meta").or_insert_with(|| json!({})));
    if let Some(meta) = meta.and_then(Value::as_object_mut) {
        meta.entry(key).or_insert(value);
    }
}

impl Session {
    /// `params` with what every modern request carries.
    pub(super) fn with_meta(&self, mut params: Value) -> Value {
        default_meta(&mut params, VERSION, MODERN.into());
        default_meta(&mut params, CAPABILITIES, self.options.capabilities.clone());
        default_meta(&mut params, CLIENT_INFO, client_info());
        params
    }

    /// `params` as this session's era wants them.
    pub(super) fn in_era(&self, params: Value) -> Value {
        if self.is_modern() {
            return self.with_meta(params);
        }
        params
    }

    /// One request exactly as it is given, and its reply.
    pub(super) async fn exchange(&self, method: &str, params: Value) -> Result<Value, HostError> {
        self.reply(self.send(self.new_id(), method, params)?).await
    }

    pub(super) async fn request(&self, method: &str, params: Value) -> Result<Value, HostError> {
        self.call(method, params, &Cancelling::default()).await
    }

    /// A request, repeated with the answers for as long as a modern server asks for input.
    pub(super) async fn call(
        &self,
        method: &str,
        params: Value,
        cancelling: &Cancelling,
    ) -> Result<Value, HostError> {
        if !self.is_modern() {
            return self.reply(cancelling.send(self, method, params)?).await;
        }
        let mut answers = Map::new();
        for _ in 0..ROUNDS {
            let mut params = self.with_meta(params.clone());
            if let Some(params) = params.as_object_mut() {
                params.append(&mut answers);
            }
            let result = self.reply(cancelling.send(self, method, params)?).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            answers = self.inputs(&result).await.map_err(|it| it.during(method))?;
        }
        let why = format!("{method}: the server asked for input {ROUNDS} times in a row");
        Err(self.transport.blame(HostErrorKind::Protocol.because(why)))
    }

    /// Over HTTP, a modern server refuses a call that lacks the headers which its tool asks for. A
    /// client then reads the list, and calls again.
    pub(super) async fn call_tool(
        &self,
        params: Value,
        cancelling: &Cancelling,
    ) -> Result<Value, HostError> {
        let again = (self.transport.http().is_some() && self.is_modern()).then(|| params.clone());
        match (self.call("tools/call", params, cancelling).await, again) {
            (Err(error), Some(params)) if error.code() == Some(HEADER_MISMATCH) => {
                self.list("tools/list", "tools").await?;
                self.call("tools/call", params, cancelling).await
            }
            (outcome, _) => outcome,
        }
    }

    async fn inputs(&self, asking: &Value) -> Result<Map<String, Value>, HostError> {
        let mut members = Map::new();
        if let Some(requests) = asking["inputRequests"].as_object() {
            let mut responses = Map::new();
            for (key, request) in requests {
                let method = request["method"].as_str().unwrap_or_default();
                let answer = self.answer(method, request["params"].clone()).await;
                let refuse = |why| format!("the server needs input for `{method}`: {why}");
                let answer = answer.map_err(|why| HostErrorKind::Refused.because(refuse(why)))?;
                responses.insert(key.clone(), answer);
            }
            members.insert("inputResponses".into(), responses.into());
        }
        members.extend((asking.get("requestState")).map(|it| ("requestState".into(), it.clone())));
        Ok(members)
    }

    pub(super) fn answer(
        &self,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<Value, CallError>> + use<> {
        let running = self.options.answers.start(method, params);
        let (method, journal) = (method.to_owned(), self.cx.journal.clone());
        async move {
            match running {
                Some(running) => running.await.unwrap_or_else(|panic| {
                    let text = format!("the answer to `{method}` panicked: {panic}");
                    journal.fail(&text);
                    Err(CallError::new(INTERNAL_ERROR, text))
                }),
                None if method == "ping" => Ok(json!({})),
                None => Err(CallError::new(
                    METHOD_NOT_FOUND,
                    "the test has no answer to it",
                )),
            }
        }
    }

    /// The items under `key`, from every page.
    pub(super) async fn list(&self, method: &str, key: &str) -> Result<Vec<Value>, HostError> {
        let (mut items, mut cursors) = (Vec::new(), HashSet::new());
        let (mut params, mut scope) = (Value::Null, None);
        let (mut size, size_limit) = (0, self.options.list_bytes);
        let why = loop {
            let mut page = self.request(method, params).await?;
            if let Some(Value::Array(more)) = page.get_mut(key) {
                size += more.iter().map(tree_size).sum::<usize>();
                items.append(more);
            }
            let now = &page["cacheScope"];
            let first = &*scope.get_or_insert(now.clone());
            if self.is_modern() && first != now {
                let evidence = format!("pages of `{method}` have the scopes {first} and {now}");
                self.cx.violation(&rules::CACHING, evidence);
            }
            let Some(cursor) = page["nextCursor"].as_str() else {
                if let (Some(http), "tools", true) = (self.transport.http(), key, self.is_modern())
                {
                    http.learn(&items);
                }
                return Ok(items);
            };
            if !cursors.insert(cursor.to_owned()) {
                break format!("`{method}` gave the cursor {cursor:?} twice");
            } else if cursors.len() >= self.options.page_limit {
                break format!("`{method}` goes on after {} pages", cursors.len());
            } else if size > size_limit {
                let (items, mib) = (items.len(), size_limit >> 20);
                break format!("`{method}` goes on after {items} items, which fill {mib} MiB");
            }
            params = json!({"cursor": cursor});
        };
        self.cx.violation(&rules::PAGING, &why);
        Err(self.transport.blame(HostErrorKind::Protocol.because(why)))
    }

    /// Ends once the server has taken the subscription.
    pub(super) async fn subscribe(&self, uris: Vec<Value>) -> Result<(), HostError> {
        if !self.is_modern() {
            for uri in uris {
                self.request("resources/subscribe", json!({"uri": uri}))
                    .await?;
            }
            return Ok(());
        }
        let mut filter = Value::from_iter(SUBSCRIBABLE.map(|(_, key)| (key, true)));
        filter["resourceSubscriptions"] = uris.into();
        self.listen(filter).await.map(drop)
    }

    /// Opens a modern subscription. Its reply comes only if the server ends it.
    pub(super) async fn listen(&self, filter: Value) -> Result<Sent, HostError> {
        let params = self.with_meta(json!({"notifications": filter}));
        let mut sent = self.send(self.new_id(), LISTEN, params)?;
        let (id, filter) = (sent.id.clone(), NotificationFilter::new(ACKNOWLEDGED, None));
        let acknowledged = self.cx.journal.wait("", move |events, first_new| {
            let mut new = events[first_new..]
                .iter()
                .filter_map(|it| filter.params(it));
            Ok(new.any(|it| it["_meta"][SUBSCRIPTION] == id).then_some(()))
        });
        let limit = self.options.timeout;
        let error = tokio::select! {
            biased;
            Ok(()) = acknowledged.within(Duration::MAX).fallible() => return Ok(sent),
            ended = sent.ticket.reply() => ended.err().unwrap_or_else(|| {
                HostErrorKind::Protocol.because("it ended with no acknowledgment")
            }),
            _ = self.cx.within(LISTEN, limit, std::future::pending::<()>()) => {
                HostErrorKind::TimedOut.because(format!("no acknowledgment within {limit:?}"))
            }
        };
        Err(self.transport.blame(error).during(LISTEN))
    }

    /// Holds a tool's result to its `outputSchema`. An error says why that could not be done.
    pub(super) fn judge_output(
        &self,
        tool: &str,
        schema: &Value,
        result: &Value,
    ) -> Result<(), String> {
        let output = result.get("structuredContent");
        // npm's legacy SDK holds even what a failed tool gives to the schema.
        if result["isError"] == true && (output.is_none() || self.is_modern()) {
            return Err(format!("`{tool}` failed"));
        }
        let evidence = match output {
            None => format!("`{tool}` gave no `structuredContent`"),
            Some(output) => match schema::judge_with_formats(schema, output) {
                Ok(()) => return Ok(()),
                Err(Unfit::Unknown(why)) => return Err(why),
                Err(Unfit::NoValidator) => format!("the output of `{tool}`: {}", schema::MISSING),
                Err(Unfit::Wrong(why)) => format!("the output of `{tool}` is wrong {why}"),
            },
        };
        self.cx.violation(&rules::STRUCTURED_OUTPUT, evidence);
        Ok(())
    }
}
