//! One connection to the host, with a hand on its reading and an eye on its writing.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use rehearsal_wire::grpc;
use rehearsal_wire::lip::MAX_MESSAGE_BYTES;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{mpsc, oneshot, watch};

use super::plugin::Plugin;
use super::service;
use crate::ViolationKind;
use crate::catalogue::Moment;

/// A call's way to learn that what it sent has left. HTTP/2 only queues it.
#[derive(Clone)]
pub(super) struct Connection(mpsc::UnboundedSender<oneshot::Sender<()>>);

impl Connection {
    /// Ends when all that is queued has been written, or cannot be.
    pub(super) async fn flushed(&self) {
        let (mark, reached) = oneshot::channel();
        let _ = self.0.send(mark);
        let _ = reached.await;
    }
}

/// Serves `stream` until the host hangs up.
pub(super) async fn converse(plugin: Arc<Plugin>, stream: impl AsyncRead + AsyncWrite + Unpin) {
    let (flow, mut pauses) = (Flow::default(), plugin.pauses.subscribe());
    let stream = Watched {
        stream,
        pauses: &plugin.pauses,
        flow: &flow,
    };
    let (connection, mut new_marks) = mpsc::unbounded_channel();
    let mut serving = pin!(grpc::serve(stream, MAX_MESSAGE_BYTES, |exchange| {
        service::answer(plugin.clone(), Connection(connection.clone()), exchange)
    }));
    let mut marks = Vec::new();
    let ended = loop {
        let step = poll_fn(|context| {
            // Each poll writes all that is queued, unless the stream pushes back.
            let poll = serving.as_mut().poll(context);
            if !flow.is_write_pending.load(Ordering::SeqCst) {
                marks.clear();
            }
            poll
        });
        tokio::select! {
            biased;
            ended = step => break ended,
            Some(mark) = new_marks.recv() => marks.push(mark),
            _ = pauses.changed() => {}
        }
    };
    match &ended {
        Ok(()) => plugin.script.note("a connection closed".to_owned()),
        Err(error) => plugin.record_violation(
            ViolationKind::Framing,
            format!("a connection broke the rules of HTTP/2: {error}"),
        ),
    }
    if ended.is_err() {
        plugin.reach(Moment::BadInput).await;
    } else if !flow.is_process_dead.load(Ordering::SeqCst) {
        plugin.reach(Moment::Eof).await;
    }
}

#[derive(Default)]
struct Flow {
    is_write_pending: AtomicBool,
    is_process_dead: AtomicBool,
}

struct Watched<'c, S> {
    stream: S,
    pauses: &'c watch::Sender<usize>,
    flow: &'c Flow,
}

impl<S> Watched<'_, S> {
    fn note_write<T>(&self, poll: Poll<T>) -> Poll<T> {
        self.flow
            .is_write_pending
            .store(poll.is_pending(), Ordering::SeqCst);
        poll
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<'_, S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if *self.pauses.borrow() > 0 {
            // `converse` polls again when that changes.
            return Poll::Pending;
        }
        let poll = Pin::new(&mut self.stream).poll_read(context, buffer);
        if matches!(&poll, Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::BrokenPipe) {
            self.flow.is_process_dead.store(true, Ordering::SeqCst);
        }
        poll
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<'_, S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.note_write(poll)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_flush(context);
        self.note_write(poll)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl<S> Drop for Watched<'_, S> {
    fn drop(&mut self) {
        self.flow.is_write_pending.store(false, Ordering::SeqCst);
    }
}
