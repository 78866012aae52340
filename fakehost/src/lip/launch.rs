//! Starting a plugin as the real host does, with a socket on fd 3.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use rehearsal_support::child::Program;
use rehearsal_support::lock;
use rehearsal_wire::lip::CHANNEL_FD_VAR;

use super::discovery;
use crate::log::Log;
use crate::process::{Berth, Output, Process, Wiring};
use crate::{HostError, HostErrorKind};

const OWN_FD: &str = "/proc/self/fd/4";
const REFUSED_IN_NAMES: [&str; 6] = [
    "SECRET",
    "PASSWORD",
    "TOKEN",
    "BOOTSTRAP",
    "MAGIC_COOKIE",
    "CLIENT_CERT",
];

/// The plugin inherits no variable, so a bare name is looked up on the test's own `PATH`.
pub(crate) fn program(command: &Command) -> Program {
    let mut program = Program::of(command, |_| false);
    let own = program.env.get(&OsString::from("PATH")).cloned();
    let dirs = own.or_else(|| std::env::var_os("PATH")).unwrap_or_default();
    let mut candidates = std::env::split_paths(&dirs).map(|dir| dir.join(&program.path));
    if !program.path.as_encoded_bytes().contains(&b'/')
        && let Some(found) = candidates.find(|path| path.is_file())
    {
        program.path = found.into();
    }
    program
}

/// What to launch, any number of times.
#[derive(Clone, Debug)]
pub(super) struct Target {
    program: Program,
    /// What is executed in place of the program's path.
    executable: Option<Arc<File>>,
    /// For the first launch.
    prepared: Arc<Mutex<Option<(Berth, UnixStream)>>>,
}

impl Target {
    pub(super) fn staged(path: PathBuf, executable: Arc<File>) -> Self {
        Self {
            program: Program::of(&Command::new(path), |_| false),
            executable: Some(executable),
            prepared: Arc::default(),
        }
    }

    /// What could be staged in a root is launched as if it were: a native file with no arguments.
    pub(super) fn bare(program: Program) -> Self {
        let dir = program.dir.clone().unwrap_or_default();
        let path = dir.join(&program.path).canonicalize();
        let mut file = path.and_then(|path| discovery::open(&path)).ok();
        let executable = file.take_if(|file| program.argv.len() == 1 && discovery::is_elf(file));
        Self {
            program,
            executable: executable.map(Arc::new),
            prepared: Arc::default(),
        }
    }

    /// Does `work`, and meanwhile all of the first launch that runs none of the plugin. What fails
    /// there is left to the launch, which can report it.
    pub(super) fn prepare_during<T>(&self, work: impl FnOnce() -> T) -> T {
        let prepare = || {
            let (wiring, ours) = self.wire().ok()?;
            Some((Berth::new(wiring).ok()?, ours))
        };
        thread::scope(|scope| {
            let _ =
                thread::Builder::new().spawn_scoped(scope, || *lock(&self.prepared) = prepare());
            work()
        })
    }

    fn by_fd(&self) -> Option<&File> {
        (self.executable.as_deref()).filter(|_| cfg!(target_os = "linux"))
    }

    /// Also gives our end of the channel.
    fn wire(&self) -> io::Result<(Wiring, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        let fd4 = self.by_fd().map(File::try_clone).transpose()?;
        let wiring = Wiring {
            has_stdin: false,
            fd3: Some(theirs.into()),
            fd4: fd4.map(Into::into),
            ..Wiring::default()
        };
        Ok((wiring, ours))
    }

    /// Gives the process, its stdout, and our end of its channel. `allowed_env` names the variables
    /// of this process that it gets.
    pub(super) async fn launch(
        &self,
        log: &Log,
        allowed_env: &[String],
    ) -> Result<(Process, Output, UnixStream), HostError> {
        let mut program = self.program.clone();
        for name in allowed_env {
            if is_refused(name) {
                let message = format!("env_bootstrap_rejected: the real host never passes {name}");
                return Err(HostErrorKind::Spawn.because(message));
            } else if let Some(value) = std::env::var_os(name) {
                program.env.entry(name.into()).or_insert(value);
            }
        }
        program.env.insert(CHANNEL_FD_VAR.into(), "3".into());
        if self.by_fd().is_some() {
            (program.path, program.argv) = (OWN_FD.into(), vec![OWN_FD.into()]);
        }
        let prepared = lock(&self.prepared).take();
        let started = async {
            let ((process, stdout), ours) = match prepared {
                Some((berth, ours)) => {
                    (Process::spawn_in(log, &program, || Ok(berth)).await?, ours)
                }
                None => {
                    let (wiring, ours) = self.wire().map_err(cannot_wire)?;
                    (Process::spawn(log, &program, wiring).await?, ours)
                }
            };
            Ok((process, stdout, ours))
        };
        started.await.map_err(|mut error: HostError| {
            let shown = Path::new(&self.program.path).display().to_string();
            error.message = error.message.replace(OWN_FD, &shown);
            error.during("launch_failed")
        })
    }
}

fn is_refused(name: &str) -> bool {
    let name = name.to_uppercase();
    REFUSED_IN_NAMES.iter().any(|word| name.contains(word))
        || matches!(&*name, "PLUGIN_MIN_PORT" | "PLUGIN_MAX_PORT")
}

pub(super) fn cannot_wire(cause: io::Error) -> HostError {
    HostErrorKind::Spawn.because(format!("cannot set up the channel: {cause}"))
}

#[cfg(test)]
mod tests {
    use rehearsal_support::{Ending, Scratch, runtime};

    use super::*;

    #[test]
    fn a_prepared_launch_runs_nothing_until_it_is_made_and_is_made_once() {
        let (dir, mut command) = (Scratch::new("launch"), Command::new("/bin/sh"));
        command.args(["-c", "echo ran >>runs"]);
        let target = Target::bare(program(command.current_dir(&dir)));
        let runs = || std::fs::read_to_string(dir.path().join("runs")).unwrap_or_default();
        assert_eq!(target.prepare_during(|| "done"), "done");
        assert!(lock(&target.prepared).is_some());
        assert_eq!(runs(), "");

        let (log, _ours) = (
            Log::new("test").unwrap(),
            runtime::handle().unwrap().enter(),
        );
        for wanted in ["ran\n", "ran\nran\n"] {
            let (process, ..) = runtime::block_on(target.launch(&log, &[])).unwrap();
            assert_eq!(runtime::block_on(process.ended()), Ending::Exited(0));
            assert_eq!(runs(), wanted);
            assert!(lock(&target.prepared).is_none());
        }
    }
}
