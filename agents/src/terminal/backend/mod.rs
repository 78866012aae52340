//! What holds the other end of a session's terminal. A backend only moves bytes: keeping the
//! program, the screen and the rules of typing are the same for both.

mod pty;
mod tmux;

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rehearsal_support::child::{Child, Program};
use rehearsal_support::confinement::Confinement;
use rehearsal_support::error::{Context, setup};
use rehearsal_support::{Error, settings};
use serde::Serialize;
use tokio::sync::oneshot;

use super::tty::Tty;
use super::view::View;

/// What a [`Terminal`](super::Terminal) runs on. Programs behave the same on both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Backend {
    /// A private tmux server, to which a person can attach.
    Tmux,
    /// A pseudo-terminal in the test process, which needs nothing installed.
    Pty,
}

/// Ends, with a value or without, once the terminal or tmux has taken the bytes.
pub(super) type Delivery = oneshot::Receiver<String>;

#[derive(Debug)]
pub(super) enum Link {
    Tmux(tmux::Tmux),
    Pty(pty::Pty),
}

impl Link {
    /// Makes a terminal whose output goes to `view`, and gives its path.
    pub(super) fn open(
        chosen: Option<Backend>,
        name: &str,
        size: (u16, u16),
        confinement: Option<&Confinement>,
        view: &View,
    ) -> Result<(Self, PathBuf), Error> {
        let from_env =
            settings::variable("REHEARSAL_TERMINAL", "`tmux` or `pty`", |text| match text {
                "tmux" => Some(Backend::Tmux),
                "pty" => Some(Backend::Pty),
                _ => None,
            })?;
        let chosen = chosen.or(from_env);
        let program = (chosen != Some(Backend::Pty)).then(tmux::find).flatten();
        match (program, chosen) {
            (Some(program), _) => tmux::Tmux::start(&program, name, size, confinement, view)
                .map(|(tmux, tty)| (Self::Tmux(tmux), tty)),
            (None, Some(Backend::Tmux)) => Err(setup(
                "tmux was asked for, but it is not on PATH; install it, or use the embedded PTY (REHEARSAL_TERMINAL=pty)",
            )),
            (None, _) => pty::Pty::open(view).map(|(pty, tty)| (Self::Pty(pty), tty)),
        }
    }

    /// Starts `program` on the terminal, whose path is `tty`.
    pub(super) fn spawn(&mut self, program: &Program, tty: &Path) -> Result<Child, Error> {
        match self {
            Self::Tmux(tmux) => tmux.spawn(program),
            Self::Pty(_) => {
                let action = || format!("cannot open the terminal {}", tty.display());
                program.spawn_on_terminal(super::tty::open(tty).context(action)?.as_fd())
            }
        }
    }

    /// Queues input, and never blocks on a program that does not read.
    pub(super) fn write(&self, bytes: &[u8]) -> Delivery {
        match self {
            Self::Tmux(tmux) => tmux.write(bytes),
            Self::Pty(pty) => pty.write(bytes),
        }
    }

    /// Ends once all earlier input has been passed on.
    pub(super) fn round_trip(&self) -> Delivery {
        match self {
            Self::Tmux(tmux) => tmux.round_trip(),
            Self::Pty(pty) => pty.write(&[]),
        }
    }

    pub(super) fn resize(&self, size: (u16, u16), tty: &Arc<Tty>) -> Result<(), Error> {
        if let Self::Tmux(tmux) = self {
            tmux.resize(size, tty)?;
        }
        tty.resize(size).context(|| "the terminal refused the size")
    }

    pub(super) fn tmux_socket(&self) -> Option<&Path> {
        match self {
            Self::Tmux(tmux) => Some(tmux.socket()),
            Self::Pty(_) => None,
        }
    }

    /// The variables by which a program finds the tmux that it is in.
    pub(super) fn env(&self) -> Vec<(&'static str, std::ffi::OsString)> {
        match self {
            Self::Tmux(tmux) => tmux.env(),
            Self::Pty(_) => Vec::new(),
        }
    }

    /// Leaves a tmux server running after the test, and says how to reach it.
    pub(super) fn keep(self) -> Option<String> {
        match self {
            Self::Tmux(tmux) => Some(tmux.keep()),
            Self::Pty(_) => None,
        }
    }
}
