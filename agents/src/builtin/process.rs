//! One launch of a built-in executable, as its `main` sees it.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Instant;
use std::{fmt, fs};

use rehearsal_support::child::{Child, Program, shell_code};
use rehearsal_support::error::{Context, setup};
use rehearsal_support::journal::Journal;
use rehearsal_support::runtime::block_on;
use rehearsal_support::standin::{Remote, RemoteFd};
use rehearsal_support::{Error, random_hex};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::Kind;
use super::host::Host;
use super::record::{Event, Step};
use crate::HookRun;
use rehearsal_vendors::how_it_ended;

/// A stand-in's child gets the stand-in's fds. This swaps them for files, and leaves no shell behind.
const REDIRECT: &str = r#"exec "$@" <"$0.in" >"$0.out" 2>"$0.err""#;
/// As from a shell.
const NOT_FOUND: i32 = 127;

/// Its calls block, and fail once the process is gone, so a `main` that uses `?` ends with it.
pub(super) struct Process {
    pub(super) host: Host,
    remote: Remote,
    journal: Journal<Event>,
    /// Where the input and output of hooks pass through.
    spool: PathBuf,
    stdin: BufReader<RemoteFd>,
    stdout: RemoteFd,
    stderr: RemoteFd,
}

impl Process {
    pub(super) fn new(remote: Remote, host: Host, journal: Journal<Event>, spool: PathBuf) -> Self {
        Self {
            stdin: BufReader::new(remote.take_fd(0)),
            stdout: remote.take_fd(1),
            stderr: remote.take_fd(2),
            host,
            remote,
            journal,
            spool,
        }
    }

    pub(super) fn args(&self) -> &[String] {
        self.remote.launch().args()
    }

    pub(super) fn dir(&self) -> &Path {
        &self.remote.launch().dir
    }

    /// An empty one counts as unset.
    pub(super) fn variable(&self, name: &str) -> Option<OsString> {
        let mut env = self.remote.program("").env;
        (env.remove(OsStr::new(name))).filter(|value| !value.is_empty())
    }

    /// The folder of this agent's transcripts.
    pub(super) fn sessions(&self, kind: Kind) -> Result<PathBuf, Error> {
        let home = self.variable("HOME");
        let home = self.dir().join(home.ok_or(setup("HOME is not set"))?);
        Ok(home.join(format!(".{}/sessions", kind.name())))
    }

    pub(super) fn record(&self, step: Step) {
        let pid = self.remote.launch().pid;
        self.journal.push(Event::Step { pid, step });
    }

    pub(super) fn note(&self, action: String) {
        self.record(Step::Does(action));
    }

    /// `None` at the end of the input.
    pub(super) fn read_line(&mut self) -> Result<Option<String>, Error> {
        let mut line = Vec::new();
        block_on(self.stdin.read_until(b'\n', &mut line)).context(|| "cannot read stdin")?;
        Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned()))
    }

    pub(super) fn read_all(&mut self) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        block_on(self.stdin.read_to_end(&mut bytes)).context(|| "cannot read stdin")?;
        Ok(bytes)
    }

    pub(super) fn print(&mut self, text: impl AsRef<[u8]>) -> Result<(), Error> {
        write(&mut self.stdout, text.as_ref()).context(|| "cannot write to stdout")
    }

    /// Prints a line on stderr, if there is one.
    pub(super) fn complain(&mut self, text: impl fmt::Display) {
        let _ = write(&mut self.stderr, format!("{text}\n").as_bytes());
    }

    /// Reports a step that failed, which does not end the turn.
    pub(super) fn carry_on_after<T>(&mut self, outcome: Result<T, Error>) -> Option<T> {
        let report = |error: &Error| {
            self.note(format!("goes on after a failure: {error}"));
            self.complain(error);
        };
        outcome.inspect_err(report).ok()
    }

    /// Makes a round trip to the process. Without it, the code of an agent that was killed could
    /// go on to write in a workspace that its test is removing.
    pub(super) fn check_alive(&mut self) -> Result<(), Error> {
        let round_trip = async {
            let _nothing = self.stdout.write(&[]).await?;
            self.stdout.flush().await
        };
        match block_on(round_trip) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(setup(error.to_string())),
            _ => Ok(()),
        }
    }

    /// Runs git as a child, on this process's fds.
    pub(super) fn git(&self, args: &[&str]) -> Result<(), Error> {
        let mut git = self.remote.program("git");
        git.argv.extend(args.iter().map(Into::into));
        git.env.insert("GIT_TERMINAL_PROMPT".into(), "0".into());
        let command = format!("git {}", args.join(" "));
        self.note(format!("runs `{command}`"));
        let code =
            block_on(async { status_of(&*self.remote.spawn(&git).await?).await }).map(shell_code);
        match code.context(|| format!("cannot run `{command}`"))? {
            0 => Ok(()),
            code => Err(setup(format!("`{command}` exited with {code}"))),
        }
    }

    /// Runs a hook to its end: as a descendant, with no terminal, and with `input` on stdin.
    pub(super) fn call_host(
        &mut self,
        kind: Kind,
        hook: &str,
        input: Value,
    ) -> Result<HookRun, Error> {
        let command = self.host.command();
        let shown = format!("{} hooks {} {hook}", command.display(), kind.name());
        self.note(format!("runs `{shown}`"));
        let path = self.variable("PATH").unwrap_or_default();
        let started = Instant::now();
        let (status, stdout, stderr) = match self.host.absence(&path, self.dir()) {
            Some(why) => (ExitStatus::from_raw(NOT_FOUND << 8), String::new(), why),
            None => {
                let stem = self.spool.join(random_hex(16)?);
                let mut shell = self.remote.program("/bin/sh");
                shell.argv.extend(["-c", REDIRECT].map(Into::into));
                shell.argv.extend([&stem, command].map(Into::into));
                (shell.argv).extend(["hooks", kind.name(), hook].map(Into::into));
                (self.run_redirected(&shell, &stem, &input))
                    .context(|| format!("cannot run `{shown}`"))?
            }
        };
        let call = HookRun {
            event: hook.to_owned(),
            command: shown,
            input,
            stdout,
            stderr,
            exit_code: status.code(),
            duration: started.elapsed(),
            failure: (!status.success()).then(|| how_it_ended(status)),
        };
        self.record(Step::Called(Box::new(call.clone())));
        self.check_alive().map(|()| call)
    }

    fn run_redirected(
        &self,
        shell: &Program,
        stem: &Path,
        input: &Value,
    ) -> io::Result<(ExitStatus, String, String)> {
        fs::write(stem.with_extension("in"), input.to_string())?;
        let status =
            block_on(async { status_of(&*self.remote.spawn_detached(shell).await?).await })?;
        let take = |extension| -> io::Result<String> {
            let path = stem.with_extension(extension);
            let bytes = fs::read(&path)?;
            fs::remove_file(path).map(|()| String::from_utf8_lossy(&bytes).into_owned())
        };
        fs::remove_file(stem.with_extension("in"))?;
        Ok((status, take("out")?, take("err")?))
    }
}

async fn status_of(child: &Child) -> io::Result<ExitStatus> {
    let status = child.ended().await;
    status.ok_or_else(|| io::Error::other("it was ended with the agent"))
}

fn write(fd: &mut RemoteFd, bytes: &[u8]) -> io::Result<()> {
    block_on(async {
        fd.write_all(bytes).await?;
        fd.flush().await
    })
}
