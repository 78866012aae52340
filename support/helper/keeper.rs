//! Starts one child, reports on it, and kills all its descendants once the test lets go.

use std::ffi::{OsString, c_int};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use crate::shared::protocol::{self, Group, Invocation, Message, Tag, role};
use crate::sys::{self, InheritedFds, Reaped};

static CONTROL: OnceLock<UnixStream> = OnceLock::new();
static CHILD_CHANGED: OnceLock<UnixStream> = OnceLock::new();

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

    let control = CONTROL.get_or_init(|| control);
    let child_changed = watch_signals()?;
    sys::adopt_orphans();

    let started = spawn(&protocol::receive(control)?, birth_group);
    drop(fds);
    let child = match started {
        Ok(pid) => pid,
        Err(error) => return protocol::send(control, Tag::Done, sys::errno(Err(error)), &[]),
    };
    let mut keeper = Keeper {
        control,
        child,
        child_reaped: false,
    };
    keeper.tell(Tag::Started, child);
    keeper.serve(&child_changed);
    Ok(())
}

fn watch_signals() -> io::Result<UnixStream> {
    extern "C" fn wake(_: c_int) {
        if let Some(mut pipe) = CHILD_CHANGED.get() {
            let _ = pipe.write(&[0]);
        }
    }
    // Being told to end is the same as losing the test.
    extern "C" fn hang_up(_: c_int) {
        if let Some(control) = CONTROL.get() {
            let _ = control.shutdown(Shutdown::Read);
        }
    }
    let (reader, writer) = UnixStream::pair()?;
    writer.set_nonblocking(true)?;
    CHILD_CHANGED.get_or_init(|| writer);
    sys::survive_broken_pipes()?;
    sys::catch(sys::SIGCHLD, wake)?;
    for signal in [sys::SIGHUP, sys::SIGINT, sys::SIGTERM] {
        sys::catch(signal, hang_up)?;
    }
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
    if request.number == Group::Own as i32 {
        command.process_group(0);
    } else if request.number == Group::Inherited as i32 {
        command.process_group(birth_group);
    }
    let takes_terminal = request.number == Group::Session as i32;
    let leads_session = takes_terminal || request.number == Group::Detached as i32;
    sys::tie_to_us(&mut command, leads_session, takes_terminal);
    Ok(command.spawn()?.id() as c_int)
}

/// One thread both signals and reaps, so a pid is never used after it could belong to another.
struct Keeper {
    control: &'static UnixStream,
    child: c_int,
    child_reaped: bool,
}

impl Keeper {
    fn tell(&self, tag: Tag, number: c_int) {
        // If the test is gone, the next read says so.
        let _ = protocol::send(self.control, tag, number, &[]);
    }

    fn serve(&mut self, mut child_changed: &UnixStream) {
        while self.reap(false) {
            let [request, changed] = sys::ready([
                (self.control.as_fd(), sys::POLLIN),
                (child_changed.as_fd(), sys::POLLIN),
            ]);
            if changed {
                let _ = child_changed.read(&mut [0; 64]);
            }
            if !request {
                continue;
            }
            match protocol::receive(self.control) {
                Ok(message) if message.tag == Tag::Release => return self.outlive(),
                Ok(_) if self.child_reaped => {}
                Ok(message) => drop(sys::kill(self.child, message.number)),
                Err(_) => return self.kill_all(),
            }
        }
    }

    /// Stays as long as the child, which would die with us, but no longer for the test.
    fn outlive(&mut self) {
        while self.reap(true) {}
    }

    /// Reaps all that have ended, and says whether any child is left.
    fn reap(&mut self, mut block: bool) -> bool {
        loop {
            match sys::reap(std::mem::take(&mut block)) {
                Reaped::Child { pid, status } if pid == self.child && !self.child_reaped => {
                    self.child_reaped = true;
                    self.tell(Tag::Ended, status);
                }
                Reaped::Child { .. } => {}
                Reaped::StillRunning => return true,
                Reaped::NoChildren => return false,
            }
        }
    }

    /// Each round's deaths make the next generation our children, whatever its group or session.
    fn kill_all(&mut self) {
        loop {
            let mut children = sys::children();
            children.extend((!self.child_reaped).then_some(self.child));
            let mut killed = false;
            for pid in children {
                let _ = sys::kill(-pid, sys::SIGKILL);
                killed |= sys::kill(pid, sys::SIGKILL).is_ok();
            }
            // What is left but cannot be killed belongs to another user.
            if !killed || !self.reap(true) {
                return;
            }
        }
    }
}
