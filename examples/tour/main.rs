//! The pieces together: `cargo run --example tour`.
//!
//! A shell runs in a terminal. There we type `ask`, a stand-in for a tool under test. It has the
//! test host load a plugin from a staged root, and posts the outcome to the inbox. The plugin is a
//! fake that fails after it has begun to answer.

#![allow(clippy::print_stdout, reason = "the tour is for reading")]

#[cfg(unix)]
fn main() {
    use rehearsal::StandIn;
    use rehearsal::agents::Terminal;
    use rehearsal::fakeplugin::lip::{FakeBackend, Mode};
    use rehearsal::fakesock::Inbox;
    use rehearsal::staging::lip::Root;

    let inbox = Inbox::start();
    let backend = FakeBackend::start(Mode::CommitThenFail);
    let root = Root::builder().fake(&backend).build();
    let tool = StandIn::start("ask", ask);

    let shell = Terminal::command("/bin/sh")
        .env_clear()
        .env("PS1", "$ ")
        .env("PLUGINS", root.path())
        .envs(inbox.env())
        .envs(tool.env())
        .start();
    shell.wait_for(r"\$ ").block();
    shell.send("ask 'Are you there?'; echo \"exit $?\"");
    shell.wait_for(r"exit 1\n\$ ").block();

    let on = if shell.tmux_socket().is_some() {
        "tmux"
    } else {
        "the embedded PTY"
    };
    section(&format!("The terminal, on {on}"), shell.capture().lines());

    let manifest = std::fs::read_to_string(root.path().join("plugin.backendplugin.json")).unwrap();
    section(
        &format!("The staged root, {}", root.path().display()),
        manifest.lines(),
    );

    backend.wait_gone(1).block();
    assert_eq!(backend.execute_count(), 1);
    section("The fake backend's journal", backend.journal());

    let connection = inbox.wait_done(1).block().remove(0);
    assert_eq!(connection.auth, [inbox.token()]);
    assert_eq!(
        connection.frames,
        ["the reply broke off after \"committed\""]
    );
    let lines = format!("{} lines: {:?}", connection.lines, connection.verdicts);
    section(
        "The inbox",
        [lines, format!("frames: {:?}", connection.frames)],
    );
}

#[cfg(unix)]
fn ask(process: &rehearsal::Process) -> std::io::Result<i32> {
    use rehearsal::fakehost::lip::Host;
    use rehearsal::fakesock::{SOCKET_VAR, TOKEN_VAR};
    use std::io::Write;

    let (env, prompt) = (&process.launch().env, process.launch().args().join(" "));
    let host = Host::load(&env["PLUGINS"])
        .block()
        .map_err(std::io::Error::other)?;
    let answer = host.execute(host.invocation("fake-model", prompt)).block();
    let outcome = match &answer {
        Ok(answer) => answer.text(),
        Err(failure) => {
            writeln!(process.stderr(), "{failure}")?;
            format!("the reply broke off after {:?}", failure.partial.text())
        }
    };
    writeln!(process.stdout(), "{outcome}")?;

    let mut inbox = std::os::unix::net::UnixStream::connect(&env[SOCKET_VAR])?;
    writeln!(inbox, r#"{{"type":"auth","token":"{}"}}"#, env[TOKEN_VAR])?;
    writeln!(
        inbox,
        r#"{{"type":"user","message":{{"role":"user","content":{outcome:?}}}}}"#
    )?;
    Ok(i32::from(answer.is_err()))
}

#[cfg(unix)]
fn section(title: &str, lines: impl IntoIterator<Item = impl std::fmt::Display>) {
    println!("{title}");
    lines.into_iter().for_each(|line| println!("    {line}"));
    println!();
}

#[cfg(not(unix))]
fn main() {
    println!("rehearsal needs a Unix system");
}
