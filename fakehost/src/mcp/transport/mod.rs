//! How messages get to a server and back. A session knows nothing of their framing.

mod arrival;
pub(super) mod http;
mod stdio;

use std::sync::Arc;

use rehearsal_support::child::Program;
use rehearsal_wire::framing::Framing;
use serde_json::Value;
use tokio::sync::mpsc;

pub(super) use self::arrival::Arrival;
use self::http::{Endpoint, Http, Limits};
use self::stdio::{Lines, Stdio};
use crate::base::{HostContext, HostError, Process};

/// Where a server is to be had.
#[derive(Clone, Copy)]
pub(super) enum Address<'a> {
    Program(&'a Program),
    Url(&'a Arc<Endpoint>),
}

/// The way to one server. Dropping it ends a server that it started, and every stream.
#[derive(Debug)]
pub(super) enum Transport {
    Stdio(Stdio),
    Http(Http),
}

/// What a server sends. It does not keep its transport alive.
pub(super) enum Incoming {
    Stdio(Box<Lines>),
    Http(mpsc::Receiver<Arrival>),
}

impl Transport {
    pub(super) async fn open(
        cx: &HostContext,
        address: Address<'_>,
        limits: Limits,
    ) -> Result<(Self, Incoming), HostError> {
        Ok(match address {
            Address::Program(program) => {
                let (stdio, lines) = Stdio::spawn(cx, program, limits.message).await?;
                (Self::Stdio(stdio), Incoming::Stdio(Box::new(lines)))
            }
            Address::Url(endpoint) => {
                let (http, arrivals) = Http::open(cx, endpoint.clone(), limits);
                (Self::Http(http), Incoming::Http(arrivals))
            }
        })
    }

    /// For what only a process has: a pid, signals and an exit.
    pub(super) fn process(&self) -> Option<&Process> {
        match self {
            Self::Stdio(stdio) => Some(&stdio.process),
            Self::Http(_) => None,
        }
    }

    /// For what only HTTP has: headers, sessions and streams.
    pub(super) fn http(&self) -> Option<&Http> {
        match self {
            Self::Stdio(_) => None,
            Self::Http(http) => Some(http),
        }
    }

    /// It never blocks. Says whether the server could take it. `version` is the session's so far.
    pub(super) fn send(&self, message: &Value, version: &'static str) -> bool {
        match self {
            Self::Stdio(stdio) => stdio.process.send(Framing::Lines, message),
            Self::Http(http) => http.send(message, version),
        }
    }

    /// Sends bytes that need not be a message.
    pub(super) fn write(&self, bytes: &[u8], version: &'static str) {
        match self {
            Self::Stdio(stdio) => stdio.process.write(bytes),
            Self::Http(http) => http.write(bytes, version),
        }
    }

    /// Why the server could not take a message, unless [`Incoming`] is about to say.
    pub(super) async fn refusal(&self) -> Option<HostError> {
        self.process()?.deaf().await
    }

    /// Stops waiting for the reply to `id`, and says how far it had come.
    pub(super) fn give_up(&self, id: &Value) -> Option<String> {
        match self {
            Self::Stdio(stdio) => stdio.unfinished(),
            Self::Http(http) => http.hang_up(id),
        }
    }

    /// Adds to `error` what is known of the server's own state, and hides secrets in it.
    pub(super) fn blame(&self, error: HostError) -> HostError {
        match self {
            Self::Stdio(stdio) => stdio.process.blame(error),
            Self::Http(http) => http.masked(error),
        }
    }

    /// Lets go of the server at once.
    pub(super) async fn abort(&self, version: &str) {
        match self {
            Self::Stdio(stdio) => drop(stdio.process.kill().await),
            Self::Http(http) => drop(http.delete(version).await),
        }
    }
}

impl Incoming {
    /// `None` once the transport is dropped.
    pub(super) async fn next(&mut self) -> Option<Arrival> {
        match self {
            Self::Stdio(lines) => Some(match lines.next().await? {
                Ok(message) => Arrival::Message(message, None),
                Err(error) => Arrival::End(error),
            }),
            Self::Http(arrivals) => arrivals.recv().await,
        }
    }
}
