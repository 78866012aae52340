//! Launches a plugin as LIP's host does on Linux. Other test binaries and examples include this
//! file by its path.

#![allow(dead_code, reason = "each binary uses its own share of this")]

use std::fs::{self, File};
use std::io::{PipeReader, pipe};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use rehearsal_support::child::{Child, Program};
use rehearsal_support::{Wait, error, wait};
use rehearsal_wire::lip::manifest::{FILE_SUFFIX, Manifest};

/// The executable of the plugin in `root` that exports `kind`.
pub(crate) fn discover(root: &Path, kind: &str) -> PathBuf {
    let files = fs::read_dir(root)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let found = files
        .filter(|path| path.to_string_lossy().ends_with(FILE_SUFFIX))
        .map(|path| Manifest::parse(&fs::read(path).unwrap()).unwrap())
        .find(|manifest| manifest.exports.iter().any(|export| export.kind == kind));
    root.join(
        found
            .unwrap_or_else(|| panic!("nothing in {} exports {kind}", root.display()))
            .executable,
    )
}

/// A running plugin. Dropping it kills it.
#[derive(Debug)]
pub(crate) struct Launched {
    child: Child,
    /// The host holds stdout and stderr open, and never reads them.
    unread: [PipeReader; 2],
}

/// The process, and the host's end of its socket.
pub(crate) fn launch(executable: &Path) -> (Launched, UnixStream) {
    launch_with_args(executable, &[])
}

/// The real host passes no arguments, but a test's own launcher may.
pub(crate) fn launch_with_args(executable: &Path, args: &[&str]) -> (Launched, UnixStream) {
    let executable = File::open(executable).unwrap();
    let (ours, theirs) = UnixStream::pair().unwrap();
    let ((stdout, out), (stderr, err)) = (pipe().unwrap(), pipe().unwrap());
    let mut program = Program::new("/proc/self/fd/4");
    program.argv.extend(args.iter().map(Into::into));
    program.env = [("LIP_PLUGIN_CHANNEL_FD".into(), "3".into())].into();
    let fds = [
        None,
        Some(out.as_fd()),
        Some(err.as_fd()),
        Some(theirs.as_fd()),
        Some(executable.as_fd()),
    ];
    let child = program.spawn(&fds).unwrap();
    (
        Launched {
            child,
            unread: [stdout, stderr],
        },
        ours,
    )
}

impl Launched {
    pub(crate) fn pid(&self) -> u32 {
        self.child.pid()
    }

    /// Sends SIGKILL, which is the only way in which the host stops a plugin.
    pub(crate) fn kill(&self) {
        self.child.kill();
    }

    pub(crate) fn signal(&self, number: i32) {
        self.child.signal(number);
    }

    pub(crate) fn stderr(&self) -> &PipeReader {
        &self.unread[1]
    }

    pub(crate) fn wait_exit(&self) -> Wait<ExitStatus> {
        wait_exit(&self.child)
    }
}

pub(crate) fn wait_exit(child: &Child) -> Wait<ExitStatus> {
    let ended = child.ended();
    let explain = |limit| format!("wanted the plugin to end within {limit:?}");
    wait::observe(explain, async {
        ended
            .await
            .ok_or_else(|| error::setup("the plugin's keeper was killed"))
    })
}
