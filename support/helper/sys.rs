//! Every call that `std` lacks, and so all of the helper's `unsafe`. What is not for Linux is
//! for macOS, where it has been type-checked but never run.

#![allow(
    unsafe_code,
    reason = "the helper cannot depend on a crate of wrappers"
)]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, OsStr, c_char, c_int, c_short, c_ulong};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

const LINUX: bool = cfg!(target_os = "linux");

pub(crate) const SIGHUP: c_int = 1;
pub(crate) const SIGINT: c_int = 2;
pub(crate) const SIGKILL: c_int = 9;
pub(crate) const SIGPIPE: c_int = 13;
pub(crate) const SIGTERM: c_int = 15;
pub(crate) const SIGCHLD: c_int = if LINUX { 17 } else { 20 };
pub(crate) const SIGCONT: c_int = if LINUX { 18 } else { 19 };
pub(crate) const SIGSTOP: c_int = if LINUX { 19 } else { 17 };
pub(crate) const SIGTSTP: c_int = if LINUX { 20 } else { 18 };
pub(crate) const SIGTTOU: c_int = 22;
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
const WUNTRACED: c_int = 2;
const TCOFLUSH: c_int = if LINUX { 1 } else { 2 };
const TIOCSCTTY: c_ulong = if LINUX { 0x540E } else { 0x2000_7461 };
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
        pub(super) safe fn getpgid(pid: c_int) -> c_int;
        pub(super) safe fn getsid(pid: c_int) -> c_int;
        pub(super) safe fn kill(pid: c_int, signal: c_int) -> c_int;
        pub(super) safe fn raise(signal: c_int) -> c_int;
        pub(super) safe fn setpgid(pid: c_int, group: c_int) -> c_int;
        pub(super) safe fn setsid() -> c_int;
        pub(super) safe fn sigrelse(signal: c_int) -> c_int;
        pub(super) safe fn tcflush(fd: c_int, queue: c_int) -> c_int;
        pub(super) safe fn tcgetpgrp(fd: c_int) -> c_int;
        pub(super) safe fn tcsetpgrp(fd: c_int, group: c_int) -> c_int;
        pub(super) fn fcntl(fd: c_int, command: c_int, ...) -> c_int;
        pub(super) fn ioctl(fd: c_int, request: c_ulong, ...) -> c_int;
        pub(super) fn poll(fds: *mut PollFd, count: c_ulong, timeout: c_int) -> c_int;
        pub(super) fn signal(signal: c_int, handler: usize) -> usize;
        pub(super) fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
        #[cfg(target_os = "linux")]
        pub(super) fn prctl(option: c_int, ...) -> c_int;
        #[cfg(target_os = "macos")]
        pub(super) fn proc_listallpids(pids: *mut c_int, bytes: c_int) -> c_int;
        #[cfg(target_os = "macos")]
        pub(super) fn proc_pidinfo(
            pid: c_int,
            kind: c_int,
            arg: u64,
            to: *mut c_int,
            bytes: c_int,
        ) -> c_int;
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

/// Says whether it worked.
#[cfg(target_os = "linux")]
fn prctl(option: c_int, value: c_int) -> bool {
    let unused: c_ulong = 0;
    // SAFETY: the options that we use take one number, and no pointer.
    unsafe { c::prctl(option, value as c_ulong, unused, unused, unused) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn prctl(_: c_int, _: c_int) -> bool {
    false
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

/// Blocks until one of the fds can be read, a signal comes or the time is up, and says which can.
pub(crate) fn readable_within<const N: usize>(
    fds: [Option<BorrowedFd<'_>>; N],
    limit: Option<Duration>,
) -> [bool; N] {
    let mut fds = fds.map(|fd| PollFd(fd.map_or(-1, |fd| fd.as_raw_fd()), POLLIN, 0));
    let limit = limit.map_or(-1, |limit| limit.as_millis() as c_int);
    // SAFETY: the pointer and the count describe the array above.
    let count = unsafe { c::poll(fds.as_mut_ptr(), N as c_ulong, limit) };
    fds.map(|fd| count > 0 && fd.2 != 0)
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

/// Makes `terminal` that of the session which we lead.
pub(crate) fn take_terminal(terminal: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: TIOCSCTTY takes a number.
    check(unsafe { c::ioctl(terminal.as_raw_fd(), TIOCSCTTY, 0) }).map(drop)
}

/// The group in the foreground of our terminal, unless it is our own.
pub(crate) fn foreground_group(terminal: BorrowedFd<'_>) -> Option<c_int> {
    Some(c::tcgetpgrp(terminal.as_raw_fd())).filter(|&group| group > 1 && group != c::getpgrp())
}

pub(crate) fn discard_output(terminal: BorrowedFd<'_>) {
    c::tcflush(terminal.as_raw_fd(), TCOFLUSH);
}

/// Makes orphaned descendants our children, and says whether this system can.
pub(crate) fn adopt_orphans() -> bool {
    prctl(PR_SET_CHILD_SUBREAPER, 1)
}

/// Has the child die with us and, if asked, lead a session, or take the foreground of the terminal
/// on its fd 0. For that, we have to be ignoring SIGTTOU.
pub(crate) fn tie_to_us(command: &mut Command, lead_session: bool, take_foreground: bool) {
    let prepare = move || {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if lead_session {
            leave_session()?;
        }
        if take_foreground {
            check(c::tcsetpgrp(0, c::getpgrp()))?;
            set_disposition(SIGTTOU, SIG_DFL);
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

/// It also reports a child that has been stopped.
pub(crate) fn reap(block: bool) -> Reaped {
    let (mut status, options) = (0, WUNTRACED | if block { 0 } else { WNOHANG });
    // SAFETY: `status` outlives the call.
    match check(unsafe { c::waitpid(-1, &mut status, options) }) {
        Ok(0) => Reaped::StillRunning,
        Ok(pid) => Reaped::Child { pid, status },
        Err(error) if error.kind() == io::ErrorKind::Interrupted => Reaped::StillRunning,
        Err(_) => Reaped::NoChildren,
    }
}

/// The children of this single-threaded process.
pub(crate) fn children() -> Vec<c_int> {
    if let Ok(list) = fs::read_to_string("/proc/thread-self/children") {
        return list.split(' ').filter_map(|pid| pid.parse().ok()).collect();
    }
    // Some kernels are built without that file.
    let is_ours = |process: &Process| process.parent == std::process::id() as c_int;
    let ours = processes().into_iter().filter(is_ours);
    ours.map(|process| process.pid).collect()
}

pub(crate) struct Process {
    pub(crate) pid: c_int,
    /// It is a zombie.
    pub(crate) has_ended: bool,
    parent: c_int,
    group: c_int,
    session: c_int,
}

impl Process {
    /// The pid of itself, of its parent, and of the founders of its group and its session.
    pub(crate) fn ids(&self) -> [c_int; 4] {
        [self.pid, self.parent, self.group, self.session]
    }
}

pub(crate) fn processes() -> Vec<Process> {
    let describe = |&pid: &c_int| {
        let (parent, has_ended) = parent_and_has_ended(pid)?;
        Some(Process {
            pid,
            has_ended,
            parent,
            group: c::getpgid(pid),
            session: c::getsid(pid),
        })
    };
    let listed = pids();
    let mut all: Vec<_> = listed.iter().filter_map(describe).collect();
    // One of those may have started another, and ended before we came to it.
    all.extend(pids().difference(&listed).filter_map(describe));
    all
}

#[cfg(not(target_os = "macos"))]
fn pids() -> BTreeSet<c_int> {
    let entries = fs::read_dir("/proc").into_iter().flatten();
    entries.filter_map(number_in_name).collect()
}

#[cfg(not(target_os = "macos"))]
fn parent_and_has_ended(pid: c_int) -> Option<(c_int, bool)> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    // The first thread is a zombie as soon as it ends, while the others still hold the fds.
    let (state, parent, threads) = (fields.first()?, fields.get(1)?, fields.get(17)?);
    let has_ended = matches!((*state, *threads), ("Z" | "X", "0" | "1"));
    Some((parent.parse().ok()?, has_ended))
}

#[cfg(target_os = "macos")]
fn pids() -> BTreeSet<c_int> {
    // No pid has more than five digits.
    let mut pids = vec![0; 100_000];
    // SAFETY: the pointer and the size describe the vector above.
    let count = unsafe { c::proc_listallpids(pids.as_mut_ptr(), size_of_val(&pids[..]) as c_int) };
    pids.truncate(count.max(0) as usize);
    pids.into_iter().filter(|&pid| pid > 0).collect()
}

#[cfg(target_os = "macos")]
fn parent_and_has_ended(pid: c_int) -> Option<(c_int, bool)> {
    const PROC_PIDT_SHORTBSDINFO: c_int = 13;
    const SZOMB: c_int = 5;
    // A `struct proc_bsdshortinfo`.
    let mut info: [c_int; 16] = [0; 16];
    let size = size_of_val(&info) as c_int;
    // SAFETY: the pointer and the size describe the array above.
    let filled =
        unsafe { c::proc_pidinfo(pid, PROC_PIDT_SHORTBSDINFO, 0, info.as_mut_ptr(), size) };
    let [_pid, parent, _group, state, ..] = info;
    (filled == size).then_some((parent, state == SZOMB))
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
