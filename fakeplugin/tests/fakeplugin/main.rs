//! The fake backend in process and as an executable. The root package's tests take it through
//! staged roots.

#![cfg(all(unix, feature = "lip"))]

mod binary;
mod in_process;
mod localstub;
mod stand_in;
mod verdict;
mod wrap;

#[path = "../../../tests/lip/client.rs"]
mod client;
#[path = "../../../tests/lip/launch.rs"]
mod launch;
#[path = "../../../tests/lip/replay.rs"]
mod replay;

use std::io::{BufRead, BufReader, pipe};
use std::os::fd::AsFd;
use std::path::Path;

use rehearsal_fakeplugin::lip::{Answer, FakeBackend};
use rehearsal_support::child::{Child, Program};
use rehearsal_wire::lip::Invocation;

/// Says "hi" to a new instance of the backend's first kind.
fn execute(backend: &FakeBackend, config: &str) -> Answer {
    let instance = backend
        .configure(backend.connector().kinds()[0], config)
        .unwrap();
    instance.execute(Invocation::prompt("hi")).block()
}

/// Starts an executable with only this environment, and reads the first line of its stderr.
fn run(path: &Path, args: &[&str], env: &[(&str, &str)]) -> (Child, String) {
    let (output, stderr) = pipe().unwrap();
    let mut program = Program::new(path);
    program.argv.extend(args.iter().map(Into::into));
    program.env = env
        .iter()
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    let child = program.spawn(&[None, None, Some(stderr.as_fd())]).unwrap();
    drop(stderr);
    let mut output = BufReader::new(output);
    let mut line = String::new();
    output.read_line(&mut line).unwrap();
    // Whatever else it writes must not break its pipe.
    std::thread::spawn(move || std::io::copy(&mut output, &mut std::io::sink()));
    (child, line.trim_end().to_owned())
}

/// The complaint of an executable that has to fail at start-up.
fn refusal(path: &Path, args: &[&str], env: &[(&str, &str)]) -> String {
    let (child, complaint) = run(path, args, env);
    assert_eq!(
        launch::wait_exit(&child).block().code(),
        Some(1),
        "{complaint}"
    );
    complaint
}
