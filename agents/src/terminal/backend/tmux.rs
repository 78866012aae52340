//! The tmux backend: a private server, driven through one client in control mode.
//!
//! The pane's own process is a keeper, which starts the program. So none of the program's
//! arguments, variables or paths pass through tmux's parser, and its status is its own.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rehearsal_support::child::{Child, Program};
use rehearsal_support::confinement::Confinement;
use rehearsal_support::error::{Context, setup};
use rehearsal_support::pane::PaneKeeper;
use rehearsal_support::settings::{self, Keep};
use rehearsal_support::{Error, Scratch, eventually, executable, lock, runtime, wait};
use rehearsal_wire::shell::quoted;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, oneshot};

use super::Delivery;
use crate::terminal::tty::Tty;
use crate::terminal::view::View;

/// A new server's first pane.
const PANE: &str = "%0";
/// Each byte is an argument, and tmux's cost grows with the square of their number.
const BYTES_PER_COMMAND: usize = 256;

type Askers = Arc<Mutex<VecDeque<oneshot::Sender<String>>>>;

#[derive(Debug)]
pub(crate) struct Tmux {
    commands: mpsc::UnboundedSender<(String, oneshot::Sender<String>)>,
    socket: PathBuf,
    server_pid: u32,
    /// `None` once it has started the program.
    keeper: Option<PaneKeeper>,
    /// The control client. The server is its descendant. `None` once kept.
    client: Option<Child>,
    /// Last, so that the socket outlives the server.
    _scratch: Scratch,
}

pub(super) fn find() -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let found = executable::on_path("tmux".as_ref(), &path, ".".as_ref()).next()?;
    std::path::absolute(found).ok()
}

impl Tmux {
    pub(super) fn start(
        tmux: &Path,
        name: &str,
        size: (u16, u16),
        confinement: Option<&Confinement>,
        view: &View,
    ) -> Result<(Self, PathBuf), Error> {
        let scratch = Scratch::try_new("tmux")?;
        let dir = scratch.path().to_owned();
        let socket = dir.join("tmux.sock");
        let mut session = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        session.truncate(64);
        let (columns, rows) = (size.0.to_string(), size.1.to_string());

        let mut program = Program::new(tmux);
        program.dir = Some("/".into());
        // All that runs in it inherits this, even a command that the program asks tmux to run.
        program.confinement = confinement.cloned();
        // Wrapper scripts and private builds need these. Nothing else of the user's gets in.
        program
            .env
            .retain(|name, _| name == "PATH" || name == "LD_LIBRARY_PATH");
        program.env.insert("LC_ALL".into(), "C.UTF-8".into());
        program.argv.extend(["-S".into(), socket.clone().into()]);
        let args = [
            "-u",
            "-f",
            "/dev/null",
            "-C",
            "new-session",
            "-s",
            &session,
            "-x",
            &columns,
            "-y",
            &rows,
            "--",
        ];
        program.argv.extend(args.map(OsString::from));
        // With a second word, tmux runs it without a shell.
        let keeper = PaneKeeper::install(&dir)?;
        program.argv.extend(keeper.command().map(OsString::from));

        let action = || "cannot make a socket for tmux";
        let (ours, theirs) = std::os::unix::net::UnixStream::pair().context(action)?;
        let client = program.spawn(&[Some(theirs.as_fd()); 3])?;
        drop(theirs);
        let runtime = runtime::handle()?;
        let (replies, requests) = {
            let _ours = runtime.enter();
            ours.set_nonblocking(true)
                .and_then(|()| UnixStream::from_std(ours))
                .context(action)?
                .into_split()
        };
        let (commands, queue) = mpsc::unbounded_channel();
        let (askers, (is_ready, ready)) = (Askers::default(), oneshot::channel());
        runtime.spawn(write_commands(requests, queue, askers.clone()));
        runtime.spawn(read_replies(replies, askers, is_ready, view.clone()));

        let mut this = Self {
            commands,
            socket,
            server_pid: 0,
            keeper: Some(keeper),
            client: Some(client),
            _scratch: scratch,
        };
        let failed = |error| {
            let why = view
                .state()
                .over
                .clone()
                .unwrap_or_else(|| format!("{error}"));
            // tmux ends without a word if there is no room for its socket and its lock.
            let make = |name| std::fs::File::create(dir.join(name)).err();
            if let Some(error) = make("probe-1").or_else(|| make("probe-2")) {
                return setup(format!("cannot start tmux in {}: {error}", dir.display()));
            }
            setup(format!(
                "cannot start {} (3.0 or later is needed): {why}",
                tmux.display()
            ))
        };
        answer(ready).map_err(failed)?;
        this.command("set-option -g status off".into());
        // This also pins the size, whoever attaches.
        this.resize_window(size).map_err(failed)?;
        let facts = this.ask("#{pid} #{pane_tty}").map_err(failed)?;
        let (pid, tty) = facts
            .split_once(' ')
            .and_then(|(pid, tty)| Some((pid.parse().ok()?, tty)))
            .ok_or_else(|| setup(format!("tmux said {facts:?}")))?;
        this.server_pid = pid;
        this.client.iter().for_each(|client| client.claim(pid));

        let attach = this.attach_command();
        let hint = match settings::get()?.keep {
            Keep::Never => format!(
                "Run the test with REHEARSAL_KEEP=failed to keep its session; it then prints a line like: {attach}"
            ),
            _ => format!("If the test fails, this session is kept: {attach}"),
        };
        view.journal.exhibit(move || hint.clone());
        Ok((this, tty.into()))
    }

    pub(super) fn spawn(&mut self, program: &Program) -> Result<Child, Error> {
        let keeper = self.keeper.take();
        (keeper.ok_or_else(|| setup("the pane already has a program"))?).spawn(program)
    }

    fn command(&self, command: String) -> Delivery {
        let (asker, reply) = oneshot::channel();
        let _ = self.commands.send((command, asker));
        reply
    }

    /// The pane's value of a tmux format.
    fn ask(&self, format: &str) -> Result<String, Error> {
        answer(self.command(format!("display-message -p -t {PANE} '{format}'")))
    }

    pub(super) fn round_trip(&self) -> Delivery {
        self.command("display-message -p .".into())
    }

    /// As hex, the one form in which tmux takes no byte for a key, a flag or a separator.
    pub(super) fn write(&self, bytes: &[u8]) -> Delivery {
        let deliveries = bytes.chunks(BYTES_PER_COMMAND).map(|chunk| {
            let hex: String = chunk.iter().map(|byte| format!(" {byte:02x}")).collect();
            self.command(format!("send-keys -t {PANE} -H{hex}"))
        });
        deliveries.fold(oneshot::channel().1, |_, last| last)
    }

    /// Returns once tmux has passed the size on. It puts that off for up to a quarter of a second,
    /// and would then replay sizes that are out of date.
    pub(super) fn resize(&self, size: (u16, u16), tty: &Arc<Tty>) -> Result<(), Error> {
        let pane_size = || self.ask("#{pane_width}x#{pane_height}");
        let before = pane_size()?;
        self.resize_window(size)?;
        let (after, tty) = (pane_size()?, tty.clone());
        if after == before {
            return Ok(());
        }
        let is_passed_on = move || {
            tty.size()
                .is_ok_and(|(columns, rows)| format!("{columns}x{rows}") == after)
        };
        eventually("tmux to resize the terminal", is_passed_on)
            .fallible()
            .block()
    }

    fn resize_window(&self, (columns, rows): (u16, u16)) -> Result<(), Error> {
        answer(self.command(format!("resize-window -t {PANE} -x {columns} -y {rows}"))).map(drop)
    }

    pub(super) fn socket(&self) -> &Path {
        &self.socket
    }

    pub(super) fn env(&self) -> Vec<(&'static str, OsString)> {
        let mut tmux = self.socket.clone().into_os_string();
        tmux.push(format!(",{},0", self.server_pid));
        vec![("TMUX", tmux), ("TMUX_PANE", PANE.into())]
    }

    fn attach_command(&self) -> String {
        format!("tmux -S {} attach", quoted(&self.socket.to_string_lossy()))
    }

    pub(super) fn keep(mut self) -> String {
        if let Some(client) = self.client.take() {
            client.release();
        }
        self.attach_command()
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        // Asked rather than killed, so that it takes its panes out of the system's login records.
        let Some(client) = &self.client else { return };
        let ask = async {
            if !client.sees_every_descendant() {
                // The server's end will make daemons of any further panes that ignore it.
                let panes = self.command("list-panes -a -F '#{pane_pid} '".into()).await;
                let pids = panes.iter().flat_map(|pids| pids.split(' '));
                pids.flat_map(str::parse).for_each(|pid| client.claim(pid));
            }
            self.command("kill-server".into());
            std::future::pending().await
        };
        runtime::await_clean_up(async {
            tokio::select! {
                () = ask => {}
                _ = client.ended() => {}
            }
        });
    }
}

fn answer(reply: Delivery) -> Result<String, Error> {
    let reply = async { reply.await.map_err(|_| setup("tmux has ended")) };
    wait::observe(
        |limit| format!("tmux did not answer within {limit:?}"),
        reply,
    )
    .fallible()
    .block()
}

async fn write_commands(
    mut tmux: OwnedWriteHalf,
    mut queue: mpsc::UnboundedReceiver<(String, oneshot::Sender<String>)>,
    askers: Askers,
) {
    while let Some((command, asker)) = queue.recv().await {
        lock(&askers).push_back(asker);
        if tmux.write_all((command + "\n").as_bytes()).await.is_err() {
            return lock(&askers).clear();
        }
    }
}

async fn read_replies(
    tmux: OwnedReadHalf,
    askers: Askers,
    is_ready: oneshot::Sender<String>,
    view: View,
) {
    let output_prefix = format!("%output {PANE} ");
    let (mut lines, mut is_ready) = (BufReader::new(tmux).split(b'\n'), Some(is_ready));
    // The reply under way, or else what tmux last complained of.
    let mut said = String::new();
    while let Ok(Some(line)) = lines.next_segment().await {
        if let Some(escaped) = line.strip_prefix(output_prefix.as_bytes()) {
            // tmux itself answers the queries.
            if view.output(&unescape(escaped)).is_none() {
                break;
            }
            // The first output is the keeper's word that it is ready.
            is_ready.take().map(|is_ready| is_ready.send(String::new()));
            // A flood must not starve the other fakes on this thread.
            tokio::task::yield_now().await;
            continue;
        }
        let line = String::from_utf8_lossy(&line);
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["%begin", ..] => said.clear(),
            // The last field is 1 for a command that this client sent.
            ["%end", _, _, "1"] => {
                lock(&askers)
                    .pop_front()
                    .map(|asker| asker.send(std::mem::take(&mut said)));
            }
            ["%error" | "%exit", ..] => break,
            _ if line.starts_with('%') => {}
            _ => said.push_str(&line),
        }
    }
    view.cut_off(if said.is_empty() {
        "tmux has ended".into()
    } else {
        format!("tmux failed: {said}")
    });
    lock(&askers).clear();
    // A server whose output is not read never lets its client go.
    while let Ok(Some(_)) = lines.next_segment().await {}
}

/// Undoes the `\ooo` in which tmux writes control characters and backslashes.
fn unescape(mut escaped: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(escaped.len());
    loop {
        escaped = match escaped {
            [
                b'\\',
                a @ b'0'..=b'3',
                b @ b'0'..=b'7',
                c @ b'0'..=b'7',
                rest @ ..,
            ] => {
                bytes.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return bytes,
        };
    }
}
