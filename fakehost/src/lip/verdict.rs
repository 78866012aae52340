//! What the real host makes of the end of an Execute.

use rehearsal_wire::grpc::{Code, Status, connection_lost};
use rehearsal_wire::jsonrpc::CallError;
use rehearsal_wire::lip::Method;

use super::frames::Breach;
use super::reading::Reading;
use super::redact::redact;
use super::rules::{CLEAN_END, EVENTS, FRAME_SHAPE, TERMINAL};
use super::session::Session;
use super::sideband::snake_case;
use super::{Answer, Failure};
use crate::base::{HostError, HostErrorKind};

/// All that the real host says of a call that broke off.
const DEATH: &str = "transport_death";

/// Why the host stopped reading.
pub(super) enum Stop {
    /// The call ended, with this status.
    Ended(Result<(), Status>),
    Undecodable(String),
    Breach(Breach),
    Reset,
    Late,
    /// Nothing was sent.
    Unsent(&'static str, HostError),
}

/// Kills the plugin if the real host would.
pub(super) async fn judge(
    session: &Session,
    reading: Reading<'_>,
    stop: Stop,
) -> Result<Answer, Failure> {
    let link = &session.link;
    let is_unsent = matches!(stop, Stop::Unsent(..));
    let has_terminal = reading.has_terminal();
    let verdict = classify(session, has_terminal, stop).await;
    let killed = !is_unsent && matches!(verdict, Some(("transport" | "protocol", ..)));
    let (mut answer, mut committed) = (reading.answer, reading.is_committed);
    let (code, message, retryable, cause) = match (verdict, reading.error) {
        (None, None) => return Ok(answer),
        (Some((code, message, cause)), _) => {
            let retryable = cause.kind != HostErrorKind::Refused;
            (code.to_owned(), message, retryable, cause)
        }
        (None, Some(error)) => {
            committed |= error.output_committed;
            let cause = HostError {
                message: error.message.clone(),
                ..HostError::from_reply(CallError::from(error.message.clone()))
            };
            (
                snake_case(error.code),
                error.message,
                error.retryable,
                cause,
            )
        }
    };
    if killed {
        link.cx.note(format!("killed it after a {code} failure"));
        link.kill().await;
    }
    answer.cache_observations.clear();
    Err(Failure {
        code,
        message,
        retryable: retryable && !committed,
        committed,
        killed,
        partial: Box::new(answer),
        cause: Box::new(link.process.blame(cause.during("Execute"))),
    })
}

/// The real host's code and message, and the cause, unless it sees a clean end.
async fn classify(
    session: &Session,
    has_terminal: bool,
    stop: Stop,
) -> Option<(&'static str, String, HostError)> {
    let (link, cx) = (&session.link, &session.link.cx);
    let told = |code, cause: HostError| Some((code, redact(&cause.message).0, cause));
    let died = |cause| Some(("transport", DEATH.to_owned(), cause));
    let breach = |rule, problem: String| {
        cx.violation(rule, &problem);
        HostErrorKind::Protocol.because(problem)
    };
    match stop {
        Stop::Unsent(code, cause) => told(code, cause),
        Stop::Reset => {
            cx.note("reset the stream of Execute");
            told(
                "canceled",
                HostErrorKind::Cancelled.because("the host reset the stream"),
            )
        }
        Stop::Late => {
            if has_terminal {
                cx.violation(&TERMINAL, "the call did not end after its terminal frame");
            }
            let late = format!("it did not end within {:?}", link.limits.timeout);
            told("canceled", HostErrorKind::TimedOut.because(late))
        }
        Stop::Breach((rule, problem)) if *rule == EVENTS => {
            told("transport", breach(rule, problem))
        }
        Stop::Breach((rule, problem)) => told("protocol", breach(rule, problem)),
        Stop::Undecodable(problem) if has_terminal => {
            cx.violation(&CLEAN_END, format!("after the terminal frame, {problem}"));
            None
        }
        Stop::Undecodable(problem) => died(breach(&FRAME_SHAPE, problem)),
        Stop::Ended(Ok(())) if has_terminal => None,
        Stop::Ended(Ok(())) => died(breach(
            &TERMINAL,
            "the call ended with OK, but no terminal frame".into(),
        )),
        Stop::Ended(Err(status)) if has_terminal && is_ignored_after_terminal(status.code) => {
            if status != connection_lost() {
                cx.violation(&CLEAN_END, format!("after the terminal frame: {status}"));
            }
            None
        }
        Stop::Ended(Err(status)) => {
            let code = status.code;
            let cause = link.failed(Method::Execute, status).await;
            let when = if has_terminal { "after" } else { "without" };
            if cause.kind != HostErrorKind::Stopped {
                let evidence =
                    format!("the call failed {when} a terminal frame: {}", cause.message);
                cx.violation(&TERMINAL, evidence);
            }
            match code {
                Code::Cancelled | Code::DeadlineExceeded => told("canceled", cause),
                _ if has_terminal => told("transport", cause),
                _ => died(cause),
            }
        }
    }
}

fn is_ignored_after_terminal(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        Unknown | DeadlineExceeded | Aborted | Internal | Unavailable
    )
}
