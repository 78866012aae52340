//! The test's end of one connection to a helper.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::shared::protocol::{self, Message, Tag};
use crate::sys;

#[derive(Debug)]
pub(crate) struct Channel {
    socket: Arc<AsyncFd<UnixStream>>,
    inbound: Vec<u8>,
    outbound: Vec<u8>,
    /// A copy of the socket, watched for room only while `outbound` waits for it. Watching always
    /// would wake the runtime each time that the helper reads.
    congested: Option<AsyncFd<UnixStream>>,
}

/// Sends small requests on a [`Channel`], from any thread and without waiting.
#[derive(Clone, Debug)]
pub(crate) struct Control(Arc<AsyncFd<UnixStream>>);

impl Channel {
    pub(crate) fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket: Arc::new(sys::register(socket, Interest::READABLE)?),
            inbound: Vec::new(),
            outbound: Vec::new(),
            congested: None,
        })
    }

    pub(crate) fn control(&self) -> Control {
        Control(self.socket.clone())
    }

    /// Sends what the socket takes now. The rest goes out while waiting for the answer.
    pub(crate) fn send(&mut self, tag: Tag, number: i32, body: &[u8]) {
        self.outbound
            .extend(protocol::header(tag, number, body.len()));
        self.outbound.extend_from_slice(body);
        // A helper that is gone shows as the end of its answers.
        let _ = write_some(self.socket.get_ref(), &mut self.outbound);
    }

    /// The next message, or `None` once the helper has closed the connection.
    pub(crate) async fn receive(&mut self) -> Option<Message> {
        std::future::poll_fn(|cx| self.poll_receive(cx)).await
    }

    pub(crate) fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Option<Message>> {
        self.poll_message(cx).map(Result::ok)
    }

    fn poll_message(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Message>> {
        while !self.outbound.is_empty() {
            let socket = match &mut self.congested {
                Some(socket) => socket,
                none => none.insert(sys::register(
                    self.socket.get_ref().try_clone()?,
                    Interest::WRITABLE,
                )?),
            };
            let mut guard = ready!(socket.poll_write_ready(cx))?;
            let written = guard.try_io(|socket| write_some(socket.get_ref(), &mut self.outbound));
            written.unwrap_or(Ok(()))?;
        }
        self.congested = None;
        loop {
            if let Some(message) = protocol::take(&mut self.inbound)? {
                return Poll::Ready(Ok(message));
            }
            let mut guard = ready!(self.socket.poll_read_ready(cx))?;
            // With a limit, since the peer may never stop writing.
            let (filled, mut socket) = (self.inbound.len(), self.socket.get_ref().take(1 << 16));
            let read = guard.try_io(|_| socket.read_to_end(&mut self.inbound));
            if read.is_ok() && self.inbound.len() == filled {
                return Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into()));
            }
        }
    }
}

fn write_some(mut socket: &UnixStream, bytes: &mut Vec<u8>) -> io::Result<()> {
    let written = socket.write(bytes)?;
    bytes.drain(..written);
    Ok(())
}

impl Control {
    /// Says whether it was sent. A helper reads requests at once, so there is always room.
    pub(crate) fn send(&self, tag: Tag, number: i32) -> bool {
        protocol::send(self.0.get_ref(), tag, number, &[]).is_ok()
    }

    /// Does what the test's death would: the helper ends, with all that it keeps.
    pub(crate) fn hang_up(&self) {
        let _ = self.0.get_ref().shutdown(Shutdown::Write);
    }
}

/// The result that a [`Tag::Done`] carries.
pub(crate) fn outcome(errno: i32) -> io::Result<()> {
    match errno {
        0 => Ok(()),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}
