//! The process of a real plugin behind a fake, whatever it speaks.

use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use rehearsal_support::Error;
use rehearsal_support::child::{Child, ChildSet, Program, clears_env};
use rehearsal_support::error::{Context, setup};
use rehearsal_support::standin::Remote;
use rehearsal_support::workers::Workers;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;

use crate::process::Writer;

/// What a shell exits with when it cannot run a command.
pub(crate) const CANNOT_RUN: i32 = 127;

/// The command of a real plugin.
#[derive(Clone, Debug)]
pub(crate) struct Wrapped {
    /// With the command's own variables alone.
    program: Program,
    /// Which of the host's variables the command takes out. `None` for all.
    removed: Option<Vec<OsString>>,
}

impl Wrapped {
    pub(crate) fn new(command: &Command) -> Self {
        let mut program = Program::of(command, |_| false);
        // A relative path means what it meant to the test, wherever the host runs us.
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        if program.dir.is_none() && program.path.as_encoded_bytes().contains(&b'/') {
            program.path = absolute(program.path.as_ref()).into();
            program.argv[0] = program.path.clone();
        }
        program.dir = program.dir.as_deref().map(absolute);
        let names = command.get_envs().map(|(name, _)| name.into());
        let removed = (!clears_env(command)).then(|| names.collect());
        Self { program, removed }
    }

    /// Runs it for the launch of `remote`. Also gives its stdout and stderr.
    pub(crate) async fn start(
        &self,
        remote: &Remote,
        channel: Channel,
        children: &ChildSet,
        workers: &Workers,
    ) -> Result<(Running, [pipe::Receiver; 2]), Error> {
        let (program, children) = (self.program(remote), children.clone());
        let started = workers.run(move || {
            let (child, output) = spawn(&children, program, &channel)?;
            Ok((Running(child), output))
        });
        let (running, [stdout, stderr]) = started.await.map_err(setup).flatten()?;
        let watched = |fd| pipe::Receiver::from_owned_fd(fd).context(|| "cannot watch a pipe");
        Ok((running, [watched(stdout)?, watched(stderr)?]))
    }

    /// The command as it is run for this launch.
    fn program(&self, remote: &Remote) -> Program {
        let (mut program, launch) = (self.program.clone(), remote.launch());
        program.argv.extend(launch.args().iter().map(Into::into));
        program.dir.get_or_insert_with(|| launch.dir.clone());
        if let Some(removed) = &self.removed {
            let hosts = remote.program("").env.into_iter();
            program
                .env
                .extend(hosts.filter(|(name, _)| !removed.contains(name)));
        }
        program
    }
}

/// The real plugin's end of what it is spoken to on.
pub(crate) enum Channel {
    Stdin(OwnedFd),
    #[cfg(feature = "lip")]
    Fd3(OwnedFd),
}

fn spawn(
    children: &ChildSet,
    program: Program,
    channel: &Channel,
) -> Result<(Arc<Child>, [OwnedFd; 2]), Error> {
    let pipe = || std::io::pipe().context(|| "cannot make a pipe");
    let ((from_stdout, stdout), (from_stderr, stderr)) = (pipe()?, pipe()?);
    let (stdout, stderr) = (Some(stdout.as_fd()), Some(stderr.as_fd()));
    let child = match channel {
        Channel::Stdin(stdin) => {
            children.spawn(&program, &[Some(stdin.as_fd()), stdout, stderr])?
        }
        #[cfg(feature = "lip")]
        Channel::Fd3(socket) => {
            let mut program = program;
            program
                .env
                .insert(rehearsal_wire::lip::CHANNEL_FD_VAR.into(), "3".into());
            children.spawn(&program, &[None, stdout, stderr, Some(socket.as_fd())])?
        }
    };
    Ok((child, [from_stdout.into(), from_stderr.into()]))
}

/// A real plugin. Dropping it starts killing it.
pub(crate) struct Running(Arc<Child>);

impl Running {
    pub(crate) fn pid(&self) -> u32 {
        self.0.pid()
    }

    pub(crate) async fn ended(&self) -> Option<ExitStatus> {
        let status = self.0.ended().await;
        // What it leaves running would keep its pipes open.
        self.0.kill();
        status
    }
}

/// Copies what a real plugin writes, to its end, even if the host has stopped taking it.
pub(crate) async fn pass_on(mut theirs: pipe::Receiver, ours: &tokio::sync::Mutex<Writer>) {
    let mut buffer = vec![0; 16 * 1024];
    while let Ok(len @ 1..) = theirs.read(&mut buffer).await {
        let mut ours = ours.lock().await;
        let _ = ours.write_all(&buffer[..len]).await.and(ours.flush().await);
    }
}
