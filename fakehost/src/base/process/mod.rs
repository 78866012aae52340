//! A plugin's process, for every host: its start, its pipes, and its end.

mod input;
mod output;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use rehearsal_support::child::{Child, Program};
use rehearsal_support::settings::IN_A_CHECK;
use rehearsal_support::{Ending, Error, ErrorKind, lock, runtime};
use rehearsal_wire::framing::Framing;
use serde_json::Value;
use tokio::sync::watch;

pub(crate) use output::{Frame, Frames, Output, Tail};

use self::input::Input;
use crate::base::{HostContext, HostError, HostErrorKind, Record};

/// How long after the end of its output a process may take to report its own.
const EXIT_LAG: Duration = Duration::from_secs(1);
/// The name of that wait.
pub(crate) const EXIT: &str = "exit";

/// What a process is given besides pipes for stdout and stderr.
#[derive(Debug)]
pub(crate) struct Wiring {
    /// A pipe, or else `/dev/null`.
    pub(crate) has_stdin: bool,
    /// From fd 3 on.
    pub(crate) further_fds: Vec<OwnedFd>,
    /// How much of the end of stderr is kept.
    pub(crate) stderr_bytes: usize,
}

impl Default for Wiring {
    fn default() -> Self {
        Self {
            has_stdin: true,
            further_fds: Vec::new(),
            stderr_bytes: 16 << 10,
        }
    }
}

/// A running plugin. Dropping it kills the process and all its descendants.
#[derive(Debug)]
pub(crate) struct Process {
    child: Arc<Child>,
    input: Input,
    stderr: Tail,
    /// Set once all that the process itself wrote to stderr has been read.
    ending: watch::Receiver<Option<Ending>>,
    pub(super) cx: HostContext,
}

impl Process {
    /// Starts `program`, and gives its stdout too. Its stderr is always drained. The caller has to
    /// be in the toolkit's runtime.
    pub(crate) async fn spawn(
        cx: &HostContext,
        program: &Program,
        wiring: Wiring,
    ) -> Result<(Self, Output), HostError> {
        let (cx, mut program) = (cx.clone(), program.clone());
        if cx.is_in_a_check() {
            program.env.insert(IN_A_CHECK.into(), "1".into());
        }
        // Starting a keeper blocks on the runtime's thread.
        let started = tokio::task::spawn_blocking(move || Self::start(cx, &program, wiring));
        started.await.map_err(cannot_start)?
    }

    fn start(
        cx: HostContext,
        program: &Program,
        wiring: Wiring,
    ) -> Result<(Self, Output), HostError> {
        let pipe = || io::pipe().map_err(|cause| cannot_start(format!("no pipe: {cause}")));
        let (stdin, stdout, stderr) = (pipe()?, pipe()?, pipe()?);
        cx.journal.mask_secret_variables(&program.env);
        let mut fds = vec![
            wiring.has_stdin.then(|| stdin.0.as_fd()),
            Some(stdout.1.as_fd()),
            Some(stderr.1.as_fd()),
        ];
        fds.extend(wiring.further_fds.iter().map(|fd| Some(fd.as_fd())));
        let launched = Instant::now();
        let child = (cx.children.spawn(program, &fds)).map_err(|it| not_started(program, it))?;
        let (pid, argv) = (child.pid(), program.argv.iter());
        let argv = argv.map(|word| word.to_string_lossy().into()).collect();
        *lock(&cx.launch) = Some((pid, launched));
        cx.push(Record::Launched { pid, argv });

        let output = |pipe: io::PipeReader| Output::new(pipe.into(), &child).map_err(cannot_start);
        let spare_reader = stdout.0.try_clone().map_err(cannot_start)?;
        let (stdout, mut errors) = (output(stdout.0)?, output(stderr.0)?);
        let tail = Tail::new(wiring.stderr_bytes);
        *lock(&cx.stderr) = tail.clone();
        let (report, ending) = watch::channel(None);
        let process = Self {
            input: Input::new(stdin.1.into()).map_err(cannot_start)?,
            stderr: tail.clone(),
            ending,
            cx: cx.clone(),
            child,
        };
        let status = process.child.ended();
        // A kill takes a moment, in which EOF or SIGPIPE could end it in another way.
        let open_pipes = (process.input.clone(), spare_reader);
        runtime::spawn(async move {
            while let Some(bytes) = errors.read().await {
                tail.push(bytes);
            }
            let status = status.await;
            drop(open_pipes);
            let code = status.and_then(|status| status.code()).map(Ending::Exited);
            let signal = status.and_then(|status| status.signal());
            // There is no status if its keeper was killed.
            let ending = (code.or(signal.map(Ending::Signalled))).unwrap_or(Ending::Killed);
            cx.push(Record::Ended { pid, ending });
            report.send_replace(Some(ending));
            drop(cx);
            errors.discard_rest().await;
        });
        Ok((process, stdout))
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.pid()
    }

    /// Records a message, and writes it. Like [`write`](Self::write), it never blocks. Says
    /// whether its stdin was open.
    pub(crate) fn send(&self, framing: Framing, message: &Value) -> bool {
        self.send_text(framing, &message.to_string())
    }

    pub(crate) fn send_text(&self, framing: Framing, message: &str) -> bool {
        let frame = framing.frame(message.as_bytes());
        self.input.write(&frame, || self.cx.sent(message))
    }

    /// Records bytes, and queues them for stdin. They are lost if the process no longer reads.
    pub(crate) fn write(&self, bytes: &[u8]) {
        let record = || self.cx.sent(String::from_utf8_lossy(bytes).trim_end());
        self.input.write(bytes, record);
    }

    /// Closes stdin behind all that was written.
    pub(crate) fn close_input(&self) {
        self.cx.note("closed its stdin");
        self.input.close();
    }

    pub(crate) fn signal(&self, signal: Signal) {
        self.cx.note(format!("sent it {signal}"));
        self.child.signal(signal as i32);
    }

    /// How it ended, if it has.
    pub(crate) fn ending(&self) -> Option<Ending> {
        *self.ending.borrow()
    }

    pub(crate) fn ended(&self) -> impl Future<Output = Ending> + Send + use<> {
        let mut ending = self.ending.clone();
        async move {
            let ending = ending.wait_for(Option::is_some).await;
            ending.ok().and_then(|it| *it).unwrap_or(Ending::Killed)
        }
    }

    /// `what` names the wait, as in [`HostContext::within`].
    pub(crate) async fn ended_within(&self, what: &str, limit: Duration) -> Option<Ending> {
        self.cx.within(what, limit, self.ended()).await
    }

    /// Ends when the process and all its descendants are gone.
    pub(crate) fn gone(&self) -> impl Future<Output = ()> + Send + use<> {
        self.child.gone()
    }

    /// Whether [`gone`](Self::gone) counts a daemon too, which it cannot on macOS.
    pub(crate) fn sees_every_descendant(&self) -> bool {
        self.child.sees_every_descendant()
    }

    /// Kills it and all its descendants now. The future ends when they are gone.
    pub(crate) fn kill(&self) -> impl Future<Output = Ending> + Send + use<> {
        if self.ending().is_none() {
            self.cx.note("killed it");
        }
        self.child.kill();
        let (gone, ended) = (self.gone(), self.ended());
        async move {
            gone.await;
            ended.await
        }
    }

    /// The end of its stderr, unmasked.
    pub(crate) fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// How much it has written to stderr in all.
    #[cfg_attr(not(feature = "lip"), expect(dead_code))]
    pub(crate) fn stderr_written(&self) -> usize {
        self.stderr.total()
    }

    /// How much is waiting behind the pipe of its stdin.
    pub(crate) fn unwritten(&self) -> usize {
        self.input.unwritten()
    }

    /// Adds its ending and the end of its stderr to `error`.
    pub(crate) fn blame(&self, error: HostError) -> HostError {
        HostError {
            ending: self.ending(),
            stderr: self.cx.journal.masked(&self.stderr()),
            ..error
        }
    }

    /// The error for input that was closed, unless the process has ended, which `lost` explains.
    pub(crate) async fn deaf(&self) -> Option<HostError> {
        let runs_on = self.ended_within(EXIT, EXIT_LAG).await.is_none();
        runs_on.then(|| HostErrorKind::Exited.because("the plugin closed its input, and runs on"))
    }

    /// The error for output that has ended. A process closes its fds just before it ends, so this
    /// waits a little for the status.
    pub(crate) async fn lost(&self) -> HostError {
        if let Some(overflow) = self.cx.journal.failure() {
            return self.blame(HostErrorKind::Protocol.because(overflow));
        }
        self.blame(match self.ended_within(EXIT, EXIT_LAG).await {
            Some(ending) => HostErrorKind::Exited.because(format!("the plugin {ending}")),
            None => HostErrorKind::Exited.because("the plugin closed its output, and runs on"),
        })
    }
}

fn not_started(program: &Program, cause: Error) -> HostError {
    if cause.kind() == ErrorKind::Impossible {
        HostErrorKind::Stopped.because("the host was dropped")
    } else if is_a_whole_line(program) {
        cannot_start(format!(
            "{cause}; its arguments have to be given apart from it"
        ))
    } else {
        cannot_start(cause)
    }
}

fn is_a_whole_line(program: &Program) -> bool {
    let path = program.dir.clone().unwrap_or_default().join(&program.path);
    let name = program.path.to_string_lossy();
    program.argv.len() == 1 && name.contains(' ') && !name.starts_with('/') && !path.exists()
}

fn cannot_start(cause: impl ToString) -> HostError {
    HostErrorKind::Spawn.because(cause.to_string())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs::File;
    use std::io::{Read, Write};
    use std::os::unix::fs::OpenOptionsExt;

    use super::*;

    #[test]
    fn a_process_that_is_let_go_has_its_pipes_until_the_kill_arrives() {
        let (cx, mut program) = (HostContext::new("test").unwrap(), Program::new("sleep"));
        program.argv.push("1000".into());
        let _ours = runtime::handle().unwrap().enter();
        let (process, output) = Process::start(cx, &program, Wiring::default()).unwrap();
        let not_yet_killed = process.child.clone();
        drop((process, output));

        let mut options = File::options();
        let options = options.custom_flags(nix::libc::O_NONBLOCK);
        let fd = |number| format!("/proc/{}/fd/{number}", not_yet_killed.pid());
        let mut stdin = options.clone().read(true).open(fd(0)).unwrap();
        let read = stdin.read(&mut [0]).map_err(|error| error.kind());
        assert_eq!(read, Err(io::ErrorKind::WouldBlock));
        let mut stdout = options.write(true).open(fd(1)).unwrap();
        stdout.write_all(b"heard").unwrap();
    }
}
