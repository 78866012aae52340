//! The process that a launch acts on, a stand-in or for the command line this very one, and the
//! faults that are the same whatever it speaks.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use rehearsal_support::journal::{Entry, Journal};
use rehearsal_support::settings::IN_A_CHECK;
use rehearsal_support::standin::{Remote, record_scripted_fault};
use rehearsal_support::sys;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Mutex, watch};

use crate::Fault;

const SIGTERM: i32 = 15;

pub(crate) type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub(crate) type Writer = Box<dyn AsyncWrite + Send + Unpin>;

pub(crate) enum Process {
    StandIn(Remote),
    /// With the code to exit with, once there is one.
    Current(watch::Sender<Option<u8>>),
}

impl Process {
    /// Tells a test host that what it sees next is the test's own doing.
    pub(crate) fn announce_fault(&self) {
        if let Self::StandIn(remote) = self {
            record_scripted_fault(remote.launch().pid);
        }
    }

    /// Whether its host is a conformance check of ours, which breaks rules on purpose.
    pub(crate) fn is_in_a_check(&self) -> bool {
        match self {
            Self::StandIn(remote) => remote.launch().env.contains_key(IN_A_CHECK),
            Self::Current(_) => std::env::var_os(IN_A_CHECK).is_some(),
        }
    }

    pub(crate) fn take_stdin_and_stdout(&self) -> (Reader, Writer) {
        match self {
            Self::StandIn(remote) => (Box::new(remote.take_fd(0)), Box::new(remote.take_fd(1))),
            Self::Current(_) => (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout())),
        }
    }

    pub(crate) fn take_stderr(&self) -> Writer {
        match self {
            Self::StandIn(remote) => Box::new(remote.take_fd(2)),
            Self::Current(_) => Box::new(tokio::io::stderr()),
        }
    }

    pub(crate) fn exit(&self, code: i32) {
        match self {
            Self::StandIn(remote) => remote.exit(code),
            Self::Current(exit) => _ = exit.send_replace(Some(code as u8)),
        }
    }

    /// Ends as a real plugin did.
    pub(crate) async fn end_as(&self, status: Option<ExitStatus>) -> io::Result<()> {
        match status.and_then(|status| status.signal()) {
            Some(signal) => self.raise(signal).await?,
            None => self.exit(status.and_then(|status| status.code()).unwrap_or(1)),
        }
        Ok(())
    }

    async fn raise(&self, signal: i32) -> io::Result<()> {
        match self {
            Self::StandIn(remote) => remote.raise(signal).await,
            Self::Current(_) => sys::own::raise(signal),
        }
    }

    async fn ignore_sigterm(&self) -> io::Result<()> {
        match self {
            Self::StandIn(remote) => remote.ignore(SIGTERM).await,
            Self::Current(_) => sys::own::ignore(SIGTERM),
        }
    }

    pub(crate) async fn close_stdout(&self) -> io::Result<()> {
        match self {
            Self::StandIn(remote) => remote.close_fd(1).await,
            Self::Current(_) => sys::own::close_stdout(),
        }
    }

    async fn leave_child(&self) -> io::Result<()> {
        match self {
            Self::StandIn(remote) => remote.leave_child().await.map(drop),
            // No test is there to end it, so it ends by itself.
            Self::Current(_) => Command::new("/bin/sh")
                .args(["-c", "trap '' HUP TERM; exec /bin/sleep 60"])
                .spawn()
                .map(drop),
        }
    }

    /// Commits `fault` if it has nothing to do with the protocol. Either way, `record` is called once.
    pub(crate) async fn commit(
        &self,
        fault: &Fault,
        stderr: &Mutex<Writer>,
        record: impl FnOnce(),
    ) -> io::Result<()> {
        // Whoever sees the record of this one may send the signal at once.
        if *fault == Fault::IgnoreSigterm {
            let ignored = self.ignore_sigterm().await;
            record();
            return ignored;
        }
        record();
        match *fault {
            Fault::Signal(signal) => self.raise(signal).await,
            Fault::LeaveChild => self.leave_child().await,
            Fault::StderrFlood { bytes, newlines } => {
                let _the_host_closed_it = flood(&mut *stderr.lock().await, bytes, newlines).await;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub(crate) async fn ended(&self) {
        match self {
            Self::StandIn(remote) => _ = remote.ended().await,
            Self::Current(exit) => _ = exit.subscribe().wait_for(Option::is_some).await,
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        match self {
            Self::StandIn(remote) => remote.ending().is_some(),
            Self::Current(exit) => exit.borrow().is_some(),
        }
    }
}

async fn flood(stderr: &mut Writer, mut left: usize, newlines: bool) -> io::Result<()> {
    let line = [&[b'e'; 63][..], if newlines { b"\n" } else { b"e" }].concat();
    let chunk = line.repeat(1024);
    while left > 0 {
        let len = left.min(chunk.len());
        stderr.write_all(&chunk[..len]).await?;
        stderr.flush().await?;
        left -= len;
    }
    Ok(())
}

/// An order that a process did not live to obey is no failure.
pub(crate) fn excuse<E: Entry>(journal: &Journal<E>, result: io::Result<()>) {
    if let Err(error) = result
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        journal.fail(format!("a fault could not be committed: {error}"));
    }
}
