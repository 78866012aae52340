//! The socket that stand-ins call back on, and the life of each launch.

use std::collections::HashMap;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use super::record::{Ending, Launch, ProcessEvent};
use super::remote::Remote;
use crate::channel::Channel;
use crate::error::Context;
use crate::journal::{Entry, Journal};
use crate::shared::protocol::{self, Hello, STREAMS, Tag};
use crate::sys::ExitWatch;
use crate::{Error, Scratch, executable, helper, lock, runtime};

type Handler = Box<dyn Fn(Remote) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send + Sync>;

/// The test's end of any number of stand-in executables. Dropping it closes it.
pub struct Relay {
    socket: PathBuf,
    stop: watch::Sender<bool>,
    /// What it owns may be a fake, which has to be dropped on the test's thread.
    _handler: Arc<Handler>,
    scratch: Scratch,
}

/// What the connections of all launches share.
pub(super) struct Switchboard {
    pub(super) record: Box<dyn Fn(ProcessEvent) + Send + Sync>,
    /// Connections that have named their launch and number, until it claims them. `None` is one
    /// that it no longer wants.
    attached: Mutex<HashMap<(String, i32), Option<Channel>>>,
    arrived: Notify,
    /// Dropped last, which is how [`Relay::close`] knows that all launches are gone.
    stop: Mutex<Option<watch::Receiver<bool>>>,
}

impl Relay {
    /// Starts listening. Each launch is recorded in `journal`, then given to `handler`, whose
    /// future runs on the toolkit's runtime until it ends or the relay closes.
    pub fn start<F: Future<Output = ()> + Send + 'static>(
        journal: &Journal<impl Entry + From<ProcessEvent>>,
        handler: impl Fn(Remote) -> F + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let runtime = runtime::handle()?;
        let scratch = Scratch::try_new("stand-in")?;
        let socket = scratch.path().join(".sock");
        let listener = {
            let _ours = runtime.enter();
            UnixListener::bind(&socket)
                .context(|| format!("cannot listen on {}", socket.display()))?
        };
        let (stop, stopped) = watch::channel(false);
        let (recorder, journal) = (journal.clone(), journal.clone());
        let switchboard = Arc::new(Switchboard {
            record: Box::new(move |event| {
                if let Some(launch) = event.launch() {
                    recorder.mask_secret_variables(&launch.env);
                }
                recorder.push(event.into());
            }),
            attached: Mutex::default(),
            arrived: Notify::new(),
            stop: Mutex::new(Some(stopped)),
        });
        let handler: Arc<Handler> = Arc::new(Box::new(move |remote| Box::pin(handler(remote))));
        let (kept, give_up) = (handler.clone(), stop.clone());
        runtime.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    biased;
                    () = switchboard.stopped() => break,
                    Some(_) = connections.join_next() => {}
                    accepted = listener.accept() => match accepted {
                        Ok((socket, _)) => {
                            connections.spawn(answer(socket, switchboard.clone(), handler.clone()));
                        }
                        Err(error) => {
                            journal.fail(format!("cannot accept a launch: {error}"));
                            // Or a launch would wait for ever for the rest of its connections.
                            give_up.send_replace(true);
                        }
                    },
                }
            }
            drop(listener);
            while connections.join_next().await.is_some() {}
            drop(handler);
            lock(&switchboard.attached).clear();
            lock(&switchboard.stop).take();
        });
        Ok(Self {
            socket,
            stop,
            _handler: kept,
            scratch,
        })
    }

    /// A private directory that lasts as long as the relay.
    pub fn dir(&self) -> &Path {
        self.scratch.path()
    }

    /// Writes a stand-in at the new `path`, and beside it the file that leads it here.
    pub fn install(&self, path: &Path) -> Result<(), Error> {
        executable::write(path, helper::BYTES)?;
        let sidecar = protocol::sidecar(path);
        std::fs::write(&sidecar, self.socket.as_os_str().as_bytes())
            .context(|| format!("cannot write {}", sidecar.display()))
    }

    /// Ends every launch and all that they started, and waits until they are gone.
    pub fn close(&self) {
        self.stop.send_replace(true);
        runtime::await_clean_up(self.stop.closed());
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Relay({})", self.socket.display())
    }
}

impl Switchboard {
    async fn stopped(&self) {
        let stop = lock(&self.stop).clone();
        if let Some(mut stop) = stop {
            let _ = stop.wait_for(|&stop| stop).await;
        }
    }

    /// Closes that connection, now or when it comes.
    pub(super) fn turn_away(&self, key: &str, number: i32) {
        lock(&self.attached).insert((key.to_owned(), number), None);
    }

    /// Waits for a connection that the stand-in has already made. `None` if the relay closes first.
    pub(super) async fn claim(&self, key: &str, number: i32) -> Option<Channel> {
        let name = (key.to_owned(), number);
        loop {
            let arrived = self.arrived.notified();
            if let Some(channel) = lock(&self.attached).remove(&name) {
                return channel;
            }
            tokio::select! {
                () = arrived => {}
                () = self.stopped() => return None,
            }
        }
    }
}

async fn answer(socket: UnixStream, board: Arc<Switchboard>, handler: Arc<Handler>) -> Option<()> {
    let pid = socket.peer_cred().ok()?.pid()?;
    let mut channel = Channel::new(socket.into_std().ok()?).ok()?;
    let first = tokio::select! {
        biased;
        first = channel.receive() => first?,
        () = board.stopped() => return None,
    };
    if first.tag == Tag::Attach {
        let key = String::from_utf8(first.body).ok()?;
        (lock(&board.attached).entry((key, first.number))).or_insert(Some(channel));
        board.arrived.notify_waiters();
        return Some(());
    }

    let hello = Hello::decode(&first.body)?;
    let exit = ExitWatch::new(pid);
    let launch = Launch::new(pid as u32, &hello.invocation, hello.open_fds.clone());
    (board.record)(ProcessEvent::Launched(Box::new(launch.clone())));
    let mut streams = Vec::new();
    for (number, (fd, _)) in (0..).zip(STREAMS) {
        if hello.open_fds.contains(&fd) {
            streams.push(board.claim(&hello.key, number).await);
        } else {
            streams.push(None);
        }
    }
    let remote = Remote::new(launch, hello, channel.control(), streams, board.clone());
    let mut handling = JoinSet::new();
    handling.spawn(handler(remote.clone()));

    let ending = follow(&mut channel, &remote, &board).await;
    exit.ended().await;
    drop((channel, exit));
    let pid = pid as u32;
    (board.record)(ProcessEvent::Ended { pid, ending });
    let children = remote.end(ending).await;
    drop(remote);
    for child in &children {
        tokio::select! {
            () = child.gone() => continue,
            () = board.stopped() => child.kill(),
        }
        child.gone().await;
    }
    (board.record)(ProcessEvent::Gone { pid });
    tokio::select! {
        _ = handling.join_next() => {}
        () = board.stopped() => handling.shutdown().await,
    }
    Some(())
}

/// Reads the control connection until the process closes it by ending.
async fn follow(channel: &mut Channel, remote: &Remote, board: &Switchboard) -> Ending {
    let pid = remote.launch().pid;
    let (mut announced, mut hung_up) = (None, false);
    loop {
        let message = tokio::select! {
            biased;
            message = channel.receive() => message,
            () = board.stopped(), if !hung_up => {
                hung_up = true;
                super::record_scripted_fault(pid);
                channel.control().hang_up();
                // A stopped process would not notice. Pid 0 is one in another namespace.
                let _ = (pid != 0).then(|| kill(Pid::from_raw(pid as i32), Signal::SIGCONT));
                continue;
            }
        };
        let Some(message) = message else {
            return announced.unwrap_or(if hung_up {
                Ending::Stopped
            } else {
                Ending::Killed
            });
        };
        let number = message.number;
        match message.tag {
            Tag::Caught => (board.record)(ProcessEvent::Caught {
                pid,
                signal: number,
            }),
            Tag::Close => remote.closed(number),
            Tag::Ended => {
                let code = ExitStatus::from_raw(number).code();
                announced = Some(code.map_or(Ending::Signalled(number), Ending::Exited));
            }
            _ => {
                // It lived to answer, so a signal that it announced was not fatal.
                announced.take_if(|ending| matches!(ending, Ending::Signalled(_)));
                remote.answered(number);
            }
        }
    }
}
