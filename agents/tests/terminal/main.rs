//! One suite for both backends, against real programs. What takes a second test process, such as
//! a kill or another environment, is in the root package.

#![cfg(unix)]

/// Makes each function two tests, one for each backend.
macro_rules! on_both {
    ($($name:ident),* $(,)?) => {
        mod tmux {
            $(#[test] fn $name() { super::$name(rehearsal_agents::Backend::Tmux) })*
        }
        mod pty {
            $(#[test] fn $name() { super::$name(rehearsal_agents::Backend::Pty) })*
        }
    };
}

mod lifecycle;
mod real_programs;
mod typing;
mod waiting;

use rehearsal_agents::{Backend, Terminal, TerminalBuilder};

fn shell(backend: Backend, script: &str) -> TerminalBuilder {
    Terminal::command("sh")
        .args(["-c", script])
        .backend(backend)
}

/// The system's if there is one, since a version manager's shim takes ten times as long to start.
fn python() -> &'static str {
    let system = "/usr/bin/python3";
    if std::path::Path::new(system).exists() {
        system
    } else {
        "python3"
    }
}

/// Starts one of `fixtures/terminal/programs.py`, and waits until it is ready.
fn fixture(backend: Backend, args: &[&str]) -> Terminal {
    let programs = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../fixtures/terminal/programs.py"
    );
    let terminal = Terminal::command(python())
        .args(["-I", "-S", programs])
        .args(args)
        .backend(backend)
        .start();
    terminal.wait_for("ready").block();
    terminal
}

fn bash(backend: Backend) -> Terminal {
    let command = Terminal::command("bash")
        .args(["--norc", "--noprofile"])
        .backend(backend);
    let variables = [
        ("PS1", "$ "),
        ("HISTFILE", ""),
        ("INPUTRC", "/dev/null"),
        ("LC_ALL", "C.UTF-8"),
    ];
    let terminal = command.envs(variables).start();
    terminal.wait_for(r"\$ $").block();
    terminal
}

/// The text of a wait that fails without any time passing.
fn failure<T: std::fmt::Debug + Send + 'static>(wait: rehearsal_support::Wait<T>) -> String {
    wait.within(std::time::Duration::ZERO)
        .fallible()
        .block()
        .unwrap_err()
        .to_string()
}
