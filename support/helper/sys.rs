//! Every call that `std` lacks, and so all of the helper's `unsafe`. Linux is what is tested; the
//! other branches are a POSIX fallback for macOS.

#![allow(
    unsafe_code,
    reason = "the helper cannot depend on a crate of wrappers"
)]

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char, c_int, c_short, c_ulong};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

const LINUX: bool = cfg!(target_os = "linux");

pub(crate) const SIGHUP: c_int = 1;
pub(crate) const SIGINT: c_int = 2;
pub(crate) const SIGKILL: c_int = 9;
pub(crate) const SIGPIPE: c_int = 13;
pub(crate) const SIGTERM: c_int = 15;
pub(crate) const SIGCHLD: c_int = if LINUX { 17 } else { 20 };
pub(crate) const EINVAL: c_int = 22;
pub(crate) const POLLIN: c_short = 1;
pub(crate) const POLLOUT: c_short = 4;

const SIG_DFL: usize = 0;
const SIG_IGN: usize = 1;
const SIG_ERR: usize = usize::MAX;
const F_DUPFD: c_int = 0;
const F_GETFD: c_int = 1;
const F_SETFD: c_int = 2;
const FD_CLOEXEC: c_int = 1;
const WNOHANG: c_int = 1;
const TIOCSCTTY: c_ulong = if LINUX { 0x540E } else { 0x2000_7461 };
const TIOCNOTTY: c_ulong = if LINUX { 0x5422 } else { 0x2000_7471 };
const PR_SET_PDEATHSIG: c_int = 1;
const PR_SET_DUMPABLE: c_int = 4;
const PR_SET_CHILD_SUBREAPER: c_int = 36;

#[repr(C)]
struct PollFd(c_int, c_short, c_short);

mod c {
    use super::{PollFd, c_int, c_ulong};

    // Those marked `safe` take and return plain numbers, and any value is defined behaviour.
    unsafe extern "C" {
        pub(super) safe fn _exit(code: c_int) -> !;
        pub(super) safe fn getpgrp() -> c_int;
        pub(super) safe fn kill(pid: c_int, signal: c_int) -> c_int;
        pub(super) safe fn raise(signal: c_int) -> c_int;
        pub(super) safe fn setpgid(pid: c_int, group: c_int) -> c_int;
        pub(super) safe fn setsid() -> c_int;
        pub(super) safe fn sigrelse(signal: c_int) -> c_int;
        pub(super) fn fcntl(fd: c_int, command: c_int, ...) -> c_int;
        pub(super) fn ioctl(fd: c_int, request: c_ulong, ...) -> c_int;
        pub(super) fn poll(fds: *mut PollFd, count: c_ulong, timeout: c_int) -> c_int;
        pub(super) fn signal(signal: c_int, handler: usize) -> usize;
        pub(super) fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
        #[cfg(target_os = "linux")]
        pub(super) fn prctl(option: c_int, ...) -> c_int;
    }
}

/// The fds that were open before the program opened any.
pub(crate) type InheritedFds = BTreeMap<RawFd, OwnedFd>;

#[unsafe(no_mangle)]
extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    let argv = (0..argc as usize)
        // SAFETY: the C runtime passes `argc` pointers to NUL-terminated strings.
        .map(|index| OsStr::from_bytes(unsafe { CStr::from_ptr(*argv.add(index)) }.to_bytes()))
        .map(OsStr::to_owned)
        .collect();
    let listed: Vec<RawFd> = match fs::read_dir(if LINUX { "/proc/self/fd" } else { "/dev/fd" }) {
        Ok(entries) => entries.filter_map(number_in_name).collect(),
        Err(_) => (0..256).collect(),
    };
    let fds = listed
        .into_iter()
        // SAFETY: F_GETFD only asks. It weeds out the listing's own fd, which is closed by now.
        .filter(|&fd| unsafe { c::fcntl(fd, F_GETFD) } != -1)
        // SAFETY: the fd is open, and nothing has run yet that could own it.
        .map(|fd| (fd, unsafe { OwnedFd::from_raw_fd(fd) }))
        .collect();
    i32::from(crate::run(argv, fds).is_err())
}

fn number_in_name(entry: io::Result<fs::DirEntry>) -> Option<c_int> {
    entry.ok()?.file_name().to_str()?.parse().ok()
}

fn check(result: c_int) -> io::Result<c_int> {
    match result {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}

pub(crate) fn errno(result: io::Result<()>) -> c_int {
    result.map_or_else(|error| error.raw_os_error().unwrap_or(EINVAL), |()| 0)
}

/// Does nothing where there is no `prctl`.
fn prctl(option: c_int, value: c_int) {
    #[cfg(target_os = "linux")]
    // SAFETY: the options that we use take one number, and no pointer.
    unsafe {
        c::prctl(
            option,
            value as c_ulong,
            0 as c_ulong,
            0 as c_ulong,
            0 as c_ulong,
        );
    }
    let _ = (option, value);
}

pub(crate) fn exit(code: c_int) -> ! {
    c::_exit(code)
}

/// A path that runs this program, even if its file is gone.
pub(crate) fn own_executable() -> io::Result<PathBuf> {
    if LINUX {
        return Ok("/proc/self/exe".into());
    }
    std::env::current_exe()
}

pub(crate) fn close_on_exec(fd: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: F_SETFD takes a number.
    check(unsafe { c::fcntl(fd.as_raw_fd(), F_SETFD, FD_CLOEXEC) }).map(drop)
}

/// A copy of `fd`, numbered `lowest` or above, that children inherit.
pub(crate) fn inheritable(fd: BorrowedFd<'_>, lowest: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: F_DUPFD takes a number, and returns a new fd that nothing else owns.
    unsafe { check(c::fcntl(fd.as_raw_fd(), F_DUPFD, lowest)).map(|fd| OwnedFd::from_raw_fd(fd)) }
}

/// Blocks until one of the fds is ready for its events, or closed, and says which are.
pub(crate) fn ready<const N: usize>(fds: [(BorrowedFd<'_>, c_short); N]) -> [bool; N] {
    let mut fds = fds.map(|(fd, events)| PollFd(fd.as_raw_fd(), events, 0));
    // SAFETY: the pointer and the count describe the array above.
    while unsafe { c::poll(fds.as_mut_ptr(), N as c_ulong, -1) } < 1 {}
    fds.map(|fd| fd.2 != 0)
}

fn set_disposition(signal: c_int, handler: usize) -> usize {
    // SAFETY: the handler is SIG_DFL, SIG_IGN or one of ours, which use only atomics and
    // async-signal-safe calls.
    unsafe { c::signal(signal, handler) }
}

/// Installs `handler`, and says whether the signal was being ignored. Children get the default.
pub(crate) fn catch(signal: c_int, handler: extern "C" fn(c_int)) -> io::Result<bool> {
    match set_disposition(signal, handler as usize) {
        SIG_ERR => Err(io::Error::last_os_error()),
        before => Ok(before == SIG_IGN),
    }
}

pub(crate) fn ignore(signal: c_int) {
    set_disposition(signal, SIG_IGN);
}

/// Makes a write to a closed pipe an error, here but not in children.
pub(crate) fn survive_broken_pipes() -> io::Result<()> {
    extern "C" fn nothing(_: c_int) {}
    catch(SIGPIPE, nothing).map(drop)
}

/// Takes the default action of `signal`, without a core file.
pub(crate) fn die_by(signal: c_int) -> io::Result<()> {
    prctl(PR_SET_DUMPABLE, 0);
    set_disposition(signal, SIG_DFL);
    c::sigrelse(signal);
    check(c::raise(signal)).map(drop)
}

pub(crate) fn kill(pid: c_int, signal: c_int) -> io::Result<()> {
    check(c::kill(pid, signal)).map(drop)
}

/// Moves to a process group of its own, and returns the one that it left.
pub(crate) fn leave_group() -> c_int {
    let left = c::getpgrp();
    c::setpgid(0, 0);
    left
}

pub(crate) fn leave_session() -> io::Result<()> {
    check(c::setsid()).map(drop)
}

/// Frees this session's terminal for another session to take.
pub(crate) fn give_up_terminal() -> io::Result<()> {
    // SAFETY: TIOCNOTTY takes no argument.
    check(unsafe { c::ioctl(0, TIOCNOTTY) }).map(drop)
}

/// Makes orphaned descendants our children.
pub(crate) fn adopt_orphans() {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/// Has the child die with us and, if asked, lead a session, and take its fd 0 as the terminal.
pub(crate) fn tie_to_us(command: &mut Command, lead_session: bool, take_terminal: bool) {
    let prepare = move || {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if lead_session {
            leave_session()?;
        }
        if take_terminal {
            // SAFETY: TIOCSCTTY takes a number.
            check(unsafe { c::ioctl(0, TIOCSCTTY, 0) })?;
        }
        Ok(())
    };
    // SAFETY: `prepare` makes only async-signal-safe calls, and allocates nothing.
    unsafe { command.pre_exec(prepare) };
}

pub(crate) enum Reaped {
    Child { pid: c_int, status: c_int },
    StillRunning,
    NoChildren,
}

pub(crate) fn reap(block: bool) -> Reaped {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    match check(unsafe { c::waitpid(-1, &mut status, if block { 0 } else { WNOHANG }) }) {
        Ok(0) => Reaped::StillRunning,
        Ok(pid) => Reaped::Child { pid, status },
        Err(error) if error.kind() == io::ErrorKind::Interrupted => Reaped::StillRunning,
        Err(_) => Reaped::NoChildren,
    }
}

/// The children of this single-threaded process. Empty where there is no `/proc`.
pub(crate) fn children() -> Vec<c_int> {
    if let Ok(list) = fs::read_to_string("/proc/thread-self/children") {
        return list.split(' ').filter_map(|pid| pid.parse().ok()).collect();
    }
    // Some kernels are built without that file.
    let parent_of = |pid: c_int| -> Option<u32> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
    };
    let processes = fs::read_dir("/proc").into_iter().flatten();
    processes
        .filter_map(number_in_name)
        .filter(|&pid| parent_of(pid) == Some(std::process::id()))
        .collect()
}

/// Like `write_all`, for an fd that the launcher may have left non-blocking.
pub(crate) fn write_all(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    use std::os::fd::AsFd;
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(error) if is_transient(&error) => drop(ready([(file.as_fd(), POLLOUT)])),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

pub(crate) fn is_transient(error: &io::Error) -> bool {
    use io::ErrorKind::{Interrupted, WouldBlock};
    matches!(error.kind(), Interrupted | WouldBlock)
}
