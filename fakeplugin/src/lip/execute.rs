//! Plays a reply, over gRPC or in process.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rehearsal_support::journal::count;
use rehearsal_wire::grpc::{Code, Exchange, Status};
use rehearsal_wire::lip::proto::Protobuf;
use rehearsal_wire::lip::{
    CancelReason, Frame, HostFrame, Invocation, PluginError, TerminalStatus, canonical_call,
    decode_host_frame, encode_frame,
};
use tokio::sync::watch;

use super::plugin::Plugin;
use super::relay::{Relayed, Through};
use super::reply::{End, Step};
use super::transport::Served;
use super::{Record, Reply, code, shape};
use crate::Fault;
use crate::catalogue::{Due, copies};

/// The other end of an Execute.
pub(super) enum Host<'a> {
    /// With its first frame, as it came.
    Remote(&'a mut Exchange, &'a [u8]),
    /// Has ended its input, and collects the frames.
    InProcess(&'a mut Vec<Frame>),
}

impl Host<'_> {
    async fn unless_interrupted(&mut self, work: impl Future) -> Result<(), Status> {
        match self {
            Self::Remote(exchange, _) => _ = exchange.unless_interrupted(work).await?,
            Self::InProcess(_) => _ = work.await,
        }
        Ok(())
    }
}

/// An Execute whose invocation was admitted.
pub(super) struct Execution {
    pub(super) plugin: Arc<Plugin>,
    pub(super) rpc: u64,
    reply: Reply,
    pub(super) faults: Vec<Fault>,
    other_reply: watch::Receiver<()>,
    pub(super) sequence: u64,
    pub(super) has_input: bool,
    /// To be recorded when the real plugin accepts.
    started: Option<Record>,
    _lease: Option<watch::Receiver<()>>,
}

impl Execution {
    pub(super) fn admit(
        plugin: &Arc<Plugin>,
        rpc: u64,
        instance_id: String,
        invocation: Box<Invocation>,
        due: &[Due<Fault>],
    ) -> Result<Self, Status> {
        let mut faults = Vec::from_iter(due.iter().map(|due| due.action.clone()));
        let ((reply, is_fault), frame_limit, _lease) = match &plugin.real {
            Some(real) => {
                let next = plugin.script.next_reply(Reply::relayed, &mut faults);
                (next, real.frame_limit.load(Ordering::SeqCst), None)
            }
            None => {
                let call = canonical_call(&invocation).map_err(plugin.malformed(rpc))?;
                let instance = plugin.instance(&instance_id)?;
                (instance.agreement.admit(&call)).map_err(plugin.malformed(rpc))?;
                let next = plugin
                    .script
                    .next_reply(|| instance.persona.reply(), &mut faults);
                (
                    next,
                    instance.frame_limit,
                    Some(instance.leases.subscribe()),
                )
            }
        };
        let reply =
            shape::execute(reply, &faults, frame_limit).map_err(|why| plugin.script.fail(why))?;
        let other_reply = plugin.replied.subscribe();
        let mut started = Some(Record::Started {
            rpc,
            instance_id,
            invocation,
        });
        let accepts_now = !reply.is_relayed() && !matches!(reply.end, End::Exit(_));
        if let Some(started) = started.take_if(|_| accepts_now) {
            plugin.script.record(started)?;
        }
        if is_fault {
            plugin.announce_fault();
            plugin.script.fire_fault(rpc)?;
        }
        for due in due {
            plugin.fire(Some(rpc), due);
        }
        Ok(Self {
            plugin: plugin.clone(),
            rpc,
            reply,
            faults,
            other_reply,
            sequence: 0,
            has_input: true,
            started,
            _lease,
        })
    }

    pub(super) fn length(&self) -> Duration {
        self.reply.length()
    }

    pub(super) async fn play(mut self, mut host: Host<'_>) -> Result<(), Status> {
        let host = &mut host;
        let mut relayed = None;
        match (&self.plugin.clone().real, &mut *host) {
            (Some(real), Host::Remote(exchange, start)) if self.reply.is_relayed() => {
                let call = real.forward(exchange, start).await?;
                let relayed = relayed.insert(Relayed::new(call, self.started.take()));
                self.relay(relayed, exchange, Through::FirstFrame).await?;
            }
            _ if matches!(self.reply.end, End::Exit(_) | End::Never) => {}
            (_, host) => self.send(host, Frame::Accepted).await?,
        }
        let Reply { steps, end } = std::mem::take(&mut self.reply);
        for step in steps {
            match step {
                Step::Send(frame) => self.send(host, frame).await?,
                Step::SendBody(bytes) => self.send_body(host, bytes).await?,
                Step::Relay(through) => {
                    if let (Some(relayed), Host::Remote(exchange, _)) = (&mut relayed, &mut *host) {
                        self.relay(relayed, exchange, through).await?;
                    }
                }
                Step::Flood(count) => {
                    for number in 1..=count {
                        let frame = Frame::Diagnostic(format!("chatter {number}"));
                        self.send(host, frame).await?;
                    }
                }
                Step::Delay(length) if matches!(end, End::Abort(_)) => {
                    let _however_it_ends = self.pause(host, length).await;
                }
                Step::Delay(length) => host.unless_interrupted(tokio::time::sleep(length)).await?,
                Step::AwaitCancel => _ = self.read_until_cancel(host).await?,
                Step::AwaitOtherReply => {
                    host.unless_interrupted(self.other_reply.changed()).await?
                }
                Step::Pause(length) => {
                    if let Some(reason) = self.pause(host, length).await? {
                        return self.end_cancelled(host, Some(reason)).await;
                    }
                }
            }
        }
        match end {
            End::Success => self.end(host, TerminalStatus::Success, None).await,
            End::Failure(error) => self.end(host, TerminalStatus::Failure, Some(error)).await,
            End::Abort(status) => Err(status),
            End::Cancelled => {
                let reason = self.read_until_cancel(host).await?;
                self.end_cancelled(host, reason).await
            }
            End::Abrupt => Ok(()),
            End::Never => host.unless_interrupted(pending::<()>()).await,
            End::Exit(code) => {
                if let Host::Remote(..) = host {
                    self.plugin.stop(Served::Exit(code)).await;
                }
                Err(Status::new(Code::Unknown, code::PROCESS_EXIT))
            }
        }
    }

    async fn send(&mut self, host: &mut Host<'_>, frame: Frame) -> Result<(), Status> {
        let is_terminal = matches!(frame, Frame::Terminal { .. });
        let faults = if is_terminal { &self.faults[..] } else { &[] };
        for frame in std::iter::repeat_n(frame, copies(faults)) {
            let sequence = self.sequence;
            self.sequence += 1;
            self.plugin.script.record(Record::Sent {
                rpc: self.rpc,
                sequence,
                frame: frame.clone(),
            })?;
            match host {
                Host::Remote(exchange, _) => {
                    let message = encode_frame(sequence, frame).encode_to_vec();
                    shape::send(exchange, message, faults).await?;
                }
                Host::InProcess(frames) => frames.push(frame),
            }
        }
        Ok(())
    }

    async fn send_body(&self, host: &mut Host<'_>, body: Vec<u8>) -> Result<(), Status> {
        let Host::Remote(exchange, _) = host else {
            return Ok(());
        };
        for body in std::iter::repeat_n(body, copies(&self.faults)) {
            let (rpc, size) = (self.rpc, count(body.len(), "byte"));
            self.plugin
                .script
                .note(format!("#{rpc} sent {size} in place of a frame"));
            shape::send(exchange, body, &self.faults).await?;
        }
        Ok(())
    }

    async fn end(
        &mut self,
        host: &mut Host<'_>,
        status: TerminalStatus,
        error: Option<PluginError>,
    ) -> Result<(), Status> {
        self.send(host, Frame::Terminal { status, error }).await
    }

    async fn end_cancelled(
        &mut self,
        host: &mut Host<'_>,
        reason: Option<CancelReason>,
    ) -> Result<(), Status> {
        if let Some(reason) = reason {
            self.send(host, Frame::CancelOutcome(reason)).await?;
        }
        self.end(host, TerminalStatus::Cancelled, None).await
    }

    /// The reason of the host's cancel, or `None` at the end of its input.
    async fn read_until_cancel(
        &mut self,
        host: &mut Host<'_>,
    ) -> Result<Option<CancelReason>, Status> {
        let (Host::Remote(exchange, _), script, rpc) = (host, &self.plugin.script, self.rpc) else {
            return Ok(None);
        };
        while self.has_input {
            match exchange
                .recv()
                .await?
                .as_deref()
                .map(decode_host_frame)
                .transpose()
                .map_err(self.plugin.malformed(rpc))?
            {
                Some(HostFrame::Cancel(reason)) => {
                    script.record(Record::CancelRequested { rpc, reason })?;
                    return Ok(Some(reason));
                }
                Some(HostFrame::Start { .. }) => {
                    script.note(format!("#{rpc} ignored a second Start"))
                }
                Some(HostFrame::CloseInput) => {
                    script.note(format!("#{rpc} got a CloseInput, and reads on"))
                }
                None => {
                    script.note(format!("#{rpc} reached the end of its input"));
                    self.has_input = false;
                }
            }
        }
        Ok(None)
    }

    /// Waits for `length`, or gives the reason of a cancel that comes sooner. The end of input is
    /// no cancel: a host may close its side right after the first frame.
    async fn pause(
        &mut self,
        host: &mut Host<'_>,
        length: Duration,
    ) -> Result<Option<CancelReason>, Status> {
        let cancelled = async {
            match (self.read_until_cancel(host).await?, host) {
                (Some(reason), _) => Ok(Some(reason)),
                (None, Host::Remote(exchange, _)) => Err(exchange.interrupted().await),
                (None, Host::InProcess(_)) => pending().await,
            }
        };
        tokio::time::timeout(length, cancelled)
            .await
            .unwrap_or(Ok(None))
    }
}
