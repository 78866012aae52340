//! One turn with bash in tmux, below 2,000 lines of history: type a command, and see its answer.

use std::process::Command;

use rehearsal::Scratch;
use rehearsal::agents::{Backend, Terminal};
use rehearsal_support::child::Program;

use crate::measure::{Outcome, ratio, time};

const BASH: [&str; 6] = [
    "env",
    "PS1=$ ",
    "HISTFILE=",
    "bash",
    "--norc",
    "--noprofile",
];
const HISTORY: &str = "seq -f 'line %g of the history of this session' 2000; echo $((0))-answer";

pub(crate) fn turn() -> Outcome {
    let question = |n: usize| format!("echo $(({n}))-answer");
    let answer = |n: usize| format!("{n}-answer\n$");

    let terminal = Terminal::command(BASH[0])
        .args(&BASH[1..])
        .backend(Backend::Tmux)
        .start();
    terminal.wait_for(r"\$ ").block();
    let our_turn = |text: &str, n| {
        terminal.send(text);
        terminal.wait_for(&answer(n).replace('$', r"\$")).block();
    };

    // The baseline at its quickest: one fork to type and press Enter, and only the visible screen.
    let dir = Scratch::new("bench");
    let mut start = Program::new("tmux");
    let socket = dir.path().join("tmux.sock");
    start.argv.extend(["-S".into(), socket.clone().into()]);
    start.argv.extend(
        ["-f", "/dev/null", "new-session", "-d"]
            .into_iter()
            .chain(BASH)
            .map(Into::into),
    );
    let server = start.spawn(&[]).unwrap();
    assert!(
        rehearsal_support::runtime::block_on(server.ended())
            .unwrap()
            .success()
    );
    let tmux = |args: &[&str]| {
        let output = Command::new("tmux")
            .arg("-S")
            .arg(&socket)
            .args(args)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    while !tmux(&["capture-pane", "-p"]).contains('$') {}
    let forked_turn = |text: &str, n| {
        tmux(&["send-keys", text, "Enter"]);
        while !tmux(&["capture-pane", "-p"]).contains(&answer(n)) {}
    };

    our_turn(HISTORY, 0);
    forked_turn(HISTORY, 0);
    let (mut ours, mut theirs) = (1.., 1..);
    let mut forked = || {
        theirs
            .next()
            .map(|n| time(|| forked_turn(&question(n), n)))
            .unwrap()
    };
    let mut our = || {
        ours.next()
            .map(|n| time(|| our_turn(&question(n), n)))
            .unwrap()
    };
    ratio((30, 10), [("forking", &mut forked), ("ours", &mut our)])
}
