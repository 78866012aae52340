//! The calls that are special to Linux, each with its form for macOS (type-checked, never run),
//! and all of the library's `unsafe`.

#![allow(unsafe_code, reason = "`nix` has no safe form of these calls")]

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::path::PathBuf;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// A private copy of an fd that this process inherited, such as a plugin's channel. The original
/// stays open.
pub fn inherited_fd(number: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: duplicating touches no memory and leaves the original alone, and the new fd has no
    // other owner.
    unsafe {
        let copy = Errno::result(libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 3))?;
        Ok(OwnedFd::from_raw_fd(copy))
    }
}

/// A close-on-exec copy of `fd`, numbered `lowest` or above.
pub(crate) fn copy_above(fd: impl AsFd, lowest: RawFd) -> io::Result<OwnedFd> {
    let copy = fcntl(fd, FcntlArg::F_DUPFD_CLOEXEC(lowest))?;
    // SAFETY: the fd is new, and has no other owner.
    Ok(unsafe { OwnedFd::from_raw_fd(copy) })
}

/// Sets a terminal's size, which signals its foreground group.
pub fn set_terminal_size(terminal: impl AsFd, columns: u16, rows: u16) -> io::Result<()> {
    let size = libc::winsize {
        ws_row: rows,
        ws_col: columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: TIOCSWINSZ reads one `winsize`, which outlives the call.
    let result = unsafe { libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCSWINSZ, &size) };
    Ok(Errno::result(result).map(drop)?)
}

/// A terminal's columns and rows.
pub fn terminal_size(terminal: impl AsFd) -> io::Result<(u16, u16)> {
    let mut size = [0_u16; 4];
    // SAFETY: TIOCGWINSZ writes one `winsize`, which is four such numbers.
    Errno::result(unsafe {
        libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCGWINSZ, &mut size)
    })?;
    Ok((size[1], size[0]))
}

/// How many bytes of input wait on a terminal for its program to read them.
pub fn unread_input(terminal: impl AsFd) -> io::Result<usize> {
    let mut count: libc::c_int = 0;
    // SAFETY: FIONREAD writes one int, which outlives the call.
    Errno::result(unsafe {
        libc::ioctl(terminal.as_fd().as_raw_fd(), libc::FIONREAD, &mut count)
    })?;
    Ok(count as usize)
}

/// Whether a read, or an accept, would find something now.
pub fn is_readable(fd: impl AsFd) -> bool {
    let mut asked = [PollFd::new(fd.as_fd(), PollFlags::POLLIN)];
    poll(&mut asked, PollTimeout::ZERO) != Ok(0)
}

/// A new pseudo-terminal: its non-blocking master, and the path of its other side.
pub fn open_pty() -> io::Result<(File, PathBuf)> {
    use nix::fcntl::OFlag;
    #[cfg(target_os = "linux")]
    let (master, path) = {
        // Unlike `openpty`, this leaves no moment in which a forked child could inherit it.
        let master = nix::pty::posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC)?;
        nix::pty::grantpt(&master)?;
        nix::pty::unlockpt(&master)?;
        let path = nix::pty::ptsname_r(&master)?;
        (OwnedFd::from(master), path.into())
    };
    #[cfg(not(target_os = "linux"))]
    let (master, path) = {
        let pair = nix::pty::openpty(None, None)?;
        (
            copy_above(&pair.master, 3)?,
            nix::unistd::ttyname(&pair.slave)?,
        )
    };
    fcntl(&master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok((master.into(), path))
}

/// Has the toolkit's runtime watch a non-blocking file or socket. Unlike tokio's own streams, it
/// can still be asked directly, from any thread, what is there right now.
pub fn register<T: AsRawFd + Into<OwnedFd>>(
    owner: T,
    interest: Interest,
) -> io::Result<AsyncFd<T>> {
    let _ours = crate::runtime::handle().map_err(io::Error::other)?.enter();
    // SAFETY: a type that converts into an `OwnedFd` owns its fd, and so keeps it open.
    Ok(unsafe { AsyncFd::register_with_interest(owner, interest) }?)
}

/// Tells when a process, which need not be our child, has ended and holds nothing any more.
#[derive(Debug)]
pub(crate) struct ExitWatch(Option<AsyncFd<OwnedFd>>);

impl ExitWatch {
    /// Where the system cannot watch, or for a process that is gone, it ends at once.
    pub(crate) fn new(pid: i32) -> Self {
        let fd = readable_at_exit(pid).and_then(|fd| register(fd, Interest::READABLE));
        Self(fd.ok())
    }

    pub(crate) async fn ended(&self) {
        if let Some(fd) = &self.0 {
            let _ = fd.readable().await;
        }
    }
}

#[cfg(target_os = "linux")]
fn readable_at_exit(pid: i32) -> io::Result<OwnedFd> {
    // SAFETY: pidfd_open takes two numbers, and returns a new fd that has no other owner.
    unsafe {
        let fd = Errno::result(libc::syscall(libc::SYS_pidfd_open, pid, 0))?;
        Ok(OwnedFd::from_raw_fd(fd as RawFd))
    }
}

#[cfg(not(target_os = "linux"))]
fn readable_at_exit(pid: i32) -> io::Result<OwnedFd> {
    use nix::sys::event::{EvFlags, EventFilter, FilterFlag, KEvent, Kqueue};
    let (filter, exit) = (EventFilter::EVFILT_PROC, FilterFlag::NOTE_EXIT);
    let watch = KEvent::new(pid as usize, filter, EvFlags::EV_ADD, exit, 0, 0);
    let queue = Kqueue::new()?;
    queue.kevent(&[watch], &mut [], None)?;
    Ok(queue.into())
}

/// An executable with no name on disk, and so nothing to leave behind.
#[cfg(target_os = "linux")]
pub(crate) fn anonymous_executable(bytes: &[u8]) -> io::Result<File> {
    use nix::sys::memfd::{MFdFlags, memfd_create};
    use std::io::Write;
    // Newer kernels may want to be told that it will be run; older ones refuse the flag.
    let runnable = MFdFlags::MFD_CLOEXEC | MFdFlags::from_bits_retain(libc::MFD_EXEC);
    let fd = match memfd_create("rehearsal", runnable) {
        Err(Errno::EINVAL) => memfd_create("rehearsal", MFdFlags::MFD_CLOEXEC)?,
        made => made?,
    };
    let mut file = File::from(fd);
    file.write_all(bytes)?;
    File::open(path_of(&file))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn anonymous_executable(_: &[u8]) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The path by which this process, or a child that has not yet run its program, reaches `fd`.
pub(crate) fn path_of(fd: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}

/// This process's own signals and stdout, for the command line.
pub mod own {
    use std::io;

    use nix::sys::signal::{self, SigHandler, Signal};

    /// Sends this process a signal.
    pub fn raise(number: i32) -> io::Result<()> {
        Ok(signal::raise(Signal::try_from(number)?)?)
    }

    /// Survives a signal from now on.
    pub fn ignore(number: i32) -> io::Result<()> {
        // SAFETY: no handler is installed, and the one that is replaced is never called.
        unsafe { signal::signal(Signal::try_from(number)?, SigHandler::SigIgn) }?;
        Ok(())
    }

    /// Whether this process was started with a signal ignored, as `nohup` does for SIGHUP.
    pub fn is_ignored(number: i32) -> bool {
        // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it in.
        unsafe {
            let mut action: nix::libc::sigaction = std::mem::zeroed();
            nix::libc::sigaction(number, std::ptr::null(), &mut action);
            action.sa_sigaction == nix::libc::SIG_IGN
        }
    }

    /// Closes what fd 1 was. The number stays taken, so that nothing else is written to by mistake.
    pub fn close_stdout() -> io::Result<()> {
        Ok(nix::unistd::dup2_stdout(std::fs::File::create(
            "/dev/null",
        )?)?)
    }
}
