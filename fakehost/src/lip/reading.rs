//! The rules for the frames of one reply together, and the commit rule.

use rehearsal_wire::lip::proto::ExecuteServerFrame;
use rehearsal_wire::lip::{Agreement, Event, Frame, Method, PluginError, TerminalStatus};
use serde_json::json;

use super::Answer;
use super::frames::{self, Breach, Payload};
use super::link::Link;
use super::redact::redact;
use super::rules::{
    CLEAN_END, EVENT_ORDER, FRAME_ORDER, FRAME_SIZE, NO_SECRETS, PROMPT_CACHE, TERMINAL,
};
use super::sideband::snake_case;

const MAX_ACCOUNTING_FRAMES: usize = 1024;
const MAX_OBSERVATIONS: usize = 16;

/// How far the events of a reply have come.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Unopened,
    InResponse,
    InMessage,
    Closed,
    /// Out of order, which is recorded only once.
    Astray,
}

/// A reply that is coming in.
#[derive(Debug)]
pub(super) struct Reading<'a> {
    link: &'a Link,
    agreement: &'a Agreement,
    stage: Stage,
    /// How many have been taken, which is the number of the next.
    pub(super) frames: u64,
    pub(super) answer: Answer,
    pub(super) is_committed: bool,
    /// That of the terminal frame, redacted.
    pub(super) error: Option<PluginError>,
}

impl<'a> Reading<'a> {
    pub(super) fn new(link: &'a Link, agreement: &'a Agreement) -> Self {
        Self {
            link,
            agreement,
            stage: Stage::Unopened,
            frames: 0,
            answer: Answer::default(),
            is_committed: false,
            error: None,
        }
    }

    pub(super) fn has_terminal(&self) -> bool {
        self.answer.status.is_some()
    }

    /// Gives the frame's event, if it has one.
    pub(super) fn take(&mut self, wire: ExecuteServerFrame) -> Result<Option<&Event>, Breach> {
        let (place, known) = (self.frames, self.answer.events.len());
        self.frames += 1;
        let located = |(rule, problem)| (rule, format!("frame {place}: {problem}"));
        self.admit(place, wire).map_err(located)?;
        Ok(self.answer.events.get(known))
    }

    fn admit(&mut self, place: u64, wire: ExecuteServerFrame) -> Result<(), Breach> {
        let (sequence, cx) = (wire.sequence, &self.link.cx);
        let payload = frames::read(wire, self.agreement, self.link.limits.frame_bytes)?;
        let shown = json!({"method": Method::Execute, "sequence": sequence, "frame": payload});
        if !cx.received(&shown.to_string()) {
            return Err((&FRAME_SIZE, cx.journal.failure().unwrap_or_default()));
        }
        let is_accepted = matches!(payload, Payload::Frame(Frame::Accepted));
        if self.has_terminal() {
            return Err((&TERMINAL, "it follows the terminal frame".into()));
        } else if is_accepted != (place == 0) {
            return Err((&FRAME_ORDER, "ACCEPTED has to come first, and once".into()));
        } else if sequence != place {
            return Err((&FRAME_ORDER, format!("its sequence is {sequence}")));
        }
        let answer = &mut self.answer;
        match payload {
            Payload::Accounting(_) if answer.accounting.len() == MAX_ACCOUNTING_FRAMES => {
                let problem = format!("over {MAX_ACCOUNTING_FRAMES} frames of accounting evidence");
                return Err((&FRAME_SIZE, problem));
            }
            Payload::CacheObservation(_) if answer.cache_observations.len() == MAX_OBSERVATIONS => {
                return Err((
                    &PROMPT_CACHE,
                    format!("over {MAX_OBSERVATIONS} observations"),
                ));
            }
            Payload::Accounting(evidence) => answer.accounting.push(evidence),
            Payload::CacheObservation(seen) => answer.cache_observations.push(seen),
            Payload::Frame(Frame::Diagnostic(text)) => answer.diagnostics.push(text),
            Payload::Frame(Frame::CancelOutcome(reason)) => answer.cancel_outcome = Some(reason),
            Payload::Frame(Frame::Event(event)) => self.event(event),
            Payload::Frame(Frame::Terminal { status, error }) => self.terminal(status, error),
            Payload::Frame(_) => {}
        }
        Ok(())
    }

    fn event(&mut self, mut event: Event) {
        use Stage::*;
        if let Event::Warning(text) | Event::Error(PluginError { message: text, .. }) = &mut event {
            self.redact(text);
        }
        self.is_committed |= commits(&event);
        let next = match (self.stage, &event) {
            (Astray, _) => Ok(Astray),
            (Closed, _) => Err("after the reply's last event"),
            (Unopened, Event::ResponseStarted) => Ok(InResponse),
            (Unopened, _) => Err("before response_started"),
            (_, Event::ResponseStarted) => Err("a second time"),
            (_, Event::MessageStarted) => Ok(InMessage),
            (_, Event::ResponseFinished | Event::Error(_)) => Ok(Closed),
            (stage, Event::UsageDelta(_) | Event::Warning(_)) | (stage @ InMessage, _) => Ok(stage),
            (InResponse, _) => Err("before message_started"),
        };
        self.stage = next.unwrap_or_else(|when| {
            let evidence = format!("{} came {when}", snake_case(&event));
            self.link.cx.violation(&EVENT_ORDER, evidence);
            Astray
        });
        self.answer.events.push(event);
    }

    fn terminal(&mut self, status: TerminalStatus, mut error: Option<PluginError>) {
        let cx = &self.link.cx;
        match (status, &mut error) {
            (TerminalStatus::Failure, None) => {
                cx.violation(
                    &CLEAN_END,
                    "FAILURE has no error, so the host sees a clean end",
                );
            }
            (TerminalStatus::Success, Some(_)) => {
                cx.violation(
                    &CLEAN_END,
                    "SUCCESS has an error, so the host sees a failure",
                );
            }
            (TerminalStatus::Success, None)
                if !matches!(self.stage, Stage::Closed | Stage::Astray) =>
            {
                cx.violation(&EVENT_ORDER, "it succeeded without response_finished");
            }
            _ => {}
        }
        if let Some(error) = &mut error {
            self.redact(&mut error.message);
        }
        if status != TerminalStatus::Success {
            self.answer.cache_observations.clear();
        }
        (self.answer.status, self.error) = (Some(status), error);
    }

    fn redact(&self, text: &mut String) {
        let had_secret;
        (*text, had_secret) = redact(text);
        if had_secret {
            let evidence = format!("the host redacted a message to {text:?}");
            self.link.cx.violation(&NO_SECRETS, evidence);
        }
    }
}

fn commits(event: &Event) -> bool {
    use Event::*;
    matches!(
        event,
        TextDelta(_)
            | ReasoningDelta(_)
            | ReasoningOpaqueDelta(_)
            | ReasoningPart(_)
            | ToolCallStarted { .. }
            | ToolCallArgsDelta { .. }
            | AssistantImageRef(_)
            | AssistantFileRef(_)
    )
}
