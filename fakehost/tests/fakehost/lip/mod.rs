//! The LIP host and its checks.

mod calls;
mod captured;
mod checks;
mod frames;
mod invocations;
mod launch;
mod modes;
mod puppet;
mod redaction;
mod roots;
mod streams;

use std::process::Command;

use rehearsal_fakehost::lip::{Answer, Failure, Host};
use rehearsal_fakeplugin::lip::{FakeBackend, Reply};
use rehearsal_fakeplugin::{Fault, On};

fn command(backend: &FakeBackend) -> Command {
    Command::new(backend.path())
}

#[track_caller]
fn spawn(backend: &FakeBackend) -> Host {
    let host = Host::builder().kind("fake").spawn(command(backend));
    host.block().unwrap()
}

fn faulty(on: On, fault: Fault) -> FakeBackend {
    FakeBackend::builder().fault(on, fault).start()
}

fn replying(reply: Reply) -> FakeBackend {
    FakeBackend::builder().reply(reply).start()
}

#[track_caller]
fn ask(host: &Host) -> Result<Answer, Failure> {
    host.execute(host.invocation("m", "hi")).block()
}

fn violated(host: &Host) -> Vec<&'static str> {
    host.violations().iter().map(|it| it.id).collect()
}

#[track_caller]
fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "wanted {part:?} in\n{text}");
}
