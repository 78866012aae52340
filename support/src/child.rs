//! Child processes that cannot outlive the test.
//!
//! `Drop` does not run when a test is killed, so each child has a keeper: a small process between
//! the two that reports the child's status, and kills all its descendants when the test lets go.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use tokio::sync::{Mutex, watch};

use crate::channel::{Channel, Control};
use crate::confinement::Confinement;
use crate::error::{self, Context, setup};
use crate::shared::protocol::{Group, Invocation, Tag, role};
use crate::sys::{self, ExitWatch};
use crate::{Error, ErrorKind, helper, runtime, sweeper};

static IS_ENDING: LazyLock<watch::Sender<bool>> = LazyLock::new(Default::default);

/// Kills every child of this process, and each later one as it starts, so that all waits on them end.
/// It is for a command that is interrupted.
pub fn end_all() {
    IS_ENDING.send_replace(true);
}

/// What to run.
#[derive(Clone, Debug)]
pub struct Program {
    /// A path, or a name to look up on the `PATH` in `env`.
    pub path: OsString,
    /// The arguments, from `argv[0]` on.
    pub argv: Vec<OsString>,
    /// The whole environment.
    pub env: BTreeMap<OsString, OsString>,
    /// The working directory, if not the parent's.
    pub dir: Option<PathBuf>,
    /// Where it may write, if not everywhere.
    pub confinement: Option<Confinement>,
}

/// Whether `env_clear` was called on it. Stable Rust shows that only in its `Debug` text, where a
/// string's own line breaks come out escaped. That text is not promised, so a test in
/// `tests/support/child.rs` holds it.
pub fn clears_env(command: &std::process::Command) -> bool {
    let description = format!("{command:#?}");
    (description.lines()).any(|line| line.trim() == "clear: true,")
}

impl Program {
    /// With no arguments, and this process's environment as it is now.
    pub fn new(path: impl Into<OsString>) -> Self {
        let path = path.into();
        Self {
            argv: vec![path.clone()],
            path,
            env: std::env::vars_os().collect(),
            dir: None,
            confinement: None,
        }
    }

    /// What `command` would run. `inherits` says which of this process's variables are passed on;
    /// those that the command sets always are. Its stdio settings are left out.
    pub fn of(command: &std::process::Command, inherits: impl Fn(&str) -> bool) -> Self {
        let inherited = std::env::vars_os().filter(|(name, _)| inherits(&name.to_string_lossy()));
        Self::inheriting(command, inherited.collect())
    }

    /// What `command` would run if this process's variables were `inherited`.
    pub fn inheriting(
        command: &std::process::Command,
        inherited: BTreeMap<OsString, OsString>,
    ) -> Self {
        let mut program = Self::new(command.get_program());
        program.argv.extend(command.get_args().map(Into::into));
        program.dir = command.get_current_dir().map(Into::into);
        program.env = inherited;
        if clears_env(command) {
            program.env.clear();
        }
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => program.env.insert(name.into(), value.into()),
                None => program.env.remove(name),
            };
        }
        program
    }

    /// Starts it in a process group of its own. `fds[n]` becomes its fd `n`; `None`, and any of
    /// the first three that is left out, is `/dev/null`.
    pub fn spawn(&self, fds: &[Option<BorrowedFd<'_>>]) -> Result<Child, Error> {
        self.spawn_kept(fds, Group::Own)
    }

    /// Starts it in the foreground of `terminal`, in a session that its keeper leads. The keeper
    /// stays until the child is killed or dropped, so it is not [`gone`](Child::gone) before that.
    pub fn spawn_on_terminal(&self, terminal: BorrowedFd<'_>) -> Result<Child, Error> {
        self.spawn_kept(&[Some(terminal); 3], Group::Foreground)
    }

    /// Starts it in this process's own group, so that it can use this process's terminal. As from
    /// a shell, it also gets the further fds that this process inherited.
    pub fn spawn_in_foreground(&self, fds: &[Option<BorrowedFd<'_>>]) -> Result<Child, Error> {
        self.spawn_kept(fds, Group::Inherited)
    }

    fn spawn_kept(&self, fds: &[Option<BorrowedFd<'_>>], group: Group) -> Result<Child, Error> {
        self.check_dir()?;
        let action = || self.cannot_start();
        let confinement = self.confinement.as_ref();
        let (channel, keeper) = start_keeper(fds, group, confinement).context(action)?;
        let confined = confinement.map(|confinement| confinement.wrap(self));
        let program = confined.as_ref().unwrap_or(self);
        runtime::block_on(Child::start(channel, Some(keeper), program, group)).context(action)
    }

    pub(crate) fn cannot_start(&self) -> String {
        format!("cannot start {:?}", self.path)
    }

    pub(crate) fn check_dir(&self) -> Result<(), Error> {
        let Some(dir) = self.dir.as_ref().filter(|dir| !dir.is_dir()) else {
            return Ok(());
        };
        let (action, dir) = (self.cannot_start(), dir.display());
        Err(setup(format!("{action} in {dir}: no such directory")))
    }

    fn encode(&self) -> io::Result<Vec<u8>> {
        let invocation = Invocation {
            program: self.path.clone(),
            dir: self.dir.clone().unwrap_or_default(),
            argv: self.argv.clone(),
            env: self.env.clone().into_iter().collect(),
        };
        let invalid = |text| Err(io::Error::new(io::ErrorKind::InvalidInput, text));
        if invocation.words().any(|word| word.as_bytes().contains(&0)) {
            return invalid("an argument or variable holds a NUL byte".to_owned());
        }
        let misnamed = |name: &&OsString| name.is_empty() || name.as_bytes()[1..].contains(&b'=');
        match self.env.keys().find(misnamed) {
            Some(name) => invalid(format!("{name:?} cannot be the name of a variable")),
            None => Ok(invocation.encode()),
        }
    }
}

/// Starts a keeper that has a program's fds, and waits to be told the program.
fn start_keeper(
    fds: &[Option<BorrowedFd<'_>>],
    group: Group,
    confinement: Option<&Confinement>,
) -> io::Result<(Channel, Pid)> {
    let lifeline = sweeper::lifeline().map_err(io::Error::other)?;
    let (ours, theirs) = UnixStream::pair()?;
    let channel = Channel::new(ours)?;
    let given = fds.len().max(3);
    let mut fds: Vec<_> = (0..given)
        .map(|n| (n as RawFd, fds.get(n).copied().flatten()))
        .collect();
    // The keeper's own keep their numbers, which no inherited fd can have.
    let above = given as RawFd;
    let own = [
        sys::copy_above(theirs, above)?,
        sys::copy_above(lifeline, above)?,
    ];
    fds.extend(own.iter().map(|fd| (fd.as_raw_fd(), Some(fd.as_fd()))));
    let inherits_fds = group == Group::Inherited;
    let first_foreign = if inherits_fds { RawFd::MAX } else { above };
    let [foreign, control, held] =
        [first_foreign, own[0].as_raw_fd(), own[1].as_raw_fd()].map(|fd| fd.to_string());
    let role = match group {
        Group::Foreground => role::TERMINAL_KEEPER,
        _ => role::KEEPER,
    };
    // A keeper that leads a group could not start a session.
    let own_group = group == Group::Own;
    let argv = [role, &foreign, &control, &held];
    let pid = helper::spawn(&argv, &fds, own_group, confinement)?;
    Ok((channel, pid))
}

/// A running program. Dropping it kills the program and all its descendants, and waits for that.
#[derive(Debug)]
pub struct Child {
    pid: u32,
    sees_every_descendant: bool,
    control: Control,
    /// Its sender goes when the keeper does.
    status: watch::Receiver<Option<ExitStatus>>,
}

impl Child {
    /// Has the keeper at the end of `channel` start `program`. `our_keeper` is for us to reap.
    pub(crate) async fn start(
        mut channel: Channel,
        our_keeper: Option<Pid>,
        program: &Program,
        group: Group,
    ) -> io::Result<Self> {
        let control = channel.control();
        let started = async {
            channel.send(Tag::Spawn, group as i32, &program.encode()?);
            let answer = channel.receive().await;
            // A host that kills a stand-in kills its keepers too, and that is no fault of the fake.
            let gone = || io::Error::new(io::ErrorKind::BrokenPipe, "its keeper ended at once");
            let answer = answer.ok_or_else(gone)?;
            match answer.tag {
                Tag::Started => Ok((answer.number as u32, answer.body == [1])),
                _ => Err(io::Error::from_raw_os_error(answer.number)),
            }
        };
        let started = started.await.inspect_err(|_| control.hang_up());
        let outlives_keeper = match started {
            Ok((pid, false)) => Some(Pid::from_raw(pid as i32)),
            _ => None,
        };

        let (report, status) = watch::channel(None);
        runtime::handle()
            .map_err(io::Error::other)?
            .spawn(async move {
                let (control, mut is_ending) = (channel.control(), IS_ENDING.subscribe());
                let listening = async {
                    while let Some(message) = channel.receive().await {
                        report.send_replace(Some(ExitStatus::from_raw(message.number)));
                    }
                };
                let ending = async {
                    drop(is_ending.wait_for(|it| *it).await);
                    control.hang_up();
                    std::future::pending().await
                };
                tokio::select! {
                    () = listening => {}
                    () = ending => {}
                }
                if let Some(keeper) = our_keeper {
                    // With no status the keeper was killed, and only Linux kills its child then.
                    if let Some(child) = outlives_keeper.filter(|_| report.borrow().is_none()) {
                        let _ = (killpg(child, Signal::SIGKILL), kill(child, Signal::SIGKILL));
                    }
                    reap(keeper).await;
                }
                drop(report);
            });
        started.map(|(pid, sees_every_descendant)| Self {
            pid,
            sees_every_descendant,
            control,
            status,
        })
    }

    /// The program's own pid, not its keeper's.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// How it ended, if it has.
    pub fn status(&self) -> Option<ExitStatus> {
        *self.status.borrow()
    }

    /// Ends with the program's true status. `None` means that its keeper was killed.
    pub fn ended(&self) -> impl Future<Output = Option<ExitStatus>> + Send + use<> {
        let mut status = self.status.clone();
        async move { *status.wait_for(Option::is_some).await.ok()? }
    }

    /// Ends when the program and all its descendants are gone.
    pub fn gone(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut status = self.status.clone();
        async move { while status.changed().await.is_ok() {} }
    }

    /// Whether "all its descendants" is the whole truth. On macOS it leaves out a daemon: a process
    /// that has left its group and lost its parent.
    pub fn sees_every_descendant(&self) -> bool {
        self.sees_every_descendant
    }

    /// Names a daemon that the program has started, so that it is a descendant on every system.
    pub fn claim(&self, daemon: u32) {
        self.control.send(Tag::Claim, daemon as i32);
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.status.has_changed().is_err()
    }

    /// Signals the program alone, unless it has ended.
    pub fn signal(&self, signal: i32) {
        self.control.send(Tag::Signal, signal);
    }

    /// Starts killing the program and all its descendants.
    pub fn kill(&self) {
        self.control.hang_up();
    }

    /// Lets the program outlive the test, for a person to look at.
    pub fn release(self) {
        self.control.send(Tag::Release, 0);
        // There is no end to wait for.
        std::mem::forget(self);
    }
}

/// It never blocks the runtime: a keeper's end may wait for its terminal to be read there.
async fn reap(keeper: Pid) {
    ExitWatch::new(keeper.as_raw()).ended().await;
    // Even without a watch this is brief: only a keeper's end closes its socket.
    while waitpid(keeper, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive) {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

/// The exit code, or 128 plus the fatal signal, as a shell reports it.
pub fn shell_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(128 + status.signal().unwrap_or(0))
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        runtime::await_clean_up(self.gone());
    }
}

/// The children of one host or fake, so that its drop can see them all off. Dropping a child still
/// kills it.
#[derive(Clone, Debug, Default)]
pub struct ChildSet(Arc<Mutex<Members>>);

#[derive(Debug, Default)]
struct Members {
    /// A child's status outlives its handle, and closes once its descendants are gone too.
    all: Vec<(Weak<Child>, watch::Receiver<Option<ExitStatus>>)>,
    has_ended: bool,
}

impl ChildSet {
    /// As [`Program::spawn`], which blocks. After [`end`](Self::end) it fails as
    /// [`ErrorKind::Impossible`].
    pub fn spawn(
        &self,
        program: &Program,
        fds: &[Option<BorrowedFd<'_>>],
    ) -> Result<Arc<Child>, Error> {
        // Held across the start, so that no child can slip past the end.
        let mut members = self.0.blocking_lock();
        if members.has_ended {
            return Err(error::new(ErrorKind::Impossible, "its owner was dropped"));
        }
        let child = Arc::new(program.spawn(fds)?);
        (members.all).push((Arc::downgrade(&child), child.status.clone()));
        Ok(child)
    }

    /// Kills them all, waits until they are gone, and refuses any more.
    pub async fn end(&self) {
        let mut members = self.0.lock().await;
        members.has_ended = true;
        let alive = members.all.iter().filter_map(|(child, _)| child.upgrade());
        alive.for_each(|child| child.kill());
        for (_, mut status) in members.all.drain(..) {
            while status.changed().await.is_ok() {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keeper_that_is_killed_before_it_answers_is_a_broken_pipe() {
        let (ours, _) = UnixStream::pair().unwrap();
        let (channel, program) = (Channel::new(ours).unwrap(), Program::new("true"));
        let started = runtime::block_on(Child::start(channel, None, &program, Group::Own));
        assert_eq!(started.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    }
}
