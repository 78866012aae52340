//! Running a command below a stand-in, with a copy of all that passes in and out.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;

use nix::libc::{SIGKILL, SIGURG};
use nix::sys::stat::Mode;
use rehearsal_support::Ending;
use rehearsal_support::child::Child;
use rehearsal_support::standin::{Remote, RemoteFd};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{OpenOptions, Receiver, Sender};
use tokio::sync::watch;

use super::Env;

/// Moves to the three FIFOs, says so with one byte, and becomes the command.
const SCRIPT: &str = r#"exec <"$0.0" >"$0.1" 2>"$0.2"; printf .; exec "$@""#;
const CHUNK: usize = 64 << 10;

/// Is told what passes.
pub(super) trait IoObserver: Sync {
    fn passed(&self, fd: usize, bytes: &[u8]);
    /// It comes before the command can see that.
    fn input_closed(&self);
    /// Whether the command's end has to wait until more of its input has been read.
    fn lacks_input(&self) -> bool;
    /// It comes before the agent can see the end. `None`: the agent ended the stand-in first.
    /// `is_own` says that the agent had not begun to.
    fn ended(&self, status: Option<ExitStatus>, is_own: bool);
}

/// Runs `argv`, and ends the stand-in as it ends. The FIFOs' names start with `stem`. The
/// command gets those of `defaults` that the agent has not set.
pub(super) async fn run(
    remote: &Remote,
    stem: &Path,
    (argv, defaults): (&[String], Env),
    observer: &impl IoObserver,
) -> io::Result<()> {
    let (child, input, [stdout, stderr]) = start(remote, stem, argv, defaults).await?;
    let (has_input, mut wait_input) = watch::channel(false);
    let feed = async {
        feed(remote.take_fd(0), input, observer, &has_input).await;
        has_input.send_replace(true);
        std::future::pending().await
    };
    let (mut to_stdout, mut to_stderr) = (remote.take_fd(1), remote.take_fd(2));
    let follow = async {
        let is_held = tokio::join!(
            forward(&stdout, &mut to_stdout, 1, &child, observer),
            forward(&stderr, &mut to_stderr, 2, &child, observer),
        );
        let status = child.ended().await;
        if observer.lacks_input() {
            let _ = wait_input.wait_for(|&has| has).await;
        }
        // A stand-in that got a signal along with the command no longer answers.
        let is_own = remote.ignore(SIGURG).await.is_ok();
        (status, is_held != (false, false), is_own)
    };
    let (status, is_held) = tokio::select! {
        biased;
        ending = remote.ended() => {
            observer.ended(child.status(), false);
            child.signal(if let Ending::Signalled(signal) = ending { signal } else { SIGKILL });
            (None, false)
        }
        (status, is_held, is_own) = follow => {
            observer.ended(status, is_own);
            (status, is_held)
        }
        never = feed => never,
    };
    // What the command left running holds its output open, and the agent has to see that too.
    let holder = if is_held {
        remote.leave_child().await.ok()
    } else {
        None
    };
    match status.map(|status| (status.code(), status.signal())) {
        Some((Some(code), _)) => remote.exit(code),
        Some((_, signal)) => remote.raise(signal.unwrap_or(SIGKILL)).await?,
        None => remote.exit(128 + SIGKILL),
    }
    let discard =
        async |mut pipe: Receiver| tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
    let _ = tokio::join!(discard(stdout), discard(stderr));
    holder.inspect(|holder| holder.kill());
    remote.ended().await;
    Ok(())
}

async fn start(
    remote: &Remote,
    stem: &Path,
    argv: &[String],
    mut defaults: Env,
) -> io::Result<(Arc<Child>, Sender, [Receiver; 2])> {
    // Both ends are held until the shell has opened its own, so that no open blocks.
    let open = |fd: &str| -> io::Result<(Receiver, Sender)> {
        let path = stem.with_added_extension(fd);
        nix::unistd::mkfifo(&path, Mode::S_IRWXU)?;
        Ok((
            OpenOptions::new().open_receiver(&path)?,
            OpenOptions::new().open_sender(&path)?,
        ))
    };
    let ((_held_0, input), (mut stdout, _held_1), (stderr, _held_2)) =
        (open("0")?, open("1")?, open("2")?);
    let mut program = remote.program("/bin/sh");
    program
        .argv
        .extend(["-c".into(), SCRIPT.into(), stem.into()]);
    program.argv.extend(argv.iter().map(Into::into));
    defaults.0.append(&mut program.env);
    program.env = defaults.0;
    let child = remote.spawn(&program).await?;
    tokio::select! {
        biased;
        opened = stdout.read_u8() => drop(opened?),
        _ = child.ended() => drop(nix::unistd::read(&stdout, &mut [0])),
    }
    Ok((child, input, [stdout, stderr]))
}

/// Input that the command does not read is still recorded.
async fn feed(
    mut from: RemoteFd,
    mut to: Sender,
    observer: &impl IoObserver,
    has_input: &watch::Sender<bool>,
) {
    let mut chunk = vec![0; CHUNK];
    while let Ok(len @ 1..) = from.read(&mut chunk).await {
        observer.passed(0, &chunk[..len]);
        has_input.send_replace(!observer.lacks_input());
        let _ = to.write_all(&chunk[..len]).await;
    }
    observer.input_closed();
}

/// Passes on all that the command itself writes. Says whether something still holds the pipe.
async fn forward(
    from: &Receiver,
    to: &mut RemoteFd,
    fd: usize,
    child: &Child,
    observer: &impl IoObserver,
) -> bool {
    let mut chunk = vec![0; CHUNK];
    // After its end, no more than a full pipe can be its own.
    let mut last_chunks = 0..32;
    loop {
        let read = match child.status() {
            Some(_) if last_chunks.next().is_none() => return true,
            Some(_) => match nix::unistd::read(from, &mut chunk) {
                Err(_) => return true,
                read => read.map_err(io::Error::from),
            },
            None => tokio::select! {
                _ = from.readable() => from.try_read(&mut chunk),
                status = child.ended() => match status {
                    Some(_) => continue,
                    None => return false,
                },
            },
        };
        match read {
            Ok(len @ 1..) => {
                observer.passed(fd, &chunk[..len]);
                let _ = to.write_all(&chunk[..len]).await;
                let _ = to.flush().await;
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            _ => return false,
        }
    }
}
