//! Starts one child, reports on it, and kills all its descendants once the test lets go.

use std::ffi::{OsString, c_int};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::family::{self, Family};
use crate::shared::protocol::{self, Group, Invocation, Message, Tag, role};
use crate::sys::{self, InheritedFds, Reaped};
use crate::terminal::{self, Terminal};

static CONTROL: OnceLock<UnixStream> = OnceLock::new();
static WAKER: OnceLock<UnixStream> = OnceLock::new();
static IS_TOLD_TO_END: AtomicBool = AtomicBool::new(false);
static IS_HUNG_UP: AtomicBool = AtomicBool::new(false);

/// The arguments are fd numbers: the first that is not the child's, the control socket, and any
/// that are only to be held until the end.
pub(crate) fn run(args: &[OsString], mut fds: InheritedFds) -> io::Result<()> {
    let birth_group = sys::leave_group();
    let numbers = args.iter().filter_map(|arg| arg.to_str()?.parse().ok());
    let numbers: Vec<RawFd> = numbers.collect();
    let [first_foreign, control, held @ ..] = &numbers[..] else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let mut claim = |number| {
        let fd = fds.remove(number).ok_or(io::ErrorKind::InvalidInput)?;
        sys::close_on_exec(fd.as_fd()).map(|()| fd)
    };
    let control = UnixStream::from(claim(control)?);
    let _held = held.iter().map(claim).collect::<io::Result<Vec<_>>>()?;
    fds.retain(|number, _| number < first_foreign);
    keep(control, fds, birth_group)
}

/// As the process of a tmux pane. Its argument is the socket on which the test listens.
pub(crate) fn run_in_pane(args: &[OsString], mut fds: InheritedFds) -> io::Result<()> {
    let control = UnixStream::connect(args.first().ok_or(io::ErrorKind::InvalidInput)?)?;
    fds.retain(|&number, _| number < 3);
    // It leaves no mark on a screen.
    let mut terminal = io::stdout();
    terminal.write_all(b"\x1b[0m")?;
    terminal.flush()?;
    keep(control, fds, sys::leave_group())
}

fn keep(control: UnixStream, fds: InheritedFds, birth_group: c_int) -> io::Result<()> {
    let control = CONTROL.get_or_init(|| control);
    let woken = watch_signals()?;
    let adopts_orphans = sys::adopt_orphans();

    let request = protocol::receive(control)?;
    let terminal = (request.number == Group::Foreground as i32).then(Terminal::take);
    let started = (terminal.transpose()).and_then(|it| Ok((it, spawn(&request, birth_group)?)));
    drop(fds);
    let (terminal, child) = match started {
        Ok(started) => started,
        Err(error) => return protocol::send(control, Tag::Done, sys::errno(Err(error)), &[]),
    };
    // If the test is gone, the next read says so.
    let _ = protocol::send(control, Tag::Started, child, &[adopts_orphans.into()]);
    let mut keeper = Keeper {
        control,
        child,
        child_reaped: false,
        terminal,
        family: (!adopts_orphans).then(|| Family::of(child)),
    };
    keeper.serve(&woken);
    Ok(())
}

fn watch_signals() -> io::Result<UnixStream> {
    extern "C" fn wake(_: c_int) {
        if let Some(mut pipe) = WAKER.get() {
            let _ = pipe.write(&[0]);
        }
    }
    extern "C" fn note_hang_up(signal: c_int) {
        IS_HUNG_UP.store(true, Ordering::SeqCst);
        wake(signal);
    }
    // Being told to end is the same as losing the test.
    extern "C" fn end(signal: c_int) {
        IS_TOLD_TO_END.store(true, Ordering::SeqCst);
        if let Some(control) = CONTROL.get() {
            let _ = control.shutdown(Shutdown::Read);
        }
        wake(signal);
    }
    let (reader, writer) = UnixStream::pair()?;
    writer.set_nonblocking(true)?;
    WAKER.get_or_init(|| writer);
    sys::survive_broken_pipes()?;
    sys::catch(sys::SIGCHLD, wake)?;
    sys::catch(sys::SIGHUP, note_hang_up)?;
    sys::catch(sys::SIGINT, end)?;
    sys::catch(sys::SIGTERM, end)?;
    Ok(reader)
}

fn spawn(request: &Message, birth_group: c_int) -> io::Result<c_int> {
    let invocation = Invocation::decode(&request.body).ok_or(io::ErrorKind::InvalidData)?;
    let (name, args) = (invocation.argv.split_first()).ok_or(io::ErrorKind::InvalidData)?;
    let lingers = name == role::LINGERER;
    let mut command = if lingers {
        Command::new(sys::own_executable()?)
    } else {
        Command::new(invocation.program)
    };
    if lingers {
        // Set before the child exists, so that no signal can come too early.
        sys::ignore(sys::SIGHUP);
        sys::ignore(sys::SIGTERM);
    }
    command.arg0(name).args(args);
    command.env_clear().envs(invocation.env);
    if !invocation.dir.as_os_str().is_empty() {
        command.current_dir(invocation.dir);
    }
    let is = |group| request.number == group as i32;
    if is(Group::Own) || is(Group::Foreground) {
        command.process_group(0);
    } else if is(Group::Inherited) {
        command.process_group(birth_group);
    }
    sys::tie_to_us(&mut command, is(Group::Detached), is(Group::Foreground));
    Ok(command.spawn()?.id() as c_int)
}

/// One thread both signals and reaps, so a child's pid is never used after it could be another's.
struct Keeper {
    control: &'static UnixStream,
    child: c_int,
    child_reaped: bool,
    /// We stay for as long as it is wanted, since it would end with us.
    terminal: Option<Terminal>,
    /// `None` where orphans become our children.
    family: Option<Family>,
}

impl Keeper {
    fn serve(&mut self, mut woken: &UnixStream) {
        let (mut is_released, mut passed_hang_up_on) = (false, false);
        loop {
            let is_anyone_left = self.is_anyone_left();
            let is_done = !is_anyone_left && self.terminal.is_none();
            let is_hung_up = IS_HUNG_UP.load(Ordering::SeqCst);
            let is_for_child = self.terminal.is_some() && !is_released;
            if IS_TOLD_TO_END.load(Ordering::SeqCst) || (is_hung_up && !is_for_child) {
                return self.kill_all();
            }
            if is_hung_up && !passed_hang_up_on && !self.child_reaped {
                passed_hang_up_on = true;
                terminal::hang_up(self.child);
            }

            let must_look = is_anyone_left && self.child_reaped && self.family.is_some();
            // A claim that is still unread may name someone who is left.
            let limit =
                (is_done.then_some(Duration::ZERO)).or(must_look.then_some(family::LOOK_EVERY));
            let [request, is_woken] = sys::readable_within(
                [
                    (!is_released).then(|| self.control.as_fd()),
                    Some(woken.as_fd()),
                ],
                limit,
            );
            if is_woken {
                let _ = woken.read(&mut [0; 64]);
            }
            if request {
                match protocol::receive(self.control) {
                    Ok(message) if message.tag == Tag::Release => is_released = true,
                    Ok(message) => self.obey(&message),
                    Err(_) => return self.kill_all(),
                }
            } else if is_done {
                return;
            }
        }
    }

    fn obey(&mut self, message: &Message) {
        match (message.tag, &mut self.family) {
            (Tag::Signal, _) if !self.child_reaped => drop(sys::kill(self.child, message.number)),
            (Tag::Claim, Some(family)) => family.add(message.number),
            _ => {}
        }
    }

    fn is_anyone_left(&mut self) -> bool {
        self.reap(false) || self.family.as_mut().is_some_and(|it| !it.look().is_empty())
    }

    /// Reaps all that have ended, and says whether any child is left.
    fn reap(&mut self, mut block: bool) -> bool {
        loop {
            match sys::reap(std::mem::take(&mut block)) {
                Reaped::Child { pid, status } if pid == self.child && !self.child_reaped => {
                    self.child_changed(status);
                }
                Reaped::Child { .. } => {}
                Reaped::StillRunning => return true,
                Reaped::NoChildren => return false,
            }
        }
    }

    fn child_changed(&mut self, status: c_int) {
        match ExitStatus::from_raw(status).stopped_signal() {
            // Ctrl-Z would stop it for good, with no shell to bring it back.
            Some(sys::SIGTSTP) if self.terminal.is_some() => {
                let _ = sys::kill(-self.child, sys::SIGCONT);
            }
            Some(_) => {}
            None => {
                self.child_reaped = true;
                self.terminal.iter().for_each(Terminal::hang_up_foreground);
                let _ = protocol::send(self.control, Tag::Ended, status, &[]);
            }
        }
    }

    /// Where we adopt orphans, each round's deaths make the next generation our children, whatever
    /// its group or session.
    fn kill_all(&mut self) {
        self.family.iter_mut().for_each(Family::kill);
        loop {
            let mut children = sys::children();
            children.extend((!self.child_reaped).then_some(self.child));
            let mut killed = false;
            for pid in children {
                let _ = sys::kill(-pid, sys::SIGKILL);
                killed |= sys::kill(pid, sys::SIGKILL).is_ok();
            }
            // What is left but cannot be killed belongs to another user.
            if !self.reap(killed) || !killed {
                return;
            }
        }
    }
}
