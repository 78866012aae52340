//! One of a stand-in's fds, as an async stream in the test process.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::channel::{Channel, outcome};
use crate::shared::protocol::{CHUNK, Message, Tag};

/// Reads and writes one fd of a stand-in. The process reads only when this is read, and a flush
/// ends when the process's own write has. Once the process is gone, both fail with `BrokenPipe`.
/// Dropping it closes the process's fd.
#[derive(Debug)]
pub struct RemoteFd {
    reader: Option<Half>,
    /// What came in answer to a read that asked for more than the next one has room for.
    surplus: Vec<u8>,
    writer: Option<Half>,
}

/// One direction. It has at most one request under way.
#[derive(Debug)]
struct Half {
    channel: Channel,
    asked: bool,
}

impl Half {
    fn ask(&mut self, tag: Tag, number: usize, body: &[u8]) {
        self.channel.send(tag, number as i32, body);
        self.asked = true;
    }

    fn poll_answer(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Message>> {
        let answer = ready!(self.channel.poll_receive(cx)).ok_or_else(ended)?;
        self.asked = false;
        Poll::Ready(outcome(answer.number).map(|()| answer))
    }
}

pub(super) fn ended() -> io::Error {
    let text = "the stand-in has ended, or closed this fd";
    io::Error::new(io::ErrorKind::BrokenPipe, text)
}

fn open(half: &mut Option<Half>) -> io::Result<&mut Half> {
    let not_open = || io::Error::from_raw_os_error(nix::libc::EBADF);
    half.as_mut().ok_or_else(not_open)
}

impl RemoteFd {
    pub(super) fn new(reader: Option<Channel>, writer: Option<Channel>) -> Self {
        let half = |channel| Half {
            channel,
            asked: false,
        };
        Self {
            reader: reader.map(half),
            surplus: Vec::new(),
            writer: writer.map(half),
        }
    }

    /// Its reading side and its writing side.
    pub fn split(mut self) -> [Self; 2] {
        let mut writing = Self::new(None, None);
        writing.writer = self.writer.take();
        [self, writing]
    }
}

impl AsyncRead for RemoteFd {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.surplus.is_empty() && buffer.remaining() > 0 {
            let reader = open(&mut this.reader)?;
            if !reader.asked {
                reader.ask(Tag::Read, buffer.remaining().min(CHUNK), &[]);
            }
            this.surplus = ready!(reader.poll_answer(cx))?.body;
        }
        let len = this.surplus.len().min(buffer.remaining());
        buffer.put_slice(&this.surplus[..len]);
        this.surplus.drain(..len);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for RemoteFd {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.as_mut().poll_flush(cx))?;
        let len = bytes.len().min(CHUNK);
        open(&mut self.writer)?.ask(Tag::Data, 0, &bytes[..len]);
        Poll::Ready(Ok(len))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match &mut self.writer {
            Some(writer) if writer.asked => writer.poll_answer(cx).map_ok(drop),
            _ => Poll::Ready(Ok(())),
        }
    }

    /// Only flushes. Closing is for [`Remote::close_fd`](super::Remote::close_fd) to ask.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
