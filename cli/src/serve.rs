//! How long a fake serves: for one command, or until a signal.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;

use rehearsal_support::child::{Program, shell_code};
use rehearsal_support::error::{Context, setup};
use rehearsal_support::{Error, runtime, sys};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::output::print_line;

/// The signals that ask a run to end.
pub(crate) struct Interrupts(Vec<(SignalKind, Signal)>);

impl Interrupts {
    /// Call it before saying that the fake is ready, so that no signal finds the default action.
    pub(crate) fn catch() -> Result<Self, Error> {
        let _ours = runtime::handle()?.enter();
        let catch = |kind| Ok((kind, signal(kind).context(|| "cannot catch signals")?));
        let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
        let hangup = SignalKind::hangup();
        if !sys::own::is_ignored(hangup.as_raw_value()) {
            kinds.push(hangup);
        }
        kinds
            .into_iter()
            .map(catch)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// The number of the next one.
    pub(crate) async fn next(&mut self) -> i32 {
        std::future::poll_fn(|cx| {
            let mut signals = self.0.iter_mut();
            let caught =
                signals.find_map(|(kind, signal)| signal.poll_recv(cx).is_ready().then_some(*kind));
            caught.map_or(std::task::Poll::Pending, |kind| kind.as_raw_value().into())
        })
        .await
    }
}

/// Lets the reader take the variables to their end, without knowing how many there are.
fn end_stdout() -> Result<(), Error> {
    let nowhere = File::options().write(true).open("/dev/null");
    let ended = nowhere.and_then(|nowhere| Ok(nix::unistd::dup2_stdout(nowhere)?));
    ended.context(|| "cannot close stdout")
}

/// Runs `command` with `env` added, and gives its status. With no command, prints `env` and
/// serves until a signal.
pub(crate) fn serve(env: Vec<(&str, OsString)>, command: &[OsString]) -> Result<ExitCode, Error> {
    let mut interrupts = Interrupts::catch()?;
    let Some(path) = command.first() else {
        let lines = env
            .iter()
            .map(|(name, value)| [name.as_ref(), value.as_os_str()].join("=".as_ref()));
        print_line(lines.collect::<Vec<_>>().join("\n".as_ref()))?;
        end_stdout()?;
        runtime::block_on(interrupts.next());
        return Ok(ExitCode::SUCCESS);
    };

    let mut program = Program::new(path);
    program.argv = command.to_vec();
    program
        .env
        .extend(env.into_iter().map(|(name, value)| (name.into(), value)));
    let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
    let child =
        program.spawn_in_foreground(&[stdin.as_fd(), stdout.as_fd(), stderr.as_fd()].map(Some))?;
    let status = runtime::block_on(async {
        // The first signal is passed on. A command that survives it does not survive a second.
        tokio::select! {
            status = child.ended() => return status,
            signal = interrupts.next() => child.signal(signal),
        }
        tokio::select! {
            status = child.ended() => return status,
            _ = interrupts.next() => child.kill(),
        }
        child.ended().await
    });
    let status =
        status.ok_or_else(|| setup(format!("lost track of {path:?}: its keeper was killed")))?;
    Ok(ExitCode::from(shell_code(status) as u8))
}
