//! Opening a session in either era, and choosing between them.

use std::sync::Arc;

use rehearsal_support::child::Program;
use rehearsal_wire::mcp::{LEGACY, MODERN, UNSUPPORTED_VERSION};
use serde_json::{Value, json};

use super::Era;
use super::builder::Options;
use super::requests::client_info;
use super::session::Session;
use super::watch::offers_modern;
use crate::base::{HostContext, HostError, HostErrorKind, ensure, excerpt};

pub(super) const DISCOVER: &str = "server/discover";

/// A session that is ready, and the result of the request that opened it.
pub(super) type Opened = (Arc<Session>, Value);

pub(super) async fn open(
    cx: &HostContext,
    program: &Program,
    options: &Options,
    era: Era,
) -> Result<Opened, HostError> {
    let session = Session::launch(cx, program, options).await?;
    let server = match era {
        Era::Legacy => session.initialize().await?,
        Era::Modern => session.discover().await?,
        _ => match session.probe().await? {
            Ok(server) => server,
            Err(era) => {
                session.transport.abort().await;
                return Box::pin(open(cx, program, options, era)).await;
            }
        },
    };
    Ok((session, server))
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
