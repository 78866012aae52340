//! The process that a launch acts on: a stand-in, or for the command line this very one.

use std::io;
use std::process::Command;

use rehearsal_support::error::{Context, setup};
use rehearsal_support::standin::Remote;
use rehearsal_support::{Error, Launch, runtime, standin, sys};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;

use super::record::Record;
use super::script::Observer;
use super::{FakePlugin, session};
use crate::{Mode, Protocol};

const SIGTERM: i32 = 15;

pub(super) type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub(super) type Writer = Box<dyn AsyncWrite + Send + Unpin>;

pub(super) enum Process {
    StandIn(Remote),
    /// With the code to exit with, once there is one.
    Current(watch::Sender<Option<u8>>),
}

impl Process {
    pub(super) fn take_stdio(&self) -> (Reader, Writer, Writer) {
        match self {
            Self::StandIn(remote) => (
                Box::new(remote.take_fd(0)),
                Box::new(remote.take_fd(1)),
                Box::new(remote.take_fd(2)),
            ),
            Self::Current(_) => (
                Box::new(tokio::io::stdin()),
                Box::new(tokio::io::stdout()),
                Box::new(tokio::io::stderr()),
            ),
        }
    }

    pub(super) fn exit(&self, code: i32) {
        match self {
            Self::StandIn(remote) => remote.exit(code),
            Self::Current(exit) => _ = exit.send_replace(Some(code as u8)),
        }
    }

    pub(super) async fn raise(&self, signal: i32) -> io::Result<()> {
        match self {
            Self::StandIn(remote) => remote.raise(signal).await,
            Self::Current(_) => sys::own::raise(signal),
        }
    }

    pub(super) async fn ignore_sigterm(&self) -> io::Result<()> {
        match self {
            Self::StandIn(remote) => remote.ignore(SIGTERM).await,
            Self::Current(_) => sys::own::ignore(SIGTERM),
        }
    }

    pub(super) async fn close_stdout(&self) -> io::Result<()> {
        match self {
            Self::StandIn(remote) => remote.close_fd(1).await,
            Self::Current(_) => sys::own::close_stdout(),
        }
    }

    pub(super) async fn leave_child(&self) -> io::Result<()> {
        match self {
            Self::StandIn(remote) => remote.leave_child().await.map(drop),
            // No test is there to end it, so it ends by itself.
            Self::Current(_) => Command::new("/bin/sh")
                .args(["-c", "trap '' HUP TERM; exec /bin/sleep 60"])
                .spawn()
                .map(drop),
        }
    }

    pub(super) async fn ended(&self) {
        match self {
            Self::StandIn(remote) => _ = remote.ended().await,
            Self::Current(exit) => _ = exit.subscribe().wait_for(Option::is_some).await,
        }
    }
}

/// Makes this process a fake with the one tool `echo`. Gives the code to exit with at once.
pub fn serve(protocol: Protocol, mode: Mode, observer: Option<Observer>) -> Result<u8, Error> {
    let launch: Launch = standin::own_launch();
    let script = FakePlugin::builder(protocol).mode(mode).script(observer)?;
    let pid = launch.pid;
    script.record(Record::Launched(launch));
    let exit = watch::Sender::new(None);
    let serving =
        runtime::handle()?.spawn(session::run(script.clone(), Process::Current(exit.clone())));
    runtime::block_on(serving).context(|| "the fake stopped")?;
    let code = exit.borrow().unwrap_or_default();
    let ending = rehearsal_support::Ending::Exited(code.into());
    script.record(Record::Ended { pid, ending });
    script
        .journal
        .failure()
        .map_or(Ok(code), |failure| Err(setup(failure)))
}
