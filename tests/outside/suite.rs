//! A plugin author's suite. It uses only what `rehearsal` exports, and is also compiled as a crate
//! of its own.

use std::io::Write;
use std::os::unix::net::UnixStream;

use rehearsal::agents::Terminal;
use rehearsal::fakehost::lip::Host;
use rehearsal::fakeplugin::lip::{FakeBackend, Mode};
use rehearsal::fakesock::Inbox;
use rehearsal::staging::lip::Root;

#[test]
fn a_post_reaches_the_inbox() {
    let inbox = Inbox::start();
    let line = r#"{"type":"user","message":{"role":"user","content":"build finished"}}"#;
    writeln!(UnixStream::connect(inbox.path()).unwrap(), "{line}").unwrap();
    assert_eq!(inbox.wait_frames(1).block(), ["build finished"]);
    inbox.wait_done(1).block();
    assert!(inbox.connections()[0].invalid.is_empty());
}

#[test]
fn a_host_launches_a_backend_from_a_staged_root() {
    for (mode, text, finished) in [
        (Mode::Valid, "ok", true),
        (Mode::CommitThenFail, "committed", false),
    ] {
        let backend = FakeBackend::start(mode);
        let root = Root::builder().fake(&backend).build();
        let host = Host::load(root.path()).block().unwrap();
        let outcome = host.execute(host.invocation("fake-model", "hi")).block();
        assert_eq!(outcome.is_ok(), finished);
        assert_eq!(
            outcome.unwrap_or_else(|failure| *failure.partial).text(),
            text
        );
        assert_eq!(backend.execute_count(), 1);
    }
}

#[test]
fn a_shell_runs_in_tmux() {
    let shell = Terminal::command("/bin/sh").env("PS1", "ready> ");
    let shell = shell.backend(rehearsal::agents::Backend::Tmux).start();
    shell.wait_for("ready> ").block();
    shell.send("echo $((6 * 7))");
    assert!(shell.wait_for("(?m)^42$").block().contains("42"));
}
