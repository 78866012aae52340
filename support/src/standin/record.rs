//! What is recorded of a stand-in's process.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::journal::{Entry, MASKED, Secrets, is_secret_name};
use crate::shared::protocol::Hello;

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
    pub(super) fn new(pid: u32, hello: &Hello) -> Self {
        let text = |word: &OsStr| word.to_string_lossy().into_owned();
        let invocation = &hello.invocation;
        Self {
            pid,
            argv: invocation.argv.iter().map(|word| text(word)).collect(),
            env: (invocation.env.iter())
                .map(|(name, value)| (text(name), text(value)))
                .collect(),
            dir: invocation.dir.clone(),
            open_fds: hello.open_fds.clone(),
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

pub(super) fn signal_name(signal: i32) -> String {
    let named = nix::sys::signal::Signal::try_from(signal);
    named.map_or_else(|_| format!("signal {signal}"), |signal| signal.to_string())
}

/// How this very process was started, for a fake that is a program of its own. It lists no fds.
pub fn own_launch() -> Launch {
    let invocation = crate::shared::protocol::Invocation {
        dir: std::env::current_dir().unwrap_or_default(),
        argv: std::env::args_os().collect(),
        env: std::env::vars_os().collect(),
        ..Default::default()
    };
    let (key, open_fds) = Default::default();
    let hello = Hello {
        key,
        open_fds,
        invocation,
    };
    Launch::new(std::process::id(), &hello)
}
