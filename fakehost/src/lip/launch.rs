//! Starting a plugin as the real host does, with a socket on fd 3.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use rehearsal_support::child::Program;
use rehearsal_support::executable::on_path;
use rehearsal_wire::lip::CHANNEL_FD_VAR;

use super::discovery;
use crate::base::{HostContext, HostError, HostErrorKind, Output, Process, Wiring};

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
    if !program.path.as_encoded_bytes().contains(&b'/')
        && let Some(found) = on_path(&program.path.clone(), &dirs, Path::new("")).next()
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
}

impl Target {
    pub(super) fn verified(path: PathBuf, executable: Arc<File>) -> Self {
        Self {
            program: Program::of(&Command::new(path), |_| false),
            executable: Some(executable),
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
        }
    }

    /// Gives the process, its stdout, and our end of its channel. `allowed_env` names the variables
    /// of this process that it gets.
    pub(super) async fn launch(
        &self,
        cx: &HostContext,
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
        let executable = self.executable.as_ref();
        let executable = executable.filter(|_| cfg!(target_os = "linux"));
        if executable.is_some() {
            (program.path, program.argv) = (OWN_FD.into(), vec![OWN_FD.into()]);
        }
        let started = async {
            let (ours, theirs) = UnixStream::pair().map_err(cannot_wire)?;
            let mut further_fds = vec![theirs.into()];
            if let Some(file) = executable {
                further_fds.push(file.try_clone().map_err(cannot_wire)?.into());
            }
            let wiring = Wiring {
                has_stdin: false,
                further_fds,
                ..Wiring::default()
            };
            let (process, stdout) = Process::spawn(cx, &program, wiring).await?;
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
