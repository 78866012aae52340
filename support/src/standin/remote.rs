//! One running stand-in, as its fake controls it.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use tokio::sync::{oneshot, watch};

use super::fd::{RemoteFd, ended};
use super::record::{Ending, Launch, ProcessEvent, signal_name};
use super::relay::Switchboard;
use crate::channel::{Channel, Control, outcome};
use crate::child::{Child, Program};
use crate::shared::protocol::{Group, Hello, STREAMS, Tag, role};
use crate::{executable, lock};

/// A handle on a running stand-in. Dropping it leaves the process running until the relay closes.
#[derive(Clone)]
pub struct Remote(Arc<Shared>);

struct Shared {
    launch: Launch,
    hello: Hello,
    control: Control,
    switchboard: Arc<Switchboard>,
    ending: watch::Sender<Option<Ending>>,
    state: Mutex<State>,
    /// Locked for the whole of a spawn, so that the process's end cannot miss a child.
    children: tokio::sync::Mutex<Vec<Arc<Child>>>,
}

#[derive(Default)]
struct State {
    /// By their place in [`STREAMS`].
    streams: Vec<Option<Channel>>,
    /// Those who wait for a [`Tag::Done`], in the order that they asked.
    askers: VecDeque<oneshot::Sender<i32>>,
    closers: Vec<(i32, oneshot::Sender<i32>)>,
    keepers_started: usize,
}

impl Remote {
    pub(super) fn new(
        launch: Launch,
        hello: Hello,
        control: Control,
        streams: Vec<Option<Channel>>,
        switchboard: Arc<Switchboard>,
    ) -> Self {
        Self(Arc::new(Shared {
            launch,
            hello,
            control,
            switchboard,
            ending: watch::Sender::new(None),
            children: tokio::sync::Mutex::default(),
            state: Mutex::new(State {
                streams,
                ..State::default()
            }),
        }))
    }

    /// How it was started.
    pub fn launch(&self) -> &Launch {
        &self.0.launch
    }

    /// Takes fd 0 (to read), 1 or 2 (to write) or 3 (both). One that is not open, or was already
    /// taken, fails with EBADF when used.
    pub fn take_fd(&self, fd: i32) -> RemoteFd {
        let mut state = lock(&self.0.state);
        let mut take = |writes| {
            let place = STREAMS.iter().position(|&stream| stream == (fd, writes))?;
            state.streams[place].take()
        };
        RemoteFd::new(take(false), take(true))
    }

    /// Has it finish the writes under way, then exit.
    pub fn exit(&self, code: i32) {
        self.record(format!("is to exit with {code}"));
        self.0.control.send(Tag::Exit, code);
    }

    /// Has it take the default action of `signal` now, whatever it is writing. It returns once the
    /// process is dead, or has survived.
    pub async fn raise(&self, signal: i32) -> io::Result<()> {
        self.record(format!("is to raise {}", signal_name(signal)));
        match self.ask(Tag::Signal, signal).await {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            survived => survived,
        }
    }

    /// Has it survive `signal` from now on.
    pub async fn ignore(&self, signal: i32) -> io::Result<()> {
        self.record(format!("is to ignore {}", signal_name(signal)));
        self.ask(Tag::Ignore, signal).await
    }

    /// Has it finish the write under way on `fd`, then close it.
    pub async fn close_fd(&self, fd: i32) -> io::Result<()> {
        self.record(format!("is to close fd {fd}"));
        self.ask(Tag::Close, fd).await
    }

    /// A program with the stand-in's own environment and directory, for [`spawn`](Self::spawn).
    pub fn program(&self, path: impl Into<OsString>) -> Program {
        Program {
            env: self.0.hello.invocation.env.iter().cloned().collect(),
            ..Program::new(path)
        }
    }

    /// Starts `program` below the stand-in: in its process group, on its open fds, with a keeper
    /// between them. The program may outlive the stand-in, but not the relay.
    pub async fn spawn(&self, program: &Program) -> io::Result<Arc<Child>> {
        self.spawn_in(program, Group::Inherited).await
    }

    /// As [`spawn`](Self::spawn), but in a session of its own, where `/dev/tty` cannot be opened.
    pub async fn spawn_detached(&self, program: &Program) -> io::Result<Arc<Child>> {
        self.spawn_in(program, Group::Detached).await
    }

    async fn spawn_in(&self, program: &Program, group: Group) -> io::Result<Arc<Child>> {
        self.record(format!("is to start {:?}", program.argv));
        let program = &self.past_itself(program)?;
        let number = {
            let mut state = lock(&self.0.state);
            state.keepers_started += 1;
            (STREAMS.len() + state.keepers_started) as i32
        };
        let mut children = self.0.children.lock().await;
        let (board, key) = (&self.0.switchboard, &self.0.hello.key);
        // If the stand-in dies meanwhile, its keeper would hold its fds and wait for ever.
        let forked = self.ask(Tag::Fork, number).await;
        forked.inspect_err(|_| board.turn_away(key, number))?;
        let channel = board.claim(key, number).await.ok_or_else(ended)?;
        let child = Child::start(channel, None, program, group).await?;
        // Each holds a socket, and a stand-in may start any number.
        children.retain(|child| !child.is_gone());
        Ok(children.push_mut(Arc::new(child)).clone())
    }

    /// The stand-in's own name means the command that it hides on `PATH`. Otherwise a wrapper
    /// would start itself without end.
    fn past_itself(&self, program: &Program) -> io::Result<Program> {
        let own = Path::new(&self.0.hello.invocation.program);
        let mut program = program.clone();
        if own.file_name() == Some(&program.path)
            && let Some(path) = program.env.get(OsStr::new("PATH"))
        {
            let is_other = |file: &PathBuf| file.canonicalize().is_ok_and(|file| file != own);
            let hidden =
                executable::on_path(&program.path, path, &self.0.launch.dir).find(is_other);
            let text = format!("the only {:?} on PATH is this stand-in", program.path);
            program.path = hidden
                .ok_or(io::Error::new(io::ErrorKind::NotFound, text))?
                .into();
        }
        Ok(program)
    }

    /// Starts a child that only holds the stand-in's fds, and ignores SIGHUP and SIGTERM.
    pub async fn leave_child(&self) -> io::Result<Arc<Child>> {
        self.spawn(&self.program(role::LINGERER)).await
    }

    /// How it ended, if it has.
    pub fn ending(&self) -> Option<Ending> {
        *self.0.ending.borrow()
    }

    /// Ends when the process has.
    pub async fn ended(&self) -> Ending {
        let mut ending = self.0.ending.subscribe();
        let ending = ending.wait_for(Option::is_some).await.map(|ending| *ending);
        ending.ok().flatten().unwrap_or(Ending::Stopped)
    }

    fn record(&self, action: String) {
        let pid = self.0.launch.pid;
        if self.ending().is_none() {
            (self.0.switchboard.record)(ProcessEvent::Acting { pid, action });
        }
    }

    async fn ask(&self, tag: Tag, number: i32) -> io::Result<()> {
        let (asker, answer) = oneshot::channel();
        {
            let mut state = lock(&self.0.state);
            if self.ending().is_some() {
                return Err(ended());
            }
            match tag {
                Tag::Close => state.closers.push((number, asker)),
                _ => state.askers.push_back(asker),
            }
            // If this fails, the process's end answers instead.
            self.0.control.send(tag, number);
        }
        outcome(answer.await.map_err(|_| ended())?)
    }

    pub(super) fn answered(&self, errno: i32) {
        let asker = lock(&self.0.state).askers.pop_front();
        asker.map(|asker| asker.send(errno));
    }

    pub(super) fn closed(&self, fd: i32) {
        let mut state = lock(&self.0.state);
        for (_, asker) in state.closers.extract_if(.., |(closed, _)| *closed == fd) {
            let _ = asker.send(0);
        }
    }

    /// Releases all who wait on the process, and gives the children that it started.
    pub(super) async fn end(&self, ending: Ending) -> Vec<Arc<Child>> {
        {
            let mut state = lock(&self.0.state);
            self.0.ending.send_replace(Some(ending));
            state.askers.clear();
            state.closers.clear();
        }
        std::mem::take(&mut *self.0.children.lock().await)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Remote(pid {})", self.0.launch.pid)
    }
}
