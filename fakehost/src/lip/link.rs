//! One launched plugin, and the gRPC connection to it.

use std::io;
use std::net::Shutdown;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use rehearsal_support::journal::count;
use rehearsal_support::runtime;
use rehearsal_wire::grpc::{Client, Code, Outgoing, Status, connection_lost};
use rehearsal_wire::jsonrpc::CallError;
use rehearsal_wire::lip::proto::Protobuf;
use rehearsal_wire::lip::{Method, path_of};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::io::AsyncWrite;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::watch;

use super::builder::Limits;
use super::launch::{Target, cannot_wire};
use super::rules::{self, CLEAN_STDOUT, PIPE_CAPACITY};
use crate::base::{HostContext, HostError, HostErrorKind, Output, Process, ensure, quoted_excerpt};

/// What a pipe holds on Linux.
const PIPE_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct Link {
    pub(super) process: Process,
    pub(super) cx: HostContext,
    pub(super) limits: Limits,
    client: Client,
    /// Its sender goes once all that the process wrote has been counted.
    stdout_bytes: watch::Receiver<usize>,
    is_killed: AtomicBool,
    has_overflowed: AtomicBool,
}

impl Link {
    pub(super) async fn open(
        cx: &HostContext,
        target: &Target,
        allowed_env: &[String],
        limits: Limits,
    ) -> Result<Self, HostError> {
        let (process, stdout, socket) = target.launch(cx, allowed_env).await?;
        let (total, stdout_bytes) = watch::channel(0);
        runtime::spawn(drain(stdout, cx.clone(), total));
        let connect = async {
            socket.set_nonblocking(true)?;
            let (copy, ended) = (socket.try_clone()?, process.ended());
            // A child may hold the other end for ever. What has arrived can still be read.
            runtime::spawn(async move {
                ended.await;
                let _already_closed = copy.shutdown(Shutdown::Read);
            });
            let (reader, writer) = tokio::net::UnixStream::from_std(socket)?.into_split();
            let channel = tokio::io::join(reader, Lossy(writer));
            Client::connect(channel, "backendplugin", limits.message_bytes).await
        };
        let (client, connection) = connect.await.map_err(cannot_wire)?;
        runtime::spawn(connection);
        Ok(Self {
            process,
            cx: cx.clone(),
            limits,
            client,
            stdout_bytes,
            is_killed: AtomicBool::new(false),
            has_overflowed: AtomicBool::new(false),
        })
    }

    /// A call whose request is `shown` in the journal. `read` checks the reply, and its error breaks
    /// the method's rule.
    pub(super) async fn ask<R: Protobuf + Default, T: Serialize>(
        &self,
        method: Method,
        request: &impl Protobuf,
        shown: Value,
        read: impl FnOnce(R) -> Result<T, String>,
    ) -> Result<T, HostError> {
        let messages = self
            .exchange(method, &request.encode_to_vec(), shown)
            .await?;
        let reply = match &messages[..] {
            [bytes] => R::decode(&bytes[..]).map_err(|why| undecodable(bytes, why)),
            [] => Err("the call succeeded without a reply".to_owned()),
            _ => Err("it has more than one reply".to_owned()),
        };
        let reply = reply.and_then(read).map_err(|problem| {
            let error = HostErrorKind::Protocol
                .because(problem)
                .during(name(method));
            self.cx.violation(rules::of(method), &error.message);
            self.process.blame(error)
        })?;
        (self.cx).received(&json!({"method": method, "reply": reply}).to_string());
        Ok(reply)
    }

    /// A unary call with any bytes. Gives the first two messages of the reply, if it has as many.
    pub(super) async fn exchange(
        &self,
        method: Method,
        request: &[u8],
        shown: Value,
    ) -> Result<Vec<Vec<u8>>, HostError> {
        use Method::{CountTokens, FinalizeBilling, ListModels};
        (self.unless_killed()).map_err(|error| error.during(name(method)))?;
        let has_deadline = matches!(method, ListModels | CountTokens | FinalizeBilling);
        let deadline = has_deadline.then_some(self.limits.metadata_timeout);
        let limit = deadline.unwrap_or(self.limits.timeout);
        (self.cx).sent(&json!({"method": method, "request": shown}).to_string());
        let exchange = async {
            let mut call = self.begin(method, deadline).await?;
            call.send_last(request);
            let mut messages = Vec::new();
            while messages.len() < 2
                && let Some(message) = call.recv().await?
            {
                messages.push(message);
            }
            Ok::<_, Status>(messages)
        };
        // The plugin's clock and ours run out together, and its gRPC library may then reset the stream.
        let started = Instant::now();
        let is_late = |status: &Status| match status.code {
            Code::DeadlineExceeded => has_deadline,
            Code::Cancelled => has_deadline && started.elapsed() >= limit,
            _ => false,
        };
        let outcome = match self.cx.within(&name(method), limit, exchange).await {
            Some(Ok(messages)) => Ok(messages),
            Some(Err(status)) if !is_late(&status) => Err(self.failed(method, status).await),
            _ => {
                let late = HostErrorKind::TimedOut.because(format!("no reply within {limit:?}"));
                Err(self.process.blame(late))
            }
        };
        self.weigh_pipes();
        outcome.map_err(|error| error.during(name(method)))
    }

    pub(super) async fn begin(
        &self,
        method: Method,
        deadline: Option<Duration>,
    ) -> Result<Outgoing, Status> {
        self.client.call(&path_of(method), deadline).await
    }

    /// The error for a call that ended with `status`.
    pub(super) async fn failed(&self, method: Method, status: Status) -> HostError {
        if status == connection_lost() {
            let mut error = self.process.lost().await;
            error.message = error.message.replace("its output", "its channel");
            return error;
        }
        (self.cx).received(&json!({"method": method, "status": status}).to_string());
        let reply = CallError::new(status.code as i64, &status.message);
        let message = self.cx.journal.masked(&status.to_string());
        self.process.blame(HostError {
            message,
            ..HostError::from_reply(reply)
        })
    }

    /// Records, once, that the plugin would be stuck under the real host.
    pub(super) fn weigh_pipes(&self) {
        let stdout = ("stdout", *self.stdout_bytes.borrow());
        for (pipe, bytes) in [stdout, ("stderr", self.process.stderr_written())] {
            if bytes > PIPE_BYTES && !self.has_overflowed.swap(true, Ordering::SeqCst) {
                let evidence = format!("it wrote more than {PIPE_BYTES} bytes to {pipe}");
                self.cx.violation(&PIPE_CAPACITY, evidence);
            }
        }
    }

    pub(super) async fn kill(&self) {
        self.is_killed.store(true, Ordering::SeqCst);
        self.process.kill().await;
        let _all_counted = self.stdout_bytes.clone().wait_for(|_| false).await.is_err();
        self.weigh_pipes();
    }

    pub(super) fn unless_killed(&self) -> Result<(), HostError> {
        let stopped = || HostErrorKind::Stopped.because("the host has killed the plugin");
        let is_killed = self.is_killed.load(Ordering::SeqCst);
        ensure(!is_killed, || self.process.blame(stopped()))
    }
}

fn name(method: Method) -> String {
    format!("{method:?}")
}

pub(super) fn undecodable(bytes: &[u8], why: impl std::fmt::Display) -> String {
    let (size, start) = (count(bytes.len(), "byte"), quoted_excerpt(bytes));
    format!("a message of {size}, {start}, cannot be read: {why}")
}

async fn drain(mut stdout: Output, cx: HostContext, total: watch::Sender<usize>) {
    while let Some(bytes) = stdout.read().await {
        if *total.borrow() == 0 {
            cx.violation(&CLEAN_STDOUT, format!("it wrote {}", quoted_excerpt(bytes)));
        }
        total.send_modify(|total| *total += bytes.len());
    }
    drop((cx, total));
    stdout.discard_rest().await;
}

/// Hides failed writes, at which HTTP/2 would give up with a dead plugin's last frames unread.
struct Lossy(OwnedWriteHalf);

impl AsyncWrite for Lossy {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.0).poll_write(cx, bytes);
        written.map(|written| written.or(Ok(bytes.len())))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx).map(|_| Ok(()))
    }
}
