//! What a person at a terminal gets: colour, progress and completions.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Command, Stdio};

use nix::fcntl::OFlag;
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};

use crate::rehearsal;

/// The end to read, and the terminal itself.
fn terminal() -> (PtyMaster, File) {
    let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let mut options = File::options();
    options.write(true).custom_flags(OFlag::O_NOCTTY.bits());
    let terminal = options.open(ptsname_r(&master).unwrap()).unwrap();
    (master, terminal)
}

fn rest(mut master: PtyMaster) -> String {
    let mut shown = Vec::new();
    // A terminal's end is an error, which leaves what was read.
    let _ = master.read_to_end(&mut shown);
    String::from_utf8(shown).unwrap()
}

fn shown(args: &[&str], env: &[(&str, &str)]) -> String {
    let (master, terminal) = terminal();
    let mut command = rehearsal();
    command
        .args(args)
        .env("TERM", "xterm")
        .envs(env.iter().copied());
    command
        .stdout(terminal.try_clone().unwrap())
        .stderr(terminal);
    let mut child = command.spawn().unwrap();
    drop(command);
    let shown = rest(master);
    child.wait().unwrap();
    shown
}

#[test]
fn colour_is_for_a_terminal_unless_no_color_is_set() {
    let rows: [(&[&str], &str); 4] = [
        (
            &["check", "--protocol", "mcp", "--", "false"],
            "\x1b[31mFAIL\x1b[0m mcp.starts",
        ),
        (
            &["hook", "Stop", "--", "false"],
            "\x1b[31m  FAILS OPEN\x1b[0m",
        ),
        (
            &["check", "/no/such/folder"],
            "\x1b[31mrehearsal:\x1b[0m cannot check",
        ),
        (&["--help"], "Usage:\x1b[0m"),
    ];
    for (args, painted) in rows {
        let coloured = shown(args, &[]);
        assert!(coloured.contains(painted), "{coloured:?}");
        let plain = shown(args, &[("NO_COLOR", "1")]);
        assert!(!plain.contains("\x1b[0m"), "{plain:?}");
        let piped = rehearsal()
            .args(args)
            .env("TERM", "xterm")
            .output()
            .unwrap();
        assert!(![piped.stdout, piped.stderr].concat().contains(&0x1b));
    }
}

#[test]
fn a_long_run_shows_progress_on_stderr_and_erases_it() {
    let ((mut master, terminal), dir) = (terminal(), rehearsal_support::Scratch::new("gate"));
    let gate = dir.path().join("gate");
    nix::unistd::mkfifo(&gate, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut command = rehearsal();
    command
        .args(["hook", "Stop", "--", "cat"])
        .arg(&gate)
        .env("TERM", "xterm");
    let child = command
        .stdout(Stdio::piped())
        .stderr(terminal)
        .spawn()
        .unwrap();
    drop(command);
    let line = b"\r\x1b[K- running the hooks, ";
    let mut first = line.map(|_| 0);
    master.read_exact(&mut first).unwrap();
    std::fs::write(gate, "").unwrap();
    assert_eq!(&first, line);
    assert!(rest(master).ends_with("s\r\x1b[K"));
    let stdout = child.wait_with_output().unwrap().stdout;
    assert!(stdout.starts_with(b"Stop: proceed\n"));
}

#[test]
fn bash_completes_a_flags_values() {
    let script = rehearsal().args(["completions", "bash"]).output().unwrap();
    let mut bash = Command::new("bash");
    bash.arg("--norc")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut bash = bash.spawn().unwrap();
    let ask = b"COMP_WORDS=(rehearsal check --protocol sy) COMP_CWORD=3
        _rehearsal rehearsal sy --protocol; echo \"${COMPREPLY[@]}\"; exit\n";
    let typed = [&script.stdout[..], ask].concat();
    bash.stdin.take().unwrap().write_all(&typed).unwrap();
    assert_eq!(bash.wait_with_output().unwrap().stdout, b"synaps\n");
}
