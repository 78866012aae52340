//! All that a process needs but its program.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};

use rehearsal_support::child::Keeper;

/// What a process is given besides pipes for stdout and stderr.
#[derive(Debug)]
pub(crate) struct Wiring {
    /// A pipe, or else `/dev/null`.
    pub(crate) has_stdin: bool,
    pub(crate) fd3: Option<OwnedFd>,
    pub(crate) fd4: Option<OwnedFd>,
    /// How much of the end of stderr is kept.
    pub(crate) stderr_bytes: usize,
}

impl Default for Wiring {
    fn default() -> Self {
        Self {
            has_stdin: true,
            fd3: None,
            fd4: None,
            stderr_bytes: 16 << 10,
        }
    }
}

/// A keeper that waits for its program, and our ends of that program's pipes.
#[derive(Debug)]
pub(crate) struct Berth {
    pub(super) keeper: Keeper,
    pub(super) pipes: Pipes,
}

#[derive(Debug)]
pub(super) struct Pipes {
    pub(super) stdin: PipeWriter,
    pub(super) stdout: PipeReader,
    pub(super) stderr: PipeReader,
    pub(super) stderr_bytes: usize,
}

impl Berth {
    pub(crate) fn new(wiring: Wiring) -> io::Result<Self> {
        let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let mut fds = vec![
            wiring.has_stdin.then(|| stdin.0.as_fd()),
            Some(stdout.1.as_fd()),
            Some(stderr.1.as_fd()),
        ];
        let further = [&wiring.fd3, &wiring.fd4].into_iter().flatten();
        fds.extend(further.map(|fd| Some(fd.as_fd())));
        let keeper = Keeper::new(&fds)?;
        let pipes = Pipes {
            stdin: stdin.1,
            stdout: stdout.0,
            stderr: stderr.0,
            stderr_bytes: wiring.stderr_bytes,
        };
        Ok(Self { keeper, pipes })
    }
}
