//! Opening a session in either era, and choosing between them.

use std::sync::Arc;

use rehearsal_wire::mcp::{
    HEADER_MISMATCH, LEGACY, MISSING_CAPABILITY, MODERN, UNSUPPORTED_VERSION,
};
use serde_json::{Value, json};

use super::Era;
use super::builder::Options;
use super::requests::client_info;
use super::session::Session;
use super::transport::Address;
use super::watch::offers_modern;
use crate::base::{HostContext, HostError, HostErrorKind, ensure, excerpt};

pub(super) const DISCOVER: &str = "server/discover";

/// A session that is ready, and the result of the request that opened it.
pub(super) type Opened = (Arc<Session>, Value);

pub(super) async fn open(
    cx: &HostContext,
    address: Address<'_>,
    options: &Options,
    era: Era,
) -> Result<Opened, HostError> {
    let session = Session::launch(cx, address, options).await?;
    let server = match era {
        Era::Legacy => session.initialize().await?,
        Era::Modern => session.discover().await?,
        _ if matches!(address, Address::Url(_)) => session.probe_over_http().await?,
        _ => match session.probe().await? {
            Ok(server) => server,
            Err(era) => {
                session.abort().await;
                return Box::pin(open(cx, address, options, era)).await;
            }
        },
    };
    Ok((session, server))
}

/// Whether `error`, which `server/discover` got over HTTP, sends a client on to `initialize`.
pub(super) fn is_a_legacy_refusal(error: &HostError) -> bool {
    match (error.code(), &error.reply) {
        (Some(UNSUPPORTED_VERSION), Some(reply)) => {
            let mut theirs = reply.data["supported"].as_array().into_iter().flatten();
            theirs.any(|version| LEGACY.iter().any(|known| version == known))
        }
        (Some(HEADER_MISMATCH | MISSING_CAPABILITY), _) => false,
        _ => error.kind == HostErrorKind::Plugin || matches!(error.status, Some(400 | 404..=428)),
    }
}

impl Session {
    pub(super) fn offer(&self, version: &str) -> Value {
        let capabilities = &self.options.capabilities;
        json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": client_info()})
    }

    pub(super) async fn initialize(&self) -> Result<Value, HostError> {
        let result = self
            .exchange("initialize", self.offer(&self.options.version))
            .await?;
        let version = &result["protocolVersion"];
        if !LEGACY.iter().any(|known| version == known) {
            return Err(self.no_common_version(version, &LEGACY));
        }
        self.notify("notifications/initialized", Value::Null);
        if let Some(http) = self.transport.http() {
            http.listen(self.version(), self.options.probe_timeout)
                .await;
        }
        Ok(result)
    }

    pub(super) async fn discover(&self) -> Result<Value, HostError> {
        self.discovered(self.exchange(DISCOVER, self.with_meta(Value::Null)).await?)
    }

    fn discovered(&self, result: Value) -> Result<Value, HostError> {
        let theirs = &result["supportedVersions"];
        let foreign = || self.no_common_version(theirs, &[MODERN]);
        ensure(offers_modern(theirs), foreign).map(|()| result)
    }

    fn no_common_version(&self, theirs: &Value, ours: &[&str]) -> HostError {
        let theirs = excerpt(theirs);
        let why = format!("the server offers the version {theirs}, not {ours:?}");
        self.transport.blame(HostErrorKind::Protocol.because(why))
    }

    /// Over HTTP every request gets a response, so silence says nothing of the era.
    async fn probe_over_http(&self) -> Result<Value, HostError> {
        match self.exchange(DISCOVER, self.with_meta(Value::Null)).await {
            Ok(result) if offers_modern(&result["supportedVersions"]) => Ok(result),
            Err(error) if !is_a_legacy_refusal(&error) => Err(error),
            _ => self.initialize().await,
        }
    }

    /// Opens as a client of both eras does. The inner error is the era in which to open a new
    /// process, since this one is spoilt.
    async fn probe(&self) -> Result<Result<Value, Era>, HostError> {
        let Ok(mut probe) = self.send(self.new_id(), DISCOVER, self.with_meta(Value::Null)) else {
            return Ok(Err(Era::Legacy));
        };
        let limit = self.options.probe_timeout;
        match self.cx.within(DISCOVER, limit, probe.ticket.reply()).await {
            Some(Ok(result)) if result.get("supportedVersions").is_some() => {
                return self.discovered(result).map(Ok);
            }
            Some(Err(error)) if error.code() == Some(UNSUPPORTED_VERSION) => {
                let theirs = error.reply.map(|reply| reply.data["supported"].clone());
                return Err(self.no_common_version(&theirs.unwrap_or_default(), &[MODERN]));
            }
            _ => {}
        }
        let outcome = self.initialize().await;
        // A modern server that was only slow to start has now been spoken to in both eras.
        let late = probe.ticket.try_reply().and_then(Result::ok);
        match outcome {
            _ if late.is_some_and(|it| offers_modern(&it["supportedVersions"])) => {
                Ok(Err(Era::Modern))
            }
            Err(error) if error.kind == HostErrorKind::Exited => Ok(Err(Era::Legacy)),
            outcome => outcome.map(Ok),
        }
    }
}
