//! What the fake does in answer to one Execute. Scripted replies and faults are both steps.

use std::time::Duration;

use rehearsal_wire::grpc::Status;
use rehearsal_wire::lip::{Event, Frame, PluginError};

use super::relay::Through;

/// The answer to one Execute, event by event.
///
/// The fake accepts the call, numbers the frames, and ends with a successful terminal frame unless
/// you choose another end. It sends your events as they are, in or out of order.
///
/// ```
/// # use rehearsal_fakeplugin::lip::Reply;
/// # use rehearsal_wire::lip::{ErrorCode, Event, PluginError};
/// let overloaded = Reply::new()
///     .event(Event::ResponseStarted)
///     .fail(PluginError::new(ErrorCode::ProviderTransient, "overloaded").retryable());
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a reply does nothing until it is given to the builder"]
pub struct Reply {
    pub(super) steps: Vec<Step>,
    pub(super) end: End,
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Send(Frame),
    /// Sends these bytes as a message.
    SendBody(Vec<u8>),
    /// Passes on a real plugin's frames.
    Relay(Through),
    /// Sends this many diagnostics.
    Flood(usize),
    /// A wait that a cancel frame cuts short only if the call is to fail anyway.
    Delay(Duration),
    /// Waits for a cancel frame or the end of input.
    AwaitCancel,
    /// Waits until another call has been answered.
    AwaitOtherReply,
    /// A wait that a cancellation cuts short, along with the reply.
    Pause(Duration),
}

#[derive(Clone, Debug, Default)]
pub(super) enum End {
    #[default]
    Success,
    Failure(PluginError),
    /// No terminal frame, but this status.
    Abort(Status),
    /// Waits to be cancelled, and acknowledges it.
    Cancelled,
    /// No terminal frame of ours, and no failure.
    Abrupt,
    /// Sends nothing, not even that it accepts, until the host gives up.
    Never,
    /// Exits with this code without accepting the call. In process, it only fails.
    Exit(u8),
}

impl Reply {
    /// A reply with no events yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A whole reply that says `text`, with the opening and closing events that a proxy needs.
    pub fn text(text: impl Into<String>) -> Self {
        Self::whole([Event::TextDelta(text.into())])
    }

    /// Sends an event.
    pub fn event(self, event: Event) -> Self {
        self.step(Step::Send(Frame::Event(event)))
    }

    /// Sends each of `events`.
    pub fn events(self, events: impl IntoIterator<Item = Event>) -> Self {
        events.into_iter().fold(self, Self::event)
    }

    /// Sends text for the host's log.
    pub fn diagnostic(self, text: impl Into<String>) -> Self {
        self.step(Step::Send(Frame::Diagnostic(text.into())))
    }

    /// Sends nothing for a while. A cancellation meanwhile is acknowledged, and ends the reply.
    pub fn pause(self, length: Duration) -> Self {
        self.step(Step::Pause(length))
    }

    /// Ends with a terminal frame that carries `error`.
    pub fn fail(self, error: PluginError) -> Self {
        self.ending(End::Failure(error))
    }

    /// Ends the call with a gRPC status, and no terminal frame.
    pub fn abort(self, status: Status) -> Self {
        self.ending(End::Abort(status))
    }

    /// Ends only when the host cancels or ends its input, with a terminal frame that says
    /// "cancelled".
    pub fn until_cancelled(self) -> Self {
        self.ending(End::Cancelled)
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    fn ending(self, end: End) -> Self {
        Self { end, ..self }
    }

    /// Whatever the real plugin replies.
    pub(super) fn relayed() -> Self {
        Self {
            steps: [Through::OpeningEvents, Through::End]
                .map(Step::Relay)
                .into(),
            end: End::Abrupt,
        }
    }

    pub(super) fn is_relayed(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Relay(_)))
    }

    pub(super) fn opened() -> Self {
        Self::new().events([Event::ResponseStarted, Event::MessageStarted])
    }

    pub(super) fn whole(content: impl IntoIterator<Item = Event>) -> Self {
        Self::opened()
            .events(content)
            .event(Event::ResponseFinished)
    }

    /// How long it keeps a patient host waiting.
    pub(super) fn length(&self) -> Duration {
        self.steps
            .iter()
            .fold(Duration::ZERO, |total, step| match step {
                Step::Pause(length) | Step::Delay(length) => total.saturating_add(*length),
                _ => total,
            })
    }
}
