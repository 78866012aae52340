//! A keeper that tmux starts, as the process of a pane.

use std::io;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use crate::channel::Channel;
use crate::child::{Child, Program};
use crate::error::Context;
use crate::shared::protocol::{Group, role};
use crate::{Error, executable, helper, runtime};

/// The test's side of that keeper.
#[derive(Debug)]
pub struct PaneKeeper {
    executable: PathBuf,
    socket: PathBuf,
    listener: UnixListener,
}

impl PaneKeeper {
    /// Writes the keeper into the private directory `dir`, and listens there for it.
    pub fn install(dir: &Path) -> Result<Self, Error> {
        let (executable, socket) = (dir.join(role::PANE_KEEPER), dir.join("pane.sock"));
        executable::write(&executable, helper::BYTES)?;
        let listener = UnixListener::bind(&socket)
            .and_then(|listener| listener.set_nonblocking(true).map(|()| listener))
            .context(|| format!("cannot listen on {}", socket.display()))?;
        Ok(Self {
            executable,
            socket,
            listener,
        })
    }

    /// What the pane is to run. Once it is ready, it prints something that leaves no mark.
    pub fn command(&self) -> [&Path; 2] {
        [&self.executable, &self.socket]
    }

    /// Has a keeper that is ready start `program`, as [`Program::spawn_on_terminal`] would. The
    /// program's own confinement is not applied: it gets that of tmux.
    pub fn spawn(self, program: &Program) -> Result<Child, Error> {
        program.check_dir()?;
        let start = || -> io::Result<Child> {
            let mut program = program.clone();
            // This keeper's directory is not ours.
            if !program.dir.as_deref().is_some_and(Path::is_absolute) {
                program.dir = Some(std::env::current_dir()?.join(program.dir.unwrap_or_default()));
            }
            let channel = Channel::new(self.listener.accept()?.0)?;
            runtime::block_on(Child::start(channel, None, &program, Group::Foreground))
        };
        start().context(|| program.cannot_start())
    }
}
