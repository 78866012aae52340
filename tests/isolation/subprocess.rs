//! Running part of a test as a test process of its own.

use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

const MARKER: &str = "IS_INNER_TEST";

/// A command that runs the calling test again, in which this call runs `inner` and goes no further.
/// So call it before anything else.
pub(crate) fn inner_test(inner: impl FnOnce()) -> impl Fn() -> Command {
    if std::env::var_os(MARKER).is_some() {
        inner();
        std::process::exit(0);
    }
    this_test
}

/// Call it on the test's own thread, whose name is the test's.
pub(crate) fn this_test() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .arg(std::thread::current().name().unwrap())
        .args(["--exact", "--include-ignored", "--nocapture", "--quiet"])
        .env_clear()
        .env(MARKER, "1")
        .env("PATH", std::env::var_os("PATH").unwrap());
    command
}

/// The same inner test, for which the calls that macOS lacks will fail.
pub(crate) fn on_portable_path(test: &Command) -> Command {
    let filter = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/isolation/portable.py");
    let variables = test.get_envs().filter_map(|(name, it)| Some((name, it?)));
    let mut command = Command::new("python3");
    command.arg(filter).arg(test.get_program());
    command.args(test.get_args()).env_clear().envs(variables);
    command
}

/// Runs it to its end, and gives its stderr.
#[track_caller]
pub(crate) fn stderr(command: &mut Command, passes: bool) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(
        output.status.success(),
        passes,
        "{}\n{stderr}",
        output.status
    );
    assert!(
        output.stdout.starts_with(b"\nrunning 1 test"),
        "the inner test was not found"
    );
    stderr
}

/// For the inner test: hands `fact` to [`Running::next_fact`].
#[allow(clippy::print_stdout, reason = "the outer test reads it")]
pub(crate) fn tell(fact: impl std::fmt::Display) {
    println!("\nfact: {fact}");
}

/// For the inner test: blocks until [`Running::finish`].
pub(crate) fn pause() {
    std::io::stdin().lines().next();
}

/// An inner test under way, in a process group of its own as nextest would have it.
pub(crate) struct Running {
    child: Child,
    stdout: Lines<BufReader<ChildStdout>>,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0);
        let mut child = command.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, stdout }
    }

    pub(crate) fn next_fact(&mut self) -> String {
        let fact =
            |line: std::io::Result<String>| Some(line.unwrap().strip_prefix("fact: ")?.to_owned());
        self.stdout
            .find_map(fact)
            .expect("the inner test has ended")
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends it a line.
    pub(crate) fn resume(&mut self) {
        writeln!(self.child.stdin.as_ref().unwrap()).unwrap();
    }

    /// Sends SIGKILL to its whole group, and returns once nothing holds its stdout.
    pub(crate) fn kill(self) {
        killpg(Pid::from_raw(self.pid() as i32), Signal::SIGKILL).unwrap();
        self.kill_alone();
    }

    /// The same, sparing the rest of its group.
    pub(crate) fn kill_alone(mut self) {
        self.child.kill().unwrap();
        assert_eq!(self.child.wait().unwrap().signal(), Some(9));
        self.stdout.for_each(drop);
    }

    #[track_caller]
    pub(crate) fn finish(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}
