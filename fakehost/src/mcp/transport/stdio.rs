//! A server as a process, with a line of its stdin or stdout for each message.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use rehearsal_support::child::Program;
use rehearsal_support::journal::count;
use rehearsal_wire::framing::Framing;
use serde_json::Value;

use crate::base::{Frame, Frames, HostContext, HostError, HostErrorKind, Process, Wiring};
use crate::mcp::rules::{CLEAN_STDOUT, FRAMING};

const BOM: &[u8] = "\u{feff}".as_bytes();

/// Dropping it ends the process.
#[derive(Debug)]
pub(in crate::mcp) struct Stdio {
    pub(super) process: Arc<Process>,
    unframed: Arc<AtomicUsize>,
}

impl Stdio {
    pub(super) async fn spawn(
        cx: &HostContext,
        program: &Program,
        line_limit: usize,
    ) -> Result<(Self, Lines), HostError> {
        let (process, output) = Process::spawn(cx, program, Wiring::default()).await?;
        // The limit is on the message, and the decoder counts its LF too.
        let frames = Frames::new(output, Framing::Lines, line_limit.saturating_add(1), cx);
        let (process, unframed) = (Arc::new(process), frames.unframed());
        let incoming = Lines {
            frames,
            line_limit,
            process: Arc::downgrade(&process),
            cx: cx.clone(),
        };
        Ok((Self { process, unframed }, incoming))
    }

    /// How far a message has come that has begun and not ended.
    pub(super) fn unfinished(&self) -> Option<String> {
        let bytes = self.unframed.load(Ordering::Relaxed);
        (bytes > 0).then(|| {
            format!(
                "no line break has followed its last {}",
                count(bytes, "byte")
            )
        })
    }
}

/// What a server sends. It does not keep its transport alive.
pub(in crate::mcp) struct Lines {
    frames: Frames,
    line_limit: usize,
    process: Weak<Process>,
    cx: HostContext,
}

impl Lines {
    /// The next message or batch, or why no more can come. `None` once the transport is dropped.
    pub(super) async fn next(&mut self) -> Option<Result<Value, HostError>> {
        loop {
            let (frame, process) = (self.frames.next().await, self.process.upgrade()?);
            let Some(frame) = frame else {
                return Some(Err(process.lost().await));
            };
            match self.judge(frame) {
                Ok(None) => {}
                outcome => return outcome.inspect_err(|_| drop(process.kill())).transpose(),
            }
        }
    }

    /// Gives the line's JSON, if it has any. An error means that nothing more can be understood.
    fn judge(&self, mut frame: Frame) -> Result<Option<Value>, HostError> {
        let framing = |evidence| self.cx.violation(&FRAMING, evidence);
        let Some(body) = frame.piece.body() else {
            let evidence = format!("a line is over {} bytes", self.line_limit);
            framing(evidence.clone());
            return Err(HostErrorKind::Protocol.because(evidence));
        };
        if body.trim_ascii().is_empty() {
            framing("it wrote a blank line".into());
            return Ok(None);
        }
        if let Some(rest) = body.strip_prefix(BOM) {
            framing("a line starts with a byte order mark".into());
            frame.json = serde_json::from_slice(rest).map_err(|_| "it is not JSON".into());
        }
        if frame.piece.raw.ends_with(b"\r\n") {
            framing("a line ends in CRLF".into());
        } else if frame.piece.flaw.is_some() && frame.json.is_ok() {
            framing("the last line has no LF".into());
        }
        if let Err(why) = &frame.json {
            (self.cx).violation(&CLEAN_STDOUT, format!("{why}: {}", frame.excerpt()));
        }
        Ok(frame.json.ok())
    }
}
