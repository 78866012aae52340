//! A real plugin behind the fake.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use rehearsal_support::child::{Child, Program};
use rehearsal_support::error::{Context, setup};
use rehearsal_support::journal::quote;
use rehearsal_support::standin::Remote;
use rehearsal_support::{Error, lock};
use rehearsal_wire::framing::{Decoder, Piece};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, oneshot};

use super::exchange::Reply;
use super::intake::LONGEST_INPUT;
use super::output::Output;
use super::session::Session;
use crate::process::Process;

/// What a shell exits with when it cannot run a command.
const CANNOT_RUN: i32 = 127;

/// The command of a real plugin.
#[derive(Clone, Debug)]
pub(crate) struct Wrapped {
    path: OsString,
    args: Vec<OsString>,
    /// `None` unsets.
    env: Vec<(OsString, Option<OsString>)>,
    dir: Option<PathBuf>,
}

impl Wrapped {
    pub(crate) fn new(command: &Command) -> Self {
        // A relative path means what it meant to the test, wherever the host runs us.
        let absolute =
            |path: &std::path::Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let (path, dir) = (command.get_program(), command.get_current_dir());
        let is_from_here = dir.is_none() && path.as_encoded_bytes().contains(&b'/');
        Self {
            path: if is_from_here {
                absolute(path.as_ref()).into()
            } else {
                path.to_owned()
            },
            args: command.get_args().map(Into::into).collect(),
            env: command
                .get_envs()
                .map(|(name, value)| (name.into(), value.map(Into::into)))
                .collect(),
            dir: dir.map(absolute),
        }
    }

    /// The command as it is run for this launch.
    pub(crate) fn program(&self, remote: &Remote) -> Program {
        let (mut program, launch) = (remote.program(&self.path), remote.launch());
        program.argv.extend(
            self.args
                .iter()
                .cloned()
                .chain(launch.args().iter().map(Into::into)),
        );
        program.dir = Some(self.dir.clone().unwrap_or_else(|| launch.dir.clone()));
        for (name, value) in &self.env {
            match value {
                Some(value) => program.env.insert(name.clone(), value.clone()),
                None => program.env.remove(name),
            };
        }
        program
    }
}

/// One launch's way to its real plugin.
pub(super) struct Real {
    /// `None` ends its input.
    input: mpsc::UnboundedSender<Option<Vec<u8>>>,
    queue: Mutex<Option<mpsc::UnboundedReceiver<Option<Vec<u8>>>>>,
    /// The calls whose replies a rule is aimed at, by id.
    awaited: Mutex<HashMap<String, oneshot::Sender<Reply>>>,
}

impl Real {
    pub(super) fn new() -> Self {
        let (input, queue) = mpsc::unbounded_channel();
        Self {
            input,
            queue: Mutex::new(Some(queue)),
            awaited: Mutex::default(),
        }
    }

    pub(super) fn forward(&self, raw: &[u8]) {
        let _ = self.input.send(Some(raw.to_vec()));
    }

    pub(super) fn end_input(&self) {
        let _ = self.input.send(None);
    }

    /// Forwards a call, and takes its reply instead of passing it on.
    pub(super) async fn ask(&self, id: Option<String>, raw: &[u8]) -> Option<Reply> {
        let (sender, reply) = oneshot::channel();
        lock(&self.awaited).extend(id.zip(Some(sender)));
        self.forward(raw);
        reply.await.ok()
    }
}

/// Kills the real plugin when its stand-in has ended.
struct Fronted<'r>(Arc<Child>, &'r Real);

impl Drop for Fronted<'_> {
    fn drop(&mut self) {
        self.0.kill();
        lock(&self.1.awaited).clear();
    }
}

impl Session {
    /// Runs the real plugin, if there is one, and ends as it does.
    pub(super) async fn front_real_plugin(&self) {
        let (Some(wrapped), Some(real), Process::StandIn(remote)) =
            (&self.script.wrapped, &self.real, &self.process)
        else {
            return;
        };
        let (program, script) = (wrapped.program(remote), self.script.clone());
        let started = self.script.workers.run(move || {
            let (child, pipes) = spawn(&program)?;
            Ok((
                lock(&script.children).push_mut(Arc::new(child)).clone(),
                pipes,
            ))
        });
        let registered =
            started
                .await
                .map_err(setup)
                .flatten()
                .and_then(|(child, [stdin, stdout, stderr])| {
                    let pipes = || {
                        std::io::Result::Ok((
                            pipe::Sender::from_owned_fd(stdin)?,
                            pipe::Receiver::from_owned_fd(stdout)?,
                            pipe::Receiver::from_owned_fd(stderr)?,
                        ))
                    };
                    Ok((
                        Fronted(child, real),
                        pipes().context(|| "cannot watch the real plugin's pipes")?,
                    ))
                });
        let (child, (mut stdin, stdout, mut stderr)) = match registered {
            Ok(running) => running,
            Err(error) => {
                self.script.journal.fail(error.to_string());
                return self.process.exit(CANNOT_RUN);
            }
        };
        self.note(format_args!(
            "runs the real plugin as pid {}",
            child.0.pid()
        ));

        let mut queue = lock(&real.queue).take();
        tokio::spawn(async move {
            while let Some(queue) = &mut queue
                && let Some(Some(bytes)) = queue.recv().await
                && stdin.write_all(&bytes).await.is_ok()
            {}
        });
        let pass_stderr = async {
            let mut buffer = vec![0; 16 * 1024];
            while let Ok(len @ 1..) = stderr.read(&mut buffer).await {
                let mut ours = self.stderr.lock().await;
                let _ = ours.write_all(&buffer[..len]).await.and(ours.flush().await);
            }
        };
        // What it leaves running would keep its pipes open.
        let ended = async { (child.0.ended().await, child.0.kill()).0 };
        let (status, ..) = tokio::join!(ended, self.pass_output(real, stdout), pass_stderr);
        lock(&real.awaited).clear();
        self.begin_leaving();
        self.is_leaving.closed().await;
        self.flushed().await;
        match status.and_then(|status| status.signal()) {
            Some(signal) => self.excuse(self.process.raise(signal).await),
            None => self
                .process
                .exit(status.and_then(|status| status.code()).unwrap_or(1)),
        }
    }

    async fn pass_output(&self, real: &Real, mut stdout: pipe::Receiver) {
        let mut decoder = Decoder::new(self.dialect().framing(), LONGEST_INPUT);
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(len @ 1..) = stdout.read(&mut buffer).await {
            decoder.feed(&buffer[..len]);
            while let Some(piece) = decoder.next_piece() {
                self.pass_piece(real, piece).await;
            }
            // So that a host which does not read holds the real plugin up too.
            self.flushed().await;
        }
        if let Some(piece) = decoder.finish() {
            self.pass_piece(real, piece).await;
        }
    }

    async fn pass_piece(&self, real: &Real, piece: Piece) {
        let Some(message) = piece
            .body()
            .and_then(|body| serde_json::from_slice::<Value>(body).ok())
        else {
            self.note(format_args!(
                "passes on {}, which is no message",
                quote(&piece.raw[..piece.raw.len().min(1000)])
            ));
            return self.put(Output::Bytes(piece.raw));
        };
        let id = self.dialect().replies_to(&message).map(Value::to_string);
        let awaited = id.and_then(|id| lock(&real.awaited).remove(&id));
        match awaited {
            Some(call) => {
                let _ = call.send((message, Some(piece.raw)));
                // Its task goes first, so that the reply keeps its place unless a fault moves it.
                tokio::task::yield_now().await;
            }
            None => {
                self.record_sent(&message);
                self.put(Output::Bytes(piece.raw));
            }
        }
    }
}

/// Gives our ends of its stdin, stdout and stderr.
fn spawn(program: &Program) -> Result<(Child, [OwnedFd; 3]), Error> {
    let pipe = || std::io::pipe().context(|| "cannot make a pipe");
    let ((stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr)) =
        (pipe()?, pipe()?, pipe()?);
    let child = program.spawn(&[stdin.as_fd(), stdout.as_fd(), stderr.as_fd()].map(Some))?;
    Ok((
        child,
        [to_stdin.into(), from_stdout.into(), from_stderr.into()],
    ))
}
