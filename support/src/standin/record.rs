//! What is recorded of a stand-in's process.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::Wait;
use crate::journal::{Entry, Journal, MASKED, Secrets, is_secret_name};
use crate::shared::protocol::Invocation;

/// How a stand-in was started. Bytes that are not UTF-8 read as U+FFFD. `Debug` masks secrets.
#[derive(Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Launch {
    /// Its process id.
    pub pid: u32,
    /// Its arguments, from `argv[0]` on.
    pub argv: Vec<String>,
    /// Its whole environment.
    pub env: BTreeMap<String, String>,
    /// Its working directory.
    pub dir: PathBuf,
    /// The fds that it was given, in ascending order.
    pub open_fds: Vec<i32>,
}

impl Launch {
    pub(super) fn new(pid: u32, invocation: &Invocation, open_fds: Vec<i32>) -> Self {
        let text = |word: &OsStr| word.to_string_lossy().into_owned();
        Self {
            pid,
            argv: invocation.argv.iter().map(|word| text(word)).collect(),
            env: (invocation.env.iter())
                .map(|(name, value)| (text(name), text(value)))
                .collect(),
            dir: invocation.dir.clone(),
            open_fds,
        }
    }

    /// The arguments after `argv[0]`.
    pub fn args(&self) -> &[String] {
        self.argv.get(1..).unwrap_or_default()
    }
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut secrets = Secrets::default();
        secrets.add_variables(&self.env);
        let argv = self.argv.iter().map(|word| secrets.masked(word));
        let env = self.env.iter().map(|(name, value)| {
            let value = if is_secret_name(name) { MASKED } else { value };
            (name, secrets.masked(value))
        });
        f.debug_struct("Launch")
            .field("pid", &self.pid)
            .field("argv", &Vec::from_iter(argv))
            .field("env", &BTreeMap::from_iter(env))
            .field("dir", &self.dir)
            .field("open_fds", &self.open_fds)
            .finish()
    }
}

/// How a stand-in's process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// It exited with this code.
    Exited(i32),
    /// It died by this signal: one that it raised, or a SIGHUP, SIGINT or SIGTERM sent to it.
    Signalled(i32),
    /// It was killed from outside by any other signal, usually SIGKILL.
    Killed,
    /// It was still running when its fake closed.
    Stopped,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with {code}"),
            Self::Signalled(signal) => write!(f, "died by {}", signal_name(*signal)),
            Self::Killed => f.write_str("was killed from outside"),
            Self::Stopped => f.write_str("was stopped with its fake"),
        }
    }
}

/// A journal entry about one of a fake's processes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[allow(missing_docs, reason = "`pid` is always the stand-in's")]
pub enum ProcessEvent {
    Launched(Box<Launch>),
    /// It is about to do something that the test asked for.
    Acting {
        pid: u32,
        action: String,
    },
    Caught {
        pid: u32,
        signal: i32,
    },
    Ended {
        pid: u32,
        ending: Ending,
    },
    /// It has ended, and so has every process that it started.
    Gone {
        pid: u32,
    },
}

impl ProcessEvent {
    /// The launch, if this is one.
    pub fn launch(&self) -> Option<&Launch> {
        match self {
            Self::Launched(launch) => Some(launch),
            _ => None,
        }
    }
}

impl fmt::Display for ProcessEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launched(launch) => {
                let (pid, argv, dir) = (launch.pid, &launch.argv, launch.dir.display());
                write!(f, "pid {pid} launched as {argv:?} in {dir}")
            }
            Self::Acting { pid, action } => write!(f, "pid {pid} {action}"),
            Self::Caught { pid, signal } => write!(f, "pid {pid} got {}", signal_name(*signal)),
            Self::Ended { pid, ending } => write!(f, "pid {pid} {ending}"),
            Self::Gone { pid } => write!(f, "pid {pid} has nothing left running"),
        }
    }
}

impl Entry for ProcessEvent {
    fn heap_size(&self) -> usize {
        match self {
            Self::Launched(launch) => {
                let env = launch.env.iter().flat_map(|(name, value)| [name, value]);
                let words = launch.argv.iter().chain(env);
                words.map(|word| size_of::<String>() + word.len()).sum()
            }
            Self::Acting { action, .. } => action.len(),
            _ => 0,
        }
    }
}

/// An entry of a journal that has a fake's processes in it.
pub trait ProcessEntry: Entry {
    /// The event, if it is one of a process.
    fn process(&self) -> Option<&ProcessEvent>;
}

impl ProcessEntry for ProcessEvent {
    fn process(&self) -> Option<&ProcessEvent> {
        Some(self)
    }
}

impl<E: ProcessEntry> Journal<E> {
    /// Every launch so far.
    pub fn launches(&self) -> Vec<Launch> {
        self.read(launches)
    }

    /// Waits for `n` launches, and gives all so far.
    pub fn wait_launches(&self, n: usize) -> Wait<Vec<Launch>> {
        let is_launch = |entry: &E| entry.process().and_then(ProcessEvent::launch).is_some();
        self.wait_count(n, "launch", is_launch, |_| None, launches)
    }

    /// Waits until `n` launches are gone, and gives the endings so far.
    pub fn wait_gone(&self, n: usize) -> Wait<Vec<Ending>> {
        let is_gone = |entry: &E| matches!(entry.process(), Some(ProcessEvent::Gone { .. }));
        let ending = |entry: &E| match entry.process()? {
            ProcessEvent::Ended { ending, .. } => Some(*ending),
            _ => None,
        };
        let endings = move |all: &[E]| all.iter().filter_map(ending).collect();
        self.wait_count(n, "finished launch", is_gone, |_| None, endings)
    }
}

fn launches(entries: &[impl ProcessEntry]) -> Vec<Launch> {
    let launches = entries.iter().filter_map(|entry| entry.process()?.launch());
    launches.cloned().collect()
}

pub(super) fn signal_name(signal: i32) -> String {
    let named = nix::sys::signal::Signal::try_from(signal);
    named.map_or_else(|_| format!("signal {signal}"), |signal| signal.to_string())
}

/// How this very process was started, for a fake that is a program of its own. It lists no fds.
pub fn own_launch() -> Launch {
    let invocation = Invocation {
        dir: std::env::current_dir().unwrap_or_default(),
        argv: std::env::args_os().collect(),
        env: std::env::vars_os().collect(),
        ..Default::default()
    };
    Launch::new(std::process::id(), &invocation, Vec::new())
}
