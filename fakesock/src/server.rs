//! The sockets. All are non-blocking and live under one lock, so that the test's own thread can
//! take in whatever has arrived before it answers a question or flips a switch. The runtime's
//! tasks only do the same whenever a socket is ready.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::future::poll_fn;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rehearsal_support::error::Context as _;
use rehearsal_support::journal::{Expectation, Journal, count};
use rehearsal_support::{Error, lock, runtime, sys};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::task::AbortHandle;

use crate::event::{Event, Seen};
use crate::fault::Fault;
use crate::profile::Judge;
use crate::reader::{Reader, Stop};
use crate::record::End;

const READ_SIZE: usize = 64 * 1024;
/// More than a socket's buffer holds, so catching up takes all that was sent before it began, yet
/// ends under a poster that never stops.
const READS_TO_CATCH_UP: usize = 256;
/// How many connections are caught up before a new one is read. That keeps posters that ran one
/// after another in their order, at a cost that does not grow with the number open.
const PREDECESSORS: usize = 8;
const AWAITED_SHOWN: usize = 5;

#[derive(Clone, Debug)]
pub(crate) struct Server(Arc<Mutex<State>>);

/// What happens to connections accepted from now on.
#[derive(Debug, Default)]
pub(crate) struct Switches {
    pub(crate) stall: bool,
    pub(crate) close_at_once: bool,
    pub(crate) fault: Option<(Fault, Expectation)>,
}

#[derive(Debug)]
struct State {
    runtime: &'static runtime::Runtime,
    journal: Journal<Event>,
    judge: Judge,
    switches: Switches,
    listeners: Vec<(AsyncFd<UnixListener>, AbortHandle)>,
    accepted: usize,
    live: BTreeMap<usize, Live>,
    held: Vec<UnixStream>,
    buffer: Vec<u8>,
}

#[derive(Debug)]
struct Live {
    socket: AsyncFd<UnixStream>,
    reader: Reader,
    is_slow: bool,
    task: AbortHandle,
}

impl Server {
    pub(crate) fn new(journal: Journal<Event>, judge: Judge) -> Result<Self, Error> {
        let state = Arc::new(Mutex::new(State {
            runtime: runtime::handle()?,
            journal: journal.clone(),
            judge,
            switches: Switches::default(),
            listeners: Vec::new(),
            accepted: 0,
            live: BTreeMap::new(),
            held: Vec::new(),
            buffer: vec![0; READ_SIZE],
        }));
        let shown = Arc::downgrade(&state);
        journal.exhibit(move || {
            let text = shown.upgrade().map(|state| lock(&state).awaited_newlines());
            text.unwrap_or_default()
        });
        Ok(Self(state))
    }

    pub(crate) fn listen(&self, path: &Path, mode: u32) -> Result<(), Error> {
        let bind = || {
            let listener = UnixListener::bind(path)?;
            fs::set_permissions(path, Permissions::from_mode(mode))?;
            listener.set_nonblocking(true)?;
            sys::register(listener, Interest::READABLE)
        };
        let listener = bind().context(|| format!("inbox: cannot listen on {}", path.display()))?;
        let mut state = lock(&self.0);
        let (server, which) = (self.clone(), state.listeners.len());
        let task = state.runtime.spawn(async move {
            while poll_fn(|cx| server.poll_accept(which, cx)).await.is_some() {}
        });
        state.listeners.push((listener, task.abort_handle()));
        Ok(())
    }

    /// Records every connection and byte that has arrived.
    pub(crate) fn catch_up(&self) {
        drop(self.caught_up());
    }

    pub(crate) fn switch(&self, change: String, flip: impl FnOnce(&mut Switches)) {
        let mut state = self.caught_up();
        state.journal.push(Event::Switched(change));
        flip(&mut state.switches);
    }

    pub(crate) fn abandon(&self) {
        let mut state = self.caught_up();
        if !state.listeners.is_empty() {
            state.journal.push(Event::Switched("abandoned".into()));
            state.stop_listening();
            state.close_journal_if_deaf();
        }
    }

    pub(crate) fn close(&self) {
        let mut state = self.caught_up();
        while let Some(&index) = state.live.keys().next() {
            state.stop(index, Stop::Close(End::InboxClosed));
        }
        state.journal.close("the inbox is closed");
        state.stop_listening();
        state.held.drain(..).for_each(hang_up);
    }

    fn caught_up(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.0);
        state.catch_up_on_last(usize::MAX);
        for which in 0..state.listeners.len() {
            // The backlog is no longer than this, and a poster may refill it for ever.
            (0..4096).all(|_| self.accept(&mut state, which));
        }
        state
    }

    fn poll_accept(&self, which: usize, cx: &mut Context<'_>) -> Poll<Option<()>> {
        let mut state = lock(&self.0);
        let Some((listener, _)) = state.listeners.get(which) else {
            return Poll::Ready(None);
        };
        let Ok(mut readiness) = ready!(listener.poll_read_ready(cx)) else {
            return Poll::Ready(None);
        };
        let accepted = readiness.try_io(|listener| accept(listener.get_ref()));
        if let Ok(accepted) = accepted {
            self.admit(&mut state, accepted);
        }
        Poll::Ready(Some(()))
    }

    /// Says whether a connection was waiting.
    fn accept(&self, state: &mut State, which: usize) -> bool {
        match state
            .listeners
            .get(which)
            .map(|(listener, _)| accept(listener.get_ref()))
        {
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => false,
            Some(accepted) => {
                self.admit(state, accepted);
                true
            }
            None => false,
        }
    }

    fn admit(&self, state: &mut State, socket: io::Result<UnixStream>) {
        let registered = socket.and_then(|socket| {
            socket.set_nonblocking(true)?;
            sys::register(socket, Interest::READABLE)
        });
        let socket = match registered {
            Ok(socket) => socket,
            Err(error) => {
                state
                    .journal
                    .fail(format!("cannot accept a connection: {error}"));
                return state.stop_listening();
            }
        };
        state.catch_up_on_last(PREDECESSORS);
        let index = state.accepted;
        state.accepted += 1;
        state.journal.push(Event::On(index, Seen::Accepted));

        let Switches {
            stall,
            close_at_once,
            fault,
        } = &state.switches;
        let reader = Reader::new(&state.judge, fault.clone());
        let stop = match (stall, close_at_once) {
            (true, _) => Some(Stop::Hold),
            (_, true) => Some(Stop::Close(End::ClosedAtOnce)),
            _ => reader.due(),
        };
        let pause = match fault {
            Some((Fault::ReadSlowly { pause, .. }, _)) => Some(*pause),
            _ => None,
        };
        let task = state
            .runtime
            .spawn(self.clone().serve(index, pause, state.judge.idle_limit()));
        let live = Live {
            socket,
            reader,
            is_slow: pause.is_some(),
            task: task.abort_handle(),
        };
        state.live.insert(index, live);
        match stop {
            Some(stop) => state.stop(index, stop),
            None => state.catch_up_on_last(1),
        }
    }

    /// Runs until [`State::stop`] aborts it.
    async fn serve(self, index: usize, pause: Option<Duration>, idle_limit: Option<Duration>) {
        let read = async {
            loop {
                poll_fn(|cx| lock(&self.0).poll_read(index, cx)).await;
                match pause {
                    Some(pause) => tokio::time::sleep(pause).await,
                    None => tokio::task::yield_now().await,
                }
            }
        };
        let close_if_idle = async {
            let Some(limit) = idle_limit else { return };
            tokio::time::sleep(limit).await;
            let mut state = lock(&self.0);
            state.catch_up_on(index);
            if state
                .live
                .get(&index)
                .is_some_and(|live| live.reader.lines_read == 0)
            {
                state.stop(index, Stop::Close(End::Idle));
            }
        };
        tokio::join!(read, close_if_idle);
    }
}

impl State {
    /// The journal has only whole lines, and a forgotten newline would look like silence.
    fn awaited_newlines(&self) -> String {
        let awaited = |(index, live): (&usize, &Live)| {
            let len = live.reader.unfinished().len();
            let bytes = count(len, "byte");
            (len > 0).then(|| {
                format!("Connection {index} has sent {bytes} that no newline has ended yet.\n")
            })
        };
        self.live
            .iter()
            .filter_map(awaited)
            .take(AWAITED_SHOWN)
            .collect()
    }

    fn poll_read(&mut self, index: usize, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            let Some(live) = self.live.get(&index) else {
                return Poll::Pending;
            };
            let buffer = &mut self.buffer[..live.reader.appetite().min(READ_SIZE)];
            let read = match ready!(live.socket.poll_read_ready(cx)) {
                Ok(mut readiness) => readiness
                    .try_io(|socket| socket.get_ref().read(buffer))
                    .ok(),
                Err(error) => Some(Err(error)),
            };
            if let Some(read) = read {
                self.take(index, read);
                return Poll::Ready(());
            }
        }
    }

    fn catch_up_on_last(&mut self, count: usize) {
        let latest: Vec<usize> = self.live.keys().rev().take(count).copied().collect();
        latest
            .into_iter()
            .rev()
            .for_each(|index| self.catch_up_on(index));
    }

    fn catch_up_on(&mut self, index: usize) {
        for _ in 0..READS_TO_CATCH_UP {
            let Some(live) = self.live.get(&index).filter(|live| !live.is_slow) else {
                return;
            };
            let buffer = &mut self.buffer[..live.reader.appetite().min(READ_SIZE)];
            match live.socket.get_ref().read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                read => self.take(index, read),
            }
        }
    }

    fn take(&mut self, index: usize, read: io::Result<usize>) {
        let Some(live) = self.live.get_mut(&index) else {
            return;
        };
        // A reset ends the input as a close does.
        let bytes = &self.buffer[..read.unwrap_or(0)];
        let mut seen = Vec::new();
        let stop = live.reader.take(bytes, &mut self.judge, &mut seen);
        let had_room = self.record(index, seen);
        if let Some(stop) = stop.or((!had_room).then_some(Stop::Close(End::InboxClosed))) {
            self.stop(index, stop);
        }
    }

    fn record(&self, index: usize, seen: impl IntoIterator<Item = Seen>) -> bool {
        self.journal
            .extend(seen.into_iter().map(|seen| Event::On(index, seen)))
    }

    fn stop(&mut self, index: usize, stop: Stop) {
        let Some(live) = self.live.remove(&index) else {
            return;
        };
        live.task.abort();
        self.record(index, live.reader.stop(stop));
        match stop {
            Stop::Hold => self.held.push(live.socket.into_inner()),
            Stop::Close(_) => hang_up(live.socket.into_inner()),
        }
        self.close_journal_if_deaf();
    }

    fn stop_listening(&mut self) {
        for (listener, task) in self.listeners.drain(..) {
            task.abort();
            hang_up(OwnedFd::from(listener.into_inner()).into());
        }
    }

    fn close_journal_if_deaf(&self) {
        if self.listeners.is_empty() && self.live.is_empty() {
            self.journal
                .close("the inbox is abandoned, and reads no connection");
        }
    }
}

/// With no fd to spare, Linux fails an accept even when nobody has dialled.
fn accept(listener: &UnixListener) -> io::Result<UnixStream> {
    match listener.accept() {
        Ok((socket, _)) => Ok(socket),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock || sys::is_readable(listener) => {
            Err(error)
        }
        Err(_) => Err(io::ErrorKind::WouldBlock.into()),
    }
}

/// Closing alone has no effect while a child that another thread just forked shares the fd.
fn hang_up(socket: UnixStream) {
    let _ = socket.shutdown(Shutdown::Both);
}
