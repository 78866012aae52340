//! One way to talk to all four clients. Each has a small driver program, started with how to open
//! the connection (`legacy` or `auto`) and the server's path, or else its URL and a bearer token.
//!
//! A driver reads `[step, params]` lines. It prints an `ok` or an `error` line for connecting and
//! for each step, and a `progress` or `heard` line whenever its client reports a notification.
//! At the end of its input it closes the client.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use rehearsal::Scratch;
use serde_json::{Value, json};

/// Only reached when a driver hangs.
pub const DEADLINE: Duration = Duration::from_secs(50);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sdk {
    Rmcp,
    NpmV1,
    NpmV2,
    Python,
}

fn installed(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    path.unwrap_or_else(|| panic!("{variable} is not set; run scripts/test --peer mcp"))
        .into()
}

impl Sdk {
    fn command(self) -> Command {
        let script = |interpreter, script: PathBuf| {
            let mut command = Command::new(installed(interpreter));
            command.arg(script);
            command
        };
        let node = |file| script("PEERS_NODE", installed("PEERS_NODE_DIR").join(file));
        let package = Path::new(env!("CARGO_MANIFEST_DIR"));
        match self {
            Self::Rmcp => Command::new(env!("CARGO_BIN_EXE_rmcp-client")),
            Self::NpmV1 => node("client-v1.js"),
            Self::NpmV2 => node("client-v2.js"),
            Self::Python => script("PEERS_PYTHON", package.join("python/client.py")),
        }
    }
}

pub struct Driver {
    child: Child,
    lines: Receiver<String>,
    outcomes: VecDeque<Value>,
    events: VecDeque<Value>,
    _home: Scratch,
}

impl Driver {
    /// The first [`outcome`](Self::outcome) is the agreed version.
    pub fn start(sdk: Sdk, opening: &str, server: &[impl AsRef<OsStr>]) -> Self {
        let home = Scratch::new("home");
        let mut command = sdk.command();
        command.arg(opening).args(server).current_dir(home.path());
        command.env_clear().env("HOME", home.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || stdout.lines().try_for_each(|l| sender.send(l.unwrap())));
        Self {
            child,
            lines,
            outcomes: VecDeque::new(),
            events: VecDeque::new(),
            _home: home,
        }
    }

    pub fn send(&mut self, step: &str, params: Value) {
        let stdin = self.child.stdin.as_mut().unwrap();
        writeln!(stdin, "{}", json!([step, params])).unwrap();
    }

    #[track_caller]
    fn read(&mut self) {
        let line = self.lines.recv_timeout(DEADLINE);
        let line: Value = serde_json::from_str(&line.expect("the driver's next line")).unwrap();
        println!("driver: {:.300}", line.to_string());
        match line.get("ok").or(line.get("error")) {
            Some(_) => self.outcomes.push_back(line),
            None => self.events.push_back(line),
        }
    }

    #[track_caller]
    pub fn outcome(&mut self) -> Result<Value, Value> {
        while self.outcomes.is_empty() {
            self.read();
        }
        let line = self.outcomes.pop_front().unwrap();
        line.get("ok").cloned().ok_or_else(|| line["error"].clone())
    }

    #[track_caller]
    pub fn event(&mut self) -> Value {
        while self.events.is_empty() {
            self.read();
        }
        self.events.pop_front().unwrap()
    }

    #[track_caller]
    pub fn try_run(&mut self, step: &str, params: Value) -> Result<Value, Value> {
        self.send(step, params);
        self.outcome()
    }

    #[track_caller]
    pub fn run(&mut self, step: &str, params: Value) -> Value {
        self.try_run(step, params).unwrap()
    }

    /// Fails if the client reported anything that the test did not take.
    #[track_caller]
    pub fn close(mut self) -> ExitStatus {
        drop(self.child.stdin.take());
        let last = self.lines.recv_timeout(DEADLINE);
        assert_eq!(last, Err(RecvTimeoutError::Disconnected));
        assert_eq!(self.events, [] as [Value; 0]);
        self.child.wait().unwrap()
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
