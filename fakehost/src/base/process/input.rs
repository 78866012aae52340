//! A process's stdin, which takes any amount from any thread without blocking.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use nix::errno::Errno;
use rehearsal_support::lock;
use rehearsal_support::runtime::{self, Runtime};
use tokio::net::unix::pipe::Sender;

#[derive(Clone, Debug)]
pub(super) struct Input {
    state: Arc<Mutex<State>>,
    runtime: &'static Runtime,
}

#[derive(Debug)]
struct State {
    pipe: Option<Arc<Sender>>,
    /// While it holds anything, a task is writing it, and keeps the pipe open.
    backlog: VecDeque<u8>,
}

impl Input {
    pub(super) fn new(pipe: OwnedFd) -> io::Result<Self> {
        let state = State {
            pipe: Some(Arc::new(Sender::from_owned_fd(pipe)?)),
            backlog: VecDeque::new(),
        };
        Ok(Self {
            state: Arc::new(Mutex::new(state)),
            runtime: runtime::handle().map_err(io::Error::other)?,
        })
    }

    /// `record` runs first and under the lock, so that the journal has the order of the wire. Says
    /// whether the pipe was open at both ends.
    pub(super) fn write(&self, bytes: &[u8], record: impl FnOnce()) -> bool {
        let mut state = lock(&self.state);
        let Some(pipe) = state.pipe.clone() else {
            return false;
        };
        record();
        if !state.backlog.is_empty() {
            state.backlog.extend(bytes);
            return true;
        }
        // Writing from the caller's thread saves each call a switch of threads.
        let written = match nix::unistd::write(&*pipe, bytes) {
            Ok(written) => written,
            Err(Errno::EAGAIN | Errno::EINTR) => 0,
            Err(_) => return false,
        };
        if written < bytes.len() {
            state.backlog.extend(&bytes[written..]);
            self.runtime.spawn(flush(pipe, self.state.clone()));
        }
        true
    }

    pub(super) fn unwritten(&self) -> usize {
        lock(&self.state).backlog.len()
    }

    pub(super) fn close(&self) {
        lock(&self.state).pipe = None;
    }
}

async fn flush(pipe: Arc<Sender>, state: Arc<Mutex<State>>) {
    loop {
        let ready = pipe.writable().await;
        let backlog = &mut lock(&state).backlog;
        match ready.and_then(|()| pipe.try_write(backlog.as_slices().0)) {
            Ok(written) => drop(backlog.drain(..written)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(_) => backlog.clear(),
        }
        if backlog.is_empty() {
            return;
        }
    }
}
