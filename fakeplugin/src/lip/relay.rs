//! An Execute that a real plugin answers, frame by frame.

use rehearsal_wire::grpc::{Exchange, Outgoing, Status};
use rehearsal_wire::lip::proto::{ExecuteServerFrame, Protobuf};
use rehearsal_wire::lip::{Frame, HostFrame, decode_frame, decode_host_frame};

use super::Record;
use super::execute::Execution;
use super::shape::{self, is_opening};
use crate::catalogue::copies;

/// How far to pass a real plugin's frames on, so that faults can add theirs in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Through {
    FirstFrame,
    OpeningEvents,
    End,
}

pub(super) struct Relayed {
    call: Outgoing,
    /// Recorded once the real plugin accepts.
    started: Option<Record>,
    /// Read, but not passed on yet.
    next: Option<Vec<u8>>,
    passed_on: u64,
}

impl Relayed {
    pub(super) fn new(call: Outgoing, started: Option<Record>) -> Self {
        Self {
            call,
            started,
            next: None,
            passed_on: 0,
        }
    }
}

impl Execution {
    pub(super) async fn relay(
        &mut self,
        real: &mut Relayed,
        exchange: &mut Exchange,
        through: Through,
    ) -> Result<(), Status> {
        let (script, rpc) = (self.plugin.script.clone(), self.rpc);
        while let Some(message) = self.next_of(real, exchange).await? {
            let wire = ExecuteServerFrame::decode(&*message).ok();
            let own_sequence = wire.as_ref().map_or(0, |wire| wire.sequence);
            let frame = wire.and_then(decode_frame);
            if through == Through::OpeningEvents && !frame.as_ref().is_some_and(is_opening) {
                real.next = Some(message);
                break;
            }
            if let Some(started) = real.started.take_if(|_| frame == Some(Frame::Accepted)) {
                script.record(started)?;
            }
            let is_terminal = matches!(frame, Some(Frame::Terminal { .. }));
            let faults = if is_terminal { &self.faults[..] } else { &[] };
            for mut message in std::iter::repeat_n(message, copies(faults)) {
                // A gap of its own making stays a gap.
                let sequence = own_sequence.wrapping_add(self.sequence - real.passed_on);
                if sequence != own_sequence {
                    // Of two values of a field the last counts, and the rest stays byte for byte.
                    message.extend(
                        ExecuteServerFrame {
                            sequence,
                            ..Default::default()
                        }
                        .encode_to_vec(),
                    );
                }
                self.sequence += 1;
                script.record(match frame.clone() {
                    Some(frame) => Record::Sent {
                        rpc,
                        sequence,
                        frame,
                    },
                    None => Record::Note {
                        text: format!(
                            "#{rpc} passed on {:?}",
                            ExecuteServerFrame::decode(&*message)
                        ),
                    },
                })?;
                shape::send(exchange, message, faults).await?;
            }
            real.passed_on += 1;
            if through == Through::FirstFrame {
                break;
            }
        }
        Ok(())
    }

    /// The real plugin's next frame. Meanwhile it gets what the host sends.
    async fn next_of(
        &mut self,
        real: &mut Relayed,
        exchange: &mut Exchange,
    ) -> Result<Option<Vec<u8>>, Status> {
        if let Some(message) = real.next.take() {
            return Ok(Some(message));
        }
        while self.has_input {
            let from_host = tokio::select! {
                biased;
                from_host = exchange.recv() => from_host?,
                from_plugin = real.call.recv() => return from_plugin,
            };
            self.has_input = from_host.is_some();
            if let Some(message) = from_host {
                if let Ok(HostFrame::Cancel(reason)) = decode_host_frame(&message) {
                    let rpc = self.rpc;
                    self.plugin
                        .script
                        .record(Record::CancelRequested { rpc, reason })?;
                }
                real.call.send(&message);
            }
        }
        real.call.end_input();
        exchange.unless_interrupted(real.call.recv()).await?
    }
}
