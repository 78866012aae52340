//! What a process writes: as bytes, as framed JSON, or only the end of it.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use rehearsal_support::child::Child;
use rehearsal_support::lock;
use rehearsal_wire::framing::{Decoder, Framing, Piece};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use crate::base::{HostContext, quoted_excerpt};

const READ_BYTES: usize = 64 << 10;
/// The most that a pipe can hold.
const PIPE_BYTES: usize = 1 << 20;

/// A pipe that ends with its process, even if a child of that process still holds it.
pub(crate) struct Output {
    pipe: Receiver,
    buffer: Box<[u8]>,
    ended: Pin<Box<dyn Future<Output = Option<ExitStatus>> + Send + Sync>>,
    /// Once the process has ended, how much may still be its own.
    left: Option<usize>,
    was_busy: bool,
}

impl Output {
    pub(super) fn new(pipe: OwnedFd, child: &Child) -> io::Result<Self> {
        Ok(Self {
            pipe: Receiver::from_owned_fd(pipe)?,
            buffer: vec![0; READ_BYTES].into(),
            ended: Box::pin(child.ended()),
            left: None,
            was_busy: false,
        })
    }

    /// The next bytes, or `None` at the end. It is cancel-safe.
    pub(crate) async fn read(&mut self) -> Option<&[u8]> {
        if std::mem::take(&mut self.was_busy) {
            // A flood must not keep the runtime from its timers.
            tokio::task::yield_now().await;
        }
        let mut read = 0;
        if self.left.is_none() {
            tokio::select! {
                biased;
                _ = &mut self.ended => self.left = Some(PIPE_BYTES),
                result = self.pipe.read(&mut self.buffer) => read = result.unwrap_or(0),
            }
        }
        if let Some(left) = self.left.as_mut().filter(|left| **left > 0) {
            // Not through tokio, which may not have heard yet that there is something to read.
            read = nix::unistd::read(&self.pipe, &mut self.buffer).unwrap_or(0);
            *left = left.saturating_sub(read);
        }
        self.was_busy = read > READ_BYTES / 16;
        (read > 0).then(|| &self.buffer[..read])
    }

    /// Reads until no process holds the pipe, so that none blocks or dies of SIGPIPE.
    pub(crate) async fn discard_rest(mut self) {
        while let Ok(1..) = self.pipe.read(&mut self.buffer).await {}
    }
}

/// An output, cut into messages.
pub(crate) struct Frames {
    output: Output,
    decoder: Decoder,
    cx: HostContext,
    is_over: bool,
    buffered: usize,
    unframed: Arc<AtomicUsize>,
}

/// A stretch of the output, already in the journal.
#[derive(Debug)]
pub(crate) struct Frame {
    /// The bytes, and any flaw of their framing.
    pub(crate) piece: Piece,
    /// Its body, or why there is none that is JSON.
    pub(crate) json: Result<Value, String>,
}

impl Frame {
    /// Its first bytes, quoted.
    pub(crate) fn excerpt(&self) -> String {
        quoted_excerpt(self.piece.body().unwrap_or(&self.piece.raw))
    }
}

impl Frames {
    /// What is longer than `cap` comes as pieces with a flaw and no body.
    pub(crate) fn new(output: Output, framing: Framing, cap: usize, cx: &HostContext) -> Self {
        Self {
            output,
            decoder: Decoder::new(framing, cap),
            cx: cx.clone(),
            is_over: false,
            buffered: 0,
            unframed: Arc::default(),
        }
    }

    /// How many bytes are waiting for the end of their frame.
    pub(crate) fn unframed(&self) -> Arc<AtomicUsize> {
        self.unframed.clone()
    }

    /// `None` when the output has ended or the journal is full; `Process::lost` says which. It is
    /// cancel-safe.
    pub(crate) async fn next(&mut self) -> Option<Frame> {
        // One read can hold thousands of frames, and every timer shares this thread.
        tokio::task::coop::consume_budget().await;
        let piece = loop {
            if self.is_over {
                return None;
            } else if let Some(piece) = self.decoder.next_piece() {
                break piece;
            }
            self.unframed.store(self.buffered, Ordering::Relaxed);
            match self.output.read().await {
                Some(bytes) => {
                    self.buffered += bytes.len();
                    self.decoder.feed(bytes);
                }
                None => {
                    self.is_over = true;
                    break self.decoder.finish()?;
                }
            }
        };
        self.buffered -= piece.raw.len();
        self.unframed.store(0, Ordering::Relaxed);
        if !self.cx.has_room_to_parse(piece.body().unwrap_or_default()) {
            self.is_over = true;
            return None;
        }
        let json = match piece.body().map(std::str::from_utf8) {
            Some(Ok(text)) => serde_json::from_str(text).map_err(|_| "it is not JSON".into()),
            Some(Err(_)) => Err("it is not UTF-8".into()),
            None => Err(piece.flaw.clone().unwrap_or_default()),
        };
        let frame = Frame { piece, json };
        let had_room = match (&frame.json, frame.piece.body()) {
            (Ok(_), Some(body)) => self.cx.received(&String::from_utf8_lossy(body)),
            _ => self.cx.received(&frame.excerpt()),
        };
        self.is_over |= !had_room;
        had_room.then_some(frame)
    }
}

/// The last so many bytes of a stream.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tail {
    bytes: Arc<Mutex<VecDeque<u8>>>,
    total: Arc<AtomicUsize>,
    limit: usize,
}

impl Tail {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            limit,
            ..Self::default()
        }
    }

    pub(crate) fn total(&self) -> usize {
        self.total.load(Ordering::Relaxed)
    }

    pub(crate) fn push(&self, more: &[u8]) {
        let mut bytes = lock(&self.bytes);
        self.total.fetch_add(more.len(), Ordering::Relaxed);
        bytes.extend(more);
        let excess = bytes.len().saturating_sub(self.limit);
        bytes.drain(..excess);
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(lock(&self.bytes).make_contiguous()).into_owned()
    }
}
