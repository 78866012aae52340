//! What the fake does in answer to one Execute. Scripted replies and modes are both lists of steps.

use std::time::Duration;

use rehearsal_wire::grpc::{Code, Status};
use rehearsal_wire::lip::{
    ErrorCode, Event, Frame, MAX_FRAME_BYTES, MAX_MESSAGE_BYTES, PluginError, Reasoning,
    TerminalStatus,
};

use super::Mode;

/// Upstream's own made-up keys, which its hosts' tests look for.
const LEAKY_MESSAGE: &str = "provider rejected api_key=sk-or-v1-openrouter-leak \
    Authorization: Bearer eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.sig sk-ant-api03-ABCDEFGHIJKLMNOP";
const UNKNOWN_EVENT_KIND: i32 = 99;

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
    SendJunk,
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
    /// Waits for this long, or else for the end of input. Fails with the status even if it is
    /// cancelled.
    Stall(Option<Duration>, Status),
    /// Exits without accepting the call. In process, the status stands for that.
    Exit(Status),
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
        let stall = match self.end {
            End::Stall(Some(length), _) => length,
            _ => Duration::ZERO,
        };
        self.steps.iter().fold(stall, |total, step| match step {
            Step::Pause(length) => total.saturating_add(*length),
            _ => total,
        })
    }

    /// The reply that commits a mode's fault, if Execute is where that happens.
    pub(super) fn of_fault(mode: Mode, slow_wait: Duration, frame_limit: u64) -> Option<Self> {
        let failure = failure_of(mode)?;
        let failing = Self::new().abort(failure.clone());
        let terminal = Step::Send(Frame::Terminal {
            status: TerminalStatus::Success,
            error: None,
        });
        Some(match mode {
            Mode::Valid | Mode::Shutdown | Mode::UnauthorizedPeer => return None,
            Mode::MalformedFrame => failing.step(Step::SendJunk),
            Mode::SlowOutput => Self::new().ending(End::Stall(Some(slow_wait), failure)),
            Mode::BlockedCancel => Self::new().ending(End::Stall(None, failure)),
            Mode::ProcessExit => Self::new().ending(End::Exit(failure)),
            Mode::CommitThenFail => failing.event(Event::TextDelta("committed".into())),
            Mode::DuplicateTerminal => failing.step(terminal.clone()).step(terminal),
            Mode::Oversize => {
                // The text alone is over, so the frame is too, however a host measures it.
                let limit = frame_limit.clamp(MAX_FRAME_BYTES as u64, MAX_MESSAGE_BYTES as u64);
                failing.event(Event::TextDelta("x".repeat(limit as usize + 1)))
            }
            Mode::UnknownEventKind => failing.event(Event::Unknown(UNKNOWN_EVENT_KIND)),
            Mode::SecretTerminal => {
                Self::new().fail(PluginError::new(ErrorCode::Unavailable, LEAKY_MESSAGE))
            }
            Mode::ExactReasoningEvent => Self::new().event(Event::ReasoningPart(exact_reasoning())),
        })
    }
}

/// The status that a mode fails with.
pub(super) fn failure_of(mode: Mode) -> Option<Status> {
    mode.code().map(|code| Status::new(Code::Unknown, code))
}

fn exact_reasoning() -> Reasoning {
    let mut reasoning = Reasoning::default();
    reasoning.dialect = "openai.responses.reasoning_item.v1".into();
    reasoning.summary = Some(r#"[{"type":"summary_text","text":"s"}]"#.into());
    reasoning.content = Some(r#"[{"type":"output_text","text":"t"}]"#.into());
    reasoning.encrypted_content = Some("null".into());
    reasoning
}
